//! GPU kernels that an operator puts together at run time, from device functions.
//!
//! A generic `#[kernel]` is instantiated when Rust is compiled, so a family of them costs the product
//! of its choices. An [`Assembly`] makes its choices while its body is traced, and costs only their sum.
//!
//! The functions that take or give an [`Expr`] add code to the kernel that is being traced. Call them
//! only inside [`Assembly::body`].

use std::any::TypeId;

use enq_core::{Args, Queue, Result, generated};
#[doc(inline)]
pub use enq_kernel::__private::assembled::Range;
use enq_kernel::__private::assembled::{self, Assembled, ParamForm};
use enq_kernel::__private::ir::{self, Branch, Unroll};
pub use enq_kernel::__private::ir::{Expr, Typed};
use enq_kernel::KernelType;

use super::{Source, require_grid};

/// A family of kernels over a plain range.
///
/// A batch fuses one that reaches memory only through own elements and scalars. It knows of an
/// [`Address`] only what the launch borrows.
pub trait Assembly: 'static {
    /// The name in errors and in profilers.
    fn name(&self) -> &'static str;

    /// A number that no value of this type with another body has.
    fn variant(&self) -> usize;

    /// The kind of each parameter that [`body`](Self::body) declares, in its order.
    fn parameters(&self) -> Vec<Parameter>;

    /// Declares each [`parameter`], and then adds the code of one work-item.
    fn body(&self);
}

/// How a parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Parameter {
    /// The work-item's position, as an `Item`. The launch passes nothing for it.
    Item,
    /// The work-item's own element, as a `&T`. The launch passes an `ErasedSpan` that starts at the
    /// first, and a [`Value`](enq_core::Value) of three `isize` strides in elements.
    Own,
    /// The same as a `&mut T`.
    OwnMut,
    /// A [`KernelType`]. The launch passes an `ErasedSpan` of one, or `None`; and then the value that
    /// stands in for `None`, which takes as many words of 8 bytes as the type does.
    Scalar,
    /// A [`Scalar`](Self::Scalar) for which the launch always passes `None`. The compiler then knows that
    /// it is a constant of the launch, which saves a short kernel many instructions.
    Value,
    /// An [`Address`]. The launch passes an `ErasedSpan`, or an `Option` of one.
    Address,
    /// A reference to a [`KernelType`]. The launch passes a [`Value`](enq_core::Value) of it.
    Reference,
}

/// The start of some memory, for [`load`] and [`store`].
pub type Address = assembled::Address;

/// Runs the work-items of `range`, at least one. It takes the forms that a `#[kernel]` would, and the
/// first launch of each on a device compiles it.
///
/// # Safety
/// - The queue's device runs kernels and has no host memory, and `args` are the kernel's parameters.
/// - `range` has been [told](Range::add_elements) of all own elements. They are aligned and lie in their
///   arguments, and no two work-items write one.
/// - Every [`load`] and [`store`] is aligned, lies in an argument that allows it, and does not race.
#[inline(always)]
pub unsafe fn launch<K: Assembly>(
    queue: &Queue,
    kernel: &K,
    range: &Range,
    args: impl Args<Raw: Sync>,
) -> Result<()> {
    let (device, key) = (queue.device(), (TypeId::of::<K>(), kernel.variant()));
    let assembled = generated::cached(device, key, &|| {
        require_grid(device.info(), kernel.name()).map(|()| assemble(kernel))
    })?;
    // SAFETY: the caller's promise, and the device keeps this one for itself.
    unsafe { assembled.launch(queue, range, args) }
}

#[cold]
fn assemble(kernel: &dyn Assembly) -> Assembled {
    let form = |parameter| match parameter {
        Parameter::Item => ParamForm::Item,
        Parameter::Own => ParamForm::Element { writes: false, optional: false },
        Parameter::OwnMut => ParamForm::Element { writes: true, optional: false },
        Parameter::Scalar => ParamForm::Scalar,
        Parameter::Value => ParamForm::Value,
        Parameter::Address => ParamForm::Address,
        Parameter::Reference => ParamForm::Borrowed,
    };
    let params = kernel.parameters().into_iter().map(form).collect();
    Assembled::new(kernel.name(), params, &|| kernel.body())
}

/// The code of each form of `kernel`. The first is that of a small range, and the fourth has wide
/// accesses if the kernel has own elements.
pub fn sources(kernel: &dyn Assembly) -> Result<Vec<Source>> {
    let (name, (entry, texts)) = (kernel.name(), assemble(kernel).sources()?);
    Ok(texts.into_iter().map(|text| Source { name, entry: entry.clone(), text }).collect())
}

/// The form of a `#[device_fn]` that takes and gives [`Expr`]s, as in `traced!(square)(x)`.
#[doc(hidden)]
#[macro_export]
macro_rules! __traced {
    ($($path:ident)::+) => { $($path)::+::__gpu };
}
#[doc(inline)]
pub use __traced as traced;

/// Declares the kernel's next parameter, and gives its value.
pub fn parameter<T: Typed>(name: &'static str) -> Expr<T> {
    ir::parameter::<T>(name).load()
}

/// A value that is compiled into the kernel.
pub fn constant<T: KernelType>(value: T) -> Expr<T> {
    ir::constant(value)
}

/// The `count` numbers from `index` on, read with one access. The index is not checked, and the first
/// number must be aligned to the size of all, or to 16 bytes.
pub fn load<T: Typed>(base: Expr<Address>, index: Expr<i64>, count: usize) -> Vec<Expr<T>> {
    assembled::load(base, index, count)
}

/// Writes `values` from `index` on with one access, under the rules of [`load`].
pub fn store<T: Typed>(base: Expr<Address>, index: Expr<i64>, values: &[Expr<T>]) {
    assembled::store(base, index, values);
}

/// `address`, or `fallback` if the launch passed `None` for it.
pub fn address_or(address: Expr<Address>, fallback: Expr<Address>) -> Expr<Address> {
    let is_given = ir::op(ir::Op::IsSome, &[ir::variable("input", address).borrow().id()]);
    Branch::open(is_given).then(address).otherwise(fallback)
}

/// Adds `if condition { then() } else { otherwise() }`.
pub fn branch(condition: Expr<bool>, then: &dyn Fn(), otherwise: &dyn Fn()) {
    let built = |part: &dyn Fn()| {
        part();
        ir::constant(())
    };
    Branch::open(condition).then(built(then)).otherwise(built(otherwise));
}

/// Adds `for index in 0..count { body(index) }`, which is not unrolled.
pub fn repeat(count: usize, body: &dyn Fn(Expr<i64>)) {
    let (index, nothing) = (ir::variable("index", ir::constant(0_i64)), ir::constant(()));
    let own = ir::Loop::<()>::open(Unroll::By(1));
    let done = ir::op(
        ir::Op::Compare(ir::Relation::Eq),
        &[index.load().id(), ir::constant(count as i64).id()],
    );
    branch(done, &|| _ = own.leave::<()>(nothing), &|| body(index.load()));
    own.body(nothing)
        .latch(index.store(ir::op(ir::Op::Numeric(ir::Numeric::Succ), &[index.load().id()])));
}
