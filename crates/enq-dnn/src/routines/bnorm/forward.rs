//! The forward pass: its options, their validation and its dispatch.

use std::fmt;

use enq_core::op::Outputs;
use enq_core::{AsView, AsViewMut, Error, Queue, Result, View, ViewMut};
use enq_kit::tensor::TensorLayout;
use enq_kit::{ElementType, Provider, Route};

use super::Data;
use super::formulas::Scalars;
use super::geometry::Geometry;
use super::validate::Checker;
use crate::routines::IMPLEMENTATIONS;

pub(crate) const NAME: &str = "bnorm::Forward";

/// A forward pass: `y = γ·(x − μ)/√(v + ε) + β`, then an [addend](Self::addend) and a
/// [ReLU](Self::relu) on request.
///
/// Measured statistics are over all of a channel's elements, and v is the biased variance. They
/// stay accurate when the mean dwarfs the spread. The padding of a blocked layout counts for
/// nothing, and is zero in every output.
#[must_use = "a pass does nothing until it is run"]
pub struct Forward<'a, T> {
    options: Options<'a>,
    addend: Option<View<'a, T>>,
}

pub(crate) struct Options<'a> {
    layout: &'a TensorLayout,
    epsilon: f32,
    momentum: f32,
    provider: Option<Provider>,
    /// Pairs are the mean and the variance.
    pub(crate) given: Option<[View<'a, f32>; 2]>,
    pub(crate) saved: Option<[ViewMut<'a, f32>; 2]>,
    pub(crate) running: Option<[ViewMut<'a, f32>; 2]>,
    pub(crate) scale: Option<View<'a, f32>>,
    pub(crate) shift: Option<View<'a, f32>>,
    /// 1 for no ReLU.
    pub(crate) slope: f32,
    pub(crate) mask: Option<ViewMut<'a, u8>>,
}

/// A valid forward pass over at least one element.
pub(crate) struct Pass<'a> {
    pub(crate) options: Options<'a>,
    pub(crate) geometry: Geometry,
    pub(crate) scalars: Scalars,
    pub(crate) ty: ElementType,
    /// `None` in place.
    pub(crate) x: Option<View<'a, u8>>,
    pub(crate) addend: Option<View<'a, u8>>,
    pub(crate) y: ViewMut<'a, u8>,
}

impl<'a, T: Data> Forward<'a, T> {
    /// Measures the statistics of the batch, and does not keep them.
    pub fn new(layout: &'a TensorLayout, epsilon: f32) -> Self {
        let options = Options {
            layout,
            epsilon,
            momentum: 0.0,
            provider: None,
            given: None,
            saved: None,
            running: None,
            scale: None,
            shift: None,
            slope: 1.0,
            mask: None,
        };
        Self { options, addend: None }
    }

    /// Measures the statistics of the batch, and writes them for the [backward](super::Backward)
    /// pass. Those of an empty batch are 0.
    pub fn training(
        layout: &'a TensorLayout,
        epsilon: f32,
        mean: &'a mut impl AsViewMut<f32>,
        variance: &'a mut impl AsViewMut<f32>,
    ) -> Self {
        let mut pass = Self::new(layout, epsilon);
        pass.options.saved = Some([mean.view_mut(), variance.view_mut()]);
        pass
    }

    /// Uses the given statistics: global ones, such as the running averages.
    pub fn inference(
        layout: &'a TensorLayout,
        epsilon: f32,
        mean: &'a impl AsView<f32>,
        variance: &'a impl AsView<f32>,
    ) -> Self {
        let mut pass = Self::new(layout, epsilon);
        pass.options.given = Some([mean.view(), variance.view()]);
        pass
    }

    /// γ, which is otherwise 1.
    pub fn scale(mut self, scale: &'a impl AsView<f32>) -> Self {
        self.options.scale = Some(scale.view());
        self
    }

    /// β, which is otherwise 0.
    pub fn shift(mut self, shift: &'a impl AsView<f32>) -> Self {
        self.options.shift = Some(shift.view());
        self
    }

    /// Adds a tensor to the result, before any ReLU.
    pub fn addend(mut self, addend: &'a impl AsView<T>) -> Self {
        self.addend = Some(addend.view());
        self
    }

    /// Replaces negative results with 0. NaN stays NaN.
    pub fn relu(self) -> Self {
        self.leaky_relu(0.0)
    }

    /// Multiplies negative results by `slope`.
    pub fn leaky_relu(mut self, slope: f32) -> Self {
        self.options.slope = slope;
        self
    }

    /// A [ReLU](Self::relu) that also writes what its [backward pass](super::Backward::relu_mask)
    /// needs: a tensor of bytes that are 1 where the result is positive, and otherwise 0.
    pub fn relu_with_mask(mut self, mask: &'a mut impl AsViewMut<u8>) -> Self {
        self.options.mask = Some(mask.view_mut());
        self.relu()
    }

    /// Moves running averages towards the measured statistics: `r ← (1 − momentum)·r + momentum·s`,
    /// with the unbiased variance, as PyTorch does. An empty batch leaves them alone.
    pub fn running_averages(
        mut self,
        momentum: f32,
        mean: &'a mut impl AsViewMut<f32>,
        variance: &'a mut impl AsViewMut<f32>,
    ) -> Self {
        self.options.momentum = momentum;
        self.options.running = Some([mean.view_mut(), variance.view_mut()]);
        self
    }

    /// Who computes it. cuDNN takes floats with their channels first or last, and no addend, mask
    /// or slope.
    pub fn provider(mut self, provider: Provider) -> Self {
        self.options.provider = Some(provider);
        self
    }

    /// Enqueues the pass.
    ///
    /// # Errors
    /// With nothing enqueued: a view of the wrong length or device, a negative ε, options that
    /// contradict each other, or a layout or an option that the provider lacks.
    pub fn run(self, q: &Queue, x: &impl AsView<T>, y: &mut impl AsViewMut<T>) -> Result<()> {
        let addend = self.addend.map(View::into_cast).transpose()?;
        submit(q, self.options, T::TYPE, Some(x.cast()?), addend, y.cast_mut()?)
    }

    /// [`run`](Self::run), with `y` written over `x`.
    pub fn run_in_place(self, q: &Queue, x: &mut impl AsViewMut<T>) -> Result<()> {
        let addend = self.addend.map(View::into_cast).transpose()?;
        submit(q, self.options, T::TYPE, None, addend, x.cast_mut()?)
    }
}

impl<T> fmt::Debug for Forward<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Forward").field("layout", self.options.layout).finish_non_exhaustive()
    }
}

