//! The steps of a [`Reduction`] as device functions, for kernels that combine values in an order of their
//! own, such as a scan. The host can call them too.
//!
//! ```
//! use enq_kernel::Sum;
//! use enq_kit::kernel::reduction::{finish, identity, lift, merge};
//!
//! let add = |total, x| merge::<i32, Sum>(total, lift::<i32, Sum>(x));
//! assert_eq!(finish::<i32, Sum>([1, 2, 4].into_iter().fold(identity::<i32, Sum>(), add)), 7);
//! ```

use enq_kernel::__private::ir::{self, Expr, Op};
use enq_kernel::{KernelType, Reduction};

use super::intrinsic::intrinsics;

/// A partial result of the operation `R`. For a sum of `f16` it is an `f32`, and for `ArgMax` a value with
/// its index.
pub type Partial<T, R> = <R as Reduction<T>>::Total;

intrinsics! {
    /// The partial result of no values.
    fn identity[T: KernelType, R: Reduction<T>]() -> Partial<T, R> {
        cpu: |_| R::__identity(),
        gpu: ir::constant(R::__identity()),
    }

    /// The partial result of one value.
    fn lift[T: KernelType, R: Reduction<T>](value: R::Input) -> Partial<T, R> {
        cpu: |_| R::__lift(value),
        gpu: ir::op(Op::Cast, &[value.id()]),
    }

    /// The partial result of the values of `a` followed by those of `b`.
    fn merge[T: KernelType, R: Reduction<T>](a: Partial<T, R>, b: Partial<T, R>) -> Partial<T, R> {
        cpu: |faults| R::__merge(faults, a, b),
        gpu: R::__trace_merge(a, b),
    }

    /// The result that a partial result stands for.
    fn finish[T: KernelType, R: Reduction<T>](total: Partial<T, R>) -> R::Output {
        cpu: |faults| R::__finish(faults, total),
        gpu: R::__trace_finish(total),
    }
}
