//! OpenCL on PoCL's CPU device, opened at run time: through the loader that `ENQ_OPENCL` names, or the system's.

use std::ffi::{CStr, CString, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow, ensure};
use enq::Element;
use libloading::Library;

use crate::contender::Runtime;

type Handle = *mut c_void;

/// The values of OpenCL's constants.
const PLATFORM_NAME: u32 = 0x0902;
const DEVICE_TYPE_CPU: u64 = 2;
const DEVICE_MAX_COMPUTE_UNITS: u32 = 0x1002;
const PROGRAM_BUILD_LOG: u32 = 0x1183;
const MEM_READ_WRITE: u64 = 1;
const BLOCKING: u32 = 1;

static API: LazyLock<Result<Api>> = LazyLock::new(Api::open);

/// Declares the functions with their signatures in `cl.h`.
macro_rules! functions {
    ($($field:ident = $name:ident($($argument:ty),*) -> $output:ty;)*) => {
        struct Api {
            $($field: unsafe extern "C" fn($($argument),*) -> $output,)*
            _library: Library,
        }

        impl Api {
            fn open() -> Result<Self> {
                let file = std::env::var_os("ENQ_OPENCL").unwrap_or_else(|| "libOpenCL.so.1".into());
                // SAFETY: it is OpenCL's loader, which has these functions, and it lives as long as they do.
                unsafe {
                    let library = Library::new(&file)
                        .context("install PoCL, or name its OpenCL loader in ENQ_OPENCL")?;
                    Ok(Self { $($field: *library.get(stringify!($name))?,)* _library: library })
                }
            }
        }
    };
}

functions! {
    platforms = clGetPlatformIDs(u32, *mut Handle, *mut u32) -> i32;
    platform_info = clGetPlatformInfo(Handle, u32, usize, *mut u8, *mut usize) -> i32;
    devices = clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
    device_info = clGetDeviceInfo(Handle, u32, usize, *mut u32, *mut usize) -> i32;
    context = clCreateContext(*const isize, u32, *const Handle, Handle, Handle, *mut i32) -> Handle;
    queue = clCreateCommandQueue(Handle, Handle, u64, *mut i32) -> Handle;
    buffer = clCreateBuffer(Handle, u64, usize, Handle, *mut i32) -> Handle;
    program = clCreateProgramWithSource(Handle, u32, *const *const c_char, *const usize, *mut i32) -> Handle;
    build = clBuildProgram(Handle, u32, *const Handle, *const c_char, Handle, Handle) -> i32;
    build_info = clGetProgramBuildInfo(Handle, Handle, u32, usize, *mut u8, *mut usize) -> i32;
    kernel = clCreateKernel(Handle, *const c_char, *mut i32) -> Handle;
    set_argument = clSetKernelArg(Handle, u32, usize, *const Handle) -> i32;
    launch = clEnqueueNDRangeKernel(Handle, Handle, u32, *const usize, *const usize, *const usize, u32, Handle, Handle) -> i32;
    write = clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const u8, u32, Handle, Handle) -> i32;
    read = clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, Handle, Handle) -> i32;
    finish = clFinish(Handle) -> i32;
    release_context = clReleaseContext(Handle) -> i32;
    release_queue = clReleaseCommandQueue(Handle) -> i32;
    release_buffer = clReleaseMemObject(Handle) -> i32;
    release_program = clReleaseProgram(Handle) -> i32;
    release_kernel = clReleaseKernel(Handle) -> i32;
}

/// Why there is no PoCL to compare with, if there is none.
pub(crate) fn skip_reason() -> Option<String> {
    api().and_then(Api::cpu).err().map(|error| format!("no package: {error:#}"))
}

fn api() -> Result<&'static Api> {
    API.as_ref().map_err(|error| anyhow!("{error:#}"))
}

fn check(what: &str, status: i32) -> Result<()> {
    ensure!(status == 0, "OpenCL could not {what}: error {status}");
    Ok(())
}

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

impl Api {
    /// PoCL's CPU device, if it has as many threads as enq's.
    fn cpu(&self) -> Result<Handle> {
        let (mut platforms, mut count, mut device, mut units) =
            ([null_mut(); 16], 0, null_mut(), 0);
        // SAFETY: each call is given the size of its output. A loader with no platform leaves `count` at 0.
        unsafe {
            (self.platforms)(16, platforms.as_mut_ptr(), &mut count);
            let pocl = platforms.into_iter().take(count as usize).find(|&platform| {
                let mut name = [0; 256];
                (self.platform_info)(platform, PLATFORM_NAME, 256, name.as_mut_ptr(), null_mut());
                text(&name) == "Portable Computing Language"
            });
            let pocl = pocl.context("OpenCL's loader does not list PoCL: install it")?;
            check("find a CPU", (self.devices)(pocl, DEVICE_TYPE_CPU, 1, &mut device, null_mut()))?;
            let asked =
                (self.device_info)(device, DEVICE_MAX_COMPUTE_UNITS, 4, &mut units, null_mut());
            check("count its threads", asked)?;
        }
        let threads = enq::device("cpu")?.info().compute_units;
        ensure!(
            units == threads,
            "PoCL has {units} threads, and enq {threads}. Set POCL_CPU_MAX_CU_COUNT={threads}"
        );
        Ok(device)
    }
}