fn submit<'a>(
    q: &Queue,
    options: Options<'a>,
    ty: ElementType,
    x: Option<View<'a, u8>>,
    addend: Option<View<'a, u8>>,
    y: ViewMut<'a, u8>,
) -> Result<()> {
    let check = Checker::new(NAME, q, options.layout, ty)?;
    check.tensor("x", x.as_ref())?;
    check.tensor(if x.is_some() { "y" } else { "x" }, Some(&y))?;
    check.tensor("addend", addend.as_ref())?;
    check.mask(options.mask.as_ref())?;
    check.pair(["mean", "variance"], options.given.as_ref())?;
    check.pair(["mean", "variance"], options.saved.as_ref())?;
    check.pair(["the running mean", "the running variance"], options.running.as_ref())?;
    check.vector("scale", options.scale.as_ref())?;
    check.vector("shift", options.shift.as_ref())?;
    options.check_consistent(ty)?;
    let scalars = check.scalars(options.epsilon, options.momentum)?;
    let route =
        IMPLEMENTATIONS.route_for(options.provider.unwrap_or(q.provider()), NAME, q.device())?;

    let Some(geometry) = check.geometry()? else {
        return options.saved.into_iter().flatten().try_for_each(|mut v| q.fill(&mut v, 0.0));
    };
    let mut outputs = Outputs::new(q);
    if x.is_some() {
        outputs.overwrites(&y)
    } else {
        outputs.updates(&y)
    }
    options.mask.iter().for_each(|mask| outputs.overwrites(mask));
    options.running.iter().flatten().for_each(|average| outputs.updates(average));
    options.saved.iter().flatten().for_each(|statistic| outputs.overwrites(statistic));
    let pass = Pass { options, geometry, scalars, ty, x, addend, y };
    outputs.finish(match route {
        #[cfg(feature = "cpu")]
        Route::Host => crate::cpu::bnorm::forward(q, pass),
        #[cfg(feature = "gpu")]
        Route::Kernel => crate::kernels::bnorm::forward(q, pass),
        #[cfg(feature = "cuda")]
        Route::Vendor(_) => crate::vendor::bnorm::forward(q, pass),
        other => Err(other.not_built(NAME, q.device())),
    })
}

impl Options<'_> {
    fn check_consistent(&self, ty: ElementType) -> Result<()> {
        let (argument, problem) = if self.given.is_some() && self.running.is_some() {
            ("running_averages", "inference measures nothing to average. Use `training` or `new`")
        } else if self.given.is_none() && ty == ElementType::I8 {
            ("x", "a tensor of i8 needs given statistics. Use `inference`")
        } else if self.mask.is_some() && self.slope != 0.0 {
            ("slope", "a mask cannot stand for a leaky ReLU. Drop one of the two")
        } else if !self.slope.is_finite() {
            ("slope", "it is not finite")
        } else {
            return Ok(());
        };
        Err(Error::invalid_argument(NAME, argument, problem))
    }
}
