//! Kernels that enq did not write: source, PTX, code objects and host functions.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use enq_backend::{RawFunction, RawModule};
use smallvec::SmallVec;

use crate::memory::ResourceAccess;
use crate::order::LastUses;
use crate::scheduler::{
    Command, IssueContext, KernelLaunch, KernelMemory, KernelOrigin, LaunchDesc, LaunchFlags, Mode,
    NoWork, OnceTask, Work,
};
use crate::{Args, Code, Device, Error, KernelInfo, LaunchDims, Queue, RawArgs, Result};

/// A kernel for a device with host memory. It does the work of the whole grid, and gets the address
/// of each parameter, as a GPU's driver does.
pub type HostKernel = unsafe fn(dims: &LaunchDims, params: &[*const c_void]);

/// A kernel that is loaded on one device. It can be dropped while its launches still run.
#[derive(Clone)]
pub struct RawKernel {
    module: Arc<Module>,
    entry: Entry,
    name: Arc<str>,
    info: KernelInfo,
    /// The most work-groups and the largest group size for which a one-dimensional launch is within
    /// every limit. It makes the usual check two comparisons.
    linear: (u32, u32),
}

#[derive(Clone, Copy)]
enum Entry {
    Device(RawFunction),
    Host(HostKernel),
}

/// Loaded device code. Each launch is recorded as a read of it, as of a buffer, so that it is
/// unloaded only after its last launch.
struct Module {
    device: Device,
    raw: Option<RawModule>,
    number: u64,
    uses: LastUses,
}

impl RawKernel {
    /// Loads `code`, compiling it if it is source, and finds the kernel `name` in it. This blocks,
    /// and the driver may wait for the whole device; launching does neither.
    ///
    /// # Safety
    /// - A code object is well formed: drivers trust the sizes inside it.
    pub unsafe fn load(device: &Device, code: Code<'_>, name: &str) -> Result<Self> {
        // SAFETY: the caller's promise.
        let raw = unsafe { device.driver().load(code) }?;
        Module::new(device, Some(raw)).kernel(name)
    }

    /// Another kernel of the code that this one came from.
    pub fn sibling(&self, name: &str) -> Result<Self> {
        self.module.kernel(name)
    }

    /// Wraps a function as a kernel of a device with host memory. A panic in it fails the queue.
    pub fn from_host_fn(device: &Device, name: &str, function: HostKernel) -> Result<Self> {
        if !device.has_host_memory() || device.info().launch_limits.is_none() {
            return Err(device.info().lacks("a host function as a kernel"));
        }
        let mut info = KernelInfo::default();
        info.max_group_size = u32::MAX;
        Ok(Self::new(Module::new(device, None), Entry::Host(function), name, info))
    }

