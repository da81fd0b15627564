//! The fuser: it gives the planner of batches the code and the grid of a fused step.

use enq_core::fusion::{FusedCode, FusedKernel, Fuser, LaunchTable};
use enq_core::{Device, DeviceInfo, Error, Result, generated};

use crate::emit::{self, fused};
use crate::launch::FusedGrid;

/// The one [`Fuser`].
#[derive(Debug)]
pub struct KernelFuser;

/// Lets the batches of `device` fuse their commands, and gives it kernels for the copies and fills that its
/// driver is slow at. Loading any kernel does this too.
pub fn install_fuser(device: &Device) {
    generated::set_fuser(device, &KernelFuser);
    generated::set_transfer_launcher(device, crate::launch::transfer::launch);
}

// SAFETY: the emitter runs each member as its own kernel would, in a form that `FusedGrid` covers. A merged
// kernel calls the unchanged entry point of its units.
unsafe impl Fuser for KernelFuser {
    fn fuse(&self, kernel: &FusedKernel, device: &DeviceInfo) -> Result<FusedCode> {
        let limits = device.launch_limits.ok_or_else(|| device.lacks("launching a kernel"))?;
        let refuse = |problem| Error::compile(format!("in a fused kernel: {problem}"));
        let layout = fused::Layout::of(kernel).map_err(refuse)?;
        let grid = FusedGrid::new(layout.work(), limits);
        let source = fused::emit(&layout, grid.form()).map_err(refuse)?;
        Ok(FusedCode {
            source: source.text,
            entry: source.entry,
            inputs: source.inputs,
            input_bytes: source.input_bytes,
            scratch_bytes: source.scratch_bytes,
            leader: layout.leader as u16,
            grid: Box::new(move |range| grid.dims(range)),
        })
    }

    fn merge(&self, source: &str, table: &LaunchTable) -> Result<String> {
        emit::merge(source, table)
            .map_err(|problem| Error::compile(format!("in a merged kernel: {problem}")))
    }
}
