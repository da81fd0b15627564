//! The operators, methods and functions that the language has.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;

use super::numeric;
use crate::hir::{Check, CpuForm, Expr, Level, Op, Receiver};
use crate::print::member_name;
use crate::refuse;

const COMPARISONS: &str = "eq ne lt le gt ge";
/// Methods that only look at their receiver.
pub(super) const INSPECTING: &str = "len is_empty is_some is_none";
pub(super) const ATOMIC: &str = "scoped load store swap compare_and_swap fetch_add fetch_sub fetch_min fetch_max fetch_and fetch_or fetch_xor";

/// An index past every argument, for a result that depends on none of them.
const NONE: usize = usize::MAX;

/// The methods of `Item` and `Group`: how the result varies, and who must call them together.
pub(super) const POSITIONAL: [(&str, (Level, usize), Option<Level>); 13] = [
    (
        "global_size group_size group_count group_len sub_group_size sub_group_count",
        (Level::Root, 1),
        None,
    ),
    ("group_id group_index", (Level::WorkGroup, 1), None),
    ("sub_group_id", (Level::SubGroup, 1), None),
    ("global_id global_index local_id local_index lane item", (Level::WorkItem, 1), None),
    ("root_barrier", (Level::Root, NONE), Some(Level::Root)),
    ("barrier reduce any all", (Level::WorkGroup, NONE), Some(Level::WorkGroup)),
    ("broadcast", (Level::WorkGroup, 2), Some(Level::WorkGroup)),
    ("inclusive_scan exclusive_scan", (Level::WorkItem, 1), Some(Level::WorkGroup)),
    (
        "sub_group_barrier sub_group_reduce sub_group_any sub_group_all",
        (Level::SubGroup, NONE),
        Some(Level::SubGroup),
    ),
    ("ballot", (Level::SubGroup, NONE), Some(Level::SubGroup)),
    (
        "sub_group_inclusive_scan sub_group_exclusive_scan",
        (Level::WorkItem, 1),
        Some(Level::SubGroup),
    ),
    ("sub_group_broadcast", (Level::SubGroup, 2), Some(Level::SubGroup)),
    ("shuffle shuffle_up shuffle_down shuffle_xor", (Level::WorkItem, 1), Some(Level::SubGroup)),
];

pub(super) fn listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|entry| entry == name)
}

/// A function of the runtime that cannot fault.
fn runtime(name: &str, path: impl ToTokens) -> Op {
    Op::pure(name, CpuForm::Runtime { path: path.to_token_stream(), faults: false })
}

