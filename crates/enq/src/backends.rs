//! The one table of backends.

use crate::{BackendId, Device, DeviceId, Error, Result};

/// Every backend that enq has a name for, whether or not it works here. GPUs come first.
///
/// ```
/// for backend in enq::backends() {
///     match backend.devices() {
///         Ok(ids) => ids.iter().for_each(|id| println!("{id}")),
///         Err(reason) => println!("{}: {reason}", backend.id()),
///     }
/// }
/// ```
pub fn backends() -> &'static [BackendInfo] {
    &[
        BackendInfo { id: BackendId::CUDA, numbered: true, code: CUDA },
        BackendInfo { id: BackendId::HIP, numbered: true, code: HIP },
        BackendInfo { id: BackendId::CPU, numbered: false, code: CPU },
        BackendInfo { id: BackendId::LEVEL_ZERO, numbered: false, code: LEVEL_ZERO },
    ]
}

#[cfg(feature = "cpu")]
const CPU: Option<Code> = Some(Code {
    count: || Ok(1),
    open: |_| enq_cpu::device(),
    libraries: Vec::new,
    is_broken: || false,
});
#[cfg(not(feature = "cpu"))]
const CPU: Option<Code> = None;

/// The entry points of a GPU backend's crate.
#[cfg(any(feature = "cuda", feature = "hip"))]
macro_rules! gpu {
    ($backend:ident) => {
        Some(Code {
            count: $backend::device_count,
            open: $backend::device,
            is_broken: $backend::is_broken,
            libraries: || {
                let all = $backend::libraries::ALL.iter();
                all.map(|one| VendorLibrary { name: one.name(), file: one.open() }).collect()
            },
        })
    };
}

#[cfg(feature = "cuda")]
const CUDA: Option<Code> = gpu!(enq_cuda);
#[cfg(not(feature = "cuda"))]
const CUDA: Option<Code> = None;

#[cfg(feature = "hip")]
const HIP: Option<Code> = gpu!(enq_hip);
#[cfg(not(feature = "hip"))]
const HIP: Option<Code> = None;

#[cfg(feature = "level-zero")]
const LEVEL_ZERO: Option<Code> = Some(Code {
    count: || Ok(1),
    open: |_| enq_level_zero_stub::device(),
    is_broken: || false,
    libraries: || {
        let loader = &enq_level_zero_stub::LOADER;
        vec![VendorLibrary { name: loader.name(), file: loader.open() }]
    },
});
#[cfg(not(feature = "level-zero"))]
const LEVEL_ZERO: Option<Code> = None;

/// A backend, and what this build and this machine have of it.
#[derive(Debug)]
pub struct BackendInfo {
    id: BackendId,
    /// Whether the names of its devices end in a number.
    pub(crate) numbered: bool,
    /// There if its feature is on.
    code: Option<Code>,
}

/// The entry points of a backend crate.
#[derive(Debug)]
struct Code {
    /// At least 1, or why not.
    count: fn() -> Result<u32>,
    open: fn(u32) -> Result<Device>,
    /// Whether its driver is installed, and yet gives no device.
    is_broken: fn() -> bool,
    libraries: fn() -> Vec<VendorLibrary>,
}

/// A shared library that a backend or its operators open at run time.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VendorLibrary {
    /// What people call it.
    pub name: &'static str,
    /// Its path or the name under which the loader found it, or what was looked for and how to get it.
    pub file: Result<&'static str>,
}

impl BackendInfo {
    /// Its name.
    pub fn id(&self) -> BackendId {
        self.id
    }

    /// The names of its devices, for [`device`](crate::device), or why it has none. This starts
    /// the driver, but opens no device.
    pub fn devices(&self) -> Result<Vec<DeviceId>> {
        let id = |ordinal| match self.numbered {
            true => DeviceId::numbered(self.id, ordinal),
            false => DeviceId::sole(self.id),
        };
        Ok((0..(self.code()?.count)()?).map(id).collect())
    }

    /// Loads each of its vendor's libraries. A backend that is not in this build has none.
    pub fn libraries(&self) -> Vec<VendorLibrary> {
        self.code.as_ref().map_or(Vec::new(), |code| (code.libraries)())
    }

    pub(crate) fn open(&self, ordinal: u32) -> Result<Device> {
        let device = (self.code()?.open)(ordinal)?;
        // Loading a kernel does this too, but a batch may have only fills and copies.
        #[cfg(feature = "kernel")]
        enq_kernel::__private::install_fuser(&device);
        Ok(device)
    }

    pub(crate) fn is_broken(&self) -> bool {
        self.code.as_ref().is_some_and(|code| (code.is_broken)())
    }

    fn code(&self) -> Result<&Code> {
        let id = self.id;
        self.code.as_ref().ok_or_else(|| {
            Error::no_device(id.name(), format!("enq was built without its `{id}` feature"))
        })
    }
}
