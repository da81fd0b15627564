//! The order in which a launch walks a range of several axes.
//!
//! Before the arguments are bound, the axes are sorted so that the one along which own elements are
//! neighbours comes first, and axes that continue each other in memory become one. The range and the
//! elements' strides are rewritten to match, so the rest of the launch sees only the new axes.

use enq_core::fusion::PositionUse;
use enq_core::{Device, Result};

use super::{Extent, Kernel};

/// How the axes of a bound range relate to those that the program gave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Walk {
    /// For each of the program's axes, two bits of the exclusive or of its number and its new one. It
    /// is 0 unless the axes have moved and the kernel can tell.
    order: u8,
    /// Whether each axis continues the one before it, though they were not merged.
    pub(crate) is_flat: bool,
    /// Whether some own elements are neighbours along the second axis, and not along the first.
    pub(crate) is_crossed: bool,
    /// The lowest bits of all strides on the second and third axes, joined by or.
    pub(crate) pitch_bits: u8,
}

impl Walk {
    /// That of axes which have not moved, and of which each continues the one before it.
    pub(crate) const FLAT: Self =
        Self { order: 0, is_flat: true, is_crossed: false, pitch_bits: 0 };

    /// That of axes which have not moved.
    pub(crate) fn crossed_if(is_crossed: bool) -> Self {
        Self { is_crossed, ..Self::default() }
    }

    /// Whether the kernel's `Item` must be made by moving the axes back.
    #[inline(always)]
    pub(crate) fn is_permuted(self) -> bool {
        self.order != 0
    }

    /// The new number of each of the program's axes.
    pub(crate) fn axes(self) -> [usize; 3] {
        [0, 1, 2].map(|axis| usize::from(self.order >> (2 * axis) & 3) ^ axis)
    }

    /// Takes in the strides, on the new axes, of one argument's own elements.
    #[inline(always)]
    pub(super) fn note_strides(&mut self, strides: [isize; 3]) {
        let [along, across, deep] = strides.map(isize::unsigned_abs);
        self.is_crossed |= along > 1 && across == 1;
        self.pitch_bits |= (across | deep) as u8;
    }

    /// What a GPU is given after the range's sizes. `prelude/range.h` takes it apart.
    #[inline(always)]
    pub(crate) fn word(self) -> usize {
        usize::from(self.order) | usize::from(self.is_flat) << 8
    }
}

/// The shape of one argument's own elements, to be read and rewritten.
#[derive(Debug)]
pub struct OwnShape<'a> {
    pub(super) sizes: &'a mut [usize; 3],
    pub(super) strides: &'a mut [isize; 3],
    pub(super) is_matrix: &'a mut bool,
    pub(super) optional: bool,
    /// What it costs to reach them in a poor order, compared with other arguments.
    pub(super) weight: usize,
}

/// What is called with each argument's [`OwnShape`].
pub(super) type ShapeVisitor<'a> = dyn FnMut(OwnShape<'_>) + 'a;

/// The strides and the sizes, over `range`, of elements with this shape; `None` if they do not fit it.
pub(super) fn lay_out(
    range: [usize; 3],
    (strides, sizes): ([isize; 3], [usize; 3]),
    is_matrix: bool,
    optional: bool,
) -> Option<([isize; 3], [usize; 3])> {
    let ([width, height, _], count) = (range, |sizes| Extent(sizes).count());
    if sizes == range {
        return Some((strides, sizes));
    }
    if !is_matrix && count(range) == Some(sizes[0]) {
        let stride = |items: usize| strides[0].wrapping_mul(items.cast_signed());
        return Some(([1, width, width.wrapping_mul(height)].map(stride), range));
    }
    let is_covered = optional && (0..3).all(|axis| sizes[axis] <= range[axis]);
    let is_empty = count(sizes) == Some(0) && (optional || count(range) == Some(0));
    (is_covered || is_empty).then_some((strides, sizes))
}

/// Chooses the walk over `range`, and rewrites the shapes that `shapes` visits for it. Returns the new
/// range. If an argument does not fit, the axes stay as they are, and binding it will say why.
#[inline(never)]
pub(super) fn arrange(
    kernel: &Kernel,
    device: &Device,
    range: [usize; 3],
    shapes: &mut dyn FnMut(&mut ShapeVisitor<'_>),
) -> Result<([usize; 3], Walk)> {
    let mut fits = Extent(range).count().is_some_and(|count| (1..=usize::MAX / 4).contains(&count));
    let (mut costs, mut has_elements) = ([0_usize; 3], false);
    shapes(&mut |shape| {
        match lay_out(range, (*shape.strides, *shape.sizes), *shape.is_matrix, shape.optional) {
            Some(laid_out) => ((*shape.strides, *shape.sizes), *shape.is_matrix) = (laid_out, true),
            None => fits = false,
        }
        for (cost, stride) in costs.iter_mut().zip(*shape.strides) {
            *cost += shape.weight * stride.unsigned_abs().max(1).ilog2() as usize;
        }
        has_elements = true;
    });
    if !fits {
        return Ok((range, Walk::default()));
    }
    let position_use = kernel.position_use(device)?;
    if position_use == PositionUse::Axes && !has_elements {
        return Ok((range, Walk::default()));
    }

    // A reduction that rounds must meet the work-items in the order of their indices.
    let costs = if kernel.definition.is_ordered { [0; 3] } else { costs };
    let mut order = [0, 1, 2];
    order.sort_unstable_by_key(|&axis| (range[axis] == 1, costs[axis], axis));
    let used = &order[..range.iter().filter(|&&size| size > 1).count()];
    let keeps_axes = match position_use {
        PositionUse::Nothing => false,
        PositionUse::Index => !used.is_sorted(),
        PositionUse::Axes => true,
    };

    // Whether each axis of `order` continues the one before it, for every argument.
    let (mut continues, mut is_dense) = ([false, true, true], true);
    shapes(&mut |shape| {
        is_dense &= shape.strides[order[0]] == 1;
        for (joins, pair) in continues[1..].iter_mut().zip(used.windows(2)) {
            let end = shape.strides[pair[0]].checked_mul(range[pair[0]].cast_signed());
            *joins &= *shape.sizes == range && end == Some(shape.strides[pair[1]]);
        }
    });
    // The CPU can count along another axis than the first only in its loops for dense vectors.
    if keeps_axes && device.has_host_memory() && !(is_dense && crate::cpu::has_vectors()) {
        (order, continues) = ([0, 1, 2], [false; 3]);
    }
    let mut walk = Walk { is_flat: keeps_axes && continues[1] && continues[2], ..Walk::default() };
    // The new range, and the program's axis whose strides each new axis has.
    let (mut sizes, mut sources, mut len) = ([1; 3], [None; 3], 0);
    for (place, &axis) in order.iter().enumerate() {
        if keeps_axes {
            walk.order |= ((place ^ axis) << (2 * axis)) as u8;
        } else if continues[place] {
            sizes[len - 1] *= range[axis];
            continue;
        }
        (sizes[len], sources[len]) = (range[axis], Some(axis).filter(|_| range[axis] > 1));
        len += 1;
    }

    shapes(&mut |shape| {
        let (old_sizes, old_strides) = (*shape.sizes, *shape.strides);
        // Optional elements that leave a part of the range out have prevented all merging.
        *shape.sizes = if old_sizes == range { sizes } else { order.map(|axis| old_sizes[axis]) };
        *shape.strides = sources.map(|axis| axis.map_or(0, |axis| old_strides[axis]));
        walk.note_strides(*shape.strides);
    });
    Ok((sizes, walk))
}
