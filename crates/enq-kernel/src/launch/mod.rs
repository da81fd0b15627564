//! Launching kernels on a queue.

mod arguments;
pub(crate) mod assembled;
mod binding;
mod config;
mod element;
mod fused_grid;
mod kernel;
pub mod kinds;
mod nd_view;
pub mod param;
pub(crate) mod parts;
mod plan;
mod range_plan;
mod reducer;
pub(crate) mod transfer;
pub(crate) mod unchecked;
mod walk;

use std::fmt;
use std::marker::PhantomData;

use enq_core::generated::ErasedArgs;
use enq_core::{Queue, Result, Value};

pub use arguments::{AsElements, AsElementsMut, Elements, IntoScalar};
pub use config::{Extent, LaunchConfig, NdRange};
pub use kernel::{Definition, Kernel, kernel};
pub use kinds::{Argument, IntoArgument, KernelParam};
pub use nd_view::{NdSpan, NdView, NdViewMut};

use crate::cpu::{BoundLaunch, HAS_CPU_CODE, HostJob, HostLaunch, HostResult, no_cpu_code};
pub(crate) use fused_grid::FusedGrid;
use kernel::Prepared;
use param::{Binding, Param};
use plan::Plan;
pub(crate) use walk::Walk;

/// Each array of local memory starts at a multiple of this.
pub(crate) const LOCAL_ALIGNMENT: usize = 16;

/// A kernel with its arguments, which is what calling a `#[kernel]` function gives. `K` is
/// [`Plain`] or [`Grouped`].
#[must_use = "a kernel does nothing until it is launched on a queue"]
pub struct KernelCall<'a, K, P: Param> {
    kernel: Kernel,
    host: HostFn<P::Raw>,
    given: P::Given<'a>,
    kind: PhantomData<K>,
}

type HostFn<Raw> = unsafe fn(&HostLaunch<'_>, Raw) -> HostResult;

/// # Safety
/// - `kernel` and `host` are the two expansions of one kernel of kind `K`, whose parameters are `P`.
pub unsafe fn call<K, P: Param>(
    kernel: Kernel,
    host: HostFn<P::Raw>,
    given: P::Given<'_>,
) -> KernelCall<'_, K, P> {
    KernelCall { kernel, host, given, kind: PhantomData }
}

/// What a kernel is launched over.
pub trait Kind: sealed::Kind {
    /// [`Extent`] or [`LaunchConfig`].
    type Range: sealed::Range;
}

/// The [`Kind`] of a kernel with no `Group` parameter.
#[derive(Debug)]
pub enum Plain {}

/// The [`Kind`] of a kernel with a `Group` parameter.
#[derive(Debug)]
pub enum Grouped {}

impl Kind for Plain {
    type Range = Extent;
}

impl Kind for Grouped {
    type Range = LaunchConfig;
}

mod sealed {
    use super::{Extent, LaunchConfig};

    pub trait Kind {}
    impl Kind for super::Plain {}
    impl Kind for super::Grouped {}

    pub trait Queue {}
    impl Queue for enq_core::Queue {}

    pub trait Range {
        fn parts(&self) -> (Extent, Option<&LaunchConfig>);
    }

    impl Range for Extent {
        #[inline]
        fn parts(&self) -> (Extent, Option<&LaunchConfig>) {
            (*self, None)
        }
    }

    impl Range for LaunchConfig {
        fn parts(&self) -> (Extent, Option<&LaunchConfig>) {
            (self.range.global, Some(self))
        }
    }
}

/// Launches kernels: on a [`Queue`], and so also inside [`Queue::submit`].
///
/// A range that the device cannot run, or an argument that does not fit it, fails at the call. An
/// empty range runs nothing. A bad index or a zero divisor fails the queue, and names the kernel.
/// The first launch on a GPU compiles the kernel, unless it was [prepared](Kernel::prepare).
pub trait Launch: sealed::Queue {
    /// Runs a kernel once for each work-item of `range`: a `usize` or an array of up to three; or,
    /// for a kernel with a `Group`, an [`NdRange`] or a [`LaunchConfig`].
    fn launch<K: Kind, P: Param>(
        &self,
        range: impl Into<K::Range>,
        call: KernelCall<'_, K, P>,
    ) -> Result<()>;

    /// [`launch`](Self::launch), for a kernel with a `Group`.
    fn nd_launch<P: Param>(
        &self,
        config: impl Into<LaunchConfig>,
        call: KernelCall<'_, Grouped, P>,
    ) -> Result<()> {
        self.launch(config.into(), call)
    }

