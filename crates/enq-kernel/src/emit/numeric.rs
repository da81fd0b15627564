//! C++ for the operations on one number, with the meaning that `types` gives them on the CPU.
//!
//! An operand may be repeated, so each is a name, or an expression with no effect.

use enq_core::generated::Fault;

use super::types::{number, scalar};
use crate::ir::Numeric::{self, *};
use crate::ir::{FloatKind, Relation, Ty};
use crate::types::ops::CHUNK_ITERATIONS;

/// The operation `op` on numbers, of which the first has the type `ty`.
pub(super) fn apply(op: Numeric, ty: &Ty, args: &[String]) -> Option<String> {
    let arg = |index: usize| args.get(index).map_or("", String::as_str);
    let operands @ [a, b, c] = [arg(0), arg(1), arg(2)];
    match (op, ty) {
        // A float is a complex number without an imaginary part.
        (Conj | Re | FromParts | FromReal, Ty::Float(_)) => Some(a.into()),
        (Im, Ty::Float(_)) => Some(number(ty, 0)),
        (Norm | L1Norm, Ty::Float(_)) => apply(Abs, ty, args),
        (NormSqr, Ty::Float(_)) => apply(Mul, ty, &[a.into(), a.into()]),
        (Arg, Ty::Float(_)) => apply(Atan2, ty, &[number(ty, 0), a.into()]),
        (Scale, Ty::Float(_)) => apply(Mul, ty, args),
        (Unscale, Ty::Float(_)) => apply(Div, ty, args),
        (Inv, Ty::Float(_)) => apply(Recip, ty, args),
        _ if is_half(ty) => half(op, ty, args),
        (Clamp, _) => Some(format!("({a} < {b} ? {b} : {a} > {c} ? {c} : {a})")),
        (ChunkEnd | ChunkStart, &Ty::Int { bits, signed }) => {
            Some(Integer { bits, signed }.chunk(op == ChunkEnd, operands, arg(3)))
        }
        (_, Ty::Bool) => boolean(op, operands),
        (_, &Ty::Int { bits, signed }) => Integer { bits, signed }.apply(op, operands),
        (_, Ty::Float(kind)) => float(op, *kind == FloatKind::F32, operands),
        _ => None,
    }
}

/// Compares two numbers of the type `ty`.
pub(super) fn compare(relation: Relation, ty: &Ty, a: &str, b: &str) -> String {
    let symbol = match relation {
        Relation::Eq => "==",
        Relation::Ne => "!=",
        Relation::Lt => "<",
        Relation::Le => "<=",
        Relation::Gt => ">",
        Relation::Ge => ">=",
    };
    match ty {
        _ if is_half(ty) => format!("(enq_widen({a}) {symbol} enq_widen({b}))"),
        _ => format!("({a} {symbol} {b})"),
    }
}

pub(super) fn is_half(ty: &Ty) -> bool {
    matches!(ty, Ty::Float(FloatKind::F16 | FloatKind::Bf16))
}

fn boolean(op: Numeric, [a, b, _]: [&str; 3]) -> Option<String> {
    Some(match op {
        And => format!("({a} && {b})"),
        Or => format!("({a} || {b})"),
        Xor => format!("({a} != {b})"),
        Not => format!("!{a}"),
        _ => return None,
    })
}

#[derive(Clone, Copy)]
struct Integer {
    bits: u32,
    signed: bool,
}

impl Integer {
    fn ty(self) -> Ty {
        Ty::Int { bits: self.bits, signed: self.signed }
    }

    /// `value`, wrapped to this type.
    fn narrow(self, value: &str) -> String {
        let opaque = if self.bits == 16 { "enq_opaque" } else { "" };
        format!("({}){opaque}({value})", scalar(&self.ty()))
    }

    /// The least and the greatest value.
    fn limits(self) -> (String, String) {
        let greatest = u64::MAX >> (64 - self.bits + u32::from(self.signed));
        (number(&self.ty(), if self.signed { !greatest } else { 0 }), number(&self.ty(), greatest))
    }

