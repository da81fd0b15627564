//! Builds the [`Program`] of a structure and a geometry.

use std::ops::Range;

use super::numbering::{Numbering, Regions};
use super::signature::{Operand, OperandKind, RANGE_WORDS, Signature};
use super::{Geometry, Slot, Structure};
use crate::batch::keys::{Class, GRID_WORDS, grid_of};
use crate::batch::plan::program::{
    Access, Command, Domain, Dropped, Kind, Manner, Program, Target,
};
use crate::fusion::{Rows, SizeClass};
use crate::scheduler::Borrow;

/// A launch is narrow if it gives each multiprocessor at most as many threads as that runs at once.
const NARROW_THREADS_PER_UNIT: usize = 2048;

/// It keeps its program and its tables for their capacity.
#[derive(Default)]
pub(crate) struct Describer {
    program: Program,
    regions: Regions,
    counts: Numbering<usize>,
    ranges: Numbering<[u64; RANGE_WORDS]>,
    forms: Numbering<(usize, [u32; 3], u32)>,
    grids: Numbering<[u32; 3]>,
    layouts: Numbering<Layout>,
    /// The borrows of the current command that none of its operands stands for.
    opaque: Vec<Borrow>,
}

/// Where the own element of each work-item lies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Layout {
    first: usize,
    element_bytes: u32,
    /// The size and the stride of each axis, and then zeros. Axes of one work-item are left out, and
    /// those that continue each other are merged, so that equal layouts look equal.
    axes: [(usize, isize); 3],
}

impl Describer {
    /// The program for a device with so many `compute_units`.
    pub(crate) fn describe(
        &mut self,
        structure: &Structure,
        geometry: &Geometry,
        target: Target,
        compute_units: u32,
    ) -> &Program {
        self.clear();
        self.program.target = target;
        let mut borrows = &geometry.borrows[..];
        for slot in &structure.commands {
            let own;
            (own, borrows) = borrows.split_at(geometry.words[slot.words.start - 1] as usize);
            let first = self.program.accesses.len() as u32;
            let kind = self.add(slot, &geometry.words[slot.words.clone()], own, compute_units);
            let accesses = first..self.program.accesses.len() as u32;
            self.program.commands.push(Command { kind, accesses });
        }
        let Self { program, regions, .. } = self;
        for (after, addresses) in geometry.drops.iter().filter(|(_, own)| !own.is_empty()) {
            program.drops.push(Dropped { region: regions.add(addresses.clone()), after: *after });
        }
        let accessed = program.accesses.iter_mut().map(|access| &mut access.region);
        regions.resolve(accessed.chain(program.drops.iter_mut().map(|own| &mut own.region)));
        program
    }

    fn clear(&mut self) {
        self.program.commands.clear();
        self.program.accesses.clear();
        self.program.drops.clear();
        self.program.functions.clear();
        self.regions.clear();
        self.counts.clear();
        self.ranges.clear();
        self.forms.clear();
        self.grids.clear();
        self.layouts.clear();
    }

    /// Adds the accesses of a command with these `words` and `borrows`, and returns its kind.
    fn add(&mut self, slot: &Slot, words: &[u64], borrows: &[Borrow], units: u32) -> Kind {
        self.opaque.clear();
        if slot.signature.as_ref().is_none_or(|own| own.has_opaque_borrows) {
            self.opaque.extend(borrows);
        }
        let kind = match (slot.class, &slot.signature) {
            (Class::Nothing, _) => return Kind::Nothing,
            (class, Some(signature)) => self.add_launch(class, signature, (words, borrows), units),
            (Class::Transfer | Class::Call { is_self_contained: true }, _) => Kind::Call,
            _ => Kind::Barrier,
        };
        for Borrow { start, end, writes } in self.opaque.drain(..) {
            let (region, manner) = (self.regions.add(start..end), Manner::Opaque);
            self.program.accesses.push(Access { region, manner, parameter: 0, writes });
        }
        kind
    }

    fn add_launch(
        &mut self,
        class: Class,
        signature: &Signature,
        (words, borrows): (&[u64], &[Borrow]),
        units: u32,
    ) -> Kind {
        let dims = grid_of(words);
        let threads = [0, 1, 2].map(|i| u64::from(dims.groups[i]) * u64::from(dims.group_size[i]));
        let range = match words[GRID_WORDS..].first_chunk().filter(|_| signature.has_range()) {
            Some(range) => *range,
            None => [threads[0], threads[1], threads[2], 0],
        };
        let [x, y, z, walk] = range.map(|word| word as usize);
        let count = x.saturating_mul(y).saturating_mul(z);
        if count == 0 {
            // A reduction over no work-items still stores its result.
            borrows.clone_into(&mut self.opaque);
            return Kind::Call;
        }
        for operand in &signature.operands {
            self.add_operand(operand, &words[operand.word..], [x, y, z]);
        }

        // The low byte of a walk says how the axes have moved.
        let axes = if walk & 0xff != 0 || z > 1 { 3 } else { 1 + u8::from(y > 1) };
        let (function, threads) = match class {
            Class::Generated(function) => {
                (function.0.addr(), threads.into_iter().fold(1, u64::saturating_mul) as usize)
            }
            _ => (0, count),
        };
        let domain = Domain {
            count: self.counts.of(count),
            range: self.ranges.of(range),
            form: self.forms.of((function, dims.group_size, dims.local_bytes)),
            grid: self.grids.of(dims.groups),
            axes,
            size: SizeClass::of(count),
            is_narrow: threads <= units as usize * NARROW_THREADS_PER_UNIT,
        };
        if domain.form as usize == self.program.functions.len() {
            self.program.functions.push(function);
        }
        match (&signature.kernel, class) {
            (Some(kernel), _) => Kind::Kernel(kernel.clone(), domain),
            (None, Class::Fill(_)) => Kind::Fill(domain),
            (None, _) => Kind::Copy(domain),
        }
    }

