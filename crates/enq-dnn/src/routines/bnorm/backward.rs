//! The backward pass: its options, their validation and its dispatch.

use std::fmt;

use enq_core::op::Outputs;
use enq_core::{AsView, AsViewMut, Queue, Result, View, ViewMut};
use enq_kit::tensor::TensorLayout;
use enq_kit::{ElementType, Provider, Route};

use super::FloatData;
use super::formulas::Scalars;
use super::geometry::Geometry;
use super::validate::Checker;
use crate::routines::IMPLEMENTATIONS;

pub(crate) const NAME: &str = "bnorm::Backward";

/// A backward pass. With `r = 1/√(v + ε)`, `x̂ = (x − μ)·r` and M elements in a channel:
///
/// `dβ = Σ dy`, `dγ = Σ dy·x̂` and `dx = γ·r·(dy − (dβ + x̂·dγ)/M)`.
///
/// A variance that was too large or too small for `f32` is measured again from `x`, unless the
/// statistics are [global](Self::global_statistics).
///
/// The padding of a blocked layout counts for nothing, and is zero in every output.
#[must_use = "a pass does nothing until it is run"]
pub struct Backward<'a, T> {
    options: Options<'a>,
    of_addend: Option<ViewMut<'a, T>>,
}

pub(crate) struct Options<'a> {
    layout: &'a TensorLayout,
    epsilon: f32,
    provider: Option<Provider>,
    /// The mean and the variance.
    pub(crate) statistics: [View<'a, f32>; 2],
    pub(crate) global: bool,
    pub(crate) scale: Option<View<'a, f32>>,
    pub(crate) mask: Option<View<'a, u8>>,
    pub(crate) of_scale: Option<ViewMut<'a, f32>>,
    pub(crate) of_shift: Option<ViewMut<'a, f32>>,
}

/// A valid backward pass over at least one element.
pub(crate) struct Pass<'a> {
    pub(crate) options: Options<'a>,
    pub(crate) geometry: Geometry,
    pub(crate) scalars: Scalars,
    pub(crate) ty: ElementType,
    pub(crate) x: View<'a, u8>,
    /// `None` in place.
    pub(crate) dy: Option<View<'a, u8>>,
    pub(crate) dx: ViewMut<'a, u8>,
    pub(crate) of_addend: Option<ViewMut<'a, u8>>,
}

impl<'a, T: FloatData> Backward<'a, T> {
    /// The backward pass of a forward pass that had this ε and these statistics.
    pub fn new(
        layout: &'a TensorLayout,
        epsilon: f32,
        mean: &'a impl AsView<f32>,
        variance: &'a impl AsView<f32>,
    ) -> Self {
        let options = Options {
            layout,
            epsilon,
            provider: None,
            statistics: [mean.view(), variance.view()],
            global: false,
            scale: None,
            mask: None,
            of_scale: None,
            of_shift: None,
        };
        Self { options, of_addend: None }
    }

    /// Says that the statistics were [given](super::Forward::inference), and so do not depend on
    /// `x`: then `dx = γ·r·dy`.
    pub fn global_statistics(mut self) -> Self {
        self.options.global = true;
        self
    }

    /// γ, which is otherwise 1.
    pub fn scale(mut self, scale: &'a impl AsView<f32>) -> Self {
        self.options.scale = Some(scale.view());
        self
    }

    /// Goes back through a [ReLU](super::Forward::relu_with_mask) first: `dy` counts as 0 wherever
    /// the mask is 0.
    pub fn relu_mask(mut self, mask: &'a impl AsView<u8>) -> Self {
        self.options.mask = Some(mask.view());
        self
    }

    /// Also writes dγ.
    pub fn scale_gradient(mut self, gradient: &'a mut impl AsViewMut<f32>) -> Self {
        self.options.of_scale = Some(gradient.view_mut());
        self
    }

    /// Also writes dβ.
    pub fn shift_gradient(mut self, gradient: &'a mut impl AsViewMut<f32>) -> Self {
        self.options.of_shift = Some(gradient.view_mut());
        self
    }

