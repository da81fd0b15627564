//! Stable sorts of keys, alone or with values.

use enq_core::{AsView, AsViewMut, Buffer, Element, Error, Queue, Result, View, ViewMut, op};
use enq_kernel::prelude::*;

use super::{dispatch, require_device, require_len};
use crate::kernels::merge_sort;
use crate::kernels::ranges::mapped;
use crate::key::Coding;
use crate::{BinaryFunction, Counter, Function, KernelElement, Key, Order, gather};

/// Enqueues `out ← keys`, sorted.
///
/// Floats are in the total order of `f64::total_cmp`: −NaN, −∞, the negative numbers, −0, +0, the positive
/// numbers, ∞, NaN.
pub fn sort<K: Key>(
    q: &Queue,
    order: Order,
    keys: &impl AsView<K>,
    out: &mut impl AsViewMut<K>,
) -> Result<()> {
    let (name, keys, out) = ("algorithms::sort", keys.view(), out.view_mut());
    require_len(name, "out", out.len(), keys.len(), "as `keys` has")?;
    Sort::new(q, name, order, Some(keys), Some(out))?.alone()
}

/// A [`sort`] that overwrites its input.
pub fn sort_in_place<K: Key>(q: &Queue, order: Order, keys: &mut impl AsViewMut<K>) -> Result<()> {
    Sort::new(q, "algorithms::sort_in_place", order, None, Some(keys.view_mut()))?.alone()
}

/// As [`sort`], and each value moves with its key. Pairs with equal keys keep their order.
pub fn sort_pairs<K: Key, V: KernelElement>(
    q: &Queue,
    order: Order,
    keys: &impl AsView<K>,
    values: &impl AsView<V>,
    keys_out: &mut impl AsViewMut<K>,
    values_out: &mut impl AsViewMut<V>,
) -> Result<()> {
    let (name, keys, keys_out) = ("algorithms::sort_pairs", keys.view(), keys_out.view_mut());
    let (values, values_out) = (values.view(), values_out.view_mut());
    require_len(name, "values", values.len(), keys.len(), "as `keys` has")?;
    require_len(name, "keys_out", keys_out.len(), keys.len(), "as `keys` has")?;
    require_len(name, "values_out", values_out.len(), keys.len(), "as `keys` has")?;
    Sort::new(q, name, order, Some(keys), Some(keys_out))?.with_values(Some(values), values_out)
}

/// A [`sort_pairs`] that overwrites its inputs.
pub fn sort_pairs_in_place<K: Key, V: KernelElement>(
    q: &Queue,
    order: Order,
    keys: &mut impl AsViewMut<K>,
    values: &mut impl AsViewMut<V>,
) -> Result<()> {
    let (name, keys, values) =
        ("algorithms::sort_pairs_in_place", keys.view_mut(), values.view_mut());
    require_len(name, "values", values.len(), keys.len(), "as `keys` has")?;
    Sort::new(q, name, order, None, Some(keys))?.with_values(None, values)
}

/// Enqueues `indices ←` the indices of `keys` in the order that [`sort`] would put the keys in. Those of
/// equal keys ascend.
pub fn argsort<K: Key, I: Counter>(
    q: &Queue,
    order: Order,
    keys: &impl AsView<K>,
    indices: &mut impl AsViewMut<I>,
) -> Result<()> {
    let (name, keys, indices) = ("algorithms::argsort", keys.view(), indices.view_mut());
    require_len(name, "indices", indices.len(), keys.len(), "as `keys` has")?;
    if keys.len().saturating_sub(1) > crate::bins::cast(I::MAX) {
        let problem = format!("its type cannot number all {} keys. Use `u64`", keys.len());
        return Err(Error::invalid_argument(name, "indices", problem));
    }
    require_device(q, name, [indices.device()])?;
    let sort = Sort::new(q, name, order, Some(keys), None)?;
    if const { size_of::<I>() == 4 } {
        sort.with_indices::<u32>(indices.into_cast()?)
    } else {
        sort.with_indices::<u64>(indices.into_cast()?)
    }
}

/// Enqueues `out ← x`, sorted by `key(xᵢ)`. Elements with equal keys keep their order.
pub fn sort_by_key<T: KernelElement, K: Key>(
    q: &Queue,
    order: Order,
    key: impl Function<T, K>,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    let (name, x, out) = ("algorithms::sort_by_key", x.view(), out.view_mut());
    require_len(name, "out", out.len(), x.len(), "as `x` has")?;
    require_device(q, name, [x.device(), out.device()])?;
    let mut keys = mapped(q, key, x)?;
    Sort::new(q, name, order, None, Some(keys.view_mut()))?.with_values(Some(x), out)
}

/// Enqueues `out ← x`, sorted so that `less(out[i + 1], out[i])` never holds. Elements of which neither is
/// less keep their order.
///
/// It is a merge sort, and slower than [`sort_by_key`]. If `less` is not a strict weak order, the contents
/// of `out` are unspecified.
pub fn sort_by<T: KernelElement>(
    q: &Queue,
    less: impl BinaryFunction<T, T, bool>,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
) -> Result<()> {
    let (name, x, out) = ("algorithms::sort_by", x.view(), out.view_mut());
    require_len(name, "out", out.len(), x.len(), "as `x` has")?;
    require_device(q, name, [x.device(), out.device()])?;
    let mut outputs = op::Outputs::new(q);
    outputs.overwrites(&out);
    outputs.finish(merge_sort::submit(q, less, x, out))
}

