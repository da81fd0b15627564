//! What a device is, and what it claims to do.

use std::fmt;

use crate::{Error, Progress};

/// The name of a backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BackendId(&'static str);

impl BackendId {
    /// The host's own cores.
    pub const CPU: Self = Self("cpu");
    /// NVIDIA GPUs.
    pub const CUDA: Self = Self("cuda");
    /// AMD GPUs.
    pub const HIP: Self = Self("hip");
    /// Intel's Level Zero.
    pub const LEVEL_ZERO: Self = Self("level-zero");

    /// The name of another backend. Operators trust it: one called `cuda` must have CUDA's streams.
    pub const fn new(name: &'static str) -> Self {
        Self(name)
    }

    /// The name, as `ENQ_DEVICE` spells it.
    pub const fn name(self) -> &'static str {
        self.0
    }
}

impl fmt::Display for BackendId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}

/// The name of a device, such as `cpu` or `cuda:0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct DeviceId {
    /// Its backend.
    pub backend: BackendId,
    /// Its number, unless the backend only ever has one device.
    pub ordinal: Option<u32>,
}

impl DeviceId {
    /// The only device of `backend`.
    pub const fn sole(backend: BackendId) -> Self {
        Self { backend, ordinal: None }
    }

    /// One of the devices of `backend`.
    pub const fn numbered(backend: BackendId, ordinal: u32) -> Self {
        Self { backend, ordinal: Some(ordinal) }
    }
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ordinal {
            Some(ordinal) => f.pad(&format!("{}:{ordinal}", self.backend)),
            None => self.backend.fmt(f),
        }
    }
}

/// How an operator's vendor call is submitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Path {
    /// The call only enqueues on the queue's stream, and nothing waits.
    Native,
    /// A runtime thread waits for the call's inputs, makes it, and waits for the stream.
    HostTask,
    /// As `Native`, on a queue that is always inside a batch: commands gather until something waits.
    Batch,
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Native => "native",
            Self::HostTask => "host-task",
            Self::Batch => "batch",
        })
    }
}

/// Which queue's pending work a busy device starts first. Running work is never interrupted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// After the others.
    Low,
    /// The default.
    #[default]
    Normal,
    /// Before the others.
    High,
}

/// The largest launch that a device accepts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchLimits {
    /// Work-groups on each axis.
    pub groups: [u32; 3],
    /// Work-items of a work-group on each axis.
    pub group_size: [u32; 3],
    /// The bytes of local memory of a work-group: what the kernel declares plus what the launch
    /// asks for.
    pub local_bytes: u32,
    /// Work-items on any one axis, if the device limits that too.
    pub items_per_axis: Option<u32>,
    /// Whether the system may end a kernel that runs for over 2 seconds, which loses the device.
    /// That is usual on Windows, and for a GPU that drives a display.
    pub watchdog: bool,
}

impl LaunchLimits {
    /// The most work-groups on `axis`, when each has `group_size` work-items on it.
    #[inline]
    pub fn most_groups(&self, axis: usize, group_size: u32) -> u32 {
        let by_items = self.items_per_axis.and_then(|items| items.checked_div(group_size));
        self.groups.get(axis).map_or(0, |&groups| groups.min(by_items.unwrap_or(groups)))
    }
}

/// A description of a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The name that selects it.
    pub id: DeviceId,
    /// The product's name.
    pub name: String,
    /// The target that device code is compiled for, such as `sm_90`.
    pub architecture: String,
    /// The size of its memory, in bytes.
    pub memory_bytes: usize,
    /// Its multiprocessors, or its cores.
    pub compute_units: u32,
    /// Whether host code can address its memory and run on its streams.
    pub host_memory: bool,
    /// Whether it runs native commands. Without them, operators are host tasks.
    pub native_commands: bool,
    /// Whether batches run as device graphs.
    pub graphs: bool,
    /// Whether it honours a [`Priority`]. Otherwise it refuses all but the normal one.
    pub priorities: bool,
    /// Whether its kernels' cooperative matrices run on tensor cores, and their copies into local memory
    /// are asynchronous. Otherwise both work by ordinary instructions.
    pub tensor_cores: bool,
    /// The path that the build's features chose for operators.
    pub default_path: Path,
    /// The limits of a launch, if it runs kernels.
    pub launch_limits: Option<LaunchLimits>,
    /// The forward progress that its kernels can ask for.
    pub progress: Progress,
}

impl DeviceInfo {
    /// A device that claims nothing but memory and host tasks. Set the fields of what else it has.
    pub fn new(id: DeviceId, name: String, memory_bytes: usize) -> Self {
        Self {
            id,
            name,
            architecture: String::new(),
            memory_bytes,
            compute_units: 1,
            host_memory: false,
            native_commands: false,
            graphs: false,
            priorities: false,
            tensor_cores: false,
            default_path: Path::HostTask,
            launch_limits: None,
            progress: Progress::default(),
        }
    }

    /// The error for a request of `what`, which this device does not offer.
    pub fn lacks(&self, what: &str) -> Error {
        Error::unsupported(what, format!("{} does not offer it. Use another device", self.id))
    }
}
