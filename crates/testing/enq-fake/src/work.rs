//! The work of a stream: checked at the call, and run later.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use enq_backend::{LaunchDims, MemoryKind, RawFunction, RawStream, Transfer};

use crate::objects::{Function, Kernel};
use crate::{Answer, Context, require};

/// The copy of a kernel's parameter. It is aligned for any type, and may have padding.
type Parameter = Box<[MaybeUninit<u128>]>;

impl Context {
    /// A parameter that is as large as an address, and is inside an allocation, is a use of it.
    ///
    /// # Safety
    /// - As for [`Backend::launch`](enq_backend::Backend::launch).
    /// - A parameter that is as large as an address has no padding.
    pub(crate) unsafe fn run_kernel(
        &self,
        stream: RawStream,
        function: RawFunction,
        dims: LaunchDims,
        params: &[*const c_void],
    ) -> Answer {
        let mut objects = self.0.objects();
        let Function { module, kernel } = objects.functions.get(function.0)?.clone();
        let Kernel { parameter_sizes, function } = kernel;
        require(params.len() == parameter_sizes.len(), "the number of parameters is wrong")?;
        require(!dims.groups.contains(&0) && !dims.group_size.contains(&0), "the grid is empty")?;

        let (mut copies, mut memory) = (Vec::<Parameter>::new(), Vec::new());
        for (&param, &size) in params.iter().zip(&*parameter_sizes) {
            let mut copy = Box::new_uninit_slice(size.div_ceil(size_of::<u128>()));
            // SAFETY: the parameter has that size, and the copy has room for it.
            unsafe { param.cast::<u8>().copy_to_nonoverlapping(copy.as_mut_ptr().cast(), size) };
            copies.push(copy);
            if size == size_of::<usize>() {
                // SAFETY: the caller's promise.
                memory
                    .extend(objects.holding(unsafe { param.cast::<usize>().read_unaligned() }, 1));
            }
        }
        let module = objects.modules.get(module.0)?.clone();
        drop(objects);
        self.enqueue(stream, (module, memory), move || {
            let params: Vec<_> = copies.iter().map(|copy| copy.as_ptr().cast()).collect();
            // SAFETY: the caller's promise.
            unsafe { function(&dims, &params) };
        })
    }

    pub(crate) fn copy(&self, stream: RawStream, transfer: Transfer) -> Answer {
        let Transfer { src, src_pitch, dst, dst_pitch, width, rows } = transfer;
        require(width > 0 && rows > 0, "the copy is empty")?;
        require(src_pitch.min(dst_pitch) >= width, "a pitch is less than the width")?;
        require(rows > 1 || src.addr().abs_diff(dst.addr()) >= width, "the sides overlap")?;
        let side = |start, pitch| self.0.objects().holding(start, (rows - 1) * pitch + width);
        let sides = [side(src.addr(), src_pitch)?, side(dst.addr(), dst_pitch)?];
        let on_device = sides.iter().any(|side| side.kind == MemoryKind::Device);
        require(on_device, "a copy from host to host would wait for the stream")?;
        self.enqueue(stream, sides, move || {
            for row in (0..rows).map(|row| transfer.row(row)) {
                // SAFETY: each row is inside its allocation, which is held.
                unsafe { std::ptr::copy(row.src, row.dst, width) };
            }
        })
    }

    pub(crate) fn fill<T: Copy + Send + 'static>(
        &self,
        stream: RawStream,
        dst: *mut u8,
        word: T,
        count: usize,
    ) -> Answer {
        require(dst.cast::<T>().is_aligned(), "the address is not a multiple of the word's size")?;
        let memory = self.0.objects().holding(dst.addr(), count * size_of::<T>())?;
        require(memory.kind == MemoryKind::Device, "it is not device memory")?;
        let address = dst.expose_provenance();
        self.enqueue(stream, memory, move || {
            let dst = std::ptr::with_exposed_provenance_mut::<T>(address);
            // SAFETY: the words are aligned, and inside the allocation, which is held.
            unsafe { std::slice::from_raw_parts_mut(dst, count) }.fill(word);
        })
    }

    /// Enqueues `work`, and holds what it `uses` until it has run.
    fn enqueue(
        &self,
        stream: RawStream,
        uses: impl Send + 'static,
        work: impl FnOnce() + Send + 'static,
    ) -> Answer {
        self.stream(stream)?.enqueue(move || {
            work();
            drop(uses);
        });
        Ok(())
    }
}
