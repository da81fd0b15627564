//! A fuser that needs no compiler, for tests that ask for hundreds of fused kernels or must control
//! when one is ready.

use std::ffi::c_void;

use enq_core::fusion::{
    Body, FusedCode, FusedKernel, Fuser, HEADER_BYTES, Input, InputSource, LaunchTable, Member,
    Role,
};
use enq_core::{
    AsViewMut, BoxError, Buffer, DeviceInfo, Error, LaunchDims, Queue, Result, ViewMut, generated,
};

use crate::rig::Rig;

/// The most members of one step.
const MOST_MEMBERS: usize = 16;
/// For each member: its length, its destination, and a fill's value or a copy's source. The unused
/// ones have no length.
type Block = [[usize; 4]; MOST_MEMBERS];

/// Fuses fills and copies of `u32`s, after it has called its closure.
struct TransferFuser<F>(F);

impl Rig {
    /// Lets a device that does not compile fuse fills and copies of `u32`s. Each compilation first
    /// calls `before`, which may block it or fail it.
    pub fn fuse_transfers(
        &self,
        before: impl Fn() -> Result<(), BoxError> + Send + Sync + 'static,
    ) {
        self.fake.register("transfers", &[HEADER_BYTES, size_of::<Block>()], transfers);
        generated::set_fuser(&self.device, Box::leak(Box::new(TransferFuser(before))));
    }

    /// Runs a batch that hands the value `pattern` on through 4 of the 5 elements of each of `buffers`.
    /// Each bit of it says whether a buffer's 4 are misaligned, so each pattern needs its own kernel.
    pub fn relay(q: &Queue, buffers: &mut [Buffer<u32>], pattern: u32) -> Result<()> {
        q.batch(|q| {
            let mut previous: Option<ViewMut<'_, u32>> = None;
            for (bit, buffer) in buffers.iter_mut().enumerate() {
                let start = (pattern >> bit & 1) as usize;
                let mut part = buffer.slice_mut(start..start + 4)?;
                match &previous {
                    Some(previous) => q.copy(previous, &mut part)?,
                    None => q.fill(&mut part, pattern)?,
                }
                previous = Some(part);
            }
            Ok(())
        })
    }
}

// SAFETY: the kernel does the work of its members in order, and cannot fault.
unsafe impl<F: Fn() -> Result<(), BoxError> + Send + Sync> Fuser for TransferFuser<F> {
    fn fuse(&self, kernel: &FusedKernel, device: &DeviceInfo) -> Result<FusedCode> {
        self.0()?;
        let FusedKernel { members, views, .. } = kernel;
        let is_plain =
            |own: &Member| own.role == Role::EachItem && !matches!(own.body, Body::Kernel(_));
        if members.len() > MOST_MEMBERS
            || !members.iter().all(is_plain)
            || views.iter().any(|view| view.element_bytes != 4)
        {
            return Err(device.lacks("fusing anything but a few fills and copies of `u32`s"));
        }
        let inputs = (0..).zip(members).flat_map(|(member, own)| {
            let source = if own.body == Body::Fill { (2, 2, 4) } else { (3, 1, 8) };
            [(0, 0, 8), (1, 3, 8), source].map(|(word, raw, bytes)| {
                let offset = 8 * (4 * u32::from(member) + word);
                Input { member, source: InputSource::Raw(raw), offset, bytes }
            })
        });
        Ok(FusedCode {
            source: "transfers".into(),
            entry: "transfers".into(),
            inputs: inputs.collect(),
            input_bytes: size_of::<Block>(),
            scratch_bytes: 0,
            leader: 0,
            grid: Box::new(|_| LaunchDims::linear(1, 1)),
        })
    }

    fn merge(&self, _: &str, _: &LaunchTable) -> Result<String> {
        Err(Error::unsupported("merging launches", "this fuser writes no code"))
    }
}

/// # Safety
/// - The second parameter is a [`Block`] whose fills and copies are valid.
unsafe fn transfers(_: &LaunchDims, params: &[*const c_void]) {
    // SAFETY: the caller's promise.
    let block = unsafe { params[1].cast::<Block>().read_unaligned() };
    for [len, to, value, from] in block.into_iter().filter(|&[len, ..]| len > 0) {
        let [to, from] = [to, from].map(std::ptr::with_exposed_provenance_mut::<u32>);
        match from.is_null() {
            // SAFETY: the caller's promise.
            true => unsafe { std::slice::from_raw_parts_mut(to, len) }.fill(value as u32),
            // SAFETY: the caller's promise.
            false => unsafe { to.copy_from(from, len) },
        }
    }
}
