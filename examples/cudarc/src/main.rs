//! Shares a stream, events and memory with cudarc's safe API, in both directions and without a copy.

use anyhow::{Result, ensure};
use cudarc::driver::{CudaContext, CudaSlice, DevicePtr};
use enq_cuda::prelude::*;
use enq_cuda::{Cuda, Event};

const LEN: usize = 1 << 20;

#[kernel]
fn add(term: &u32, x: &mut u32) {
    *x += *term;
}

/// # Safety
/// - `q` is ordered behind the work on `slice`.
unsafe fn adopt(q: &Queue, slice: CudaSlice<u32>) -> enq_cuda::Result<Buffer<u32>> {
    let address = slice.device_ptr(slice.stream()).0;
    // SAFETY: the caller's promise. The slice moves into the buffer, so nothing else can use it.
    unsafe { q.adopt_buffer(address as *mut u32, slice.len(), slice) }
}

fn main() -> Result<()> {
    // First, because without a driver enq gives an error and cudarc panics.
    let device = enq_cuda::device(0)?;
    let context = CudaContext::new(0)?;
    let (stream, side) = (context.new_stream()?, context.new_stream()?);
    let values: Vec<u32> = (0..LEN as u32).collect();

    // SAFETY: both libraries use the device's primary context, and the queue keeps the stream.
    let q = unsafe {
        let raw = stream.cu_stream().cast();
        Queue::adopt_stream::<Cuda>(&device, raw, stream.clone(), QueueOptions::new())
    }?;
    // SAFETY: the upload is on the queue's own stream.
    let mut x = unsafe { adopt(&q, stream.clone_htod(&values)?) }?;

    // Work on another stream comes in through an event.
    let (terms, uploaded) = (side.clone_htod(&values)?, side.record_event(None)?);
    // SAFETY: the event is this device's, and has been recorded.
    q.barrier_after(&[unsafe { Event::adopt::<Cuda>(&device, uploaded.cu_event().cast()) }?])?;
    // SAFETY: the queue waits for that event.
    let terms = unsafe { adopt(&q, terms) }?;
    (0..100).try_for_each(|_| q.launch(LEN, add(&terms, &mut x)))?;

    // An event goes out the same way.
    let added = q.event()?;
    // SAFETY: the stream is this device's, and alive.
    unsafe { added.export::<Cuda>(&device, side.cu_stream().cast()) }?;
    side.synchronize()?;
    ensure!(added.is_complete(), "cudarc's stream did not wait for enq's kernels");

    // cudarc reads a buffer that enq has allocated.
    let mut sums = q.filled(LEN, 7)?;
    q.launch(LEN, add(&x, &mut sums))?;
    // SAFETY: the slice is only read, on the queue's stream, and is leaked so that cudarc frees nothing.
    let got = unsafe {
        q.export_stream::<Cuda, _, _>(&sums, |_, sums| {
            let lent = stream.upgrade_device_ptr::<u32>(sums.as_ptr() as u64, sums.len());
            let got = stream.clone_dtoh(&lent);
            lent.leak();
            Ok(got?)
        })
    }?;
    stream.synchronize()?;
    ensure!(got.into_iter().eq(values.iter().map(|value| 101 * value + 7)), "the sums are wrong");
    println!("enq and cudarc agree on {LEN} elements");
    Ok(())
}
