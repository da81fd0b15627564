//! C++ for complex numbers, from the formulas that the CPU evaluates too.

use std::cell::RefCell;
use std::ops;

use super::{Emitter, numeric, types};
use crate::ir::Numeric::{self, *};
use crate::ir::{Relation, Ty};
use crate::types::formulas::{self, Parts, Term};

/// The steps of one formula, each of which gets a variable in C++.
struct Steps {
    /// The type of the numbers.
    part: Ty,
    prefix: String,
    values: RefCell<Vec<String>>,
}

/// A number or a `bool` that one of the [`Steps`] gives.
#[derive(Clone, Copy)]
struct Symbol<'a>(&'a Steps, usize);

impl Steps {
    fn new(part: &Ty, prefix: String) -> Self {
        Self { part: part.clone(), prefix, values: RefCell::default() }
    }

    fn define(&self, value: String) -> Symbol<'_> {
        let mut values = self.values.borrow_mut();
        values.push(value);
        Symbol(self, values.len() - 1)
    }

    /// The number `value`, which has the type `ty`.
    fn real(&self, ty: &Ty, value: &str) -> Symbol<'_> {
        self.define(numeric::cast(ty, &self.part, value))
    }

    /// The complex number `value`, whose parts have the type `ty`.
    fn parts(&self, ty: &Ty, value: &str) -> Parts<Symbol<'_>> {
        [0, 1].map(|field| self.real(ty, &format!("{value}.m{field}")))
    }

    fn declarations(&self) -> Vec<String> {
        let declare =
            |(index, value)| format!("const auto {} = {value};", Symbol(self, index).name());
        self.values.borrow().iter().enumerate().map(declare).collect()
    }
}

impl Symbol<'_> {
    fn name(self) -> String {
        format!("{}_{}", self.0.prefix, self.1)
    }

    fn apply(self, op: Numeric, ty: &Ty, others: &[Self]) -> Self {
        let args: Vec<_> = [self].iter().chain(others).map(|arg| arg.name()).collect();
        self.0.define(numeric::apply(op, ty, &args).unwrap_or_default())
    }

    fn compare(self, relation: Relation, other: Self) -> Self {
        self.0.define(numeric::compare(relation, &self.0.part, &self.name(), &other.name()))
    }
}

macro_rules! operators {
    ($($operator:ident $name:ident($($other:ident)?) = $op:ident, |$this:ident| $ty:expr;)*) => {$(
        impl ops::$operator for Symbol<'_> {
            type Output = Self;

            fn $name(self $(, $other: Self)?) -> Self {
                let $this = self.0;
                self.apply($op, $ty, &[$($other)?])
            }
        }
    )*};
}

operators! {
    Add add(b) = Add, |steps| &steps.part;
    Sub sub(b) = Sub, |steps| &steps.part;
    Mul mul(b) = Mul, |steps| &steps.part;
    Div div(b) = Div, |steps| &steps.part;
    Neg neg() = Neg, |steps| &steps.part;
    BitAnd bitand(b) = And, |_steps| &Ty::Bool;
    BitOr bitor(b) = Or, |_steps| &Ty::Bool;
    Not not() = Not, |_steps| &Ty::Bool;
}

macro_rules! functions {
    ($($name:ident($($other:ident)?) $op:ident)*) => {$(
        fn $name(self $(, $other: Self)?) -> Self {
            self.apply($op, &self.0.part, &[$($other)?])
        }
    )*};
}

impl Term for Symbol<'_> {
    type Test = Self;

    fn constant(self, value: f32) -> Self {
        self.0.real(&Ty::F32, &types::number(&Ty::F32, value.to_bits().into()))
    }

    fn choose(test: Self, then: Self, otherwise: Self) -> Self {
        test.0.define(format!("{} ? {} : {}", test.name(), then.name(), otherwise.name()))
    }

    fn less(self, other: Self) -> Self {
        self.compare(Relation::Lt, other)
    }

    fn equals(self, other: Self) -> Self {
        self.compare(Relation::Eq, other)
    }

    fn sin_cos(self) -> (Self, Self) {
        let [sin, cos] = self.0.parts(&self.0.part, &self.apply(SinCos, &self.0.part, &[]).name());
        (sin, cos)
    }

    functions! {
        abs() Abs sqrt() Sqrt exp() Exp ln() Ln tan() Tan sinh() Sinh cosh() Cosh
        hypot(b) Hypot atan2(b) Atan2 powf(b) Powf copysign(b) Copysign
    }
}

