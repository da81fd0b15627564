//! The code of a fused step, and how it is launched.

use super::{FusedKernel, LaunchTable};
use crate::{DeviceInfo, LaunchDims, Result};

/// The size of the header that is the first parameter of every generated kernel.
pub const HEADER_BYTES: usize = 32;

/// Writes the code of fused steps. `enq-kernel` has the only one.
///
/// # Safety
/// - The code does what its members would do one after another, touches no other memory, takes the
///   header of every generated kernel, and treats it as the others do.
/// - Merged code does what each of its units would do as a launch of its own.
pub unsafe trait Fuser: Send + Sync {
    /// The code of `kernel` for `device`. It is called on a runtime thread.
    fn fuse(&self, kernel: &FusedKernel, device: &DeviceInfo) -> Result<FusedCode>;

    /// The source of one launch that does the work of several launches of the kernel in `source`, which is
    /// generated and uses no scratch. Its entry point has the same name, and takes the header and `table`.
    fn merge(&self, source: &str, table: &LaunchTable) -> Result<String>;
}

/// A fused step as C++. Its parameters are the header, and one block of bytes.
pub struct FusedCode {
    /// The whole source.
    pub source: String,
    /// The name of the entry point.
    pub entry: String,
    /// What the block is made of. All other bytes are zero.
    pub inputs: Vec<Input>,
    /// The size of the block: a multiple of 16.
    pub input_bytes: usize,
    /// The bytes of the stream's scratch memory that it uses.
    pub scratch_bytes: usize,
    /// The member whose bound range `grid` is given.
    pub leader: u16,
    /// The grid for that range.
    pub grid: Box<dyn Fn([usize; 3]) -> LaunchDims + Send + Sync>,
}

/// A part of a fused kernel's block of parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Input {
    /// The member that it comes from.
    pub member: u16,
    /// What it is.
    pub source: InputSource,
    /// Where it lies in the block.
    pub offset: u32,
    /// Its size. Of a raw parameter, the first so many bytes are taken.
    pub bytes: u32,
}

/// What an [`Input`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputSource {
    /// The member's raw parameter with this number. Number 0 is the range: three sizes and the walk.
    Raw(u16),
    /// How many commands after the step's earliest one the member was submitted, as a `u32`. The
    /// header numbers that earliest command.
    CommandOffset,
    /// The number that stands for the member's name in a fault record, as a `u32`.
    KernelNumber,
}
