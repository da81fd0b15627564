//! A `Reducer` as a kernel's parameter.

use std::marker::PhantomData;

use enq_core::view::RawViewMut;
use enq_core::{Overwritten, Result, ViewMut};

use super::param::{Binding, InRow, Param, ParamForm, Position, param, push};
use crate::cpu::{HostReduction, TOTAL_ALIGNMENT};
use crate::{Reduction, ir};

/// The largest partial result. A GPU keeps one for each sub-group in local memory.
const MAX_TOTAL_BYTES: usize = 1024;

/// The kind of a `Reducer<T, R>` parameter.
pub struct Reducer<T, R>(PhantomData<(T, R)>);

// SAFETY: the view is exactly one output, and work-items reach only the totals that `InRow` names.
unsafe impl<T: 'static, R: Reduction<T>> Param for Reducer<T, R> {
    param!([ParamForm::Reducer]; ViewMut<'a, R::Output> => Overwritten<ViewMut<'a, R::Output>> => RawViewMut<R::Output>);
    param!(resolved as raw);
    type Item = crate::Reducer<T, R>;
    const WIDEST: usize = 0;
    const TOTAL_BYTES: usize = size_of::<R::Total>();
    const IS_ORDERED: bool = !R::IS_EXACT;

    #[inline(always)]
    fn bind<'a>(view: Self::Given<'a>, binding: &mut Binding) -> Result<Self::Args<'a>> {
        const {
            assert!(
                matches!(size_of::<R::Total>(), 1..=MAX_TOTAL_BYTES)
                    && align_of::<R::Total>() <= TOTAL_ALIGNMENT,
                "the value of a reduction has 1 to 1,024 bytes, and is aligned to at most 64"
            )
        };
        match view.len() {
            1 => Ok(Overwritten::new(view)),
            len => Err(binding.refuse(format!(
                "it has {len} elements, and the result of a reduction is 1. Pass a part of it, such as `&mut x.slice_mut(..1)?`"
            ))),
        }
    }

    fn trace_reductions() {
        ir::declare_reduction::<T, R>();
    }

    fn host_reductions(output: Self::Raw, list: &mut Vec<HostReduction>) {
        list.push(HostReduction::new::<T, R>(output.as_mut_ptr()));
    }

    unsafe fn item<const DENSE: bool>(_: Self::Raw, _: Position) -> Self::Item {
        unreachable!("the macro gives a `Reducer` only to a kernel over a plain range")
    }

    #[inline(always)]
    unsafe fn item_in_row<const DENSE: bool>(_: Self::Raw, _: Position, row: InRow) -> Self::Item {
        crate::Reducer { totals: row.totals, lane: row.lane, operation: PhantomData }
    }
}
