//! The work of a stream: checked when it is enqueued, and run later.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::Arc;

use enq_backend::{LaunchDims, MemoryKind, RawFunction, RawStream, Transfer};

use crate::objects::{Function, Kernel};
use crate::{Answer, Context, require};

/// The copy of a kernel's parameter. It is aligned for any type, and may have padding.
type Parameter = Box<[MaybeUninit<u128>]>;

/// Work as a call gave it. It keeps nothing alive, and a graph enqueues it many times.
#[derive(Clone)]
pub(crate) enum Work {
    Kernel(RawFunction, LaunchDims, Arc<[Parameter]>),
    Copy(Transfer),
    /// The address, the word and the count.
    Fill(usize, Vec<u8>, usize),
}

/// Work that holds what it uses until it has run.
pub(crate) type Job = Box<dyn FnOnce() + Send>;

impl Context {
    /// # Safety
    /// - As for [`Backend::launch`](enq_backend::Backend::launch), whenever the work is enqueued.
    /// - A parameter that is as large as an address has no padding.
    pub(crate) unsafe fn kernel(
        &self,
        function: RawFunction,
        dims: &LaunchDims,
        params: &[*const c_void],
    ) -> Answer<Work> {
        let sizes = self.0.objects().functions.get(function.0)?.kernel.parameter_sizes.clone();
        require(params.len() == sizes.len(), "the number of parameters is wrong")?;
        require(!dims.groups.contains(&0) && !dims.group_size.contains(&0), "the grid is empty")?;
        let copies = params.iter().zip(&*sizes).map(|(&param, &size)| {
            let mut copy: Parameter = Box::new_uninit_slice(size.div_ceil(size_of::<u128>()));
            // SAFETY: the parameter has that size, and the copy has room for it.
            unsafe { param.cast::<u8>().copy_to_nonoverlapping(copy.as_mut_ptr().cast(), size) };
            copy
        });
        Ok(Work::Kernel(function, *dims, copies.collect()))
    }

    /// Enqueues `work`, or records it if the stream is capturing.
    pub(crate) fn submit(&self, stream: RawStream, work: Work) -> Answer {
        let job = self.job(&work)?;
        if let Some(capture) = self.0.objects().captures.get_mut(&stream.0.addr()) {
            return capture.record(work);
        }
        self.stream(stream)?.enqueue(job);
        Ok(())
    }

    pub(crate) fn job(&self, work: &Work) -> Answer<Job> {
        match work.clone() {
            Work::Kernel(function, dims, params) => self.run_kernel(function, dims, params),
            Work::Copy(transfer) => self.copy(transfer),
            Work::Fill(address, word, count) => self.fill(address, word, count),
        }
    }

    /// A parameter that is as large as an address, and is inside an allocation, is a use of it.
    fn run_kernel(
        &self,
        function: RawFunction,
        dims: LaunchDims,
        params: Arc<[Parameter]>,
    ) -> Answer<Job> {
        let mut objects = self.0.objects();
        let Function { module, kernel } = objects.functions.get(function.0)?.clone();
        let Kernel { parameter_sizes, function } = kernel;
        let wide =
            params.iter().zip(&*parameter_sizes).filter(|(_, size)| **size == size_of::<usize>());
        // SAFETY: the promise of `kernel`.
        let addresses = wide.map(|(param, _)| unsafe { param.as_ptr().cast::<usize>().read() });
        let memory: Vec<_> = addresses.flat_map(|address| objects.holding(address, 1)).collect();
        Ok(holding((objects.modules.get(module.0)?.clone(), memory), move || {
            let params: Vec<_> = params.iter().map(|copy| copy.as_ptr().cast()).collect();
            // SAFETY: the promise of `kernel`.
            unsafe { function(&dims, &params) };
        }))
    }

    fn copy(&self, transfer: Transfer) -> Answer<Job> {
        let Transfer { src, src_pitch, dst, dst_pitch, width, rows, .. } = transfer;
        require(width > 0 && rows > 0, "the copy is empty")?;
        require(src_pitch.min(dst_pitch) >= width, "a pitch is less than the width")?;
        require(rows > 1 || src.addr().abs_diff(dst.addr()) >= width, "the sides overlap")?;
        let side = |start, pitch| self.0.objects().holding(start, (rows - 1) * pitch + width);
        let sides = [side(src.addr(), src_pitch)?, side(dst.addr(), dst_pitch)?];
        let on_device = sides.iter().any(|side| side.kind == MemoryKind::Device);
        require(on_device, "a copy from host to host would wait for the stream")?;
        Ok(holding(sides, move || {
            for row in (0..rows).map(|row| transfer.row(row)) {
                // SAFETY: each row is inside its allocation, which is held.
                unsafe { std::ptr::copy(row.src, row.dst, width) };
            }
        }))
    }

    fn fill(&self, address: usize, word: Vec<u8>, count: usize) -> Answer<Job> {
        require(
            address.is_multiple_of(word.len()),
            "the address is not a multiple of the word's size",
        )?;
        let memory = self.0.objects().holding(address, count * word.len())?;
        require(memory.kind == MemoryKind::Device, "it is not device memory")?;
        Ok(holding(memory, move || {
            let bytes = word.repeat(count);
            let dst = std::ptr::with_exposed_provenance_mut::<u8>(address);
            // SAFETY: the words are inside the allocation, which is held.
            unsafe { dst.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }))
    }
}

pub(crate) fn holding(uses: impl Send + 'static, work: impl FnOnce() + Send + 'static) -> Job {
    Box::new(move || {
        work();
        drop(uses);
    })
}
