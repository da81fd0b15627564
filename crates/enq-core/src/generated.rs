//! What `enq-kernel` needs of the core to run the kernels that it generates. Not part of the API.

use std::any::TypeId;
use std::sync::Arc;

use enq_backend::RawFunction;

use crate::command::kernel_transfer::launcher_key;
use crate::device::KernelSource;
use crate::fusion::{Fuser, HostKernel, KernelRef};
use crate::memory::ResourceAccess;
use crate::queue::with_accesses;
use crate::scheduler::{
    Command, ErasedLaunch, HostLaunch, KernelLaunch, KernelOrigin, LaunchDesc, Mode, NoWork, Params,
};
use crate::{Args, Borrowed, Code, Device, Error, KernelInfo, LaunchDims, Queue, Result};

pub use crate::command::kernel_transfer::{
    KernelTransfer, TransferBorrows, TransferLauncher, WordSource, Words,
};
pub use crate::driver::{Chunks, Cores};
pub use crate::timeline::{Fault, IndexLimit, IndexSite};

/// A kernel that stays loaded while its device is open.
#[derive(Clone, Copy, Debug)]
pub struct Loaded {
    function: RawFunction,
    info: KernelInfo,
    name: &'static str,
    /// The number that stands for `name` in a fault record. `None` if the kernel reports no faults.
    number: Option<u32>,
    scratch_kib: u16,
}

impl Loaded {
    /// The kernel's resource use and limits.
    pub fn info(&self) -> KernelInfo {
        self.info
    }

    /// The same kernel from [`load`], whose launches find `bytes` of scratch memory through their header. It
    /// holds zeros, or what earlier kernels of the stream have left.
    pub fn with_scratch(self, bytes: usize) -> Result<Self> {
        let too_much = |_| {
            Error::unsupported(
                format!("the kernel {}", self.name),
                "it needs over 63 MiB of scratch",
            )
        };
        Ok(Self { scratch_kib: bytes.div_ceil(1024).try_into().map_err(too_much)?, ..self })
    }

    #[inline(always)]
    fn config(&self, dims: LaunchDims, resident: bool) -> LaunchDesc {
        LaunchDesc {
            function: self.function,
            origin: KernelOrigin::Generated(self.number),
            dims,
            resident,
            scratch_kib: self.scratch_kib,
        }
    }
}

/// The value that `device` caches under `key`, which `build` makes the first time. No lock is held
/// while that runs, so two threads may both build, and both then get the same one of the values. A
/// key must always be used with one type of value.
#[inline(always)]
pub fn cached<'d, V: Send + Sync + 'static>(
    device: &'d Device,
    key: (TypeId, usize),
    build: &dyn Fn() -> Result<V>,
) -> Result<&'d V> {
    let value = device.kernels().get_or_build(key, move || Ok(Box::new(build()?)))?;
    let problem = "it is taken by a value of another type. Use a `TypeId` of your own";
    value.downcast_ref().ok_or_else(|| Error::invalid_argument("cached", "key", problem))
}

/// Compiles and loads the kernel `entry` of `source`. Its faults are reported under `name`, and its bad
/// indices by their number among `sites`.
///
/// # Safety
/// - The kernel's first parameter is the header that [`launch`] passes, and the kernel treats it as
///   `enq-kernel`'s prelude does.
/// - It waits for the kernel ahead of it before it touches global memory.
pub unsafe fn load(
    device: &Device,
    source: &str,
    entry: &str,
    name: &'static str,
    sites: Vec<IndexSite>,
) -> Result<Loaded> {
    let driver = device.driver();
    let named = |error: Error| error.in_command(name);
    // SAFETY: it is source, which the compiler checks.
    let module = unsafe { driver.load(Code::source(source)) }.map_err(named)?;
    device.kernels().add_module(module);
    // SAFETY: the module is this device's.
    let (function, info) = unsafe { driver.function(module, entry) }.map_err(named)?;
    device
        .kernels()
        .set_source(function, KernelSource { text: source.into(), entry: entry.into() });
    Ok(Loaded { function, info, name, number: Some(Fault::number_of(name, sites)), scratch_kib: 0 })
}

/// [`load`], for a kernel that ignores its header.
///
/// # Safety
/// - As for [`load`], except that the kernel reports no faults.
pub unsafe fn load_quiet(
    device: &Device,
    source: &str,
    entry: &str,
    name: &'static str,
) -> Result<Loaded> {
    // SAFETY: the caller's promise.
    unsafe { load(device, source, entry, name, Vec::new()) }
        .map(|loaded| Loaded { number: None, ..loaded })
}

/// Tells the planner of batches about `kernel`. Nothing moves past a launch of a kernel without facts.
///
/// # Safety
/// - `kernel` was loaded on `device`, and has not been launched.
/// - `facts` are true of it, and all forms of one kernel on this device are given the same `KernelRef`.
/// - Its launches touch only the memory that their arguments borrow.
pub unsafe fn set_facts(device: &Device, kernel: &Loaded, facts: KernelRef) {
    device.kernels().set_facts(kernel.function, facts);
}

/// [`set_facts`], for a kernel's host code on a device with host memory.
///
/// # Safety
/// - As for [`set_facts`].
pub unsafe fn set_host_facts(device: &Device, facts: &KernelRef) {
    device.kernels().set_facts(host_function(facts), facts.clone());
}

