//! The public calls. Each drops its element type at once, so the code behind them is compiled only here.

mod validate;

use enq_core::{Queue, Result};
use enq_kit::tensor::{AsTensor, AsTensorMut};
use enq_kit::{Implementations, TypedElement, Vendor};
use num_complex::Complex;

pub(crate) use self::validate::Source;
use crate::problem::{Call, Kind, MAX_RANK};

/// Which direction is divided by `N`, the product of the transform's lengths. The names are NumPy's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Norm {
    /// The inverse transform is divided by `N`.
    #[default]
    Backward,
    /// Both are divided by `√N`, so they keep the Euclidean norm.
    Ortho,
    /// The forward transform is divided by `N`.
    Forward,
}

/// A discrete Fourier transform along 1 to 3 dimensions of a tensor. The others are its batch.
///
/// Along each axis of length `n`, the forward transform is `y[k] = Σ x[j]·exp(−2πi·jk/n)`, and the
/// inverse has the other sign. `T` is `f32` or `f64`.
///
/// This is only a description: it holds no plan, and serves any sizes on any queue. A bad axis or a
/// wrong shape fails the call, with nothing enqueued. An empty tensor enqueues nothing either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Fft {
    /// The number of axes as it was given, which may be too many.
    rank: usize,
    /// `None` stands for the last ones.
    axes: Option<[usize; MAX_RANK]>,
    norm: Norm,
}

impl Fft {
    /// Along the last `rank` dimensions, as NumPy's `fft` and `fft2` are.
    pub const fn last(rank: usize) -> Self {
        Self { rank, axes: None, norm: Norm::Backward }
    }

    /// Along these dimensions. A real transform halves the one that is listed last.
    pub fn along(axes: &[usize]) -> Self {
        let first = std::array::from_fn(|index| axes.get(index).copied().unwrap_or(0));
        Self { axes: Some(first), ..Self::last(axes.len()) }
    }

    /// The same with this normalisation, in the place of [`Norm::Backward`].
    pub const fn norm(self, norm: Norm) -> Self {
        Self { norm, ..self }
    }
}

/// Defines the complex transforms of one direction.
macro_rules! complex {
    ($kind:ident, $name:ident, $in_place:ident) => {
        #[doc = concat!("Enqueues the ", stringify!($name), " transform of `x` into `y`, which has the same shape.")]
        pub fn $name<T>(
            &self,
            q: &Queue,
            x: &impl AsTensor<Complex<T>>,
            y: &mut impl AsTensorMut<Complex<T>>,
        ) -> Result<()>
        where
            Complex<T>: TypedElement,
        {
            let (x, y) = (Source::Tensor(x.tensor_arg()), &mut y.tensor_arg_mut());
            submit(q, self.validate(q, Kind::$kind, x, y)?)
        }

        #[doc = concat!("Enqueues replacing `x` with its ", stringify!($name), " transform.")]
        pub fn $in_place<T>(&self, q: &Queue, x: &mut impl AsTensorMut<Complex<T>>) -> Result<()>
        where
            Complex<T>: TypedElement,
        {
            submit(q, self.validate(q, Kind::$kind, Source::InPlace, &mut x.tensor_arg_mut())?)
        }
    };
}

impl Fft {
    complex!(Forward, forward, forward_in_place);
    complex!(Inverse, inverse, inverse_in_place);

    /// Enqueues the forward transform of the real `x`. Where the last axis has the length `n` in `x`,
    /// `y` gets its first `n/2 + 1` frequencies. The others are their conjugates.
    pub fn forward_real<T: TypedElement>(
        &self,
        q: &Queue,
        x: &impl AsTensor<T>,
        y: &mut impl AsTensorMut<Complex<T>>,
    ) -> Result<()>
    where
        Complex<T>: TypedElement,
    {
        let (x, y) = (Source::Tensor(x.tensor_arg()), &mut y.tensor_arg_mut());
        submit(q, self.validate(q, Kind::RealForward, x, y)?)
    }

    /// Enqueues the inverse of [`forward_real`](Self::forward_real), with the lengths of `y`. It does not
    /// change `x`. As in NumPy, the part of `x` that no real signal could have is ignored, such as the
    /// imaginary part of the frequency 0.
    pub fn inverse_real<T: TypedElement>(
        &self,
        q: &Queue,
        x: &impl AsTensor<Complex<T>>,
        y: &mut impl AsTensorMut<T>,
    ) -> Result<()>
    where
        Complex<T>: TypedElement,
    {
        let (x, y) = (Source::Tensor(x.tensor_arg()), &mut y.tensor_arg_mut());
        submit(q, self.validate(q, Kind::RealInverse, x, y)?)
    }

    /// [`forward_real`](Self::forward_real) in the memory of its result `x`.
    ///
    /// The last axis of `x` has the stride 1 and `len/2 + 1` elements. Each line along it starts with the
    /// `len` real numbers of the input, as in FFTW and cuFFT.
    pub fn forward_real_in_place<T>(
        &self,
        q: &Queue,
        len: usize,
        x: &mut impl AsTensorMut<Complex<T>>,
    ) -> Result<()>
    where
        Complex<T>: TypedElement,
    {
        let x = &mut x.tensor_arg_mut();
        submit(q, self.validate(q, Kind::RealForward, Source::Padded(len), x)?)
    }

    /// The inverse of [`forward_real_in_place`](Self::forward_real_in_place). The one or two numbers
    /// that follow the `len` of each line are unspecified afterwards.
    pub fn inverse_real_in_place<T>(
        &self,
        q: &Queue,
        len: usize,
        x: &mut impl AsTensorMut<Complex<T>>,
    ) -> Result<()>
    where
        Complex<T>: TypedElement,
    {
        let x = &mut x.tensor_arg_mut();
        submit(q, self.validate(q, Kind::RealInverse, Source::Padded(len), x)?)
    }
}

/// `call` is `None` if the tensors are empty.
fn submit(q: &Queue, call: Option<Call<'_>>) -> Result<()> {
    let Some(call) = call else { return Ok(()) };
    let has = Implementations::NONE.host().vendor(Vendor::Nvidia).vendor(Vendor::Amd);
    match has.route(call.name, q)? {
        #[cfg(feature = "cpu")]
        enq_kit::Route::Host => crate::cpu::submit(q, call),
        #[cfg(any(feature = "cuda", feature = "hip"))]
        enq_kit::Route::Vendor(vendor) => crate::vendor::submit(q, vendor, call),
        other => Err(other.not_built(call.name, q.device())),
    }
}
