//! Loading and launching the kernels of an operator that a safe launch cannot serve.
//!
//! A `#[kernel]` over views needs nothing from here. There are three other kinds, all for GPUs only:
//!
//! | Kind | For |
//! |---|---|
//! | an unchecked kernel, which [`load`] finds | operands that are addresses: arrays of pointers, inputs that are outputs, types that are known only at run time |
//! | an [`assembly::Assembly`] | a family with too many combinations to instantiate |
//! | an unchecked kernel with [`tiles`] | many small matrices, for whose sizes it is compiled |
//!
//! Each is compiled when a device first needs it, and stays loaded until the device closes. Its
//! launches are patched into a batch's graph, and allocate nothing.
//!
//! [`reduction`] and [`raw`] have device functions for a checked kernel that runs a program's own operation.

pub mod assembly;
mod intrinsic;
pub mod ptr;
pub mod raw;
pub mod reduction;
pub mod tiles;
mod unchecked;

use enq_core::{DeviceInfo, Error, Result};
#[doc(inline)]
pub use enq_kernel::__private::assembled::{Ptr, wait_for_inputs, wait_unless_early};

pub use self::unchecked::{LoadedKernel, load, source};

/// The most work-groups of a launch.
const MOST_GROUPS: u32 = 1 << 23;

/// The code of one kernel.
#[derive(Clone, Debug)]
pub struct Source {
    /// The name of its commands, in errors and traces.
    pub name: &'static str,
    /// The name of its `extern "C" __global__` function.
    pub entry: String,
    /// The C++.
    pub text: String,
}

/// Fails unless the device runs the grid that the kit promises.
fn require_grid(device: &DeviceInfo, name: &str) -> Result<()> {
    const GROUP_SIZE: u32 = 256;
    let limits = device.launch_limits.unwrap_or_default();
    if limits.group_size[0] >= GROUP_SIZE && limits.most_groups(0, GROUP_SIZE) >= MOST_GROUPS {
        return Ok(());
    }
    let reason = format!(
        "it needs launches of {MOST_GROUPS} work-groups of {GROUP_SIZE} work-items, which {} does not \
         claim. Use another device",
        device.id
    );
    Err(Error::unsupported(format!("the kernel {name}"), reason))
}

#[cfg(test)]
mod tests {
    use enq_core::{BackendId, DeviceId, LaunchLimits};

    use super::*;

    #[test]
    fn a_device_with_too_small_a_grid_is_refused() {
        let runs = |groups, group_size, items_per_axis| {
            let mut limits = LaunchLimits::default();
            (limits.groups[0], limits.group_size[0]) = (groups, group_size);
            limits.items_per_axis = items_per_axis;
            let id = DeviceId::sole(BackendId::new("small"));
            let mut device = DeviceInfo::new(id, String::new(), 0);
            device.launch_limits = Some(limits);
            require_grid(&device, "f").is_ok()
        };
        let most = i32::MAX.cast_unsigned();
        // These are the limits of CUDA, and of HIP.
        assert!(runs(most, 1024, None) && runs(most, 1024, Some(u32::MAX)));
        assert!(!runs(65_535, 1024, None) && !runs(most, 128, None));
        assert!(!runs(most, 1024, Some(1 << 30)));
    }
}
