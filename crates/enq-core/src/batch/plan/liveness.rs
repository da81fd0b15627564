//! Drop stores: finds who reads each value, and removes the commands that have no effect.

use super::ops::{Elements, Op, Readers, Run, Use};
use super::program::{Kind, Manner};

/// Who reads a cell's contents from here on.
#[derive(Clone, Copy)]
struct Cell {
    readers: Readers,
    /// Own elements with gaps that are overwritten later, and who reads those before that.
    overwritten: Option<(Elements, Readers)>,
}

const LIVE: Cell = Cell { readers: Readers::Anyone, overwritten: None };
const DEAD: Cell = Cell { readers: Readers::Nobody, overwritten: None };

/// Sets [`Use::readers`] of each write and [`Op::is_dead`], walking from the last command to the first.
pub(super) fn find_readers(run: &mut Run<'_>) {
    let mut cells = vec![LIVE; run.cells];
    let mut drops = run.drops.iter().rev().peekable();
    // A recomputed command's inputs may be dropped before its consumer runs, which must not make them
    // dead. So they count as read where that command stood. Nothing writes them in between.
    let mut recomputed_reads: Vec<Vec<(Use, Readers)>> = vec![Vec::new(); run.ops.len()];

    for (index, op) in run.ops.iter_mut().enumerate().rev() {
        let command = index as u32;
        while let Some((_, span)) = drops.next_if(|(after, _)| *after > command) {
            cells[span.cells()].fill(DEAD);
        }
        if !op.is_dead {
            for access in op.uses.iter_mut().filter(|access| access.writes) {
                access.readers = readers_of(&cells, access);
            }
            op.is_dead = !has_effect(op);
        }
        if !op.is_dead {
            op.touches().filter(|access| access.writes).for_each(|own| overwrite(&mut cells, own));
            let reader = match op.range() {
                Some(_) => Readers::Group { group: op.group, last: command },
                None => Readers::Anyone,
            };
            for access in op.touches().filter(|access| access.reads) {
                match access.command == command {
                    true => read(&mut cells, access, reader),
                    false => recomputed_reads[access.command as usize].push((*access, reader)),
                }
            }
            if op.is_barrier() {
                cells.fill(LIVE);
            }
        }
        for (access, reader) in &recomputed_reads[index] {
            read(&mut cells, access, *reader);
        }
    }
}

/// A command that can fault keeps its checks, even if nothing reads what it writes.
fn has_effect(op: &Op<'_>) -> bool {
    matches!(op.kind, Kind::Call | Kind::Barrier)
        || op.handles_faults()
        || op.uses.iter().any(|access| access.writes && access.readers != Readers::Nobody)
}

fn readers_of(cells: &[Cell], write: &Use) -> Readers {
    let of_cell = |cell: &Cell| match cell.overwritten {
        Some((elements, readers)) if write.elements() == Some(elements) => readers,
        _ => cell.readers,
    };
    cells[write.span.cells()].iter().map(of_cell).fold(Readers::Nobody, either)
}

/// A work-item that may keep its element's old value counts as reading it and storing it again.
fn overwrite(cells: &mut [Cell], write: &Use) {
    let cells = &mut cells[write.span.cells()];
    match write.elements() {
        Some(elements) if elements.is_dense => cells.fill(DEAD),
        Some(elements) => {
            cells.iter_mut().for_each(|cell| cell.overwritten = Some((elements, Readers::Nobody)));
        }
        None if write.manner == Manner::Reduction => cells.fill(DEAD),
        None => {}
    }
}

fn read(cells: &mut [Cell], access: &Use, reader: Readers) {
    for cell in &mut cells[access.span.cells()] {
        cell.readers = either(cell.readers, reader);
        if let Some((_, readers)) = &mut cell.overwritten {
            *readers = either(*readers, reader);
        }
    }
}

fn either(a: Readers, b: Readers) -> Readers {
    use Readers::{Anyone, Group, Nobody, Several};
    match (a, b) {
        (Nobody, other) | (other, Nobody) => other,
        (Anyone, _) | (_, Anyone) => Anyone,
        (Group { group, last }, Group { group: other, last: other_last }) if group == other => {
            Group { group, last: last.max(other_last) }
        }
        _ => Several,
    }
}