#[derive(Clone, Copy)]
enum Operand<'a> {
    Real(Symbol<'a>),
    Complex(Parts<Symbol<'a>>),
}

impl Emitter<'_> {
    /// An operation that takes or gives a complex number, whose parts have the type `part`.
    pub(super) fn complex(
        &mut self,
        op: Numeric,
        part: &Ty,
        operands: &[(&Ty, String)],
        output: &Ty,
    ) -> Option<String> {
        if op == Powi {
            return self.complex_power(part, operands, output);
        }
        // A function of 16-bit parts computes in `f32`, and rounds only its result.
        let is_function = matches!(
            op,
            Sqrt | Exp | Ln | Powf | Sin | Cos | Tan | Sinh | Cosh | Tanh | Cis | FromPolar
        );
        let computed = if is_function && numeric::is_half(part) { &Ty::F32 } else { part };
        let steps = Steps::new(computed, self.temporary());
        let operands = operands.iter().map(|(ty, value)| match ty {
            Ty::Complex(_) => Operand::Complex(steps.parts(part, value)),
            _ => Operand::Real(steps.real(part, value)),
        });
        let result = evaluate(op, &operands.collect::<Vec<_>>())?;
        steps.declarations().iter().for_each(|line| self.line(line));
        Some(match result {
            Operand::Real(value) => value.name(),
            Operand::Complex(parts) => {
                self.types.make(output, parts.map(|own| numeric::cast(computed, part, &own.name())))
            }
        })
    }

    fn complex_power(&mut self, part: &Ty, operands: &[(&Ty, String)], ty: &Ty) -> Option<String> {
        let [base, (_, exponent)] = operands else { return None };
        let inverse = self.complex(Inv, part, std::slice::from_ref(base), ty)?;
        let one = self.types.make(ty, ["1", "0"].map(|own| numeric::cast(&Ty::USIZE, part, own)));
        let steps = Steps::new(part, "t".into());
        let product = formulas::mul(steps.parts(part, "a"), steps.parts(part, "b"));
        let (own, product) = (self.types.name(ty), self.types.make(ty, product.map(Symbol::name)));
        Some(format!(
            "enq_math_complex_power({exponent} < 0 ? {inverse} : {}, {exponent}, {one}, \
             []({own} a, {own} b) {{ {} return {product}; }})",
            base.1,
            steps.declarations().join(" ")
        ))
    }
}

/// A pair of results, such as that of `to_polar`, counts as complex, and a test as real.
fn evaluate<'a>(op: Numeric, operands: &[Operand<'a>]) -> Option<Operand<'a>> {
    use Operand::{Complex, Real};
    Some(Complex(match (op, operands) {
        (Add, &[Complex(z), Complex(w)]) => formulas::add(z, w),
        (Sub, &[Complex(z), Complex(w)]) => formulas::sub(z, w),
        (Mul, &[Complex(z), Complex(w)]) => formulas::mul(z, w),
        (Div, &[Complex(z), Complex(w)]) => formulas::div(z, w),
        (MulAdd, &[Complex(z), Complex(w), Complex(u)]) => formulas::add(formulas::mul(z, w), u),
        (Add, &([Complex(z), Real(x)] | [Real(x), Complex(z)])) => formulas::add_real(z, x),
        (Mul | Scale, &([Complex(z), Real(x)] | [Real(x), Complex(z)])) => formulas::scale(z, x),
        (Sub, &[Complex(z), Real(x)]) => formulas::sub_real(z, x),
        (Sub, &[Real(x), Complex(z)]) => formulas::real_sub(x, z),
        (Div | Unscale, &[Complex(z), Real(x)]) => formulas::unscale(z, x),
        (Div, &[Real(x), Complex(z)]) => formulas::real_div(x, z),
        (Powf, &[Complex(z), Real(x)]) => formulas::powf(z, x),
        (Cis, &[Real(angle)]) => formulas::cis(angle),
        (FromPolar, &[Real(radius), Real(angle)]) => formulas::from_polar(radius, angle),
        (FromParts, &[Real(re), Real(im)]) => [re, im],
        (FromReal, &[Real(re)]) => [re, re.constant(0.0)],
        (_, &[Complex(z)]) => match op {
            Neg => formulas::neg(z),
            Conj => formulas::conj(z),
            Inv | Recip => formulas::inv(z),
            Sqrt => formulas::sqrt(z),
            Exp => formulas::exp(z),
            Ln => formulas::ln(z),
            Sin => formulas::sin(z),
            Cos => formulas::cos(z),
            Tan => formulas::tan(z),
            Sinh => formulas::sinh(z),
            Cosh => formulas::cosh(z),
            Tanh => formulas::tanh(z),
            ToPolar => [formulas::norm(z), formulas::arg(z)],
            _ => return measure(op, z).map(Real),
        },
        _ => return None,
    }))
}

fn measure(op: Numeric, z: Parts<Symbol<'_>>) -> Option<Symbol<'_>> {
    Some(match op {
        Re => z[0],
        Im => z[1],
        Norm => formulas::norm(z),
        NormSqr => formulas::norm_sqr(z),
        L1Norm => formulas::l1_norm(z),
        Arg => formulas::arg(z),
        IsNan => formulas::is_nan(z),
        IsFinite => formulas::is_finite(z),
        IsInfinite => formulas::is_infinite(z),
        _ => return None,
    })
}
