//! The work of a stream: checked when it is enqueued, and run later.

use enq_backend::{MemoryKind, RawStream, Transfer};

use crate::kernels::KernelLaunch;
use crate::overlap::Unfinished;
use crate::{Answer, Context, races, require};

/// Work as a call gave it. It keeps nothing alive, and a graph enqueues it many times.
#[derive(Clone)]
pub(crate) enum Work {
    Kernel(KernelLaunch),
    Copy(Transfer),
    /// The address, the word and the count.
    Fill(usize, Vec<u8>, usize),
}

/// Work that holds what it uses until it has run. It is told what may still be running when it
/// starts, and says the same to the work behind it.
pub(crate) type Job = Box<dyn FnOnce(Unfinished) -> Unfinished + Send>;

impl Context {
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
            Work::Kernel(launch) => self.run_kernel(launch),
            Work::Copy(transfer) => self.copy(transfer),
            Work::Fill(address, word, count) => self.fill(address, word, count),
        }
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
                races::note(row.src.addr(), width, false);
                races::note(row.dst.addr(), width, true);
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
            races::note(address, bytes.len(), true);
            let dst = std::ptr::with_exposed_provenance_mut::<u8>(address);
            // SAFETY: the words are inside the allocation, which is held.
            unsafe { dst.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        }))
    }
}

/// Work that overlaps nothing before or after it.
pub(crate) fn holding(uses: impl Send + 'static, work: impl FnOnce() + Send + 'static) -> Job {
    Box::new(move |_| {
        work();
        drop(uses);
        Unfinished::default()
    })
}
