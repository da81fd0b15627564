//! One launch that does the work of several independent launches of a kernel, which are its units.

use std::sync::Arc;

use super::fused_launch::FusedLaunch;
use super::keys::{GRID_WORDS, grid_of};
use super::node::Submitted;
use crate::args::ArgBits;
use crate::device::Compilation;
use crate::fusion::LaunchTable;
use crate::scheduler::{Addresses, KernelOrigin, Launch, LaunchDesc};
use crate::{Error, LaunchDims, Result};

pub(super) struct MergedLaunch {
    config: LaunchDesc,
    /// It has succeeded, and keeps the kernel loaded.
    _compilation: Arc<Compilation>,
    layout: LaunchTable,
    /// Each with the index of its earliest command, in the order of those.
    units: Vec<(usize, MergedUnit)>,
    table: Vec<u128>,
}

pub(super) enum MergedUnit {
    /// A kernel as it was submitted.
    Launch(Submitted),
    Fused(FusedLaunch),
}

impl MergedLaunch {
    /// As few launches of a compiled kernel as have a row for each of `units`, which come with the indices
    /// of their earliest commands.
    pub(super) fn list(
        compilation: &Arc<Compilation>,
        origin: KernelOrigin,
        mut units: Vec<(usize, MergedUnit)>,
    ) -> Result<Vec<Self>> {
        let misfit = || Error::panicked("a merged kernel does not fit its commands");
        let kernel = compilation.outcome().and_then(Result::ok).ok_or_else(misfit)?;
        let layout = kernel.interface.table.as_ref().ok_or_else(misfit)?;
        let words: usize = layout.parameters.iter().map(|(_, bytes)| bytes.div_ceil(8)).sum();
        if units.iter().any(|(_, unit)| unit.parameters().len() != 8 * words) {
            return Err(misfit());
        }
        units.sort_by_key(|(command, _)| *command);
        // The launches are equally long, so that the last does not leave the device idle.
        let count = units.len().div_ceil(layout.capacity);
        let mut rest = units.into_iter();
        let launch = |index: usize| {
            let len = rest.len().div_ceil(count - index);
            let (function, dims) = (kernel.function, LaunchDims::linear(0, 0));
            let mut launch = Self {
                config: LaunchDesc { function, origin, dims, resident: false, scratch_kib: 0 },
                _compilation: compilation.clone(),
                layout: layout.clone(),
                units: rest.by_ref().take(len).collect(),
                table: vec![0; layout.bytes().div_ceil(16)],
            };
            (0..len).for_each(|unit| launch.write_parameters(unit));
            launch.write_grids();
            launch
        };
        Ok((0..count).map(launch).collect())
    }

    /// The index of its earliest command.
    pub(super) fn earliest(&self) -> usize {
        self.units[0].0
    }

    /// Takes its units' grids and parameters from a segment's `words`. Returns whether they have changed.
    pub(super) fn update(&mut self, words: &[u64]) -> bool {
        let mut has_changed = false;
        for unit in 0..self.units.len() {
            if self.units[unit].1.update(words) {
                self.write_parameters(unit);
                has_changed = true;
            }
        }
        if has_changed {
            self.write_grids();
        }
        has_changed
    }

    fn write_parameters(&mut self, unit: usize) {
        let row = self.layout.row(bytemuck::cast_slice_mut(&mut self.table), unit);
        let mut from = self.units[unit].1.parameters();
        for &(offset, bytes) in &self.layout.parameters {
            row[offset..offset + bytes].copy_from_slice(&from[..bytes]);
            from = &from[bytes.next_multiple_of(8)..];
        }
    }

    /// If the units cannot be one launch, its grid becomes empty. A driver refuses that, and the
    /// commands then run as they were submitted.
    fn write_grids(&mut self) {
        let (earliest, first) = (self.earliest(), self.units[0].1.dims());
        let with_groups = |mut dims: LaunchDims, groups| {
            dims.groups = groups;
            dims
        };
        let are_alike =
            self.units.iter().all(|(_, unit)| with_groups(unit.dims(), first.groups) == first);
        let grids =
            self.units.iter().map(|(own, unit)| (unit.dims().groups, (own - earliest) as u32));
        let groups = self.layout.write_grids(bytemuck::cast_slice_mut(&mut self.table), grids);
        self.config.dims = with_groups(first, [groups.filter(|_| are_alike).unwrap_or(0), 1, 1]);
    }
}

impl MergedUnit {
    fn update(&mut self, words: &[u64]) -> bool {
        match self {
            Self::Launch(submitted) => submitted.update(words),
            Self::Fused(launch) => launch.update(words),
        }
    }

    fn dims(&self) -> LaunchDims {
        match self {
            Self::Launch(submitted) => grid_of(submitted.words()),
            Self::Fused(launch) => launch.config().dims,
        }
    }

    /// The bytes of its raw parameters, each padded to whole words.
    fn parameters(&self) -> &[u8] {
        match self {
            Self::Launch(submitted) => bytemuck::cast_slice(&submitted.words()[GRID_WORDS..]),
            Self::Fused(launch) => launch.block(),
        }
    }
}

impl Launch for MergedLaunch {
    fn config(&self) -> &LaunchDesc {
        &self.config
    }

    fn describe_params(&self, words: &mut ArgBits) {
        words.0.extend(bytemuck::cast_slice::<_, u64>(&self.table));
    }

    fn param_count(&self) -> usize {
        1
    }

    fn write_addresses(&self, addresses: &mut Addresses) {
        addresses[0].write(self.table.as_ptr().cast());
    }
}
