//! Raw CUDA, for the baselines. enq only finds the libraries, and takes no part in their calls.
//!
//! Every resource is created before the timing, and belongs to a [`Stream`], which destroys it.

mod cub;
pub(crate) mod cudnn;
pub(crate) mod cufft;
pub(crate) mod curand;
pub(crate) mod cusparse;
mod graph;
pub(crate) mod handles;
pub(crate) mod jacobi;
mod kernel;
pub(crate) mod onednn;
pub(crate) mod openblas;
pub(crate) mod opencl;
pub(crate) mod parts;
mod pinned;
pub(crate) mod scipy;
pub(crate) mod solver;

use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;

use anyhow::{Result, ensure};
pub(crate) use cub::Cub;
use cudarc::driver::sys::{CUdevice, CUdeviceptr, CUstream, CUstream_flags};
use enq::{Device, Element};
pub(crate) use graph::{Graph, Replay};
pub(crate) use handles::{cublas, cusolver, sgemm};
pub(crate) use kernel::{Kernel, compile, params};
pub(crate) use pinned::Pinned;

use crate::contender::Runtime;

/// Calls a function of the library that enq has chosen, by its signature in cudarc's `sys` layer.
/// A bad status is an error that names the function, and so is a missing function.
macro_rules! call {
    (@library driver) => { enq_cuda::libraries::DRIVER };
    (@library nvrtc) => { enq_cuda::libraries::NVRTC };
    (@library cublas) => { enq_cuda::libraries::CUBLAS };
    (@library cufft) => { enq_cuda::libraries::CUFFT };
    (@library curand) => { $crate::raw::curand::CURAND };
    (@library cusolver) => { enq_cuda::libraries::CUSOLVER };
    (@library cusparse) => { enq_cuda::libraries::CUSPARSE };
    ($library:ident::$function:ident $arguments:tt) => {
        match enq_gpu::call_in!(
            $crate::raw::call!(@library $library), [cudarc::$library::sys]::$function $arguments
        ) {
            Ok(0) => Ok(()),
            Ok(status) => Err(anyhow::anyhow!("{} returned {status}", stringify!($function))),
            Err(missing) => Err(anyhow::Error::from(missing)),
        }
    };
}
pub(crate) use call;

/// A non-blocking stream in a device's primary context. Clones are the same stream.
#[derive(Clone)]
pub(crate) struct Stream {
    raw: CUstream,
    device: CUdevice,
    cleanup: Rc<Cleanup>,
}

/// The destructors of a stream's resources, which run in reverse order when this is dropped.
#[derive(Default)]
struct Cleanup(RefCell<Vec<Step>>);

type Step = Box<dyn FnOnce() -> Result<()>>;

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.0.take().into_iter().rev().for_each(|step| warn_of(step()));
    }
}

/// Prints the error of a destructor, which cannot return it.
fn warn_of(cleanup: Result<()>) {
    if let Err(error) = cleanup {
        enq_programs::note(format_args!("warning: cleaning up after a baseline: {error:#}"));
    }
}