    /// Where the next chunk of a `for` loop ends if it counts `up`, and otherwise where it starts.
    fn chunk(self, up: bool, [low, high, step]: [&str; 3], always: &str) -> String {
        let (own, unsigned) = (scalar(&self.ty()), format!("u{}", self.bits));
        let gap = format!("({unsigned})(({unsigned}){high} - ({unsigned}){low})");
        let (from, sign, to) = if up { (low, '+', high) } else { (high, '-', low) };
        let looks = if self.bits > 32 { "true" } else { always };
        format!(
            "({looks} && {low} < {high} && {gap} / {CHUNK_ITERATIONS} >= {step} \
             ? ({own})(({unsigned}){from} {sign} ({unsigned}){step} * {CHUNK_ITERATIONS}) : {to})"
        )
    }

    /// C++ leaves signed overflow undefined and promotes small types to `int`, so whatever may wrap
    /// is done in an unsigned type of at least 32 bits.
    fn apply(self, op: Numeric, [a, b, c]: [&str; 3]) -> Option<String> {
        let Self { bits, signed } = self;
        let (own, wide, mask, ll) = (
            scalar(&self.ty()),
            format!("u{}", bits.max(32)),
            bits - 1,
            if bits == 64 { "ll" } else { "" },
        );
        let (least, greatest) = self.limits();
        // The bits alone, with no copies of the sign.
        let bare = format!("({wide})(u{bits}){a}");
        let padding = bits.max(32) - bits;
        let nonzero = format!("!enq_check(cx, {b} != 0, {})", Fault::ZERO_DIVISOR);
        // MIN / -1 overflows.
        let (quotient, rest) = match signed {
            true => (
                format!("({b} == -1 ? ({own})(0 - ({wide}){a}) : ({own})({a} / {b}))"),
                format!("({b} == -1 ? 0 : {a} % {b})"),
            ),
            false => (format!("({a} / {b})"), format!("({a} % {b})")),
        };
        let (sum, difference) = (
            format!("({own})(({wide}){a} + ({wide}){b})"),
            format!("({own})(({wide}){a} - ({wide}){b})"),
        );
        let value = match op {
            Add | Advance => sum,
            Sub | Retreat => difference,
            Succ => format!("({wide}){a} + 1"),
            Pred => format!("({wide}){a} - 1"),
            Mul => format!("({wide}){a} * ({wide}){b}"),
            MulAdd => format!("({wide}){a} * ({wide}){b} + ({wide}){c}"),
            Neg => format!("0 - ({wide}){a}"),
            Div => format!("{nonzero} ? 0 : {quotient}"),
            Rem => format!("{nonzero} ? 0 : {rest}"),
            DivCeil => format!(
                "{nonzero} ? 0 : ({wide}){quotient} + ({rest} != 0 && ({rest} < 0) == ({b} < 0))"
            ),
            DivEuclid => {
                format!("{nonzero} ? 0 : ({wide}){quotient} + ({rest} >= 0 ? 0 : {b} > 0 ? -1 : 1)")
            }
            RemEuclid => format!(
                "{nonzero} ? 0 : ({wide}){rest} + ({rest} >= 0 ? 0 : {b} > 0 ? ({wide}){b} : 0 - ({wide}){b})"
            ),
            Abs => format!("{a} < 0 ? 0 - ({wide}){a} : ({wide}){a}"),
            Signum => format!("({a} > 0) - ({a} < 0)"),
            Min => format!("{a} < {b} ? {a} : {b}"),
            Max => format!("{a} > {b} ? {a} : {b}"),
            And => format!("{a} & {b}"),
            Or => format!("{a} | {b}"),
            Xor => format!("{a} ^ {b}"),
            Not => format!("~{a}"),
            Shl => format!("({wide}){a} << ((u32){b} & {mask})"),
            Shr => format!("{a} >> ((u32){b} & {mask})"),
            RotateLeft => format!("{bare} << ({b} & {mask}) | {bare} >> ((0 - {b}) & {mask})"),
            RotateRight => format!("{bare} >> ({b} & {mask}) | {bare} << ((0 - {b}) & {mask})"),
            ReverseBits => format!("__brev{ll}({bare}) >> {padding}"),
            SwapBytes => (0..bits / 8)
                .map(|byte| format!("({bare} >> {} & 255) << {}", 8 * byte, bits - 8 - 8 * byte))
                .collect::<Vec<_>>()
                .join(" | "),
            Pow => format!("enq_math_power(({wide}){a}, {b})"),
            SaturatingAdd => format!(
                "{b} < 0 ? ({sum} > {a} ? {least} : {sum}) : ({sum} < {a} ? {greatest} : {sum})"
            ),
            SaturatingSub => format!(
                "{b} < 0 ? ({difference} < {a} ? {greatest} : {difference}) : ({difference} > {a} ? {least} : {difference})"
            ),
            MulHigh if bits == 64 => {
                format!("__{}mul64hi({a}, {b})", if signed { "" } else { "u" })
            }
            MulHigh => {
                format!("({0}64){a} * ({0}64){b} >> {bits}", if signed { 'i' } else { 'u' })
            }
            CountOnes => return Some(format!("(u32)__popc{ll}({bare})")),
            LeadingZeros => return Some(format!("(u32)(__clz{ll}({bare}) - {padding})")),
            TrailingZeros => {
                return Some(format!("({a} == 0 ? {bits}u : (u32)__clz{ll}(__brev{ll}({bare})))"));
            }
            CheckedStep => {
                return Some(format!(
                    "(enq_check(cx, {a} > 0, {}) ? (u64){a} : ~0ull)",
                    Fault::ZERO_DIVISOR
                ));
            }
            HasRoom => {
                return Some(format!("((u64)(u{bits})(({wide}){b} - ({wide}){a}) >= (u64){c})"));
            }
            _ => return None,
        };
        Some(self.narrow(&value))
    }
}