/// One of the runtime's operations, which the lowering itself asks for by name.
pub(super) fn operator(name: &str, span: Span) -> Op {
    let function = Ident::new(name, span);
    numeric::operation(name, span).unwrap_or_else(|| match name {
        _ if listed(COMPARISONS, name) => runtime(name, quote_spanned!(span=> ops::#function)),
        "check_faults" | "check_faults_if_wide" => Op::pure(name, CpuForm::FaultCheck),
        _ => runtime(name, function),
    })
}

/// The operation of a binary or compound-assignment operator; `None` for `&&` and `||`.
pub(super) fn binary(symbol: &str, span: Span) -> Option<Op> {
    let name = match symbol {
        "==" => "eq",
        "!=" => "ne",
        "<" => "lt",
        "<=" => "le",
        ">" => "gt",
        ">=" => "ge",
        _ => match symbol.trim_end_matches('=') {
            "+" => "add",
            "-" => "sub",
            "*" => "mul",
            "/" => "div",
            "%" => "rem",
            "&" => "and",
            "|" => "or",
            "^" => "xor",
            "<<" => "shl",
            ">>" => "shr",
            _ => return None,
        },
    };
    Some(operator(name, span))
}

pub(super) fn cast(to: impl ToTokens, span: Span) -> Op {
    Op::pure(
        "cast",
        CpuForm::Runtime { path: quote_spanned!(span=> ops::cast::<_, #to>), faults: false },
    )
}

/// The runtime's `ir::Op` for `op`, which has so many operands.
pub(crate) fn in_ir(op: &Op, operands: usize, rt: &TokenStream) -> TokenStream {
    let members = match &op.form {
        CpuForm::Struct(_, members) => Some(members.iter().map(member_name).collect::<Vec<_>>()),
        CpuForm::Constructor(_) => Some((0..operands).map(|index| index.to_string()).collect()),
        _ => None,
    };
    if let Some(members) = members {
        return quote!(#rt::ir::Op::MakeStruct(&[#(#members),*]));
    }
    let name = match op.name.as_str() {
        "new" => "make",
        "receiver" => "identity",
        "atomic" => "atomic_at",
        name => name,
    };
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let variant = format_ident!("{}", name.split('_').map(capitalised).collect::<String>());
    if super::is_part(op) {
        return quote!(#rt::ir::PartOp::#variant);
    }
    let (outer, family) = match name {
        _ if super::matrix::is_method(name) => (quote!(Matrix), quote!(MatrixOp)),
        _ if op.sync.is_some() => (quote!(Collective), quote!(Collective)),
        _ if listed(COMPARISONS, name) => (quote!(Compare), quote!(Relation)),
        _ if listed(ATOMIC, name) => (quote!(Atomic), quote!(AtomicOp)),
        _ if POSITIONAL.iter().any(|(list, _, sync)| sync.is_none() && listed(list, name)) => {
            (quote!(Position), quote!(Position))
        }
        _ => match numeric::family_in_ir(name) {
            Some(found) => found,
            None => return quote!(#rt::ir::Op::#variant),
        },
    };
    quote!(#rt::ir::Op::#outer(#rt::ir::#family::#variant))
}

pub(crate) fn is_atomic(op: &Op) -> bool {
    listed(ATOMIC, &op.name)
}

/// Whether `op` has no effect, and costs less than keeping its result in memory.
pub(crate) fn is_cheap(op: &Op, args: &[Expr]) -> bool {
    // A method of the program's with such a name could do anything.
    if op.choice().is_some() {
        return false;
    }
    let name = op.name.as_str();
    listed("add sub mul neg and or xor not shl shr min max cast", name)
        || listed(COMPARISONS, name)
        || listed("div rem", name) && args.last().is_some_and(Expr::is_constant)
        || POSITIONAL.iter().any(|(list, _, sync)| sync.is_none() && listed(list, name))
}

pub(crate) fn inspects(op: &Op) -> bool {
    listed(INSPECTING, &op.name) || super::is_part(op) && listed(super::parts::METHODS, &op.name)
}

pub(super) fn is_ordering(name: &str) -> bool {
    listed("min max clamp", name)
}

/// Adds to `op` the check that Rust resolves the method `name`, with `args` arguments, to it.
fn checked(op: Op, name: &str, span: Span, args: usize) -> Op {
    Op { checks: vec![Check::Method(Ident::new(name, span), args, Receiver::Operand)], ..op }
}

/// A method of numbers, with so many arguments beside its receiver.
pub(super) fn named_numeric(name: &str, span: Span, args: usize) -> Option<Op> {
    numeric::method(name, span).map(|op| checked(op, name, span, args))
}

pub(super) fn method(call: &syn::ExprMethodCall, args: usize, on_group: bool) -> syn::Result<Op> {
    let (name, span) = (call.method.unraw().to_string(), call.method.span());
    if let Some(generics) =
        call.turbofish.as_ref().filter(|_| !listed("local cast", &name) && !on_group)
    {
        return refuse(
            generics,
            "the kernel language's methods have no generic arguments here: remove them",
        );
    }
    if on_group && let Some(op) = super::matrix::method(call) {
        return Ok(op);
    }
    let method_of = |owner: &str| {
        let (owner, method, generics) = (Ident::new(owner, span), &call.method, &call.turbofish);
        runtime(&name, quote_spanned!(span=> #owner::#method #generics))
    };
    // A mask has `any` and `all` too, without an argument.
    let generics = call.turbofish.as_ref().map(ToTokens::to_token_stream);
    if let Some(op) = numeric::vector_method(&name, span, generics)
        && !on_group
        && (args == 0 || !listed("any all", &name))
    {
        return Ok(checked(op, &name, span, args));
    }
    let positional = POSITIONAL.iter().find(|(list, ..)| listed(list, &name));
    let op = match (name.as_str(), positional) {
        ("local", _) if on_group => Op {
            variance: (Level::WorkItem, 0),
            ..Op::pure("local", CpuForm::LocalMemory(call.turbofish.clone()))
        },
        (_, Some(&(_, variance, sync))) if on_group || name.starts_with("global_") => {
            Op { variance, sync, ..method_of(if on_group { "Group" } else { "Item" }) }
        }
        ("local", _) | (_, Some(_)) => {
            return refuse(
                &call.method,
                format!(
                    "`{name}` is a method of the function's `Group` parameter: call it on that"
                ),
            );
        }
        _ if listed(INSPECTING, &name) => operator(&name, span),
        _ if listed(super::parts::METHODS, &name) => super::parts::op(&name, span),
        _ if listed(numeric::CONVERSIONS, &name) => {
            let to = format_ident!("{}", name.trim_start_matches("to_"));
            cast(quote!(::core::primitive::#to), span)
        }
        ("atomic", _) => {
            let path = quote_spanned!(span=> Shared::checked_atomic);
            let op = Op::pure(&name, CpuForm::Runtime { path, faults: true });
            Op { variance: (Level::WorkItem, 0), ..op }
        }
        _ if listed(ATOMIC, &name) => Op { variance: (Level::WorkItem, 0), ..method_of("Atomic") },
        _ => match named_numeric(&name, span, args) {
            Some(op) => op,
            None if listed("iter iter_mut into_iter enumerate zip map fold", &name) => {
                return refuse(
                    &call.method,
                    "kernel code has no iterators: write `for i in 0..x.len()`",
                );
            }
            None if listed("get set get_unchecked", &name) => {
                return refuse(
                    &call.method,
                    "write `x[i]` or `x[i] = value`: indices are always checked",
                );
            }
            None if listed("unwrap expect unwrap_or", &name) => {
                return refuse(
                    &call.method,
                    "write `if let Some(x) = ..`, or `let Some(x) = .. else { return }`",
                );
            }
            None => {
                return refuse(
                    &call.method,
                    format!(
                        "the kernel language has no method `{name}`: write a `#[device_fn]`, and call it as a function"
                    ),
                );
            }
        },
    };
    // A `Group` is never behind a reference, so its own methods come first.
    Ok(if on_group { op } else { checked(op, &name, span, args) })
}

/// The operation `name`, which the runtime's `function` does for the type `owner`.
pub(super) fn of_type(name: &str, function: &str, owner: &TokenStream, span: Span) -> Op {
    Op::pure(name, CpuForm::OnType { function: Ident::new(function, span), owner: owner.clone() })
}

/// A function without a receiver, such as `T::from_f64`.
pub(super) fn on_type(name: &str, owner: &TokenStream, span: Span) -> Option<Op> {
    let op = if listed("from_f32 from_f64", name) { "cast" } else { name };
    numeric::is_on_type(name).then(|| of_type(op, name, owner, span))
}
