//! A run's commands in the form that the rewrites work on.

use std::ops::Range;

use super::program::{Access, Domain, Kind, Manner, Program, Region};
use crate::fusion::{ElementType, KernelFacts, Parameter, Role, Rows, Shape, Stores};

/// The commands of a run, with what the rewrites have decided about them so far.
pub(super) struct Run<'a> {
    /// One for each command.
    pub(super) ops: Vec<Op<'a>>,
    /// The dropped buffers in order, each with the number of commands before its drop.
    pub(super) drops: Vec<(u32, Span)>,
    /// The number of cells. A cell is the bytes between two neighbouring ends of regions, so an access
    /// covers all of a cell or none of it.
    pub(super) cells: usize,
}

/// A command.
pub(super) struct Op<'a> {
    pub(super) kind: &'a Kind,
    /// Its own accesses, followed by the inputs of the commands that it recomputes.
    pub(super) uses: Vec<Use>,
    /// The commands that it recomputes, in order.
    pub(super) recomputes: Vec<u32>,
    /// Whether it has no effect, and is left out of the plan.
    pub(super) is_dead: bool,
    /// A number that it shares with the commands that run in the same kernel.
    pub(super) group: u32,
    pub(super) role: Role,
}

/// An access, with what the kernel's facts add to it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Use {
    pub(super) span: Span,
    pub(super) manner: Manner,
    /// The command that made the access.
    pub(super) command: u32,
    pub(super) parameter: u16,
    /// Whether the old contents matter. A write that may leave some of them reads, too.
    pub(super) reads: bool,
    pub(super) writes: bool,
    /// The output that is recomputed in place of this read, which then touches no memory.
    pub(super) produced_by: Option<Output>,
    /// Who reads what it writes, as the last liveness pass found.
    pub(super) readers: Readers,
}

/// A parameter that a command writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Output {
    pub(super) command: u32,
    pub(super) parameter: u16,
}

/// Who may read a value before it is overwritten or freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Readers {
    Nobody,
    /// Commands of one group, up to the command `last`.
    Group {
        group: u32,
        last: u32,
    },
    /// Commands of several groups, all over plain ranges.
    Several,
    /// Something that needs it in memory under any plan, such as whatever follows the run.
    Anyone,
}

/// A range of cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Span {
    start: u32,
    end: u32,
}

/// An array of own elements. Two are equal if each work-item has the same element in both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Elements {
    span: Span,
    layout: u32,
    pub(super) bytes: u32,
    pub(super) is_dense: bool,
    pub(super) is_aligned: bool,
    pub(super) rows: Rows,
}

impl<'a> Run<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        let accessed = program.accesses.iter().map(|access| access.region);
        let mut first_cells: Vec<u32> = Vec::new();
        for region in accessed.chain(program.drops.iter().map(|dropped| dropped.region)) {
            let cluster = region.cluster as usize;
            first_cells.resize(first_cells.len().max(cluster + 1), 0);
            first_cells[cluster] = first_cells[cluster].max(region.end);
        }
        let mut cells = 0;
        for entry in &mut first_cells {
            cells += std::mem::replace(entry, cells);
        }
        let span = |region: Region| {
            let first = first_cells[region.cluster as usize];
            Span { start: first + region.start, end: first + region.end }
        };

        let ops = (0..).zip(&program.commands).map(|(index, command)| {
            let Range { start, end } = command.accesses;
            let is_dead = command.kind == Kind::Nothing;
            let accesses = program.accesses[start as usize..end as usize].iter();
            let uses = accesses
                .filter(|_| !is_dead)
                .map(|access| Use::new(&command.kind, index, access, span(access.region)))
                .collect();
            let (kind, role) = (&command.kind, Role::EachItem);
            Op { kind, uses, recomputes: Vec::new(), is_dead, group: index, role }
        });
        // A drop is placed after the buffer's last declared use. It may really have come after a later
        // barrier, which can read the buffer without saying so.
        let last_barrier = program.commands.iter().rposition(|own| own.kind == Kind::Barrier);
        let drops = program.drops.iter().filter(|own| Some(own.after as usize) > last_barrier);
        let mut drops: Vec<_> = drops.map(|own| (own.after, span(own.region))).collect();
        drops.sort_by_key(|&(after, _)| after);
        Self { ops: ops.collect(), drops, cells: cells as usize }
    }

    pub(super) fn op(&self, command: u32) -> &Op<'a> {
        &self.ops[command as usize]
    }

    /// The commands that have an effect, in order.
    pub(super) fn live(&self) -> impl DoubleEndedIterator<Item = (u32, &Op<'a>)> {
        let numbered = self.ops.iter().enumerate().map(|(index, op)| (index as u32, op));
        numbered.filter(|(_, op)| !op.is_dead)
    }
}

impl<'a> Op<'a> {
    /// Its accesses to memory.
    pub(super) fn touches(&self) -> impl Iterator<Item = &Use> + Clone {
        self.uses.iter().filter(|access| access.produced_by.is_none())
    }

