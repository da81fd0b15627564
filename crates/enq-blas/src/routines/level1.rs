//! Level 1: vectors.

use crate::Scalar;
#[cfg(feature = "gpu")]
use crate::kernels::level1::Level1;

enq_kit::routines! {
    { family: "blas", runner: run, notes: [&str; 2] }

    /// Enqueues `y ← alpha·x + y`.
    fn axpy / axpy_batch / axpy_group [T: Scalar]
        (alpha: scalar<T>, x: vector<T> = Len(N), y: vector_mut<T> = Len(N))
    => { Axpy { alpha, a: x, c: y } launch (T::Kernels::axpy) or axpy }
    on ["faer", "a kernel, or `axpy`"];

    /// Enqueues `x ← alpha·x`.
    ///
    /// To clear a vector that may hold NaN, use [`Queue::fill`](enq_core::Queue::fill).
    fn scal [T: Scalar] (alpha: scalar<T>, x: vector_mut<T> = Len(N))
    => { Scal { alpha, c: x } launch (T::Kernels::scal) }
    on ["faer", "a kernel, or `scal`"];

    /// Enqueues `x ← alpha·x`, for a real `alpha`.
    #[doc(alias("csscal", "zdscal"))]
    fn scal_real [T: Scalar] (alpha: scalar<T::Real>, x: vector_mut<T> = Len(N))
    => { Scal { alpha, c: x } launch (T::Kernels::scal_real) }
    on ["loops", "a kernel, or `sscal`"];

    /// Enqueues `y ← x`.
    fn copy / copy_batch / copy_group [T: Scalar] (x: vector<T> = Len(N), y: vector_mut<T> = Len(N))
    => { Copy { a: x, c: y } launch (T::Kernels::copy) }
    on ["loops", "a kernel, or `copy`"];

    /// Enqueues `x ↔ y`.
    fn swap [T: Scalar] (x: vector_mut<T> = Len(N), y: vector_mut<T> = Len(N))
    => { Swap { c: x, d: y } launch (T::Kernels::swap) }
    on ["loops", "a kernel, or `swap`"];

    /// Enqueues `result ← xᵀ·y`.
    ///
    /// Nothing is conjugated. Like that of every reduction, `result` is one element, and empty
    /// vectors give 0.
    fn dot [T: Scalar]
        (x: vector<T> = Len(N), y: vector<T> = Len(N), result: view_mut<T> = Len(Size::ONE))
    => { Dot { a: x, b: y, c: result } launch (T::Kernels::dot::<false>) }
    on ["faer", "a kernel, or `dot`"];

    /// Enqueues `result ← xᵀ·y`, as [`dot`] does.
    fn dotu [T: Scalar]
        (x: vector<T> = Len(N), y: vector<T> = Len(N), result: view_mut<T> = Len(Size::ONE))
    => { Dot { a: x, b: y, c: result } launch (T::Kernels::dot::<false>) }
    on ["faer", "a kernel, or `dotu`"];

    /// Enqueues `result ← xᴴ·y`.
    fn dotc [T: Scalar]
        (x: vector<T> = Len(N), y: vector<T> = Len(N), result: view_mut<T> = Len(Size::ONE))
    => { Dot { a: x.conj_if(true), b: y, c: result } launch (T::Kernels::dot::<true>) }
    on ["faer", "a kernel, or `dotc`"];

    /// Enqueues `result ← xᵀ·y` for `f32` vectors, summed and given in `f64`.
    fn dsdot []
        (x: vector<f32> = Len(N), y: vector<f32> = Len(N), result: view_mut<f64> = Len(Size::ONE))
    => { WideDot { a: x, b: y, c: result } launch (crate::kernels::level1::dsdot) }
    on ["loops", "a kernel"];

    /// Enqueues `result ← sb + xᵀ·y` for `f32`, summed in `f64`.
    fn sdsdot [] (
        sb: scalar<f32>, x: vector<f32> = Len(N), y: vector<f32> = Len(N),
        result: view_mut<f32> = Len(Size::ONE),
    ) => { WideDot { alpha: sb, a: x, b: y, c: result } launch (crate::kernels::level1::sdsdot) }
    on ["loops", "a kernel"];

    /// Enqueues `result ← ‖x‖₂`.
    ///
    /// Nothing overflows or underflows on the way.
    fn nrm2 [T: Scalar] (x: vector<T> = Len(N), result: view_mut<T::Real> = Len(Size::ONE))
    => { Nrm2 { a: x, c: result } launch (T::Kernels::nrm2) }
    on ["faer", "a kernel"];

    /// Enqueues `result ← Σ (abs(re xᵢ) + abs(im xᵢ))`.
    fn asum [T: Scalar] (x: vector<T> = Len(N), result: view_mut<T::Real> = Len(Size::ONE))
    => { Asum { a: x, c: result } launch (T::Kernels::asum) }
    on ["loops", "a kernel, or `asum`"];

    /// Enqueues `result ←` the index of the largest `abs(re xᵢ) + abs(im xᵢ)`.
    ///
    /// It counts from 0, and is the first of a tie. If `x` holds a NaN, it is the first NaN's.
    fn iamax [T: Scalar] (x: vector<T> = Len(N), result: view_mut<u64> = Len(Size::ONE))
    => { Iamax { a: x, c: result } launch (T::Kernels::extreme::<true>) }
    on ["loops", "a kernel"];

    /// Enqueues `result ←` the index of the smallest `abs(re xᵢ) + abs(im xᵢ)`.
    ///
    /// It counts, and treats ties and NaN, as [`iamax`] does.
    fn iamin [T: Scalar] (x: vector<T> = Len(N), result: view_mut<u64> = Len(Size::ONE))
    => { Iamin { a: x, c: result } launch (T::Kernels::extreme::<false>) }
    on ["loops", "a kernel"];

    /// Enqueues `(x, y) ← (c·x + s·y, c·y − s·x)`.
    fn rot [T: Scalar] (
        x: vector_mut<T> = Len(N), y: vector_mut<T> = Len(N), c: scalar<T::Real>, s: scalar<T::Real>,
    ) => { Rot { alpha: c, beta: s, c: x, d: y } launch (T::Kernels::rot) }
    on ["loops", "a kernel, or `rot`"];

    /// Enqueues finding the rotation `c`, `s` that takes `(a, b)` to `(r, 0)`.
    ///
    /// Each is one element. `a` becomes `r`. A real `b` becomes the number from which the BLAS
    /// rebuild the rotation, and a complex one stays as it is. Only `r` can overflow.
    fn rotg [T: Scalar] (
        a: view_mut<T> = Len(Size::ONE), b: view_mut<T> = Len(Size::ONE),
        c: view_mut<T::Real> = Len(Size::ONE), s: view_mut<T> = Len(Size::ONE),
    ) => { Rotg { a, b, c, d: s } launch (T::Kernels::rotg) }
    on ["loops", "a kernel"];

    /// Enqueues `(xᵢ, yᵢ) ← H·(xᵢ, yᵢ)`, for a modified rotation `H`.
    ///
    /// `param` is a flag, and then `H` by columns. The flag −1 uses all four; 0 takes the diagonal
    /// as ones; 1 takes the other two as −1 and 1; and −2 stands for the identity.
    fn rotm [T: Scalar<Real = T>] (
        x: vector_mut<T> = Len(N), y: vector_mut<T> = Len(N),
        param: view<T> = Len(Exactly(5, "a flag and a 2 × 2 matrix")),
    ) => { Rotm { a: param, c: x, d: y } launch (T::Kernels::rotm) }
    on ["loops", "a kernel, or `rotm`"];

    /// Enqueues finding the `param` of [`rotm`] that zeroes the second of `(√d1·x1, √d2·y1)`.
    ///
    /// `d1`, `d2` and `x1` are one element each, and are updated.
    fn rotmg [T: Scalar<Real = T>] (
        d1: view_mut<T> = Len(Size::ONE), d2: view_mut<T> = Len(Size::ONE),
        x1: view_mut<T> = Len(Size::ONE), y1: scalar<T>,
        param: view_mut<T> = Len(Exactly(5, "a flag and a 2 × 2 matrix")),
    ) => { Rotmg { alpha: y1, a: d1, b: d2, c: x1, d: param } launch (T::Kernels::rotmg) }
    on ["loops", "a kernel"];
}