/// One array of a sort, as unsigned integers.
pub(crate) struct Column<'a, B> {
    /// Without it, the sort reads `to`.
    pub(crate) from: Option<View<'a, B>>,
    /// Without it, the sorted array is not wanted.
    pub(crate) to: Option<ViewMut<'a, B>>,
}

impl<'a, B: Element> Column<'a, B> {
    fn of<T: Element>(from: Option<View<'a, T>>, to: Option<ViewMut<'a, T>>) -> Result<Self> {
        let from = from.map(View::into_cast).transpose()?;
        Ok(Self { from, to: to.map(ViewMut::into_cast).transpose()? })
    }

    /// Adds what the sort writes of it to `outputs`.
    fn declare(&self, outputs: &mut op::Outputs<'a>, reads_to: bool) {
        match &self.to {
            Some(to) if reads_to => outputs.updates(to),
            Some(to) => outputs.overwrites(to),
            None => {}
        }
    }
}

/// A call whose keys have been checked. `B` is the unsigned integer of their size.
pub(crate) struct Sort<'a, B> {
    pub(crate) q: &'a Queue,
    pub(crate) name: &'static str,
    pub(crate) len: usize,
    pub(crate) coding: Coding,
    pub(crate) keys: Column<'a, B>,
    /// Whether each key's value is its index, and is not read from anywhere.
    pub(crate) numbers_keys: bool,
}

impl<'a, B: Int + Ord> Sort<'a, B> {
    fn new<K: Key<Bits = B>>(
        q: &'a Queue,
        name: &'static str,
        order: Order,
        from: Option<View<'a, K>>,
        to: Option<ViewMut<'a, K>>,
    ) -> Result<Self> {
        require_device(
            q,
            name,
            from.iter().map(View::device).chain(to.iter().map(ViewMut::device)),
        )?;
        let len = from.map(|from| from.len()).or(to.as_ref().map(|to| to.len())).unwrap_or(0);
        let (coding, keys) = (Coding::of::<K>(order), Column::of(from, to)?);
        Ok(Self { q, name, len, coding, keys, numbers_keys: false })
    }

    fn alone(self) -> Result<()> {
        self.submit::<u8, false>(Column { from: None, to: None })
    }

    fn with_indices<V: Int>(self, indices: ViewMut<'a, V>) -> Result<()> {
        Self { numbers_keys: true, ..self }
            .submit::<V, true>(Column { from: None, to: Some(indices) })
    }

    /// Values that can be seen as integers move in each pass. Any others are gathered afterwards.
    fn with_values<V: KernelElement>(
        self,
        from: Option<View<'a, V>>,
        to: ViewMut<'a, V>,
    ) -> Result<()> {
        require_device(self.q, self.name, from.iter().map(View::device).chain([to.device()]))?;
        macro_rules! as_integers {
            ($($bits:ty),*) => {$(
                if const { size_of::<V>() == size_of::<$bits>() } {
                    if to.cast::<$bits>().is_ok() && from.is_none_or(|it| it.cast::<$bits>().is_ok()) {
                        return self.submit::<$bits, true>(Column::of(from, Some(to))?);
                    }
                }
            )*};
        }
        if const { size_of::<V>() == 0 } {
            return self.alone();
        }
        as_integers!(u8, u16, u32, u64);
        if const { size_of::<V>() > align_of::<V>() || size_of::<V>() > 8 } {
            return match u32::try_from(self.len) {
                Ok(_) => self.with_gather::<V, u32>(from, to),
                Err(_) => self.with_gather::<V, u64>(from, to),
            };
        }
        // Nothing comes here: a value that is aligned to its size, of up to 8 bytes, is always cast above.
        Ok(())
    }

    fn with_gather<V: KernelElement, I: Int>(
        self,
        from: Option<View<'a, V>>,
        mut to: ViewMut<'a, V>,
    ) -> Result<()> {
        let q = self.q;
        // SAFETY: the sort writes all of the indices, and the copy all of the spare values.
        let (mut indices, mut spare): (Buffer<I>, Buffer<V>) =
            unsafe { (q.uninit(self.len)?, q.uninit(if from.is_some() { 0 } else { self.len })?) };
        if from.is_none() {
            q.copy(&to, &mut spare)?;
        }
        let sort: Sort<'_, B> = self;
        sort.with_indices(indices.view_mut())?;
        gather(q, &from.unwrap_or(spare.view()), &indices, &mut to)
    }

    fn submit<V: Int, const HAS_VALUES: bool>(self, values: Column<'a, V>) -> Result<()> {
        if self.len == 0 {
            return Ok(());
        }
        let mut outputs = op::Outputs::new(self.q);
        self.keys.declare(&mut outputs, self.keys.from.is_none());
        values.declare(&mut outputs, values.from.is_none() && !self.numbers_keys);
        let outcome = dispatch!(self.q, self.name,
            host: crate::cpu::sort::submit::<B, V, HAS_VALUES>(self, values),
            gpu: crate::kernels::sort::submit::<B, V, HAS_VALUES>(self, values),
        );
        outputs.finish(outcome)
    }
}
