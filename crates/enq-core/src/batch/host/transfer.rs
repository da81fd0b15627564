//! A dense fill or copy of host memory, as a member of a job.

use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use crate::Result;
use crate::driver::Cores;
use crate::fusion::{HostKernel, Pieces};
use crate::scheduler::{DenseTransfer, TransferSource};

/// Its work-items are its elements, which are in host memory.
#[derive(Clone, Copy)]
pub(super) struct HostTransfer(pub(super) DenseTransfer);

impl HostKernel for HostTransfer {
    fn count(&self) -> usize {
        self.0.len
    }

    fn may_spin(&self) -> bool {
        false
    }

    unsafe fn run(&self, _: &Cores) -> Result<()> {
        // SAFETY: the caller's promise, and this is the only piece.
        unsafe { Pieces::run(self, 0..self.0.len) }
    }

    fn in_pieces<'a>(&'a self, _: &'a Cores) -> Option<Box<dyn Pieces + 'a>> {
        Some(Box::new(*self))
    }
}

impl Pieces for HostTransfer {
    unsafe fn run(&self, items: Range<usize>) -> Result<()> {
        let DenseTransfer { source, to, element_bytes, .. } = self.0;
        let size = element_bytes as usize;
        let (offset, bytes) = (items.start * size, items.len() * size);
        let to = with_exposed_provenance_mut::<u8>(to + offset);
        // SAFETY: these elements are a part of the running command's arguments, which do not overlap, and no
        // other piece has them.
        unsafe {
            match source {
                TransferSource::Address(from) => {
                    to.copy_from_nonoverlapping(with_exposed_provenance(from + offset), bytes);
                }
                TransferSource::Value(value) => {
                    fill(std::slice::from_raw_parts_mut(to, bytes), &value[..size]);
                }
            }
        }
        Ok(())
    }
}

/// The length of `value` is a power of two up to 16, and divides that of `to`.
fn fill(to: &mut [u8], value: &[u8]) {
    if value.iter().all(|byte| *byte == value[0]) {
        return to.fill(value[0]);
    }
    let pattern: [u8; 64] = std::array::from_fn(|index| value[index & (value.len() - 1)]);
    let (lines, rest) = to.as_chunks_mut();
    lines.fill(pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
}