fn float(op: Numeric, single: bool, [a, b, c]: [&str; 3]) -> Option<String> {
    let (f, own) = if single { ("f", "f32") } else { ("", "f64") };
    let bits = if single {
        format!("__float_as_uint({a})")
    } else {
        format!("(u64)__double_as_longlong({a})")
    };
    let infinity = if single {
        number(&Ty::F32, f32::INFINITY.to_bits().into())
    } else {
        number(&Ty::Float(FloatKind::F64), f64::INFINITY.to_bits())
    };
    let function = match op {
        Add => return Some(format!("({a} + {b})")),
        Sub => return Some(format!("({a} - {b})")),
        Mul => return Some(format!("({a} * {b})")),
        Div => return Some(format!("({a} / {b})")),
        Neg => return Some(format!("(-{a})")),
        MulAdd => return Some(format!("fma{f}({a}, {b}, {c})")),
        Fract => return Some(format!("({a} - trunc{f}({a}))")),
        Signum => return Some(format!("({a} != {a} ? {a} : copysign{f}(({own})1, {a}))")),
        IsNan => return Some(format!("({a} != {a})")),
        IsFinite => return Some(format!("(fabs{f}({a}) < {infinity})")),
        IsInfinite => return Some(format!("(fabs{f}({a}) == {infinity})")),
        IsSignNegative => {
            return Some(format!("(({}){bits} < 0)", if single { "i32" } else { "i64" }));
        }
        ToBits => return Some(bits),
        SinCos => return Some(format!("enq_math_sin_cos({a})")),
        RemEuclid => {
            let rest = format!("fmod{f}({a}, {b})");
            return Some(format!("({rest} < 0 ? {rest} + fabs{f}({b}) : {rest})"));
        }
        DivEuclid => {
            let (rest, quotient) = (format!("fmod{f}({a}, {b})"), format!("trunc{f}({a} / {b})"));
            return Some(format!("({rest} < 0 ? {quotient} + ({b} > 0 ? -1 : 1) : {quotient})"));
        }
        Powi => return Some(format!("enq_math_powi({a}, {b})")),
        ExpApprox | LnApprox | TanhApprox | RecipApprox | RsqrtApprox | SqrtApprox | Exp2Native
        | Log2Native | RecipNative
            if single =>
        {
            return Some(format!("enq_math_{}({a})", op.name()));
        }
        Recip | RecipApprox | RecipNative => return Some(format!("(1 / {a})")),
        RsqrtApprox => "rsqrt",
        SqrtApprox => "sqrt",
        Exp2Native => "exp2",
        Log2Native => "log2",
        ExpApprox => "exp",
        TanhApprox => "tanh",
        Ln | LnApprox => "log",
        Abs => "fabs",
        Min => "fmin",
        Max => "fmax",
        Rem => "fmod",
        RoundTiesEven => "rint",
        ExpM1 => "expm1",
        Ln1p => "log1p",
        Powf => "pow",
        Sqrt | Floor | Ceil | Round | Trunc | Copysign | Exp | Exp2 | Log2 | Log10 | Sin | Cos
        | Tan | Asin | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Cbrt
        | Hypot | Erf | Erfc => op.name(),
        _ => return None,
    };
    Some(if b.is_empty() {
        format!("{function}{f}({a})")
    } else {
        format!("{function}{f}({a}, {b})")
    })
}

