//! What a driver says of its device and of a kernel, in enq's terms.

use enq_backend::{DeviceInfo, KernelInfo, LaunchLimits, Path, Priority, RawFunction};

use crate::{Api, Attribute, FunctionAttribute, Status};

pub(crate) struct Description {
    pub(crate) info: DeviceInfo,
    pub(crate) max_pitch: usize,
    priority_range: (i32, i32),
}

impl Description {
    /// A placeholder, until the device has been made current and can be queried.
    pub(crate) fn blank(api: &impl Api) -> Self {
        Self {
            info: DeviceInfo::new(api.id(), String::new(), 0),
            max_pitch: 0,
            priority_range: (0, 0),
        }
    }

    pub(crate) fn read(api: &impl Api, default_path: Path) -> Status<Self> {
        let number = |attribute| api.attribute(attribute).map(unsigned);
        let mut limits = LaunchLimits::default();
        for axis in 0..3 {
            limits.groups[axis] = number(Attribute::MaxGrid(axis))?;
            limits.group_size[axis] = number(Attribute::MaxBlock(axis))?;
        }
        limits.local_bytes = number(Attribute::MaxSharedBytes)?;
        limits.items_per_axis = api.threads_per_axis();
        limits.watchdog = api.has_watchdog()?;
        let priority_range @ (least, greatest) = api.priority_range()?;

        let mut info = DeviceInfo::new(api.id(), api.name()?, api.total_memory()?);
        info.architecture = api.architecture()?;
        info.compute_units = number(Attribute::Multiprocessors)?;
        info.native_commands = true;
        info.graphs = api.has_graphs();
        info.priorities = least - greatest >= 2;
        info.tensor_cores = api.has_tensor_cores();
        info.progress = api.progress()?;
        info.default_path = default_path;
        info.launch_limits = Some(limits);
        Ok(Self { info, max_pitch: number(Attribute::MaxPitch)? as usize, priority_range })
    }

    /// The driver's number for `priority`. CUDA's default is its least priority, so enq's normal
    /// one is a step above, to leave room for a low one.
    pub(crate) fn stream_priority(&self, priority: Priority) -> i32 {
        let (least, greatest) = self.priority_range;
        match priority {
            Priority::High => greatest,
            Priority::Normal if self.info.priorities => least - 1,
            _ => least,
        }
    }

    /// Describes a kernel, and lets it use all of the device's shared memory.
    ///
    /// # Safety
    /// - `function` is loaded on the device of `api`, which is current.
    pub(crate) unsafe fn prepare(
        &self,
        api: &impl Api,
        function: RawFunction,
    ) -> Status<KernelInfo> {
        // SAFETY: the caller's promise.
        let number =
            |attribute| unsafe { api.function_attribute(function, attribute) }.map(unsigned);
        let mut info = KernelInfo::default();
        info.max_group_size = number(FunctionAttribute::MaxThreads)?;
        info.static_local_bytes = number(FunctionAttribute::SharedBytes)?;
        info.registers = number(FunctionAttribute::Registers)?;
        let all = self.info.launch_limits.map_or(0, |limits| limits.local_bytes);
        let dynamic = all.saturating_sub(info.static_local_bytes).cast_signed();
        // SAFETY: the caller's promise.
        unsafe { api.allow_shared_bytes(function, dynamic) }.map(|()| info)
    }
}

fn unsigned(number: i32) -> u32 {
    number.try_into().unwrap_or(0)
}
