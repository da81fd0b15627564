//! Choosing an operator's implementation from what a device claims.
//!
//! This is the only place that looks at a backend's name, and only to find its vendor's libraries.

use enq_core::{BackendId, Device, DeviceInfo, Error, Provider, Queue, Result};

/// The implementations that an operator has for one call.
///
/// List them whatever the build's features are, so that a feature never changes which one runs.
///
/// ```
/// use enq_kit::{Implementations, Route, Vendor};
///
/// let has = Implementations::NONE.host().kernel().vendor(Vendor::Nvidia);
/// let q = enq_core::Queue::new(&enq_cpu::device()?)?;
/// assert_eq!(has.route("scale", &q)?, Route::Host);
/// # Ok::<(), enq_core::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Implementations {
    host: bool,
    kernel: bool,
    /// A bit for each [`Vendor`] whose library runs the call by default.
    vendors: u8,
    /// A bit for each whose library runs it for [`Provider::Vendor`].
    on_request: u8,
    cudnn: bool,
}

/// The implementation that runs a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// Host code, on a device with host memory.
    Host,
    /// The operator's portable kernels.
    Kernel,
    /// A library of this vendor's.
    Vendor(Vendor),
}

/// A maker of GPUs whose libraries operators call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Vendor {
    /// cuBLAS, cuSOLVER and cuDNN, on a CUDA device.
    Nvidia,
    /// hipBLAS and hipSOLVER, on a HIP device.
    Amd,
}

impl Implementations {
    /// None yet.
    pub const NONE: Self =
        Self { host: false, kernel: false, vendors: 0, on_request: 0, cudnn: false };

    /// Adds host code.
    #[inline(always)]
    pub const fn host(self) -> Self {
        Self { host: true, ..self }
    }

    /// Adds portable kernels. Without host code they serve the CPU too, so they must then be
    /// `#[kernel]`s that are not `gpu_only`.
    #[inline(always)]
    pub const fn kernel(self) -> Self {
        Self { kernel: true, ..self }
    }

    /// Adds a library of `vendor`, which is preferred to kernels on that vendor's devices.
    #[inline(always)]
    pub const fn vendor(self, vendor: Vendor) -> Self {
        Self { vendors: self.vendors | 1 << vendor as u8, ..self }
    }

    /// Adds a provider, which runs only the calls that ask for it. [`Provider::Vendor`] stands for the
    /// libraries of all vendors, and [`Provider::Cudnn`] is also NVIDIA's library for that provider.
    #[inline(always)]
    pub const fn provider(self, provider: Provider) -> Self {
        match provider {
            Provider::Vendor => Self { on_request: u8::MAX, ..self },
            Provider::Cudnn => {
                let on_request = self.on_request | 1 << Vendor::Nvidia as u8;
                Self { on_request, cudnn: true, ..self }
            }
            _ => self,
        }
    }

    /// The first of these that the operator has and that the queue's device can run:
    ///
    /// 1. host code, if the device claims host memory;
    /// 2. the library of the device's vendor, if it is a default or the queue's provider;
    /// 3. kernels, if the device claims launch limits.
    ///
    /// # Errors
    /// `Unsupported`, with the name `operation`, if there is none, or if the provider is cuDNN and
    /// that cannot run the call.
    #[inline(always)]
    pub fn route(self, operation: &str, queue: &Queue) -> Result<Route> {
        self.route_for(queue.provider(), operation, queue.device())
    }

    /// [`route`](Self::route) for a call that names a provider of its own.
    #[inline(always)]
    pub fn route_for(self, provider: Provider, operation: &str, device: &Device) -> Result<Route> {
        self.find(provider, device.info())
            .ok_or_else(|| self.no_route(provider, operation, device.info()))
    }

    /// [`route_for`](Self::route_for) without the error, for a fast path that leaves refusals to other code.
    #[inline(always)]
    pub fn find(self, provider: Provider, info: &DeviceInfo) -> Option<Route> {
        let vendors = match provider {
            Provider::Enq => self.vendors,
            Provider::Vendor => self.vendors | self.on_request,
            _ => {
                let runs = self.cudnn && Vendor::of(info) == Some(Vendor::Nvidia);
                return runs.then_some(Route::Vendor(Vendor::Nvidia));
            }
        };
        if self.host && info.host_memory {
            Some(Route::Host)
        } else if vendors != 0
            && let Some(vendor) = Vendor::of(info)
            && vendors & 1 << vendor as u8 != 0
        {
            Some(Route::Vendor(vendor))
        } else if self.kernel && info.launch_limits.is_some() {
            Some(Route::Kernel)
        } else {
            None
        }
    }

    #[cold]
    fn no_route(self, provider: Provider, operation: &str, device: &DeviceInfo) -> Error {
        if provider == Provider::Cudnn && self.cudnn {
            let needs = Vendor::Nvidia.device();
            return provider
                .lacks(operation, &format!("it needs {needs}, and this is {}", device.id));
        } else if provider == Provider::Cudnn {
            return provider.lacks(operation, "this operator has no such provider");
        }
        let own =
            [(self.host, "a device with host memory"), (self.kernel, "one that runs kernels")];
        let vendors = [Vendor::Nvidia, Vendor::Amd]
            .map(|vendor| (self.vendors & 1 << vendor as u8 != 0, vendor.device()));
        let needs: Vec<_> =
            own.into_iter().chain(vendors).filter_map(|(has, need)| has.then_some(need)).collect();
        let reason = match needs[..] {
            [] => "it has no implementation".into(),
            _ => format!("it has no code for {}. Use {}", device.id, needs.join(", or ")),
        };
        Error::unsupported(operation, reason)
    }
}

impl Route {
    /// The error for a route whose code a Cargo feature has left out of the operator's crate.
    #[cold]
    pub fn not_built(self, operation: &str, device: &Device) -> Error {
        let feature = match self {
            Self::Host => "cpu",
            Self::Kernel => "gpu",
            Self::Vendor(vendor) => vendor.backend().name(),
        };
        let reason = format!(
            "this build has no code for {}. Enable the feature `{feature}` of the operator's crate, \
             or use another device",
            device.id()
        );
        Error::unsupported(operation, reason)
    }
}

impl Vendor {
    /// The vendor whose libraries work on this device, if enq knows one.
    #[inline(always)]
    pub fn of(device: &DeviceInfo) -> Option<Self> {
        match device.id.backend {
            BackendId::CUDA => Some(Self::Nvidia),
            BackendId::HIP => Some(Self::Amd),
            _ => None,
        }
    }

    /// The backend of its devices.
    pub const fn backend(self) -> BackendId {
        match self {
            Self::Nvidia => BackendId::CUDA,
            Self::Amd => BackendId::HIP,
        }
    }

    /// One of its devices, in words.
    const fn device(self) -> &'static str {
        match self {
            Self::Nvidia => "a CUDA device",
            Self::Amd => "a HIP device",
        }
    }
}
