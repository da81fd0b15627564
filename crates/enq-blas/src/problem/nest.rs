//! Batches of batches: products whose matrices are counted by several indices.

use enq_core::{Provider, Result, bytemuck};
use enq_kit::host::fallible;
use enq_kit::tensor::TensorLayout;
use smallvec::SmallVec;

use super::{MANY, Operand, Problem};
use crate::encoder::Encoder;

/// The most levels.
pub(crate) const LEVELS: usize = TensorLayout::MAX_RANK - 2;
/// A strided batch that takes so many nanoseconds hides the cost of its launch, and of its last wave.
const WORTH_A_CALL: f64 = 50_000.0;

/// One index of a nested batch.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    pub(crate) count: usize,
    /// The strides of `a`, `b` and `c`, in elements.
    pub(crate) strides: [usize; 3],
}

/// The levels of a nested batch, of which the first varies fastest. None is empty.
pub(crate) struct Nest {
    levels: SmallVec<[Level; LEVELS]>,
    /// The bytes of an element of each operand.
    sizes: [usize; 3],
}

impl Nest {
    /// Leaves out the levels of one item, and merges those that continue each other.
    pub(crate) fn new(item: &Problem, mut levels: SmallVec<[Level; LEVELS]>) -> Self {
        levels.retain(|level| level.count > 1);
        levels.sort_unstable_by_key(|level| level.strides[2]);
        levels.dedup_by(|outer, inner| {
            let continues =
                inner.strides.map(|stride| stride.wrapping_mul(inner.count)) == outer.strides;
            inner.count *= if continues { outer.count } else { 1 };
            continues
        });
        Self { levels, sizes: [item.a, item.b, item.c].map(|x| x.ty.size()) }
    }

    /// The number of items.
    pub(crate) fn count(&self) -> usize {
        self.levels.iter().map(|level| level.count).product()
    }

    /// Each level as its count and its strides in bytes, and then levels of one item.
    pub(crate) fn levels_in_bytes(&self) -> [[usize; 4]; LEVELS] {
        let mut all = [[1, 0, 0, 0]; LEVELS];
        for (to, &Level { count, strides: [a, b, c] }) in all.iter_mut().zip(&self.levels) {
            *to = [count, a * self.sizes[0], b * self.sizes[1], c * self.sizes[2]];
        }
        all
    }

    /// The bytes from an operand's first matrix to that of the item `index`.
    fn offset(&self, operand: usize, mut index: usize) -> usize {
        let mut elements = 0;
        for level in &self.levels {
            elements += index % level.count * level.strides[operand];
            index /= level.count;
        }
        elements * self.sizes[operand]
    }

    /// Whether a vendor's library can take the items from arrays of pointers.
    fn suits_lists(&self, item: &Problem) -> bool {
        [item.a, item.b, item.c].iter().enumerate().all(|(operand, x)| {
            let strides = self.levels.iter().map(|level| level.strides[operand] * x.ty.size());
            x.suits_a_list(strides.fold(x.address, |all, stride| all | stride))
        })
    }
}

impl Level {
    /// A level of one item.
    pub(crate) const SINGLE: Self = Self { count: 1, strides: [0; 3] };

    /// The strided batch of `item` along this level.
    fn batch_of(self, item: &Problem) -> Problem {
        let along =
            |x, operand: usize| Operand { count: self.count, stride: self.strides[operand], ..x };
        Problem { a: along(item.a, 0), b: along(item.b, 1), c: along(item.c, 2), ..*item }
    }
}

impl Encoder<'_> {
    /// Runs the product `item`, whose output is not empty, at each place of `nest`.
    pub(crate) fn run_nest(&mut self, item: &Problem, mut nest: Nest) -> Result<()> {
        let mut item = *item;
        while nest.levels.len() > 1
            && !item.is_small()
            && let Some((index, joined)) = (nest.levels.iter().enumerate())
                .find_map(|(index, level)| Some((index, level.batch_of(&item).joined()?)))
        {
            item = joined;
            nest.levels.remove(index);
        }
        let Some(longest) = (0..nest.levels.len()).max_by_key(|&index| nest.levels[index].count)
        else {
            return self.run(&item);
        };
        let batch = nest.levels[longest].batch_of(&item);
        #[cfg(feature = "gpu")]
        if let [_, _] = nest.levels[..]
            && crate::kernels::may_choose(self.q)
            && batch.is_small_product()
            && let Some(outcome) = self.multiply_many(&batch, nest.levels[1 - longest])
        {
            return outcome;
        }
        let suits_lists = self.q.device().has_host_memory()
            || (item.is_small_product()
                && self.q.provider() == Provider::Enq
                && batch.c.count < MANY)
            || (nest.suits_lists(&item) && batch.nanoseconds(true) < WORTH_A_CALL);
        if nest.levels.len() > 1 && suits_lists && item.a.cols > 0 {
            let lists = self.list(&nest, [item.a, item.b, item.c].map(|x| x.address))?;
            return self.run(&item.listed_at(lists, nest.count()));
        }
        nest.levels.remove(longest);
        (0..nest.count()).try_for_each(|index| {
            let at = |x: Operand, operand| Operand {
                address: x.address.wrapping_add(nest.offset(operand, index)),
                ..x
            };
            self.run(&Problem { a: at(batch.a, 0), b: at(batch.b, 1), c: at(batch.c, 2), ..batch })
        })
    }

    /// The address of the three operands' arrays of pointers. A GPU makes them itself, so that they
    /// can be in a graph.
    fn list(&mut self, nest: &Nest, first: [usize; 3]) -> Result<usize> {
        #[cfg(feature = "gpu")]
        if !self.q.device().has_host_memory() {
            return self.list_nest(nest, first);
        }
        let mut lists = fallible::zeros::<usize>((3 * nest.count()).next_multiple_of(4))?;
        for (operand, list) in lists.chunks_mut(nest.count()).take(3).enumerate() {
            list.iter_mut()
                .zip(0..)
                .for_each(|(to, index)| *to = first[operand] + nest.offset(operand, index));
        }
        self.upload(bytemuck::cast_slice(&lists))
    }
}
