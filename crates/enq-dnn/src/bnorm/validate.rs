//! The checks that both passes make before they enqueue anything.

use enq_core::view::{Access, Contiguous, Span};
use enq_core::{BackendId, Element, Error, Queue, Result};
use enq_eltwise::{Provider, TensorLayout};

use super::element::Kind;
use super::formulas::Scalars;
use super::geometry::Geometry;

type Run<'a, T, A> = Span<'a, T, Contiguous, A>;

pub(super) struct Checker<'a> {
    operation: &'static str,
    q: &'a Queue,
    layout: &'a TensorLayout,
    kind: Kind,
}

/// The code that runs a pass.
pub(super) enum Route {
    #[cfg(feature = "cpu")]
    Cpu,
    #[cfg(any(feature = "cuda", feature = "hip"))]
    Gpu,
    #[cfg(feature = "cuda")]
    Cudnn,
}

impl<'a> Checker<'a> {
    pub(super) fn new(
        operation: &'static str,
        q: &'a Queue,
        layout: &'a TensorLayout,
        kind: Kind,
    ) -> Result<Self> {
        let rank = layout.dims().len();
        if !(2..=5).contains(&rank) {
            let problem = format!(
                "it has {rank} dimensions, and must have 2 to 5: the batch, the channels and up \
                 to three more"
            );
            return Err(Error::invalid_argument(operation, "layout", problem));
        }
        Ok(Self { operation, q, layout, kind })
    }

    pub(super) fn tensor<A: Access>(&self, name: &str, bytes: Option<&Run<u8, A>>) -> Result<()> {
        self.view(name, bytes, self.kind.size(), self.layout.storage_len(), "the layout takes")
    }

    pub(super) fn mask<A: Access>(&self, mask: Option<&Run<u8, A>>) -> Result<()> {
        self.view("mask", mask, 1, self.layout.storage_len(), "the layout takes")
    }

    pub(super) fn vector<A: Access>(&self, name: &str, view: Option<&Run<f32, A>>) -> Result<()> {
        self.view(name, view, 1, self.layout.dims()[1], "the number of channels is")
    }

    pub(super) fn pair<A: Access>(
        &self,
        names: [&str; 2],
        pair: Option<&[Run<f32, A>; 2]>,
    ) -> Result<()> {
        (0..2).try_for_each(|i| self.vector(names[i], pair.map(|pair| &pair[i])))
    }

    /// `unit` of the view's own elements make one of those that are counted.
    fn view<T: Element, A: Access>(
        &self,
        name: &str,
        view: Option<&Run<T, A>>,
        unit: usize,
        want: usize,
        because: &str,
    ) -> Result<()> {
        let Some(view) = view else { return Ok(()) };
        if view.device() != self.q.device() {
            return Err(Error::wrong_device(self.q.device().id(), view.device().id()));
        }
        if view.len() / unit != want {
            let problem = format!("it has {} elements, but {because} {want}", view.len() / unit);
            return Err(Error::invalid_argument(self.operation, name, problem));
        }
        Ok(())
    }

    pub(super) fn scalars(&self, epsilon: f32, momentum: f32) -> Result<Scalars> {
        if !(0.0..f32::INFINITY).contains(&epsilon) {
            let problem = format!("it is {epsilon}, and must be finite and not negative");
            return Err(Error::invalid_argument(self.operation, "epsilon", problem));
        }
        if !(0.0..=1.0).contains(&momentum) {
            let problem = format!("it is {momentum}, and must be from 0 to 1");
            return Err(Error::invalid_argument(self.operation, "momentum", problem));
        }
        let sizes = self.layout.dims();
        let count = sizes[2..].iter().fold(sizes[0] as f64, |count, &size| count * size as f64);
        Ok(Scalars { count, epsilon, momentum })
    }

    pub(super) fn route(&self, provider: Provider) -> Result<Route> {
        let (device, own) = (self.q.device(), provider == Provider::default());
        match device.backend() {
            #[cfg(feature = "cpu")]
            _ if own && device.has_host_memory() => Ok(Route::Cpu),
            #[cfg(feature = "cuda")]
            BackendId::CUDA => Ok(if own { Route::Gpu } else { Route::Cudnn }),
            #[cfg(feature = "hip")]
            BackendId::HIP if own => Ok(Route::Gpu),
            backend if own || backend == BackendId::CUDA => {
                Err(Error::not_built_for(self.operation, backend))
            }
            _ => Err(Error::unsupported(
                format!("{} through cuDNN", self.operation),
                format!("{} is not a CUDA device. Use the default provider", device.id()),
            )),
        }
    }

    /// `None` if there are no elements.
    pub(super) fn geometry(&self) -> Result<Option<Geometry>> {
        if self.layout.dims().contains(&0) {
            return Ok(None);
        }
        let what = || format!("{} over {:?}", self.operation, self.layout);
        Geometry::new(self.layout).map(Some).map_err(|reason| Error::unsupported(what(), reason))
    }
}
