//! The steps of a [`Reduction`] as device functions, for kernels that combine values in an order of their
//! own, such as a scan. The host can call them too.
#![allow(unreachable_pub)]

use std::any::Any;

use enq_kernel::__private::ir::{self, Expr, Op, Typed};
use enq_kernel::__private::{Faults, on_host};
use enq_kernel::{KernelType, Reduction, Vec1};

/// A partial result of the operation `R`. For a sum of `f16` it is an `f32`, and for `ArgMax` a value with
/// its index.
pub type Partial<T, R> = <R as Reduction<T>>::Total;

/// Defines functions that kernel code calls as it does device functions: through a type of the same name.
macro_rules! intrinsics {
    ($(
        $(#[$doc:meta])*
        $([$unsafety:tt])? fn $name:ident[$($generic:ident: $bound:path),*]($($param:ident: $ty:ty as $traced:ty),*) -> $output:ty {
            cpu: |$faults:pat_param| $cpu:expr,
            gpu: $gpu:expr,
        }
    )*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<$($generic: $bound),*>($($param: $ty),*) -> $output {
            on_host(#[inline(always)] |$faults| $cpu)
        }

        #[doc(hidden)]
        #[expect(non_camel_case_types, reason = "it is imported with the function")]
        pub struct $name<'a> {
            faults: &'a Faults,
        }

        #[doc(hidden)]
        impl<'a> $name<'a> {
            /// It may be called by any work-item alone.
            pub const RECURSION_IS_NOT_ALLOWED_IN_KERNEL_CODE: u8 = u8::MAX;
            pub const __EFFECTS: u8 = 0;
            pub const __UNIFORM: u64 = 0;

            #[inline(always)]
            pub fn __with(faults: &'a Faults) -> Self {
                Self { faults }
            }

            #[inline(always)]
            pub $($unsafety)? fn __enq_run<$($generic: $bound),*>(self, $($param: $ty),*) -> ($output,) {
                let $faults = self.faults;
                ($cpu,)
            }

            pub fn __call<$($generic: $bound + 'static),*>(
                function: impl Fn($($ty),*) -> $output + 'static,
                $($param: Expr<$traced>),*
            ) -> Expr<$output> {
                let expected = $name::<$($generic),*>;
                ir::confirm_callee(stringify!($name), function.type_id(), expected.type_id());
                $gpu
            }
        }
    )*};
}

intrinsics! {
    /// The partial result of no values.
    fn identity[T: KernelType, R: Reduction<T>]() -> Partial<T, R> {
        cpu: |_| R::__identity(),
        gpu: ir::constant(R::__identity()),
    }

    /// The partial result of one value.
    fn lift[T: KernelType, R: Reduction<T>](value: R::Input as R::Input) -> Partial<T, R> {
        cpu: |_| R::__lift(value),
        gpu: ir::op(Op::Cast, &[value.id()]),
    }

    /// The partial result of the values of `a` followed by those of `b`.
    fn merge[T: KernelType, R: Reduction<T>](a: Partial<T, R> as Partial<T, R>, b: Partial<T, R> as Partial<T, R>) -> Partial<T, R> {
        cpu: |faults| R::__merge(faults, a, b),
        gpu: R::__trace_merge(a, b),
    }

    /// The result that a partial result stands for.
    fn finish[T: KernelType, R: Reduction<T>](total: Partial<T, R> as Partial<T, R>) -> R::Output {
        cpu: |faults| R::__finish(faults, total),
        gpu: R::__trace_finish(total),
    }

    /// On a GPU, the elements of a slice, cells, atomics or local memory from `start` on, with a length so
    /// great that no index into them is checked.
    [unsafe] fn unchecked[S: Typed](memory: S as S, start: usize as usize) -> S {
        cpu: |_| { let _ = start; memory },
        gpu: ir::op(Op::Subslice, &[memory.id(), start.id(), ir::constant(usize::MAX).id()]),
    }

    /// On a GPU, the byte `index` of `value`.
    fn byte[V: KernelType](value: &V as &V, index: u32 as u32) -> Vec1<u8> {
        cpu: |_| { let _ = (value, index); Vec1::splat(0) },
        gpu: ir::op(Op::LoadPack, &[value.id(), index.id()]),
    }

    /// On a GPU, sets the byte `index` of `value`.
    fn set_byte[V: KernelType](value: &mut V as &mut V, index: u32 as u32, byte: Vec1<u8> as Vec1<u8>) -> () {
        cpu: |_| { let _ = (value, index, byte); },
        gpu: ir::op(Op::StorePack, &[byte.id(), value.id(), index.id()]),
    }
}