    fn new(module: Arc<Module>, entry: Entry, name: &str, info: KernelInfo) -> Self {
        let limits = module.device.info().launch_limits.unwrap_or_default();
        let size = info.max_group_size.min(limits.group_size[0]);
        Self { module, entry, name: name.into(), info, linear: (limits.most_groups(0, size), size) }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The kernel's resource use and limits.
    pub fn info(&self) -> KernelInfo {
        self.info
    }

    /// Fails, naming the limit, unless the device can run this grid.
    #[inline(always)]
    fn check(&self, dims: &LaunchDims) -> Result<()> {
        match *dims {
            LaunchDims {
                groups: [groups, 1, 1], group_size: [size, 1, 1], local_bytes: 0, ..
            } if groups <= self.linear.0 && size <= self.linear.1 => Ok(()),
            _ => self.check_each_limit(dims),
        }
    }

    fn check_each_limit(&self, dims: &LaunchDims) -> Result<()> {
        let limits = self.module.device.info().launch_limits.unwrap_or_default();
        let within =
            |what: &str, axis: Option<usize>, asked: u64, most: u32| match asked <= most.into() {
                true => Ok(()),
                false => Err(self.beyond(what, axis, asked, most)),
            };
        for axis in 0..3 {
            let (groups, size) = (dims.groups[axis], dims.group_size[axis]);
            within("work-groups", Some(axis), groups.into(), limits.most_groups(axis, size))?;
            within("work-items a group", Some(axis), size.into(), limits.group_size[axis])?;
        }
        let items = dims.group_size.into_iter().map(u64::from).fold(1, u64::saturating_mul);
        within("work-items a group", None, items, self.info.max_group_size)?;
        let local = u64::from(dims.local_bytes) + u64::from(self.info.static_local_bytes);
        within("bytes of local memory", None, local, limits.local_bytes)
    }

    #[cold]
    fn beyond(&self, what: &str, axis: Option<usize>, asked: u64, most: u32) -> Error {
        let axis = axis.map_or_else(String::new, |axis| format!(" on axis {axis}"));
        let problem = format!("it has {asked} {what}{axis}, and the limit is {most}");
        Error::invalid_argument(format!("launch of {}", self.name), "dims", problem)
    }

    /// Launches the kernel as part of the command that `issue` is running.
    ///
    /// # Safety
    /// - `params` match the kernel's parameters, and the kernel touches only what the command may.
    pub(crate) unsafe fn launch_within<P: RawArgs>(
        &self,
        issue: IssueContext<'_>,
        dims: LaunchDims,
        params: P,
    ) -> Result<()> {
        issue.device().check_same(&self.module.device)?;
        self.check(&dims)?;
        self.module.uses.record_any(issue.scheduler.timeline(), issue.seq, false);
        issue.captured_modules.iter().for_each(|kernels| kernels.lock().push(self.module.clone()));
        // SAFETY: the caller's promise, and the module now stays until this command has finished.
        unsafe {
            match self.entry {
                _ if is_empty(&dims) => Ok(()),
                Entry::Device(function) => {
                    let launch = KernelLaunch::new(self.config(function, dims), params);
                    issue.launch(&launch, KernelMemory::default(), LaunchFlags::direct(issue))
                }
                Entry::Host(function) => launch_on_host(issue, function, dims, params),
            }
        }
    }

    #[inline(always)]
    fn config(&self, function: RawFunction, dims: LaunchDims) -> LaunchDesc {
        LaunchDesc {
            scratch_kib: 0,
            function,
            origin: KernelOrigin::Foreign(self.module.number),
            dims,
            resident: false,
        }
    }
}

impl Queue {
    /// Launches `kernel` over `dims`, with `args` as its parameters (see [`Args`]). An empty grid
    /// does nothing, and one that the device cannot run fails at the call.
    ///
    /// # Safety
    /// - `args` match the kernel's parameters in number, order and type.
    /// - The kernel touches no buffer but those of `args`, stays inside them, writes only those
    ///   borrowed with `&mut`, and has no data race of its own.
    #[track_caller]
    #[inline]
    pub unsafe fn launch_raw<A: Args>(
        &self,
        kernel: &RawKernel,
        dims: LaunchDims,
        args: A,
    ) -> Result<()> {
        kernel.check(&dims)?;
        let Module { device, uses, .. } = &*kernel.module;
        let (command, params) = (Command::located("kernel", Mode::Native), args.raw());
        let accesses = (ResourceAccess::keeping(device, uses), args);
        let work: &mut dyn Work = match kernel.entry {
            _ if is_empty(&dims) => &mut NoWork,
            Entry::Device(function) => {
                // SAFETY: the caller's promise; the command uses the module and `args`, all of its
                // device.
                let launch = unsafe { KernelLaunch::new(kernel.config(function, dims), params) };
                return self.run(command, &accesses, launch);
            }
            // SAFETY: as above.
            Entry::Host(function) => &mut Some(OnceTask::new(move |issue, _| unsafe {
                launch_on_host(issue, function, dims, params)
            })),
        };
        self.run_work(command, &accesses, work).map(drop)
    }
}

#[inline(always)]
fn is_empty(dims: &LaunchDims) -> bool {
    dims.groups.contains(&0) || dims.group_size.contains(&0)
}

/// # Safety
/// - `params` match the parameters of `function`, which touches only what the command may.
unsafe fn launch_on_host(
    issue: IssueContext<'_>,
    function: HostKernel,
    dims: LaunchDims,
    params: impl RawArgs,
) -> Result<()> {
    issue.enqueue_host(false, move || {
        let mut addresses = SmallVec::<[*const c_void; 32]>::new();
        params.params(&mut |address| addresses.push(address));
        // SAFETY: the caller's promise.
        unsafe { function(&dims, &addresses) };
        Ok(())
    })
}

impl Module {
    fn new(device: &Device, raw: Option<RawModule>) -> Arc<Self> {
        static MODULES: AtomicU64 = AtomicU64::new(0);
        let number = MODULES.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { device: device.clone(), raw, number, uses: LastUses::default() })
    }

    fn kernel(self: &Arc<Self>, name: &str) -> Result<RawKernel> {
        let raw = self.raw.ok_or_else(|| {
            Error::invalid_argument("sibling", "self", "a host function has none")
        })?;
        // SAFETY: the module is this device's, and loaded while `self` lives.
        let (function, info) = unsafe { self.device.driver().function(raw, name) }?;
        Ok(RawKernel::new(self.clone(), Entry::Device(function), name, info))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let Some(raw) = self.raw else { return };
        // SAFETY: the module is this device's, and by then its launches have finished.
        self.device.destroy_after(self.uses.pending(true), move |driver| unsafe {
            driver.backend().unload(raw);
        });
    }
}

impl fmt::Debug for RawKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RawKernel({} on {})", self.name, self.module.device.id())
    }
}
