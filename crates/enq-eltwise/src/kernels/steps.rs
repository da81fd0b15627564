//! The code of a program's steps, which both kernels share. Each finds the elements in its own way.

use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::assembly::{self, Address, Expr, constant, parameter, traced};

use crate::element::{self, is_low_precision, not_a_scalar, with_types};
use crate::formula::{self, Arity, Formula, Given, with_formulas};
use crate::program::Signature;

/// The place of an element.
pub(super) type At = (Expr<Address>, Expr<i64>);

/// Reads the elements of the input of this number and type.
pub(super) type Fetch<'a, F> = &'a dyn Fn(usize, ElementType) -> Vec<Expr<F>>;

/// Applies the steps to the elements that `fetch` gives. All inputs are read before the first step.
pub(super) fn compute<F: Float>(
    signature: &Signature,
    constants: &dyn Fn(usize) -> Expr<[u64; 3]>,
    fetch: Fetch<'_, F>,
) -> Vec<Expr<F>> {
    let inputs = signature.input_types().enumerate().map(|(input, ty)| fetch(input, ty));
    let mut operands = Vec::from_iter(inputs).into_iter();
    let mut values = operands.next().unwrap_or_default();
    for (index, step) in signature.steps().iter().enumerate() {
        match code::<F>(step.formula) {
            Arity::Unary(apply) => {
                // Any later step but a product could magnify the error of an approximation.
                let is_last = signature.steps()[index + 1..]
                    .iter()
                    .all(|later| later.formula == Formula::Mul);
                let given = traced!(given)(
                    constants(index),
                    constant(is_low_precision(signature.ty) && is_last),
                );
                values.iter_mut().for_each(|value| *value = apply(*value, given));
            }
            Arity::Binary(apply) => {
                let pairs = values.iter_mut().zip(operands.next().unwrap_or_default());
                pairs.for_each(|(value, operand)| *value = apply(*value, operand));
            }
        }
    }
    values
}

#[device_fn]
fn given<F: Float>(bits: [u64; 3], rough: bool) -> Given<F> {
    let (alpha, beta) = (formula::constant::<F>(bits[0]), formula::constant::<F>(bits[1]));
    Given { alpha, beta, gamma: formula::constant::<F>(bits[2]), rough }
}

type Unary<F> = fn(Expr<F>, Expr<Given<F>>) -> Expr<F>;
type Binary<F> = fn(Expr<F>, Expr<F>) -> Expr<F>;

macro_rules! formulas {
    (unary: $($unary:ident $module:ident::$function:ident),*; binary: $($binary:ident $op:ident),*;) => {
        fn code<F: Float>(formula: Formula) -> Arity<Unary<F>, Binary<F>> {
            match formula {
                $(Formula::$unary => Arity::Unary(traced!(formula::$module::$function)),)*
                $(Formula::$binary => Arity::Binary(traced!(formula::binary::$op)),)*
            }
        }
    };
}
with_formulas!(formulas);

/// Adds the code that reads or writes a work-item's own element of the output.
pub(super) struct Output<F> {
    pub(super) load: Box<dyn Fn() -> Expr<F>>,
    pub(super) store: Box<dyn Fn(Expr<F>)>,
}

#[device_fn]
fn read<T: KernelType>(element: &T) -> T {
    *element
}

#[device_fn]
fn read_mut<T: KernelType>(element: &mut T) -> T {
    *element
}

#[device_fn]
fn write<T: KernelType>(element: &mut T, value: T) {
    *element = value;
}

macro_rules! types {
    ($($name:ident $ty:ty, $stored:ty, $widen:ident, $narrow:ident;)*) => {
        /// Declares the kernel's next parameter as an input's own element or scalar, and gives its value.
        pub(super) fn input<F: Float>(ty: ElementType, is_scalar: bool) -> Expr<F> {
            match ty {
                $(ElementType::$name => traced!(element::$widen)(match is_scalar {
                    true => parameter::<$stored>("input"),
                    false => traced!(read)(parameter::<&$stored>("input")),
                }),)*
                other => not_a_scalar(other),
            }
        }

        /// Declares it as the output's own element.
        pub(super) fn output<F: Float>(ty: ElementType) -> Output<F> {
            match ty {
                $(ElementType::$name => {
                    let own = parameter::<&mut $stored>("output");
                    Output {
                        load: Box::new(move || traced!(element::$widen)(traced!(read_mut)(own))),
                        store: Box::new(move |x| _ = traced!(write)(own, traced!(element::$narrow)(x))),
                    }
                })*
                other => not_a_scalar(other),
            }
        }

        pub(super) fn load<F: Float>(ty: ElementType, (base, index): At, lanes: usize) -> Vec<Expr<F>> {
            match ty {
                $(ElementType::$name => {
                    let stored = assembly::load::<$stored>(base, index, lanes);
                    stored.into_iter().map(traced!(element::$widen)).collect()
                })*
                other => not_a_scalar(other),
            }
        }

        pub(super) fn store<F: Float>(ty: ElementType, (base, index): At, values: &[Expr<F>]) {
            match ty {
                $(ElementType::$name => {
                    let stored: Vec<_> = values.iter().copied().map(traced!(element::$narrow)).collect();
                    assembly::store::<$stored>(base, index, &stored);
                })*
                other => not_a_scalar(other),
            }
        }
    };
}
with_types!(types);
