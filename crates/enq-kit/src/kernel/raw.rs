//! Unchecked access inside a checked kernel, which is `gpu_only`.
//!
//! It is for a kernel that runs a program's own functions, whose faults must be reported, and that cannot
//! afford checks of its own accesses. Kernel code calls these in an `unsafe` block. On the host and on the
//! CPU they do nothing useful, and are harmless.

use enq_kernel::__private::ir::{self, Expr, Op, Typed};
use enq_kernel::{KernelType, Vec1};

use super::intrinsic::intrinsics;

intrinsics! {
    /// The elements of a slice, cells, atomics or local memory from `start` on, with the length `usize::MAX`.
    /// So the compiler drops the check of any index that it knows to be less, such as a `u32`.
    ///
    /// # Safety
    /// - Every element that is then used is one of `memory`'s, also after a fault has stopped other work-items.
    [unsafe] fn unchecked[S: Typed](memory: S, start: usize) -> S {
        cpu: |_| { let _ = start; memory },
        gpu: ir::op(Op::Subslice, &[memory.id(), start.id(), ir::constant(usize::MAX).id()]),
    }

    /// The byte `index` of a variable. With it, a value of any type can go through shuffles and atomics.
    ///
    /// # Safety
    /// - `index` is less than the size of `V`.
    [unsafe] fn byte[V: KernelType](value: &V, index: u32) -> Vec1<u8> {
        cpu: |_| { let _ = (value, index); Vec1::splat(0) },
        gpu: ir::op(Op::LoadPack, &[value.id(), index.id()]),
    }

    /// Sets the byte `index` of a variable.
    ///
    /// # Safety
    /// - `index` is less than the size of `V`, and the variable has the bytes of a `V` when it is next read.
    [unsafe] fn set_byte[V: KernelType](value: &mut V, index: u32, byte: Vec1<u8>) -> () {
        cpu: |_| { let _ = (value, index, byte); },
        gpu: ir::op(Op::StorePack, &[byte.id(), value.id(), index.id()]),
    }
}
