//! From an nd-range to what a device runs, or to the limit that forbids it. Plain ranges are in `range_plan`.

use enq_core::fusion::KernelRef;
use enq_core::generated::{self, Loaded};
use enq_core::{Device, Error, LaunchDims, LaunchLimits, Result};

use super::kernel::Prepared;
use super::param::Binding;
use super::{Kernel, LaunchConfig};
use crate::cpu::HostPlan;

pub(super) enum Plan<'d> {
    /// The range is empty. The launch still orders its arguments.
    Nothing,
    Host(HostPlan, &'d KernelRef),
    Device {
        loaded: &'d Loaded,
        dims: LaunchDims,
        resident: bool,
    },
}

#[cold]
fn refuse(kernel: &Kernel, problem: String) -> Error {
    Error::invalid_argument(format!("launch of {}", kernel.name()), "range", problem)
}

fn limits(device: &Device) -> LaunchLimits {
    device.info().launch_limits.unwrap_or_default()
}

/// The number of work-items. It leaves room to count past the last.
pub(super) fn count(kernel: &Kernel, range: [usize; 3]) -> Result<usize> {
    let count = super::Extent(range).count().filter(|&count| count <= usize::MAX / 4);
    count.ok_or_else(|| {
        refuse(kernel, format!("{range:?} is more than the limit of {} work-items", usize::MAX / 4))
    })
}

/// One work-group of a launch, which the device can run.
struct GroupShape {
    size: [u32; 3],
    /// The local memory that enq lays out.
    local_bytes: u32,
    /// Whether all work-groups must be on the device at once.
    resident: bool,
}

/// The outer error is one that no choice of sizes would cure; the inner one names a limit.
#[inline(always)]
fn shape(
    kernel: &Kernel,
    device: &Device,
    prepared: &Prepared,
    config: &LaunchConfig,
    local_bytes: usize,
) -> Result<Result<GroupShape, String>> {
    let (info, limits, size) = (device.info(), limits(device), config.range.group_size);
    let resident = config.needs_residency(info)? || prepared.has_root_barrier;
    if prepared.has_root_barrier && !info.progress.root_barrier {
        return Err(info.lacks("a root barrier"));
    }
    let (sizes, len) = (size.sizes(), size.count().unwrap_or(usize::MAX));
    if len == 0 {
        return Err(refuse(kernel, format!("the group size is {sizes:?}, and no axis may be 0")));
    }
    // With what the compiler declared for the collectives.
    let all_local = local_bytes.saturating_add(
        prepared.info.static_local_bytes as usize - prepared.own_local_bytes.min(u32::MAX as usize),
    );
    let too_long = (0..3).find(|&axis| sizes[axis] > limits.group_size[axis] as usize);
    Ok(Err(if let Some(fixed) = kernel.group_size().filter(|fixed| *fixed != size) {
        format!("the group size is {sizes:?}, and the kernel requires {:?}", fixed.sizes())
    } else if let Some(axis) = too_long {
        format!(
            "a group has {} work-items on axis {axis}, and the limit of {} is {}",
            sizes[axis], info.id, limits.group_size[axis]
        )
    } else if len > prepared.info.max_group_size as usize {
        format!(
            "a group has {len} work-items, and the limit for this kernel on {} is {}",
            info.id, prepared.info.max_group_size
        )
    } else if prepared.needs_teams && len % crate::TEAM_SIZE != 0 {
        format!(
            "a group has {len} work-items, and cooperative matrices need a multiple of {}",
            crate::TEAM_SIZE
        )
    } else if all_local > limits.local_bytes as usize {
        format!(
            "a group has {all_local} bytes of local memory, and the limit of {} is {}",
            info.id, limits.local_bytes
        )
    } else {
        return Ok(Ok(GroupShape {
            size: sizes.map(|len| len as u32),
            local_bytes: local_bytes as u32,
            resident,
        }));
    }))
}

impl GroupShape {
    fn resident_groups(&self, device: &Device, prepared: &Prepared) -> Result<usize> {
        // SAFETY: the kernel was prepared for this device, and a shape is within its limits.
        unsafe {
            generated::resident_groups(
                device,
                prepared.loaded,
                self.size.iter().product(),
                self.local_bytes,
            )
        }
        .map(|groups| groups as usize)
    }
}

pub(super) fn max_groups(
    kernel: &Kernel,
    device: &Device,
    config: &LaunchConfig,
    local_bytes: usize,
) -> Result<usize> {
    let prepared = kernel.prepared_groups(device)?;
    let local_bytes =
        local_bytes.checked_next_multiple_of(super::LOCAL_ALIGNMENT).unwrap_or(usize::MAX);
    match shape(
        kernel,
        device,
        prepared,
        config,
        prepared.own_local_bytes.saturating_add(local_bytes),
    )? {
        Err(_) => Ok(0),
        Ok(shape) if shape.resident => shape.resident_groups(device, prepared),
        Ok(shape) => Ok(limits(device).most_groups(0, shape.size[0]) as usize),
    }
}

#[inline(always)]
pub(super) fn grouped<'d>(
    kernel: &Kernel,
    device: &Device,
    prepared: &'d Prepared,
    config: &LaunchConfig,
    binding: &Binding,
) -> Result<Plan<'d>> {
    let (global, sizes) = (binding.range, config.range.group_size.sizes());
    if count(kernel, global)? == 0 {
        return config.needs_residency(device.info()).map(|_| Plan::Nothing);
    }
    let shape = shape(kernel, device, prepared, config, binding.local_bytes)?
        .map_err(|problem| refuse(kernel, problem))?;
    let mut groups = [1; 3];
    for axis in 0..3 {
        // Most launches leave an axis unused, and every device has room for one work-group on it.
        if global[axis] == sizes[axis] {
            continue;
        }
        let (count, most) =
            (global[axis] / sizes[axis], limits(device).most_groups(axis, shape.size[axis]));
        if count * sizes[axis] != global[axis] {
            let problem = format!(
                "{} work-items on axis {axis} are not a multiple of the group's {}. Use `NdRange::covering`",
                global[axis], sizes[axis]
            );
            return Err(refuse(kernel, problem));
        }
        let too_many = || {
            refuse(
                kernel,
                format!(
                    "it has {count} work-groups on axis {axis}, and the limit of {} is {most}",
                    device.id()
                ),
            )
        };
        groups[axis] =
            u32::try_from(count).ok().filter(|&count| count <= most).ok_or_else(too_many)?;
    }
    if shape.resident {
        let (count, most) = (
            groups.iter().map(|&count| count as usize).product::<usize>(),
            shape.resident_groups(device, prepared)?,
        );
        if count > most {
            let problem = format!(
                "it has {count} work-groups, which must all run at once for its progress guarantee or its root barrier, and the \
                 limit of {} is {most}. `Kernel::max_groups` tells that",
                device.id(),
            );
            return Err(refuse(kernel, problem));
        }
    }
    let GroupShape { size, local_bytes, resident } = shape;
    Ok(match &prepared.loaded {
        Some(loaded) => Plan::Device {
            loaded,
            dims: LaunchDims::new(groups, size).with_local_bytes(local_bytes),
            resident,
        },
        None => Plan::Host(
            HostPlan {
                global,
                group_size: sizes,
                dense: false,
                walk: binding.walk,
                static_local_bytes: prepared.own_local_bytes,
                local_bytes: binding.local_bytes,
                private_bytes: prepared.private_bytes,
                may_spin: prepared.facts.may_spin,
                resident,
            },
            &prepared.facts,
        ),
    })
}
