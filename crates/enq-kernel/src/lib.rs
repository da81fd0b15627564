//! Kernels as free Rust functions, which run on enq's GPUs and on the CPU.
//!
//! ```
//! use enq_cpu::prelude::*;
//! use enq_kernel::prelude::*;
//!
//! #[kernel]
//! fn saxpy<T: Float>(a: T, x: &T, y: &mut T) {
//!     *y = a.mul_add(*x, *y);
//! }
//!
//! let q = Queue::new(&enq_cpu::device()?)?;
//! let (x, mut y) = (q.upload(&[1.0_f32, 2.0])?, q.upload(&[10.0, 20.0])?);
//! q.launch(2, saxpy(3.0, &x, &mut y))?;
//! assert_eq!(q.download(&y)?.wait()?, [13.0, 26.0]);
//! # Ok::<(), enq_cpu::Error>(())
//! ```
//!
//! [`macro@kernel`] describes the language. Programs usually get this crate as `enq::kernel`, or
//! through the `kernel` feature of a backend crate. Its default feature, `cpu`, compiles each kernel
//! for the CPU too; `enq` and `enq-cpu` enable it where they build the CPU's backend.

extern crate self as enq_kernel;

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod assembled;
mod cpu;
mod emit;
mod fuse;
mod ir;
mod lang;
mod launch;
mod types;

