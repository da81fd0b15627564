//! Copying the elements that pass a test. Their count stays on the device.

use enq_core::{AsView, AsViewMut, Error, Queue, Result, View, ViewMut};
use enq_kernel::prelude::*;

use super::{dispatch, require_device, require_len, require_one};
use crate::{BinaryFunction, Function, KernelElement};

/// Enqueues copying the elements for which `keep` holds to the start of `out`, in their order.
///
/// `out` is at least as long as `x`, and the rest of it stays as it is. `count` has one element, which is set
/// to the number of elements that were kept.
pub fn select<T: KernelElement>(
    q: &Queue,
    keep: impl Function<T, bool>,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<()> {
    Selection::<T, false>::new(q, "algorithms::select", x, out, count)?.by_function(keep)
}

/// As [`select`], where `keep` is given each element and `parameter`, such as a threshold.
pub fn select_with<T: KernelElement, P: KernelElement>(
    q: &Queue,
    keep: impl BinaryFunction<T, P, bool>,
    parameter: P,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<()> {
    Selection::<T, false>::new(q, "algorithms::select_with", x, out, count)?
        .by_parameter(keep, parameter)
}

/// As [`select`], for the elements whose flag is not zero. There is one flag for each element.
pub fn select_flagged<T: KernelElement, F: Int>(
    q: &Queue,
    flags: &impl AsView<F>,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<()> {
    Selection::<T, false>::new(q, "algorithms::select_flagged", x, out, count)?
        .by_flags(flags.view())
}

/// As [`select`], but the other elements follow those that were kept, also in their order.
pub fn partition<T: KernelElement>(
    q: &Queue,
    keep: impl Function<T, bool>,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<()> {
    Selection::<T, true>::new(q, "algorithms::partition", x, out, count)?.by_function(keep)
}

/// As [`partition`], with the test of [`select_with`].
pub fn partition_with<T: KernelElement, P: KernelElement>(
    q: &Queue,
    keep: impl BinaryFunction<T, P, bool>,
    parameter: P,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<()> {
    let selection = Selection::<T, true>::new(q, "algorithms::partition_with", x, out, count)?;
    selection.by_parameter(keep, parameter)
}

/// As [`partition`], with the test of [`select_flagged`].
pub fn partition_flagged<T: KernelElement, F: Int>(
    q: &Queue,
    flags: &impl AsView<F>,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<()> {
    Selection::<T, true>::new(q, "algorithms::partition_flagged", x, out, count)?
        .by_flags(flags.view())
}

/// As [`select`], for the first of each run of equal elements. After a sort, those are the distinct values.
///
/// Elements are compared with `==`, so −0 equals +0, and every NaN is kept.
pub fn unique<T: Number>(
    q: &Queue,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<()> {
    Selection::<T, false>::new(q, "algorithms::unique", x, out, count)?
        .by_runs(equal::function::<T>())
}

/// As [`unique`], leaving out each `x[i]` for which `same(x[i - 1], x[i])` holds.
pub fn unique_by<T: KernelElement>(
    q: &Queue,
    same: impl BinaryFunction<T, T, bool>,
    x: &impl AsView<T>,
    out: &mut impl AsViewMut<T>,
    count: &mut impl AsViewMut<usize>,
) -> Result<()> {
    Selection::<T, false>::new(q, "algorithms::unique_by", x, out, count)?.by_runs(same)
}

#[device_fn]
fn equal<T: Number>(a: T, b: T) -> bool {
    a == b
}

/// A call whose arguments have been checked, apart from its test.
pub(crate) struct Selection<'a, T, const IS_PARTITION: bool> {
    pub(crate) q: &'a Queue,
    pub(crate) name: &'static str,
    pub(crate) x: View<'a, T>,
    /// It is as long as `x`.
    pub(crate) out: ViewMut<'a, T>,
    pub(crate) count: ViewMut<'a, usize>,
}

impl<'a, T: KernelElement, const IS_PARTITION: bool> Selection<'a, T, IS_PARTITION> {
    fn new(
        q: &'a Queue,
        name: &'static str,
        x: &'a impl AsView<T>,
        out: &'a mut impl AsViewMut<T>,
        count: &'a mut impl AsViewMut<usize>,
    ) -> Result<Self> {
        let (x, out, count) = (x.view(), out.view_mut(), count.view_mut());
        if out.len() < x.len() {
            let (has, needs) = (out.len(), x.len());
            let problem =
                format!("it has {has} elements, and must have room for all {needs} of `x`");
            return Err(Error::invalid_argument(name, "out", problem));
        }
        require_one(name, "count", count.len())?;
        require_device(q, name, [x.device(), out.device(), count.device()])?;
        Ok(Self { q, name, x, out: out.into_slice(..x.len())?, count })
    }

    fn by_function(self, keep: impl Function<T, bool>) -> Result<()> {
        dispatch!(self.q, self.name,
            host: crate::cpu::select::by_function(self, keep),
            gpu: crate::kernels::select::by_function(self, keep),
        )
    }

    fn by_parameter<P: KernelElement>(
        self,
        keep: impl BinaryFunction<T, P, bool>,
        parameter: P,
    ) -> Result<()> {
        dispatch!(self.q, self.name,
            host: crate::cpu::select::by_parameter(self, keep, parameter),
            gpu: crate::kernels::select::by_parameter(self, keep, parameter),
        )
    }

    fn by_flags<F: Int>(self, flags: View<'_, F>) -> Result<()> {
        require_len(self.name, "flags", flags.len(), self.x.len(), "as `x` has")?;
        require_device(self.q, self.name, [flags.device()])?;
        dispatch!(self.q, self.name,
            host: crate::cpu::select::by_flags(self, flags),
            gpu: crate::kernels::select::by_flags(self, flags),
        )
    }

    fn by_runs(self, same: impl BinaryFunction<T, T, bool>) -> Result<()> {
        dispatch!(self.q, self.name,
            host: crate::cpu::select::by_runs(self, same),
            gpu: crate::kernels::select::by_runs(self, same),
        )
    }
}