/// Computes in `f32` and rounds, but for what only moves bits, or may have an instruction of its own.
fn half(op: Numeric, ty: &Ty, args: &[String]) -> Option<String> {
    let (own, a) = (scalar(ty), args.first()?);
    let with_bits = |bits: String| Some(format!("{own}{{(u16)({bits})}}"));
    match op {
        ToBits => return Some(format!("{a}.bits")),
        IsSignNegative => return Some(format!("({a}.bits >= 0x8000)")),
        Neg => return with_bits(format!("{a}.bits ^ 0x8000")),
        Abs => return with_bits(format!("{a}.bits & 0x7fff")),
        Copysign => {
            return with_bits(format!("({a}.bits & 0x7fff) | ({}.bits & 0x8000)", args.get(1)?));
        }
        Add | Sub | Mul | Min | Max => {
            return Some(format!("enq_{}_halves({a}, {})", op.name(), args.get(1)?));
        }
        _ => {}
    }
    let (wide, tests) = (widened(op, args)?, matches!(op, IsNan | IsFinite | IsInfinite));
    Some(if tests { wide } else { format!("enq_narrow_{own}({wide})") })
}

/// The operation `op` on 16-bit floats, before its result is rounded from `f32`.
pub(super) fn widened(op: Numeric, args: &[String]) -> Option<String> {
    let widen = |(index, arg): (usize, &String)| {
        if op == Powi && index == 1 { arg.clone() } else { format!("enq_widen({arg})") }
    };
    apply(op, &Ty::F32, &args.iter().enumerate().map(widen).collect::<Vec<_>>())
}

/// `value as to`. Floats saturate, and the 16-bit ones go through `f32`.
pub(super) fn cast(from: &Ty, to: &Ty, value: &str) -> String {
    match (from, to) {
        _ if from == to => value.into(),
        _ if is_half(from) => cast(&Ty::F32, to, &format!("enq_widen({value})")),
        _ if is_half(to) => format!("enq_narrow_{}({})", scalar(to), cast(from, &Ty::F32, value)),
        (Ty::Float(_), &Ty::Int { bits, signed }) => {
            let ((least, greatest), float, own) =
                (Integer { bits, signed }.limits(), scalar(from), scalar(to));
            let beyond = 2_f64.powi((bits - u32::from(signed)).cast_signed());
            format!(
                "({value} != {value} ? ({own})0 : {value} <= ({float}){least} ? {least} : {value} >= ({float}){beyond:e} ? {greatest} : ({own}){value})"
            )
        }
        (_, &Ty::Int { bits, signed }) => Integer { bits, signed }.narrow(value),
        _ => format!("({}){value}", scalar(to)),
    }
}

pub(super) fn from_bits(to: &Ty, bits: &str) -> String {
    match to {
        Ty::Float(FloatKind::F32) => format!("__uint_as_float({bits})"),
        Ty::Float(FloatKind::F64) => format!("__longlong_as_double({bits})"),
        _ => format!("{}{{{bits}}}", scalar(to)),
    }
}

/// What a reduction by the operation `op` starts from.
pub(super) fn identity(op: Numeric, ty: &Ty) -> String {
    let from_f32 = |value: f32| cast(&Ty::F32, ty, &number(&Ty::F32, value.to_bits().into()));
    match (op, ty) {
        (Min, &Ty::Int { bits, signed }) => Integer { bits, signed }.limits().1,
        (Max, &Ty::Int { bits, signed }) => Integer { bits, signed }.limits().0,
        (Min, _) => from_f32(f32::INFINITY),
        (Max, _) => from_f32(f32::NEG_INFINITY),
        (And, _) => format!("({})~0ull", scalar(ty)),
        (Mul, _) => cast(&Ty::USIZE, ty, "1"),
        _ => cast(&Ty::USIZE, ty, "0"),
    }
}
