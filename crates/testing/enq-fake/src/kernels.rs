//! Modules, kernels and launches: of host functions, or of C++ that the simulator runs.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::{Arc, Weak};

use enq_backend::{Error, LaunchDims, LaunchMode, RawFunction, RawModule, Result};
use enq_core::HostKernel;
use enq_gpu::FunctionAttribute;

use crate::overlap::Unfinished;
use crate::simulator::{CompiledKernel, CompiledModule, Launch};
use crate::work::Job;
use crate::{Answer, Context, Fake, Shared, require};

pub(crate) const MULTIPROCESSORS: i32 = 2;
/// The work-groups of any kernel that fit on one multiprocessor.
pub(crate) const GROUPS_PER_MULTIPROCESSOR: i32 = 6;

/// Pending launches hold it.
pub(crate) enum Module {
    /// Text that mentions the names of host functions.
    Text(String),
    Compiled(Arc<CompiledModule>),
}

#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) module: RawModule,
    pub(crate) kernel: Kernel,
}

#[derive(Clone)]
pub(crate) enum Kernel {
    /// The sizes of its parameters, and the function.
    Host(Arc<[usize]>, HostKernel),
    Compiled(Arc<CompiledKernel>),
}

/// The copy of a kernel's parameter. It is aligned for any type, and may have padding.
type Parameter = Box<[MaybeUninit<u128>]>;

/// A launch as a call gave it.
#[derive(Clone)]
pub(crate) struct KernelLaunch {
    pub(crate) function: RawFunction,
    pub(crate) dims: LaunchDims,
    pub(crate) mode: LaunchMode,
    pub(crate) params: Arc<[Parameter]>,
}

impl Fake {
    /// The image of `source`: the path of its library, or the text itself if nothing is compiled.
    pub(crate) fn compile(&self, source: &CStr, options: &[&CStr]) -> Result<Vec<u8>> {
        if let Some((compiler, dialect)) = self.0.compiler {
            let file = compiler.compile(dialect, source, options)?;
            return Ok(file.into_os_string().into_encoded_bytes());
        }
        let text = source.to_string_lossy();
        match self.objects().kernels.keys().any(|name| text.contains(name)) {
            true => Ok(source.to_bytes().to_vec()),
            false => Err(Error::compile(format!("error: no kernel is registered for: {text}"))),
        }
    }

    /// # Safety
    /// - On a device that compiles, `image` came from [`Fake::compile`].
    pub(crate) unsafe fn load(&self, image: &CStr) -> Result<Module, String> {
        let text = image.to_string_lossy().into_owned();
        let Some((compiler, dialect)) = self.0.compiler else { return Ok(Module::Text(text)) };
        // SAFETY: the caller's promise.
        unsafe { CompiledModule::load(compiler, dialect, text.as_ref()) }.map(Module::Compiled)
    }
}

impl Module {
    pub(crate) fn kernel(
        &self,
        name: &str,
        registered: &BTreeMap<String, Kernel>,
    ) -> Option<Kernel> {
        match self {
            Self::Text(text) => registered.get(name).filter(|_| text.contains(name)).cloned(),
            Self::Compiled(module) => module.kernel(name).map(Arc::new).map(Kernel::Compiled),
        }
    }
}

impl Kernel {
    pub(crate) fn attribute(&self, attribute: FunctionAttribute) -> i32 {
        let (max_group_size, static_local_bytes) = match self {
            Self::Host(..) => (1024, 0),
            Self::Compiled(kernel) => (kernel.max_group_size, kernel.static_local_bytes()),
        };
        let value = match attribute {
            FunctionAttribute::MaxThreads => max_group_size,
            FunctionAttribute::SharedBytes => static_local_bytes,
            FunctionAttribute::Registers => 32,
        };
        value.try_into().unwrap_or(i32::MAX)
    }

    fn parameter_sizes(&self) -> &[usize] {
        match self {
            Self::Host(sizes, _) => sizes,
            Self::Compiled(kernel) => &kernel.parameter_sizes,
        }
    }
}

