//! A reduction over a tensor's axes, as lines: runs of evenly spaced elements, each of which is
//! combined into one partial result.

use enq_kernel::Reduction;
use enq_kernel::prelude::*;
use enq_kit::tensor::TensorLayout;

/// The axes that are left when that of the lines is taken out.
pub(crate) const OTHER_AXES: usize = TensorLayout::MAX_RANK;

/// The lines run along the longest axis that is reduced. The other axes number them, the one with the
/// smallest stride varying fastest.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Lines {
    pub(crate) count: usize,
    /// The elements of a line, and the distance between them.
    pub(crate) len: usize,
    pub(crate) stride: usize,
    /// The lines that make up one result. It is 1 unless there are other axes to reduce.
    pub(crate) per_result: usize,
    pub(crate) rank: usize,
    pub(crate) axes: [Axis; OTHER_AXES],
}

/// One axis, or several that continue each other.
#[derive(Clone, Copy, Default, KernelType, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Axis {
    pub(crate) size: usize,
    pub(crate) stride: usize,
    /// Its stride among the lines' partial results, where those of one result are neighbours.
    pub(crate) weight: usize,
}

impl Lines {
    /// The lines of a plain layout that has at least one result.
    pub(crate) fn new(layout: &TensorLayout, is_reduced: impl Fn(usize) -> bool) -> Self {
        // Until the longest is known, an axis that is reduced has the weight 0.
        let (mut axes, mut rank, mut results) = ([Axis::default(); OTHER_AXES], 0, 1);
        for (dim, (&size, &stride)) in layout.dims().iter().zip(layout.strides()).enumerate().rev()
        {
            let weight = if is_reduced(dim) { 0 } else { results };
            results *= if is_reduced(dim) { 1 } else { size };
            axes[rank] = Axis { size, stride, weight };
            rank += usize::from(size != 1);
        }
        if layout.is_empty() {
            axes[0] = Axis { size: results, stride: 0, weight: 1 };
            return Self { count: results, len: 0, stride: 0, per_result: 1, rank: 1, axes };
        }
        let rank = merge_neighbours(&mut axes[..rank]);
        let longest =
            (0..rank).rev().filter(|&i| axes[i].weight == 0).max_by_key(|&i| axes[i].size);
        let line = longest.map_or(Axis { size: 1, stride: usize::MAX, weight: 0 }, |i| axes[i]);
        axes.copy_within(longest.map_or(rank, |i| i + 1)..rank, longest.unwrap_or(0));
        let rank = rank - usize::from(longest.is_some());

        let others = &mut axes[..rank];
        let per_result = others.iter().filter(|it| it.weight == 0).map(|it| it.size).product();
        let mut next = 1;
        for axis in others {
            match axis.weight {
                0 => (axis.weight, next) = (next, next * axis.size),
                _ => axis.weight *= per_result,
            }
        }
        if rank == 0 {
            axes[0] = Axis { size: 1, stride: usize::MAX, weight: 0 };
        }
        let (count, rank) = (results * per_result, rank.max(1));
        Self { count, len: line.size, stride: line.stride, per_result, rank, axes }
    }

    /// Whether a line's elements are nearer to each other than to those of the next line.
    pub(crate) fn is_along_memory(&self) -> bool {
        self.stride <= self.axes[0].stride
    }
}

/// Sorts the axes by stride, joins those that continue each other, and returns how many are left.
fn merge_neighbours(axes: &mut [Axis]) -> usize {
    axes.sort_unstable_by_key(|axis| axis.stride);
    let mut last = 0;
    for next in 1..axes.len() {
        let Axis { size, stride, weight } = axes[last];
        if stride.checked_mul(size) == Some(axes[next].stride) && weight * size == axes[next].weight
        {
            axes[last].size *= axes[next].size;
        } else {
            last += 1;
            axes[last] = axes[next];
        }
    }
    axes.len().min(last + 1)
}

/// The offset of a line's first element, and the place of its partial result. Only `rank` of the `axes` count.
#[device_fn]
pub(crate) fn locate<const N: usize>(axes: &[Axis; N], rank: usize, line: usize) -> (usize, usize) {
    let (mut rest, mut first, mut place) = (line, 0_usize, 0_usize);
    #[unroll]
    for number in 0..N {
        if number < rank {
            let axis = axes[number];
            let above = if number + 1 < rank.min(N) { rest / axis.size } else { 0 };
            let index = rest - above * axis.size;
            first += index * axis.stride;
            place += index * axis.weight;
            rest = above;
        }
    }
    (first, place)
}

/// What a reduction takes for an element: the element, or for `ArgMin` and `ArgMax` its index too.
#[device_fn]
pub(crate) trait Term<T: KernelType>: KernelType {
    fn term(value: T, index: usize) -> Self;
}

#[device_fn]
impl<T: KernelType> Term<T> for T {
    fn term(value: T, _index: usize) -> Self {
        value
    }
}

#[device_fn]
impl<T: KernelType> Term<T> for (T, usize) {
    fn term(value: T, index: usize) -> Self {
        (value, index)
    }
}

/// An [`Operation`](crate::Operation), `ArgMin` or `ArgMax`.
pub(crate) trait Fold<T: KernelType>: Reduction<T, Input: Term<T>> {}

impl<T: KernelType, R: Reduction<T, Input: Term<T>>> Fold<T> for R {}

/// [`Term::term`], for the operation `R`.
#[device_fn]
pub(crate) fn term<T: KernelType, R: Fold<T>>(value: T, index: usize) -> R::Input {
    <R::Input as Term<T>>::term(value, index)
}
