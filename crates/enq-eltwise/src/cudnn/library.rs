//! cuDNN 9: its functions, a stream's handle, and descriptors.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use enq_core::op::{InitContext, State};
use enq_core::{BoxError, Error, Result};
use enq_cuda::Cuda;
pub use enq_cuda::libraries::CUDNN;
use enq_gpu::Symbol;

use crate::element::DataType;

/// What the functions return: 0 for success.
pub type Status = c_int;
/// A handle, a descriptor or a stream.
pub type Opaque = *mut c_void;
/// The address of elements that are read.
pub type In = *const c_void;
/// The address of elements that are written.
pub type Out = *mut c_void;

/// Defines a static [`Function`] for each signature, under cuDNN's own name.
///
/// # Safety
/// - They are cuDNN's signatures, which the `unsafe` of the invocation promises.
#[macro_export]
#[doc(hidden)]
macro_rules! cudnn_functions {
    (unsafe { $($vis:vis fn $name:ident($($param:ty),* $(,)?);)* }) => {$(
        #[allow(non_upper_case_globals, missing_docs, clippy::type_complexity)]
        $vis static $name: $crate::internal::cudnn::Function<
            unsafe extern "C" fn($($param),*) -> $crate::internal::cudnn::Status,
        // SAFETY: the invocation's promise.
        > = unsafe { $crate::internal::cudnn::Function::new(&[stringify!($name)]) };
    )*};
}

cudnn_functions!(unsafe {
    fn cudnnCreate(*mut Opaque);
    fn cudnnDestroy(Opaque);
    fn cudnnSetStream(Opaque, Opaque);
    fn cudnnCreateTensorDescriptor(*mut Opaque);
    fn cudnnDestroyTensorDescriptor(Opaque);
    fn cudnnSetTensorNdDescriptor(Opaque, c_int, c_int, *const c_int, *const c_int);
});

/// A function of cuDNN, found when it is first needed.
pub struct Function<F> {
    name: &'static str,
    symbol: Symbol<F>,
}

impl<F: Copy> Function<F> {
    /// The function of this name.
    ///
    /// # Safety
    /// - `F` is a pointer to a function with its signature.
    pub const unsafe fn new(name: &'static [&'static str; 1]) -> Self {
        // SAFETY: the caller's promise.
        Self { name: name[0], symbol: unsafe { Symbol::new(&CUDNN, name) } }
    }

    /// Fails if the library or the function is missing.
    #[inline]
    pub fn require(&self) -> Result<()> {
        self.symbol.get().map(drop)
    }

    /// Has `call` call it, and turns the status into a result.
    #[inline]
    pub fn call(&self, call: impl FnOnce(F) -> Status) -> Result<()> {
        match call(self.symbol.get()?) {
            0 => Ok(()),
            status => Err(Error::vendor(self.name, status, explain(status))),
        }
    }
}

#[cold]
fn explain(status: Status) -> String {
    // SAFETY: that is its signature.
    static TEXT: Symbol<unsafe extern "C" fn(Status) -> *const c_char> =
        unsafe { Symbol::new(&CUDNN, &["cudnnGetErrorString"]) };
    // SAFETY: it takes any number, and returns a constant string.
    let name = TEXT
        .get()
        .map_or_else(|_| "cuDNN failed".into(), |text| unsafe { enq_gpu::text_at(text(status)) });
    format!(
        "{name}. Check that all of cuDNN 9's libraries are on the loader's path, or use `Provider::Enq`"
    )
}

/// Fails unless the library has what a [`Handle`] and a [`TensorDescriptor`] need.
#[inline]
pub fn require() -> Result<()> {
    cudnnCreate.require()?;
    cudnnDestroy.require()?;
    cudnnSetStream.require()?;
    cudnnCreateTensorDescriptor.require()?;
    cudnnDestroyTensorDescriptor.require()?;
    cudnnSetTensorNdDescriptor.require()
}