/// Lets a struct of slices, cells, matrices and values be one parameter of kernels and device functions.
///
/// For a struct `Name` it also defines `NameArgs`, which has the same fields and which the launcher takes.
/// Each of its fields is given as [a parameter of that type](IntoArgument) would be.
///
/// ```
/// use enq_cpu::prelude::*;
/// use enq_kernel::prelude::*;
///
/// #[derive(Clone, Copy, KernelParam)]
/// struct Ragged<'a> {
///     starts: &'a [u32],
///     values: &'a [f32],
/// }
///
/// #[kernel]
/// fn sum_rows(it: Item, rows: Ragged, sum: &mut f32) {
///     let i = it.global_id(0);
///     let row = &rows.values[rows.starts[i]..rows.starts[i + 1]];
///     for k in 0..row.len() {
///         *sum += row[k];
///     }
/// }
///
/// let q = Queue::new(&enq_cpu::device()?)?;
/// let (starts, values, mut sums) = (q.upload(&[0, 2, 3])?, q.upload(&[1.0, 2.0, 4.0])?, q.zeros(2)?);
/// q.launch(2, sum_rows(RaggedArgs { starts: &starts, values: &values }, &mut sums))?;
/// assert_eq!(q.download(&sums)?.wait()?, [3.0, 4.0]);
/// # Ok::<(), enq_cpu::Error>(())
/// ```
pub use enq_macros::KernelParam;
/// Lets kernel code use a `#[repr(C)]` struct, or an enum with no fields and an integer `repr`.
pub use enq_macros::KernelType;
/// Makes a function callable from kernel code, which it is written in too.
///
/// It may return a value, and takes any [`KernelType`], references, slices, and whatever else a
/// kernel was given. One that takes the [`Group`] may use barriers; mark a parameter that they
/// depend on `#[uniform]`, and callers must then pass the same value for every work-item.
///
/// If it takes only values, references and slices, the host can call it too. A bad index or a zero
/// divisor then panics.
///
/// A parameter bounded by `Fn`, `FnMut` or `FnOnce` takes a closure or another device function, and
/// `name::function()` gives this one to a kernel (see [`DeviceFn`]). On an `impl` or a trait, the attribute
/// marks every function. On one function of an `impl`, it needs `self` or `Self` in the signature.
///
/// If kernel code calls a function that lacks this attribute, rustc finds no module of that name.
pub use enq_macros::device_fn;
/// Turns a free function into a kernel. Calling it then gives a [`KernelCall`] to [launch](Launch),
/// and `name::kernel()` gives the [`Kernel`].
///
/// | Parameter | A work-item gets | The launcher takes |
/// |---|---|---|
/// | `&mut T`, `&T` | its own element | [`AsElementsMut`], [`AsElements`], shaped as the range |
/// | `Option<&mut T>`, `Option<&T>` | the same, or `None` outside the shape | the same, no larger than the range |
/// | `&[T]` | all of it, to read | `&` of a buffer or a view |
/// | [`Cells<T>`], [`Atomics<T>`] | all of it, to write | `&mut` of a buffer or a view |
/// | [`NdSlice<T, N>`], [`NdCells<T, N>`] | all of a matrix or a tensor, as `a[[i, j]]` | [`AsElements`], [`AsElementsMut`], with `N` axes |
/// | a tuple or an array of such parameters, or a struct that derives [`macro@KernelParam`] | each part | [`IntoArgument`] |
/// | [`Reducer<T, R>`] | a sum, or another reduction, to contribute to | `&mut` of a buffer or a view of one element |
/// | [`Local<T>`] | its work-group's memory | the length |
/// | [`Item`], [`Group`] | its position | nothing |
/// | any other [`KernelType`] | the value | [`IntoScalar`] |
///
/// The body is Rust with `let`, `if`, `match`, all loops, `break`, `continue` and `return`, over
/// numbers (see [`Number`], [`Real`], [`Int`] and [`Float`]), vectors, arrays, tuples, structs and
/// plain enums. It calls [`macro@device_fn`]s and other kernels, without recursion. Anything else
/// is a compile error that says what to write instead. Names, patterns and `cfg` mean what they do in
/// Rust.
///
/// It means the same on every device: integers wrap, shifts mask, casts from floats saturate, and
/// only `mul_add` fuses. Any integer can be an index, and every index is checked. `as` also casts
/// to and from generic and 16-bit floats. `#[unroll]` and `#[unroll(n)]` on a loop are hints to a
/// GPU's compiler.
///
/// A barrier that some work-items might not reach is a compile error. Inside an `unsafe` block it
/// is accepted, and then you promise that all reach it together.
///
/// Options: `group_size = 256` or `[16, 16]` fixes the size of the work-groups, which lets a GPU
/// drop most bounds checks of local memory; `gpu_only` builds no code for the CPU, where a launch
/// then fails the queue; `crate = path` names this crate, if it is re-exported.
pub use enq_macros::kernel;
/// Makes a function of two values the operation of a [`Reducer`]. It is also a [`macro@device_fn`].
///
/// ```
/// # use enq_kernel::prelude::*;
/// #[reduction(identity = 0.0)]
/// fn length(a: f32, b: f32) -> f32 {
///     a.hypot(b)
/// }
///
/// #[kernel]
/// fn norm(x: &f32, result: Reducer<f32, length>) {
///     result.combine(x.abs());
/// }
/// ```
///
/// Values are combined in no particular order, though always in the same one, so the function should be
/// associative and commutative. `identity` is a constant that leaves any value unchanged. The type is
/// any that a buffer can hold, of up to 1,024 bytes, and may be generic.
///
/// If the result needs a last step, mark that step instead, and name the device function that combines
/// two values as `merge`. The `Reducer` then has the type of the result.
///
/// ```
/// # use enq_kernel::prelude::*;
/// #[device_fn]
/// fn add(a: f64, b: f64) -> f64 {
///     a + b
/// }
///
/// #[reduction(identity = 0.0, merge = add)]
/// fn root_of_sum(sum: f64) -> f32 {
///     sum.sqrt() as f32
/// }
///
/// #[kernel]
/// fn norm(x: &f32, result: Reducer<f32, root_of_sum>) {
///     result.combine(*x as f64 * *x as f64);
/// }
/// ```
pub use enq_macros::reduction;
#[cfg(feature = "f16")]
pub use half::{bf16, f16};
pub use lang::function::DeviceFn;
pub use lang::matrix::{
    Accumulator, CooperativeMatrix, HalfFloat, MatrixA, MatrixB, MatrixElement, MatrixOperand,
    MatrixSource, MatrixTarget, TEAM_SIZE,
};
pub use lang::{
    ArgMax, ArgMin, Atomic, AtomicType, Atomics, BitAnd, BitOr, BitXor, Cells, Combine, Group,
    Item, Local, MatrixCells, MatrixSlice, Max, MemoryOrder, MemoryScope, Min, NdCells, NdReadable,
    NdSlice, Product, Readable, Reducer, Reduction, Sum, fence,
};
#[doc(hidden)]
pub use launch::Elements;
pub use launch::{
    Argument, AsElements, AsElementsMut, Extent, Grouped, IntoArgument, IntoScalar, Kernel,
    KernelCall, KernelParam, Kind, Launch, LaunchConfig, NdRange, NdSpan, NdView, NdViewMut, Plain,
};
pub use num_complex::Complex;
pub use types::{
    ComplexField, Float, Int, KernelType, Mask, Number, Real, Vec1, Vec2, Vec3, Vec4, Vec8, Vec16,
    VecN, W1, W2, W3, W4, W8, W16, Width,
};

/// What most kernels, and the code that launches them, use.
pub mod prelude {
    pub use enq_core::{ExecutionScope, Guarantee};

    #[cfg(feature = "f16")]
    pub use crate::{Accumulator, HalfFloat, MatrixA, MatrixB, TEAM_SIZE, bf16, f16};
    pub use crate::{
        ArgMax, ArgMin, Atomics, Cells, Complex, ComplexField, Float, Group, Int, Item,
        KernelParam, KernelType, Launch, LaunchConfig, Local, MatrixCells, MatrixSlice, Max,
        MemoryOrder, MemoryScope, Min, NdCells, NdRange, NdReadable, NdSlice, NdView, NdViewMut,
        Number, Product, Readable, Real, Reducer, Sum, Vec2, Vec3, Vec4, Vec8, device_fn, fence,
        kernel, reduction,
    };
}