    /// Runs a kernel once.
    fn single_task<P: Param>(&self, call: KernelCall<'_, Plain, P>) -> Result<()> {
        self.launch(1, call)
    }
}

impl Launch for Queue {
    #[inline]
    fn launch<K: Kind, P: Param>(
        &self,
        range: impl Into<K::Range>,
        call: KernelCall<'_, K, P>,
    ) -> Result<()> {
        // A reference into `call` would keep all of its arguments in memory.
        let KernelCall { kernel, host, mut given, .. } = call;
        let (kernel, range) = (&kernel, range.into());
        let (Extent(mut global), config) = sealed::Range::parts(&range);
        let grouped = match config {
            Some(config) => Some((config, kernel.prepared_groups(self.device())?)),
            None => None,
        };
        let mut walk = Walk::default();
        if config.is_none() && (global[1] != 1 || global[2] != 1) {
            let shapes = &mut |visit: &mut walk::ShapeVisitor<'_>| P::own_shapes(&mut given, visit);
            (global, walk) = walk::arrange(kernel, self.device(), global, shapes)?;
        }
        let binding = &mut Binding {
            kernel: kernel.definition,
            position: 0,
            range: global,
            walk,
            dense: true,
            aligned: true,
            local_bytes: grouped.map_or(0, |(_, prepared)| prepared.own_local_bytes),
        };
        let args =
            (Value([global[0], global[1], global[2], walk.word()]), P::bind(given, binding)?);
        ErasedArgs::with(
            kernel.name(),
            &args,
            #[inline(always)]
            |erased, (_, raw)| {
                let host_job = || -> HostJob {
                    let raw = *raw;
                    // SAFETY: `host` is the kernel for `P`, and the job runs as the command with these arguments.
                    Box::new(move |launch| unsafe { host(launch, raw) })
                };
                // SAFETY: `P` has bound the arguments to the range, and they are this kernel's.
                unsafe {
                    submit(
                        self,
                        kernel,
                        grouped,
                        binding,
                        erased,
                        if HAS_CPU_CODE { Some(&host_job) } else { None },
                    )
                }
            },
        )
    }
}

/// The part of a launch that is the same for every kernel, and so is compiled once.
///
/// # Safety
/// - `args` are the range with its walk, and then the parameters of `kernel`, which `binding` has accepted.
/// - `grouped` is given exactly for a kernel with a `Group`, with its form for the queue's device.
#[inline(never)]
unsafe fn submit(
    queue: &Queue,
    kernel: &Kernel,
    grouped: Option<(&LaunchConfig, &Prepared)>,
    binding: &Binding,
    args: &ErasedArgs<'_>,
    host_job: Option<&dyn Fn() -> HostJob>,
) -> Result<()> {
    let device = queue.device();
    let small =
        if grouped.is_none() { range_plan::small_range(kernel, device, binding)? } else { None };
    let (loaded, dims, resident) = if let Some((loaded, dims)) = small {
        (loaded, dims, false)
    } else {
        let plan = match grouped {
            Some((config, prepared)) => plan::grouped(kernel, device, prepared, config, binding),
            None => range_plan::plain(kernel, device, binding),
        };
        match plan? {
            Plan::Device { loaded, dims, resident } => (loaded, dims, resident),
            Plan::Nothing => return args.order(queue, kernel.name()),
            Plan::Host(plan, facts) => {
                let job = host_job.ok_or_else(|| no_cpu_code(kernel.name(), device))?();
                let (has_groups, reduces) = (grouped.is_some(), kernel.definition.forms.reduces);
                let launch = BoundLaunch { kernel: *kernel, plan, job, has_groups, reduces };
                // SAFETY: the job has these arguments, which the caller has bound to the range.
                return unsafe { args.launch_on_host(queue, facts, plan.resident, launch) };
            }
        }
    };
    // SAFETY: the form was chosen for these arguments, which the caller has bound to the range.
    unsafe { args.launch(queue, loaded, dims, resident) }
}

impl<K, P: Param> KernelCall<'_, K, P> {
    /// The kernel.
    pub fn kernel(&self) -> Kernel {
        self.kernel
    }
}

impl<K, P: Param> fmt::Debug for KernelCall<'_, K, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KernelCall({})", self.kernel.name())
    }
}