    pub(super) fn facts(&self) -> Option<&'a KernelFacts> {
        match self.kind {
            Kind::Kernel(kernel, _) => Some(kernel),
            _ => None,
        }
    }

    /// Its work-items, if it is a launch, a fill or a copy.
    pub(super) fn domain(&self) -> Option<Domain> {
        match *self.kind {
            Kind::Kernel(_, domain) | Kind::Fill(domain) | Kind::Copy(domain) => Some(domain),
            Kind::Nothing | Kind::Call | Kind::Barrier => None,
        }
    }

    /// Its work-items, if they are a plain range. Only such commands can be members of a fused kernel.
    pub(super) fn range(&self) -> Option<Domain> {
        self.domain().filter(|_| self.facts().is_none_or(|facts| facts.shape == Shape::Range))
    }

    pub(super) fn is_barrier(&self) -> bool {
        *self.kind == Kind::Barrier
    }

    pub(super) fn cost(&self) -> u32 {
        self.facts().map_or(0, |facts| facts.cost)
    }

    /// Whether it reports faults or looks for them.
    pub(super) fn handles_faults(&self) -> bool {
        self.facts().is_some_and(|facts| facts.can_fault || facts.may_spin)
    }

    pub(super) fn reduces(&self) -> bool {
        self.uses.iter().any(|access| access.manner == Manner::Reduction)
    }

    /// Whether a work-item only computes its own elements from others and from scalars, and cannot
    /// fail. Such a work-item may run anywhere, and any number of times.
    pub(super) fn is_pure(&self) -> bool {
        let is_plain = |access: &Use| matches!(access.manner, Manner::Own { .. } | Manner::Scalar);
        self.range().is_some()
            && !self.handles_faults()
            && self.recomputes.is_empty()
            && self.uses.iter().all(is_plain)
    }

    pub(super) fn parameter(&self, number: u16) -> Option<&'a Parameter> {
        self.facts()?.parameters.get(usize::from(number))
    }

    /// The type of a parameter's elements. Those of a fill or a copy have only a size.
    fn element_type(&self, number: u16) -> Option<ElementType> {
        match *self.parameter(number)? {
            Parameter::Scalar(element)
            | Parameter::Own(element, _)
            | Parameter::Slice { element, .. }
            | Parameter::Reduction { output: element, .. } => Some(element),
            Parameter::Position | Parameter::Other(_) => None,
        }
    }
}

impl Run<'_> {
    /// Whether `read` sees exactly the bytes that `write` gives, as elements of the same type.
    pub(super) fn reads_as_written(&self, read: &Use, write: &Use) -> bool {
        let type_of = |access: &Use| self.op(access.command).element_type(access.parameter);
        let bytes_of = |access: &Use| match access.elements() {
            Some(elements) => Some(elements.bytes),
            None => type_of(access).map(|element| element.bytes),
        };
        let is_same_type = match (type_of(read), type_of(write)) {
            (Some(read), Some(written)) => read == written,
            _ => bytes_of(read) == bytes_of(write),
        };
        read.span == write.span && is_same_type
    }
}

impl Use {
    fn new(kind: &Kind, command: u32, access: &Access, span: Span) -> Self {
        let Access { manner, parameter, writes, .. } = *access;
        let stores = match kind {
            Kind::Kernel(kernel, _) if kernel.shape == Shape::Range => {
                match kernel.parameters.get(usize::from(parameter)) {
                    Some(&Parameter::Own(_, stores)) => Some(stores),
                    _ => None,
                }
            }
            Kind::Fill(_) | Kind::Copy(_) if writes => Some(Stores::Always),
            Kind::Fill(_) | Kind::Copy(_) => Some(Stores::Never),
            _ => None,
        };
        let (manner, reads, writes) = match (manner, stores) {
            (Manner::Own { .. }, Some(stores)) => {
                (manner, stores != Stores::Always, stores != Stores::Never)
            }
            (Manner::Slice | Manner::Scalar, _) => (manner, true, false),
            (Manner::Reduction, _) => (manner, false, true),
            (Manner::Own { .. } | Manner::Opaque, _) => (Manner::Opaque, true, writes),
        };
        let readers = Readers::Anyone;
        Self { span, manner, command, parameter, reads, writes, produced_by: None, readers }
    }

    /// The own elements that it touches, whichever work-item does.
    pub(super) fn elements(&self) -> Option<Elements> {
        let Manner::Own { layout, element_bytes: bytes, is_dense, is_aligned, rows } = self.manner
        else {
            return None;
        };
        Some(Elements { span: self.span, layout, bytes, is_dense, is_aligned, rows })
    }

    pub(super) fn output(&self) -> Output {
        Output { command: self.command, parameter: self.parameter }
    }

    /// Whether the order of the two accesses matters.
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes) && self.span.overlaps(other.span)
    }

    /// Whether the two would race in one kernel: they conflict, and not only within each work-item.
    pub(super) fn races_with(&self, other: &Self) -> bool {
        self.conflicts_with(other)
            && (self.elements().is_none() || self.elements() != other.elements())
    }

    /// Whether what it writes must reach memory, if its command is in `group`.
    pub(super) fn is_read_outside(&self, group: u32) -> bool {
        match self.readers {
            Readers::Nobody => false,
            Readers::Group { group: reader, .. } => reader != group,
            Readers::Several | Readers::Anyone => true,
        }
    }
}

impl Span {
    pub(super) fn cells(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }
}