    /// `words` start with the operand's address.
    fn add_operand(&mut self, operand: &Operand, words: &[u64], range: [usize; 3]) {
        let Operand { parameter, kind, element_bytes, writes, .. } = *operand;
        let first = words[0] as usize;
        let elements = |len: u64| first..first + len as usize * element_bytes as usize;
        let (addresses, manner) = match kind {
            OperandKind::Scalar => (elements((first != 0).into()), Manner::Scalar),
            OperandKind::Slice => (elements(words[1]), Manner::Slice),
            OperandKind::Reduction => (elements(1), Manner::Reduction),
            OperandKind::Own => {
                let strides = [1, 2, 3].map(|word| words[word] as isize);
                let layout = Layout::new(first, element_bytes, range, strides);
                let (is_dense, is_aligned) = (layout.is_dense(), first.is_multiple_of(16));
                let (number, rows) = (self.layouts.of(layout), layout.rows());
                (
                    layout.hull(),
                    Manner::Own { layout: number, element_bytes, is_dense, is_aligned, rows },
                )
            }
        };
        if addresses.is_empty() {
            return;
        }
        // Only an equal borrow is surely the operand's. One that merely contains it may be another's.
        let own = Borrow { start: addresses.start, end: addresses.end, writes };
        if let Some(index) = self.opaque.iter().position(|borrow| *borrow == own) {
            self.opaque.remove(index);
        }
        let region = self.regions.add(addresses);
        self.program.accesses.push(Access { region, manner, parameter, writes });
    }
}

impl Layout {
    fn new(first: usize, element_bytes: u32, range: [usize; 3], strides: [isize; 3]) -> Self {
        let (mut axes, mut len) = ([(0_usize, 0_isize); 3], 0);
        for (size, stride) in range.into_iter().zip(strides).filter(|&(size, _)| size > 1) {
            match axes[..len].last_mut() {
                Some(last) if last.1.checked_mul(last.0.cast_signed()) == Some(stride) => {
                    last.0 = last.0.saturating_mul(size);
                }
                _ => (axes[len], len) = ((size, stride), len + 1),
            }
        }
        Self { first, element_bytes, axes }
    }

    fn is_dense(&self) -> bool {
        matches!(self.axes, [(0, _) | (_, 1), (0, _), _])
    }

    fn rows(&self) -> Rows {
        let is_aligned = |stride: isize| stride.wrapping_mul(self.element_bytes as isize) % 16 == 0;
        match self.axes {
            [_, (0, _), _] => Rows::Any,
            [(width, 1), (_, down), (_, deep)]
                if width.is_multiple_of(16) && is_aligned(down) && is_aligned(deep) =>
            {
                Rows::Padded
            }
            [(_, along), (_, 1 | -1), _] if along.unsigned_abs() > 1 => Rows::Crossed,
            _ => Rows::Any,
        }
    }

    /// The addresses from the lowest element to the end of the highest. They lie in one allocation,
    /// so nothing wraps unless the elements have no size.
    fn hull(&self) -> Range<usize> {
        let bytes = self.element_bytes as usize;
        let mut hull = self.first..self.first + bytes;
        for (size, stride) in self.axes.into_iter().filter(|&(size, _)| size > 0) {
            let reach = stride.unsigned_abs().wrapping_mul(bytes).wrapping_mul(size - 1);
            if stride < 0 { hull.start -= reach } else { hull.end += reach }
        }
        hull
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::Layout;

    #[test]
    fn layouts_are_equal_exactly_where_every_work_item_has_the_same_element() {
        let ranges =
            [[12, 1, 1], [1, 12, 1], [3, 4, 1], [4, 1, 3], [2, 2, 3], [2, 3, 2], [1, 1, 1]];
        let strides = [-3, -1, 0, 1, 2, 3, 4, 6];
        let mut seen = std::collections::HashMap::new();
        for (range, case) in ranges.into_iter().flat_map(|range| (0..512).map(move |n| (range, n)))
        {
            let strides = [case % 8, case / 8 % 8, case / 64].map(|index| strides[index]);
            let address = |i: usize| {
                let id = [i % range[0], i / range[0] % range[1], i / range[0] / range[1]];
                (1000 + 4 * (0..3).map(|a| id[a] as isize * strides[a]).sum::<isize>()) as usize
            };
            let addresses: Vec<_> = (0..range.iter().product()).map(address).collect();
            let layout = Layout::new(1000, 4, range, strides);
            let [lowest, highest] = [addresses.iter().min(), addresses.iter().max()];
            assert_eq!(layout.hull(), *lowest.unwrap()..highest.unwrap() + 4);
            assert_eq!(
                layout.is_dense(),
                addresses.iter().zip(0..).all(|(&a, i)| a == 1000 + 4 * i)
            );
            assert!(*seen.entry(addresses).or_insert(layout) == layout, "{range:?} {strides:?}");
        }
        assert_eq!(seen.values().collect::<std::collections::HashSet<_>>().len(), seen.len());
    }
}
