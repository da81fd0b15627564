//! Types of operands with which each of the language's methods compiles.
//!
//! Where a method of the program's answers a call, the code for the language's is still there, and
//! needs some types. An operation that has none here cannot share its name with a program's method.

use proc_macro2::TokenStream;
use quote::quote;

use super::builtin::{self, listed};
use super::numeric::{NUMERIC, VECTOR};
use crate::hir::{CpuForm, Op};

/// The types of the receiver and the arguments of a method.
pub(super) fn of(op: &Op, rt: &TokenStream) -> Option<Vec<TokenStream>> {
    let CpuForm::Runtime { path, .. } = &op.form else { return None };
    let (name, path) = (op.name.as_str(), path.to_string());
    let [float, signed, word, index] = [quote!(f32), quote!(i32), quote!(u32), quote!(usize)]
        .map(|ty| quote!(::core::primitive::#ty));
    let (vector, mask) = (quote!(#rt::Vec3<#float>), quote!(#rt::Mask<#rt::W3>));
    let (atomic, order) = (quote!(#rt::Atomic<#word>), quote!(#rt::MemoryOrder));
    let matrix = quote!(&#rt::MatrixSlice<#float>);
    let entries = NUMERIC.iter().chain(&VECTOR).flat_map(|own| own.methods.split_whitespace());
    let entry = entries.into_iter().find(|entry| entry.split('(').next() == Some(name));
    let operands = entry.map(|entry| 1 + entry.matches(['(', ',']).count());
    Some(match name {
        "cast" if path.starts_with("VecN") => return None,
        "cast" => vec![float],
        "len" | "is_empty" => vec![quote!(&[#float; 1])],
        "is_some" | "is_none" => vec![quote!(&::core::option::Option<&#float>)],
        "rows" | "cols" | "transposed" => vec![matrix],
        "size" | "row" | "column" => vec![matrix, index],
        "powi" => vec![float, signed],
        "swizzle" => vec![vector, quote!([#index; 2])],
        "concat_swizzle" => vec![vector.clone(), vector, quote!([#index; 2])],
        "select" => vec![mask, vector.clone(), vector],
        "any" | "all" => vec![mask],
        "to_array" => vec![vector],
        "load" => vec![atomic, order],
        "scoped" => vec![atomic, quote!(#rt::MemoryScope)],
        "compare_and_swap" => vec![atomic, word.clone(), word, order],
        _ if builtin::is_atomic(op) => vec![atomic, word, order],
        // These are methods with `wrapping_` before their names.
        _ if listed("add sub mul div rem shl shr", name) => vec![word; 2],
        _ if path.starts_with("VecN") => vec![vector; operands?],
        _ if path.contains("IntLanes") => vec![word; operands?],
        _ => vec![float; operands?],
    })
}

/// The type on which a function is called with so many arguments, and then the types of those. It is
/// `None` if the language's function takes another number.
pub(super) fn on_type(op: &Op, args: usize, rt: &TokenStream) -> Option<Vec<TokenStream>> {
    let [float, double, word] =
        [quote!(f32), quote!(f64), quote!(u32)].map(|ty| quote!(::core::primitive::#ty));
    let (vector, complex) = (quote!(#rt::Vec3<#float>), quote!(#rt::Complex<#float>));
    let (owner, types) = match &op.form {
        CpuForm::OnType { function, .. } => match (function.to_string().as_str(), args) {
            ("new", 2) | ("from_polar" | "from_parts", _) => (complex, vec![float; 2]),
            ("new", 1) => {
                (quote!(#rt::assembled::Ptr<#float>), vec![quote!(::core::primitive::u64)])
            }
            ("new", 4) => (quote!(#rt::Vec4<#float>), vec![float; 4]),
            ("new", _) => (vector, vec![float; 3]),
            ("splat", _) => (vector, vec![float]),
            ("from_array", _) => (vector, vec![quote!([#float; 3])]),
            ("from_f64", _) => (float, vec![double]),
            ("from_bits", _) => (float, vec![word]),
            ("from_f32", _) => (float.clone(), vec![float]),
            _ => (complex, vec![float]),
        },
        _ => of(op, rt).map(|types| (types[0].clone(), types))?,
    };
    (types.len() == args)
        .then(|| [vec![quote!(::core::marker::PhantomData<#owner>)], types].concat())
}

/// The runtime's trait for the types that have `op`, which only looks at its receiver.
pub(super) fn inspected(op: &Op) -> TokenStream {
    match op.name.as_str() {
        "len" | "is_empty" => quote!(Length),
        "is_some" | "is_none" => quote!(Optional),
        _ => quote!(method::Shaped<N>),
    }
}