/// An object of OpenCL's, with the function that releases it.
struct Object(Handle, unsafe extern "C" fn(Handle) -> i32);

impl Object {
    fn new(
        what: &str,
        release: unsafe extern "C" fn(Handle) -> i32,
        create: impl FnOnce(&mut i32) -> Handle,
    ) -> Result<Self> {
        let mut status = 0;
        let handle = create(&mut status);
        check(what, status).map(|()| Self(handle, release))
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: this owns one reference. OpenCL keeps its own for commands that still use the object.
        unsafe { (self.1)(self.0) };
    }
}

/// An in-order queue on PoCL's CPU device.
#[derive(Clone)]
pub(crate) struct Pocl {
    api: &'static Api,
    device: Handle,
    queue: Rc<Object>,
    context: Rc<Object>,
}

pub(crate) struct Array<T> {
    buffer: Object,
    len: usize,
    element: PhantomData<T>,
}

pub(crate) struct Kernel(Object);

impl Pocl {
    pub(crate) fn open() -> Result<Self> {
        let api = api()?;
        let device = api.cpu()?;
        // SAFETY: the device and the context are valid, and the rest may be null.
        unsafe {
            let context = Object::new("make a context", api.release_context, |status| {
                (api.context)(null(), 1, &device, null_mut(), null_mut(), status)
            })?;
            let queue = Object::new("make a queue", api.release_queue, |status| {
                (api.queue)(context.0, device, 0, status)
            })?;
            Ok(Self { api, device, queue: queue.into(), context: context.into() })
        }
    }

    pub(crate) fn kernel(&self, source: &str, options: &str, name: &str) -> Result<Kernel> {
        let Self { api, device, .. } = self;
        let [source, options, name] = [source, options, name].map(CString::new);
        let (source, options, name, mut log) = (source?, options?, name?, vec![0; 1 << 16]);
        // SAFETY: the handles are valid, the strings end in a zero, and the log has the size that is passed.
        unsafe {
            let program = Object::new("take the source", api.release_program, |status| {
                (api.program)(self.context.0, 1, &source.as_ptr(), null(), status)
            })?;
            let built = (api.build)(program.0, 1, device, options.as_ptr(), null_mut(), null_mut());
            let (len, to) = (log.len(), log.as_mut_ptr());
            (api.build_info)(program.0, *device, PROGRAM_BUILD_LOG, len, to, null_mut());
            check("build the program", built).with_context(|| text(&log))?;
            let kernel = |status: &mut i32| (api.kernel)(program.0, name.as_ptr(), status);
            Object::new("find the kernel", api.release_kernel, kernel).map(Kernel)
        }
    }

    /// # Safety
    /// - The kernel's parameters are pointers to `T`, and it stays inside these `arrays`.
    pub(crate) unsafe fn launch<T>(
        &self,
        Kernel(Object(kernel, _)): &Kernel,
        [global, group]: [[usize; 2]; 2],
        arrays: &[&Array<T>],
    ) -> Result<()> {
        let (api, global, group) = (self.api, global.as_ptr(), group.as_ptr());
        // SAFETY: the caller's promise, and both sizes have two axes.
        unsafe {
            for (index, array) in (0..).zip(arrays) {
                let set = (api.set_argument)(*kernel, index, size_of::<Handle>(), &array.buffer.0);
                check("set an argument", set)?;
            }
            let none = null_mut();
            check(
                "launch",
                (api.launch)(self.queue.0, *kernel, 2, null(), global, group, 0, none, none),
            )
        }
    }
}

impl Runtime for Pocl {
    type Array<T: Element> = Array<T>;

    fn upload<T: Element>(&self, values: &[T]) -> Result<Array<T>> {
        // SAFETY: the context is valid, and no host memory is passed.
        let buffer = Object::new("allocate", self.api.release_buffer, |status| unsafe {
            (self.api.buffer)(
                self.context.0,
                MEM_READ_WRITE,
                size_of_val(values),
                null_mut(),
                status,
            )
        })?;
        let mut array = Array { buffer, len: values.len(), element: PhantomData };
        self.write(&mut array, values).map(|()| array)
    }

    fn write<T: Element>(&self, array: &mut Array<T>, values: &[T]) -> Result<()> {
        let (bytes, from, none) = (size_of_val(values), values.as_ptr().cast(), null_mut());
        // SAFETY: the call blocks, so `values` outlives it. OpenCL checks the size of the buffer.
        check("write", unsafe {
            (self.api.write)(self.queue.0, array.buffer.0, BLOCKING, 0, bytes, from, 0, none, none)
        })
    }

    fn download<T: Element>(&self, array: &Array<T>) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); array.len];
        let (bytes, to, none) = (size_of_val(&*values), values.as_mut_ptr().cast(), null_mut());
        // SAFETY: as in `write`, and any bytes are a `T`.
        check("read", unsafe {
            (self.api.read)(self.queue.0, array.buffer.0, BLOCKING, 0, bytes, to, 0, none, none)
        })?;
        Ok(values)
    }

    fn wait(&self) -> Result<()> {
        // SAFETY: the queue is valid.
        check("wait", unsafe { (self.api.finish)(self.queue.0) })
    }
}
