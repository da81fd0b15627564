//! Device functions as values: the arguments of other device functions, and of kernels.

use std::any::TypeId;
use std::marker::PhantomData;

use crate::KernelType;
use crate::cpu::Faults;
use crate::ir::{self, Callable, Expr, Id, Ty, Typed, stateless};

/// A [`macro@crate::device_fn`] as a kernel's argument. `#[device_fn] fn name` gives it as
/// `name::function()`, and a kernel takes it through a parameter that is bounded by `Fn`.
///
/// Each function makes another instance of the kernel, in which it is inlined.
#[diagnostic::on_unimplemented(
    message = "a kernel's function must be a `#[device_fn]`, which a GPU can run too",
    label = "write `name::function()` here, for `#[device_fn] fn name`",
    note = "pass what a closure would capture as further arguments of the kernel"
)]
pub trait DeviceFn: Callable + Copy + Send + Sync + 'static {
    /// The function as the CPU's kernel code calls it.
    #[doc(hidden)]
    type OnCpu: Copy + 'static;

    #[doc(hidden)]
    fn __on_cpu(faults: &'static Faults) -> Self::OnCpu;
}

/// Both kinds of code of a device function, as the types of two closures without data.
struct Function<Signature, Gpu, Cpu>(PhantomData<fn(Signature, Gpu) -> Cpu>);

/// `gpu` adds a call with these arguments to the IR, and `cpu` gives a closure that makes the call.
#[inline(always)]
pub fn function<Signature: 'static, OnCpu: Copy + 'static>(
    gpu: impl Fn(&[Id]) -> Id + Copy + 'static,
    cpu: impl Fn(&'static Faults) -> OnCpu + Copy + 'static,
) -> impl DeviceFn<Signature = Signature, OnCpu = OnCpu> {
    Function::of(gpu, cpu)
}

/// Rust allows `#[inline]` on a closure only where it is an argument.
#[inline(always)]
pub fn inlined<F>(closure: F) -> F {
    closure
}

impl<Signature, Gpu, Cpu> Function<Signature, Gpu, Cpu> {
    #[inline(always)]
    fn of(_: Gpu, _: Cpu) -> Self {
        Self(PhantomData)
    }
}

crate::ir::always_copy!(Function<Signature, Gpu, Cpu>);

// SAFETY: it never lies in memory that a GPU shares.
unsafe impl<Signature, Gpu, Cpu> Typed for Function<Signature, Gpu, Cpu> {
    fn ty() -> Ty {
        Ty::Unit
    }
}

impl<Signature, Gpu: Fn(&[Id]) -> Id + Copy, Cpu> Callable for Function<Signature, Gpu, Cpu> {
    type Signature = Signature;

    fn call(_: usize, args: &[Id], _: fn() -> Ty) -> Id {
        stateless::<Gpu>()(args)
    }
}

impl<Signature, Gpu, Cpu, OnCpu> DeviceFn for Function<Signature, Gpu, Cpu>
where
    Signature: 'static,
    Gpu: Fn(&[Id]) -> Id + Copy + 'static,
    Cpu: Fn(&'static Faults) -> OnCpu + Copy + 'static,
    OnCpu: Copy + 'static,
{
    type OnCpu = OnCpu;

    #[inline(always)]
    fn __on_cpu(faults: &'static Faults) -> OnCpu {
        stateless::<Cpu>()(faults)
    }
}

/// The function `F`, which reports to `faults`.
///
/// # Safety
/// - The result is not used after `faults` has gone. Kernel code cannot return it or store it.
#[inline(always)]
pub unsafe fn on_cpu<F: DeviceFn>(faults: &Faults) -> F::OnCpu {
    // SAFETY: the caller's promise.
    F::__on_cpu(unsafe { &*std::ptr::from_ref(faults) })
}

/// A device function that kernel code names without calling it.
#[derive(Debug)]
pub struct Named<F> {
    /// The function that has that name as a type.
    pub function: F,
    /// Its name.
    pub name: &'static str,
    /// The type of the value that the name has, and of the one that it should have.
    pub types: [TypeId; 2],
}

impl<F: DeviceFn> Named<F> {
    /// # Safety
    /// - As for [`on_cpu`].
    #[inline(always)]
    pub unsafe fn on_cpu(self, faults: &Faults) -> F::OnCpu {
        // SAFETY: the caller's promise.
        unsafe { on_cpu::<F>(faults) }
    }

    /// The value in the IR.
    pub fn on_gpu(self) -> Expr<F> {
        ir::confirm_callee(self.name, self.types[0], self.types[1]);
        ir::never()
    }
}

/// A constant whose name is spelt as a function's.
#[derive(Debug)]
pub struct NamedConstant<T>(T);

impl<T> NamedConstant<T> {
    /// # Safety
    /// - None is needed. It has the signature of [`Named::on_cpu`].
    #[inline(always)]
    pub unsafe fn on_cpu(self, _: &Faults) -> T {
        self.0
    }

    /// The value in the IR.
    pub fn on_gpu(self) -> Expr<T>
    where
        T: KernelType,
    {
        ir::literal(&self.0)
    }
}

/// What kernel code can name, other than a device function.
#[diagnostic::on_unimplemented(
    message = "kernel code cannot use this as a value",
    note = "a function must be a `#[device_fn]` that takes no `Group` and no function. Call any other in a closure"
)]
pub trait ConstantOrDeviceFn {}

#[diagnostic::do_not_recommend]
impl<T: KernelType> ConstantOrDeviceFn for T {}

/// rustc turns to this when a name is not that of a device function, which has its own `__value`.
pub trait NotADeviceFn {
    /// Wraps the value that the name has.
    #[inline(always)]
    fn __value<T: ConstantOrDeviceFn>(value: T) -> NamedConstant<T> {
        NamedConstant(value)
    }
}

impl<T: ?Sized> NotADeviceFn for T {}