/// A handle or a descriptor, which is destroyed with this.
pub struct Owned {
    raw: Opaque,
    destroy: &'static Function<unsafe extern "C" fn(Opaque) -> Status>,
}

// SAFETY: it may be used by any thread, one at a time.
unsafe impl Send for Owned {}

impl Owned {
    /// # Safety
    /// - `destroy` frees what `create` makes.
    pub unsafe fn new(
        create: &Function<unsafe extern "C" fn(*mut Opaque) -> Status>,
        destroy: &'static Function<unsafe extern "C" fn(Opaque) -> Status>,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        create.call(|create| unsafe { create(&raw mut raw) })?;
        Ok(Self { raw, destroy })
    }

    /// cuDNN's name for it.
    #[inline]
    pub fn raw(&self) -> Opaque {
        self.raw
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it is not used again. Only a lost device makes this fail.
        let _ = self.destroy.call(|destroy| unsafe { destroy(self.raw) });
    }
}

/// The handle of one stream, with descriptors that each call sets before it uses them.
pub struct Handle {
    handle: Owned,
    /// Free for any call.
    pub tensors: [TensorDescriptor; 4],
    pub(super) activation: Option<Owned>,
}

impl Handle {
    /// cuDNN's handle, which enqueues on the stream.
    #[inline]
    pub fn raw(&self) -> Opaque {
        self.handle.raw()
    }
}

impl State for Handle {
    type Key = ();

    fn init(cx: &mut InitContext<'_>, (): &()) -> Result<Self, BoxError> {
        let (stream, new) = (cx.stream::<Cuda>()?, TensorDescriptor::new);
        let tensors = [new()?, new()?, new()?, new()?];
        // SAFETY: the two belong together. The device is current, and the stream outlives the state.
        unsafe {
            let handle = Owned::new(&cudnnCreate, &cudnnDestroy)?;
            cudnnSetStream.call(|set| set(handle.raw(), stream))?;
            Ok(Self { handle, tensors, activation: None })
        }
    }
}

/// A tensor's type, sizes and strides, as cuDNN takes them. A call has read it when it returns.
pub struct TensorDescriptor(Owned);

impl TensorDescriptor {
    /// One that is not set yet.
    pub fn new() -> Result<Self> {
        // SAFETY: the two belong together.
        unsafe { Owned::new(&cudnnCreateTensorDescriptor, &cudnnDestroyTensorDescriptor) }.map(Self)
    }

    /// Sets it, to 4 or more dimensions of fewer than 2³¹ elements in all, and returns it.
    #[inline]
    pub fn set(&mut self, ty: DataType, dims: &[c_int], strides: &[c_int]) -> Result<Opaque> {
        let (raw, rank) = (self.0.raw(), dims.len().min(strides.len()) as c_int);
        let ty = match ty {
            DataType::F32 => 0,
            DataType::F64 => 1,
            DataType::F16 => 2,
            DataType::I8 => 3,
            DataType::I32 => 4,
            DataType::U8 => 6,
            DataType::Bf16 => 9,
            DataType::F8E4M3 => 12,
            DataType::F8E5M2 => 13,
        };
        let (dims, strides) = (dims.as_ptr(), strides.as_ptr());
        // SAFETY: both arrays have that many numbers.
        cudnnSetTensorNdDescriptor.call(|set| unsafe { set(raw, ty, rank, dims, strides) })?;
        Ok(raw)
    }
}

/// The factors 1 and 0 with which a call on `ty` overwrites its output.
#[inline]
pub fn one_and_zero(ty: DataType) -> (In, In) {
    static SINGLE: [f32; 2] = [1.0, 0.0];
    static DOUBLE: [f64; 2] = [1.0, 0.0];
    match ty {
        DataType::F64 => ((&raw const DOUBLE[0]).cast(), (&raw const DOUBLE[1]).cast()),
        _ => ((&raw const SINGLE[0]).cast(), (&raw const SINGLE[1]).cast()),
    }
}