/// What stands for a kernel's host code in a batch. No backend is ever given it.
fn host_function(facts: &KernelRef) -> RawFunction {
    RawFunction(Arc::as_ptr(&facts.0).cast_mut().cast())
}

/// Lets the batches of `device` fuse their commands. Calls after the first have no effect.
pub fn set_fuser(device: &Device, fuser: &'static dyn Fuser) {
    device.kernels().fuser.get_or_init(|| fuser);
}

/// Lets `device` do some copies and fills as kernels. Calls after the first have no effect, and so has one
/// from inside a native closure.
pub fn set_transfer_launcher(device: &Device, launcher: TransferLauncher) {
    let _ = cached(device, launcher_key(), &|| Ok(launcher));
}

/// The most work-groups that can be on the device at once. `kernel` is `None` for host code.
///
/// # Safety
/// - `kernel` was loaded on `device`, and the sizes are within its limits.
pub unsafe fn resident_groups(
    device: &Device,
    kernel: Option<Loaded>,
    group_size: u32,
    local_bytes: u32,
) -> Result<u32> {
    let driver = device.driver();
    // SAFETY: the caller's promise.
    unsafe {
        driver.backend().resident_groups(
            kernel.map(|kernel| kernel.function),
            group_size,
            local_bytes,
        )
    }
    .map_err(|error| driver.note(error))
}

/// Launches `kernel` with a header and then `args`; if `resident`, with all groups at once.
///
/// # Safety
/// - As for [`Queue::launch_raw`]. `kernel` was loaded on the queue's device, which can run `dims`,
///   with all groups at once if `resident`.
#[inline(always)]
pub unsafe fn launch<A: Args>(
    queue: &Queue,
    kernel: Loaded,
    dims: LaunchDims,
    resident: bool,
    args: A,
) -> Result<()> {
    // SAFETY: the caller's promise, and that of `load`; the device keeps the kernel loaded.
    let launch = unsafe { KernelLaunch::new(kernel.config(dims, resident), args.raw()) };
    queue.run(Command::new(kernel.name, Mode::Native), &args, launch)
}

/// The arguments of a launch without their types.
///
/// [`launch`] is inlined into its caller, which suits a library's few kernels. A program may have
/// hundreds, so they share one copy of the direct path by way of this.
#[derive(Clone, Copy)]
pub struct ErasedArgs<'a> {
    accesses: &'a [ResourceAccess<'a>],
    params: &'a dyn Params,
}

impl ErasedArgs<'_> {
    /// Checks `args` as those of the kernel `name`, and lends them to `launch` with their raw form.
    #[inline(always)]
    pub fn with<A: Args<Raw: Sync>>(
        name: &'static str,
        args: &A,
        launch: impl FnOnce(&ErasedArgs<'_>, &A::Raw) -> Result<()>,
    ) -> Result<()> {
        let params = &args.raw();
        with_accesses(
            name,
            args,
            #[inline(always)]
            |accesses| launch(&ErasedArgs { accesses, params }, params),
        )
    }

    /// As the function [`launch`].
    ///
    /// # Safety
    /// - As for that function.
    #[inline(always)]
    pub unsafe fn launch(
        &self,
        queue: &Queue,
        kernel: &Loaded,
        dims: LaunchDims,
        resident: bool,
    ) -> Result<()> {
        let command = Command::new(kernel.name, Mode::Native);
        // SAFETY: the caller's promise, and that of `load`; the device keeps the kernel loaded.
        let launch = unsafe { ErasedLaunch::new(kernel.config(dims, resident), self.params) };
        match queue.try_run_direct(&command, &Borrowed(self.accesses), launch) {
            Ok(outcome) => outcome,
            Err(mut launch) => queue.enqueue(&command, self.accesses, &mut launch).map(drop),
        }
    }

    /// Runs a kernel's host code on the stream of a device with host memory.
    ///
    /// # Safety
    /// - `kernel` is the kernel with these `facts`, and has these arguments. It touches only what they borrow.
    pub unsafe fn launch_on_host(
        &self,
        queue: &Queue,
        facts: &KernelRef,
        resident: bool,
        kernel: impl HostKernel + 'static,
    ) -> Result<()> {
        let config = LaunchDesc {
            function: host_function(facts),
            origin: KernelOrigin::Generated(None),
            dims: LaunchDims::linear(1, 1),
            resident,
            scratch_kib: 0,
        };
        // SAFETY: the caller's promise, and a host launch never runs its description.
        let launch = unsafe { HostLaunch::new(ErasedLaunch::new(config, self.params), kernel) };
        let command = Command::new(facts.name, Mode::Native);
        match queue.try_run_direct(&command, &Borrowed(self.accesses), launch) {
            Ok(outcome) => outcome,
            Err(mut launch) => queue.enqueue(&command, self.accesses, &mut launch).map(drop),
        }
    }

    /// A launch with no work-items: it only orders its arguments.
    pub fn order(&self, queue: &Queue, name: &'static str) -> Result<()> {
        queue.enqueue(&Command::new(name, Mode::Native), self.accesses, &mut NoWork).map(drop)
    }
}

impl std::fmt::Debug for ErasedArgs<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ErasedArgs({} accesses)", self.accesses.len())
    }
}