impl Context {
    /// # Safety
    /// - As for [`Backend::launch`](enq_backend::Backend::launch), whenever the work is enqueued.
    /// - A parameter that is as large as an address has no padding.
    pub(crate) unsafe fn kernel(
        &self,
        function: RawFunction,
        dims: &LaunchDims,
        mode: LaunchMode,
        params: &[*const c_void],
    ) -> Answer<KernelLaunch> {
        let kernel = self.0.objects().functions.get(function.0)?.kernel.clone();
        let sizes = kernel.parameter_sizes();
        require(params.len() == sizes.len(), "the number of parameters is wrong")?;
        let copies = params.iter().zip(sizes).map(|(&param, &size)| {
            let mut copy: Parameter = Box::new_uninit_slice(size.div_ceil(size_of::<u128>()));
            // SAFETY: the parameter has that size, and the copy has room for it.
            unsafe { param.cast::<u8>().copy_to_nonoverlapping(copy.as_mut_ptr().cast(), size) };
            copy
        });
        let launch = KernelLaunch { function, dims: *dims, mode, params: copies.collect() };
        launch.check_grid(&kernel).map(|()| launch)
    }

    /// A parameter that is as large as an address, and is inside an allocation, is a use of it.
    pub(crate) fn run_kernel(&self, launch: KernelLaunch) -> Answer<Job> {
        let mut objects = self.0.objects();
        let Function { module, kernel } = objects.functions.get(launch.function.0)?.clone();
        let params = launch.params.iter().zip(kernel.parameter_sizes());
        let wide = params.filter(|(_, size)| **size == size_of::<usize>());
        // SAFETY: the promise of `kernel`.
        let addresses = wide.map(|(param, _)| unsafe { param.as_ptr().cast::<usize>().read() });
        let memory: Vec<_> = addresses.flat_map(|address| objects.holding(address, 1)).collect();
        let (device, seed) = (Arc::downgrade(&self.0.0), objects.seed);
        objects.seed = seed.wrapping_add(1);
        let uses = (objects.modules.get(module.0)?.clone(), memory);
        Ok(Box::new(move |ahead| {
            let _uses = uses;
            // SAFETY: the promise of `kernel`.
            unsafe { launch.run(&kernel, &device, seed, &ahead) }.unwrap_or_default()
        }))
    }
}

impl KernelLaunch {
    fn check_grid(&self, kernel: &Kernel) -> Answer {
        let count = |axes: [u32; 3]| axes.map(i128::from).iter().product::<i128>();
        let (groups, group_size) = (count(self.dims.groups), count(self.dims.group_size));
        require(groups > 0 && group_size > 0, "the grid is empty")?;
        let largest = kernel.attribute(FunctionAttribute::MaxThreads);
        require(group_size <= largest.into(), "the work-groups are too large for the kernel")?;
        let fit = groups <= (MULTIPROCESSORS * GROUPS_PER_MULTIPROCESSOR).into();
        require(fit || !self.mode.resident, "the work-groups cannot all be resident")
    }

    /// A compiled kernel that does what a GPU forbids is a misuse, and loses the device. Only one
    /// that is compiled and runs to its end says what it leaves unfinished.
    ///
    /// # Safety
    /// - As for [`Context::kernel`], which made this launch of `kernel`.
    unsafe fn run(
        &self,
        kernel: &Kernel,
        device: &Weak<Shared>,
        seed: u64,
        ahead: &Unfinished,
    ) -> Option<Unfinished> {
        let params: Vec<_> = self.params.iter().map(|copy| copy.as_ptr().cast()).collect();
        let kernel = match kernel {
            Kernel::Host(_, function) => {
                // SAFETY: the caller's promise.
                unsafe { function(&self.dims, &params) };
                return None;
            }
            Kernel::Compiled(kernel) => kernel,
        };
        let fake = Fake(device.upgrade()?);
        let find_allocation = &|address, bytes| fake.objects().holding(address, bytes).ok();
        let launch = Launch {
            dims: self.dims,
            mode: self.mode,
            params: &params,
            seed,
            find_allocation,
            ahead,
        };
        let report = |problem| {
            fake.ledger().misuse.push(format!("{}, with the seed {seed}: {problem}", kernel.name));
            fake.lose();
        };
        // SAFETY: the caller's promise.
        unsafe { kernel.run(&launch) }.map_err(report).ok()
    }
}
