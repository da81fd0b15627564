//! The operations on numbers, vectors and masks. The lowering and the manual both read these tables.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use super::builtin::listed;
use crate::hir::{CpuForm, Op};

/// Some operations that one trait or type of the runtime has.
pub(super) struct Family {
    /// The path of that trait or type, from the runtime's module.
    owner: &'static str,
    /// What has them, in the manual's words. Operators and the parts of loops are no methods, and have none.
    pub(super) receivers: &'static str,
    /// Each name, followed by its arguments in parentheses if it has any.
    pub(super) methods: &'static str,
}

const fn family(owner: &'static str, receivers: &'static str, methods: &'static str) -> Family {
    Family { owner, receivers, methods }
}

/// The operations of the IR's family `Numeric`.
pub(super) const NUMERIC: [Family; 13] = [
    family("ops::Arithmetic", "", "add sub mul div"),
    family("ops::Remainder", "", "rem"),
    family("ops::Bitwise", "", "and or xor"),
    family("ops::Shift", "", "shl shr"),
    family("ops::Number", "", "neg"),
    family("ops::Bits", "", "not"),
    family("ops::Int", "", "succ pred checked_step has_room chunk_end chunk_start advance retreat"),
    family("ops", "every `Number`", "mul_add(a,b)"),
    family(
        "ops::RealLanes",
        "integers, floats, and their vectors",
        "abs signum min(b) max(b) clamp(low,high) div_euclid(b) rem_euclid(b)",
    ),
    family(
        "ops::IntLanes",
        "integers, and their vectors",
        "count_ones leading_zeros trailing_zeros reverse_bits swap_bytes rotate_left(n) rotate_right(n) \
         pow(n) div_ceil(b) saturating_add(b) saturating_sub(b) mul_high(b)",
    ),
    family(
        "ops::FloatLanes",
        "floats, and their vectors",
        "floor ceil round round_ties_even trunc fract copysign(sign) is_sign_negative to_bits exp2 exp_m1 \
         log2 log10 ln_1p sin_cos asin acos atan atan2(x) asinh acosh atanh cbrt hypot(b) erf erfc \
         exp_approx ln_approx tanh_approx recip_approx rsqrt_approx sqrt_approx \
         exp2_native log2_native recip_native",
    ),
    family(
        "ops::Elementary",
        "floats, their vectors, and complex numbers",
        "sqrt recip exp ln powi(n) powf(x) sin cos tan sinh cosh tanh is_nan is_finite is_infinite",
    ),
    family(
        "ops::ComplexField",
        "floats and complex numbers",
        "re im conj inv norm norm_sqr l1_norm arg to_polar scale(x) unscale(x)",
    ),
];

/// The operations of the IR's family `VectorOp`, and two that it shares with other types.
pub(super) const VECTOR: [Family; 5] = [
    family(
        "VecN",
        "vectors",
        "cast sum product min_element max_element dot(b) length_squared swizzle(indices) \
         concat_swizzle(b,indices) simd_eq(b) simd_ne(b) simd_lt(b) simd_le(b) simd_gt(b) simd_ge(b)",
    ),
    family("VecN", "vectors of floats", "length normalize"),
    family("VecN", "`Vec3`", "cross(b)"),
    family("Mask", "masks", "select(then,otherwise) any all"),
    family("associated::FromLanes", "vectors and masks", "to_array"),
];

/// The operations that can fault.
const FAULTING: &str = "div rem div_ceil div_euclid rem_euclid checked_step";
/// The operations that are also methods with `wrapping_` before their names.
pub(super) const WRAPPING: &str = "add sub mul div rem neg shl shr abs pow";
/// Those of them that are functions of their own, because the operator's result may have another type.
const WRAPPING_OPERATORS: Family = family("ops::wrapping", "", "add sub mul div rem");
/// The methods that are casts.
pub(super) const CONVERSIONS: &str = "to_f32 to_f64";

/// The functions without a receiver, after the types that have them.
pub(super) const ON_TYPES: [(&str, &str); 6] = [
    ("integers and floats", "from_f32(x) from_f64(x)"),
    ("floats, and their vectors", "from_bits(bits)"),
    ("floats and complex numbers", "from_parts(re,im) from_real(re)"),
    ("`Complex`", "cis(angle) from_polar(radius,angle)"),
    ("`Complex`, `Vec2`, `Vec3` and `Vec4`", "new(..)"),
    ("vectors and masks", "splat(x) from_array(lanes)"),
];
/// Those of them that belong to the IR's family `Numeric`.
const CONSTRUCTORS: &str = "cis from_polar from_parts from_real";

/// Whether `name` is among these names, each of which may be followed by arguments.
fn has(methods: &str, name: &str) -> bool {
    methods.split_whitespace().any(|entry| entry.split('(').next() == Some(name))
}

pub(super) fn is_on_type(name: &str) -> bool {
    ON_TYPES.iter().any(|(_, functions)| has(functions, name))
}

fn find<'f>(families: &'f [Family], name: &str) -> Option<&'f Family> {
    families.iter().find(|family| has(family.methods, name))
}

impl Family {
    fn op(&self, name: &str, span: Span, generics: Option<TokenStream>) -> Op {
        let path = self.owner.split("::").chain([name]).map(|part| Ident::new(part, span));
        let path = quote_spanned!(span=> #(#path)::* #generics);
        Op::pure(name, CpuForm::Runtime { path, faults: listed(FAULTING, name) })
    }
}

/// Any operation on numbers, whether it is a method or not.
pub(super) fn operation(name: &str, span: Span) -> Option<Op> {
    Some(find(&NUMERIC, name)?.op(name, span, None))
}

/// A method of numbers.
pub(super) fn method(name: &str, span: Span) -> Option<Op> {
    match name.strip_prefix("wrapping_") {
        Some(name) if has(WRAPPING_OPERATORS.methods, name) => {
            Some(WRAPPING_OPERATORS.op(name, span, None))
        }
        Some(name) => operation(name, span).filter(|_| listed(WRAPPING, name)),
        None => find(&NUMERIC, name)
            .filter(|family| !family.receivers.is_empty())
            .map(|family| family.op(name, span, None)),
    }
}

/// A method that only vectors or masks have.
pub(super) fn vector_method(name: &str, span: Span, generics: Option<TokenStream>) -> Option<Op> {
    Some(find(&VECTOR, name)?.op(name, span, generics))
}

/// Whether a call of `name` on a type, such as `Complex::conj(z)`, may leave out the type's generic
/// arguments.
pub(super) fn is_of_generic_type(name: &str) -> bool {
    name == "mul_add" || find(&NUMERIC, name).is_some_and(|own| own.owner == "ops::ComplexField")
}

/// The variant of the IR's `Op`, and the enum within it, that hold the operation `name`.
pub(super) fn family_in_ir(name: &str) -> Option<(TokenStream, TokenStream)> {
    let (variant, family) = match name {
        "cast" | "to_array" => return None,
        _ if find(&NUMERIC, name).is_some() || listed(CONSTRUCTORS, name) => ("Numeric", "Numeric"),
        _ => find(&VECTOR, name).map(|_| ("Vector", "VectorOp"))?,
    };
    let (variant, family) = (format_ident!("{variant}"), format_ident!("{family}"));
    Some((quote!(#variant), quote!(#family)))
}