impl Stream {
    /// Opens the CUDA GPU that `device` stands for, and makes its context current on this thread.
    /// enq uses the same context, so it stays current.
    pub(crate) fn open(device: &Device) -> Result<Self> {
        let ordinal = device.id().ordinal.unwrap_or(0).try_into()?;
        let mut stream = Self { raw: null_mut(), device: 0, cleanup: Rc::default() };
        let (mut context, flags) = (null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: the pointers are to locals, and each thing is released once, after its last use.
        unsafe {
            call!(driver::cuInit(0))?;
            call!(driver::cuDeviceGet(&raw mut stream.device, ordinal))?;
            let device = stream.device;
            call!(driver::cuDevicePrimaryCtxRetain(&raw mut context, device))?;
            stream.at_end(move || call!(driver::cuDevicePrimaryCtxRelease_v2(device)));
            call!(driver::cuCtxSetCurrent(context))?;
            call!(driver::cuStreamCreate(&raw mut stream.raw, flags))?;
            let raw = stream.raw;
            stream.at_end(move || call!(driver::cuStreamDestroy_v2(raw)));
        }
        Ok(stream)
    }

    /// Device memory for `len` elements, which nothing has written yet.
    pub(crate) fn allocate<T: Element>(&self, len: usize) -> Result<Array<T>> {
        let mut address = 0;
        // SAFETY: the pointer is to a local, and the array keeps the stream's cleanup from running.
        unsafe {
            call!(driver::cuMemAlloc_v2(&raw mut address, len.max(1) * size_of::<T>()))?;
            self.at_end(move || call!(driver::cuMemFree_v2(address)));
        }
        Ok(Array { ptr: address as *mut T, len, _owner: self.clone() })
    }

    /// Enqueues a copy between arrays of one length.
    pub(crate) fn copy<T>(&self, from: &Array<T>, to: &mut Array<T>) -> Result<()> {
        ensure!(from.len == to.len, "copying {} elements to {}", from.len, to.len);
        let bytes = to.len * size_of::<T>();
        // SAFETY: both have that many bytes.
        unsafe {
            call!(driver::cuMemcpyDtoDAsync_v2(to.address(), from.address(), bytes, self.raw))
        }
    }

    /// Enqueues a fill with zeros.
    pub(crate) fn clear<T>(&self, array: &mut Array<T>) -> Result<()> {
        let bytes = array.len * size_of::<T>();
        // SAFETY: it has that many bytes.
        unsafe { call!(driver::cuMemsetD8Async(array.address(), 0, bytes, self.raw)) }
    }

    /// Runs `destroy` once the last clone has gone and the work has finished.
    fn at_end(&self, destroy: impl FnOnce() -> Result<()> + 'static) {
        let raw = self.raw;
        self.cleanup.0.borrow_mut().push(Box::new(move || {
            // SAFETY: the stream is null, or is destroyed by this step or by one that runs later.
            unsafe { call!(driver::cuStreamSynchronize(raw)) }.and(destroy())
        }));
    }
}

impl Runtime for Stream {
    type Array<T: Element> = Array<T>;

    fn upload<T: Element>(&self, values: &[T]) -> Result<Array<T>> {
        let mut array = self.allocate(values.len())?;
        self.write(&mut array, values)?;
        Ok(array)
    }

    fn write<T: Element>(&self, array: &mut Array<T>, values: &[T]) -> Result<()> {
        ensure!(array.len == values.len(), "writing {} elements to {}", values.len(), array.len);
        self.wait()?;
        let (src, bytes) = (values.as_ptr().cast(), size_of_val(values));
        // SAFETY: both sides have that many bytes, and the stream is idle.
        unsafe {
            call!(driver::cuMemcpyHtoD_v2(array.address(), src, bytes))?;
            // The copy returns once its last piece is staged, and goes on in the default stream,
            // which a non-blocking one does not wait for.
            call!(driver::cuStreamSynchronize(null_mut()))
        }
    }

    fn download<T: Element>(&self, array: &Array<T>) -> Result<Vec<T>> {
        self.wait()?;
        let (mut values, bytes) = (Vec::<T>::with_capacity(array.len), array.len * size_of::<T>());
        // SAFETY: both sides have that many bytes, the copy has finished when it returns, and any
        // bits are an element.
        unsafe {
            call!(driver::cuMemcpyDtoH_v2(values.as_mut_ptr().cast(), array.address(), bytes))?;
            values.set_len(array.len);
        }
        Ok(values)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        unsafe { call!(driver::cuStreamSynchronize(self.raw)) }
    }
}

/// An array in device memory, for work on the stream that allocated it.
pub(crate) struct Array<T> {
    ptr: *mut T,
    len: usize,
    _owner: Stream,
}

impl<T> Array<T> {
    /// The array's address on the device.
    pub(crate) fn ptr(&self) -> *mut T {
        self.ptr
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    fn address(&self) -> CUdeviceptr {
        self.ptr as CUdeviceptr
    }
}
