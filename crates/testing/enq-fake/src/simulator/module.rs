//! The libraries that the compiler has built, once they are loaded.

use std::ffi::c_void;
use std::path::Path;
use std::sync::Arc;

use libloading::Library;

use super::launch::Request;
use super::translate::DESCRIPTION_PREFIX;
use super::{Compiler, Dialect};

/// The functions of `runtime/exports.h`. Their library stays loaded until the process ends.
pub(super) struct Runtime {
    layout: unsafe extern "C" fn(*const Description) -> Layout,
    pub(super) launch: unsafe extern "C" fn(*const Request) -> bool,
}

/// `Kernel` of `runtime/interface.h`.
#[repr(C)]
pub(super) struct Description {
    call: *const c_void,
    parameter_sizes: *const usize,
    parameter_count: usize,
    max_group_size: usize,
}

/// `Layout` of `runtime/scheduler.h`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Layout {
    image: Range,
    tls_module: usize,
    static_local_bytes: usize,
}

/// `Range` of `runtime/scheduler.h`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Range {
    pub(super) start: usize,
    pub(super) bytes: usize,
}

/// The library of one source.
pub(crate) struct CompiledModule {
    library: Library,
    pub(super) runtime: &'static Runtime,
    pub(super) dialect: Dialect,
}

/// A `__global__` function, which keeps its library loaded.
pub(crate) struct CompiledKernel {
    pub(crate) name: String,
    pub(crate) parameter_sizes: Arc<[usize]>,
    pub(crate) max_group_size: usize,
    pub(super) module: Arc<CompiledModule>,
    /// The address of its [`Description`].
    pub(super) description: usize,
    pub(super) layout: Layout,
}

impl Runtime {
    /// # Safety
    /// - `file` was built from the files in `runtime/`.
    pub(super) unsafe fn load(file: &Path) -> Result<Self, libloading::Error> {
        // SAFETY: the caller's promise, and these are the signatures in `runtime/exports.h`.
        unsafe {
            let library = Box::leak(Box::new(Library::new(file)?));
            Ok(Self { layout: *library.get("fake_layout")?, launch: *library.get("fake_launch")? })
        }
    }
}

impl CompiledModule {
    /// # Safety
    /// - `compiler` has built `file`, for `dialect`.
    pub(crate) unsafe fn load(
        compiler: &'static Compiler,
        dialect: Dialect,
        file: &Path,
    ) -> Result<Arc<Self>, String> {
        // SAFETY: such a library runs nothing when it is loaded but the runtime's `__tsan_init`.
        let library = unsafe { Library::new(file) }.map_err(|error| format!("{error:?}"))?;
        Ok(Arc::new(Self { library, runtime: &compiler.runtime, dialect }))
    }

    pub(crate) fn kernel(self: &Arc<Self>, name: &str) -> Option<CompiledKernel> {
        let symbol = format!("{DESCRIPTION_PREFIX}{name}");
        // SAFETY: `translate` exports only descriptions under such names, each with its sizes.
        unsafe {
            let address = *self.library.get::<*const Description>(&symbol).ok()?;
            let Description { parameter_sizes, parameter_count, max_group_size, .. } = *address;
            Some(CompiledKernel {
                name: name.into(),
                parameter_sizes: std::slice::from_raw_parts(parameter_sizes, parameter_count)
                    .into(),
                max_group_size,
                module: self.clone(),
                description: address.expose_provenance(),
                layout: (self.runtime.layout)(address),
            })
        }
    }
}

impl CompiledKernel {
    /// The size of the `__shared__` variables in its whole module.
    pub(crate) fn static_local_bytes(&self) -> usize {
        self.layout.static_local_bytes
    }
}