    /// Also writes the gradient of an [addend](super::Forward::addend), which is `dy` after the mask.
    pub fn addend_gradient(mut self, gradient: &'a mut impl AsViewMut<T>) -> Self {
        self.of_addend = Some(gradient.view_mut());
        self
    }

    /// Who computes it. cuDNN takes the channels first or last, and no global statistics, mask or
    /// addend.
    pub fn provider(mut self, provider: Provider) -> Self {
        self.options.provider = Some(provider);
        self
    }

    /// Enqueues the pass. `x` is the input of the forward pass.
    ///
    /// # Errors
    /// With nothing enqueued: a view of the wrong length or device, a negative ε, or a layout or an
    /// option that the provider lacks.
    pub fn run(
        self,
        q: &Queue,
        x: &impl AsView<T>,
        dy: &impl AsView<T>,
        dx: &mut impl AsViewMut<T>,
    ) -> Result<()> {
        let of_addend = self.of_addend.map(ViewMut::into_cast).transpose()?;
        submit(q, self.options, T::TYPE, x.cast()?, Some(dy.cast()?), dx.cast_mut()?, of_addend)
    }

    /// [`run`](Self::run), with `dx` written over `dy`.
    pub fn run_in_place(
        self,
        q: &Queue,
        x: &impl AsView<T>,
        dy: &mut impl AsViewMut<T>,
    ) -> Result<()> {
        let of_addend = self.of_addend.map(ViewMut::into_cast).transpose()?;
        submit(q, self.options, T::TYPE, x.cast()?, None, dy.cast_mut()?, of_addend)
    }
}

impl<T> fmt::Debug for Backward<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backward").field("layout", self.options.layout).finish_non_exhaustive()
    }
}

impl Options<'_> {
    /// Whether anything depends on the sums over each channel.
    pub(crate) fn needs_sums(&self) -> bool {
        !self.global || self.of_scale.is_some() || self.of_shift.is_some()
    }
}

fn submit<'a>(
    q: &Queue,
    options: Options<'a>,
    ty: ElementType,
    x: View<'a, u8>,
    dy: Option<View<'a, u8>>,
    dx: ViewMut<'a, u8>,
    of_addend: Option<ViewMut<'a, u8>>,
) -> Result<()> {
    let check = Checker::new(NAME, q, options.layout, ty)?;
    check.tensor("x", Some(&x))?;
    check.tensor("dy", dy.as_ref())?;
    check.tensor(if dy.is_some() { "dx" } else { "dy" }, Some(&dx))?;
    check.tensor("addend_gradient", of_addend.as_ref())?;
    check.mask(options.mask.as_ref())?;
    check.pair(["mean", "variance"], Some(&options.statistics))?;
    check.vector("scale", options.scale.as_ref())?;
    check.vector("scale_gradient", options.of_scale.as_ref())?;
    check.vector("shift_gradient", options.of_shift.as_ref())?;
    let scalars = check.scalars(options.epsilon, 0.0)?;
    let route =
        IMPLEMENTATIONS.route_for(options.provider.unwrap_or(q.provider()), NAME, q.device())?;

    let Some(geometry) = check.geometry()? else {
        let mut sums = options.of_scale.into_iter().chain(options.of_shift);
        return sums.try_for_each(|mut sum| q.fill(&mut sum, 0.0));
    };
    let mut outputs = Outputs::new(q);
    if dy.is_some() {
        outputs.overwrites(&dx)
    } else {
        outputs.updates(&dx)
    }
    of_addend.iter().for_each(|gradient| outputs.overwrites(gradient));
    options
        .of_scale
        .iter()
        .chain(&options.of_shift)
        .for_each(|gradient| outputs.overwrites(gradient));
    let pass = Pass { options, geometry, scalars, ty, x, dy, dx, of_addend };
    outputs.finish(match route {
        #[cfg(feature = "cpu")]
        Route::Host => crate::cpu::bnorm::backward(q, pass),
        #[cfg(feature = "gpu")]
        Route::Kernel => crate::kernels::bnorm::backward(q, pass),
        #[cfg(feature = "cuda")]
        Route::Vendor(_) => crate::vendor::bnorm::backward(q, pass),
        other => Err(other.not_built(NAME, q.device())),
    })
}
