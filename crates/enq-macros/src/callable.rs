//! Parameters that are functions: `impl Fn(..)`, or a generic type with such a bound.
//!
//! The CPU's code keeps those bounds, and is given Rust's closures. The code that builds the IR, and a
//! kernel's launcher, are given other types, so their signatures have the runtime's traits instead.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{FnArg, GenericParam, PathArguments, Signature, Type, TypeParamBound, WherePredicate};

/// The `(A, B) -> R` of a bound.
pub(crate) type Arguments = syn::ParenthesizedGenericArguments;

type Bounds = syn::punctuated::Punctuated<TypeParamBound, syn::Token![+]>;

/// Only `Fn`, `FnMut` and `FnOnce` are written with parentheses.
fn arguments(bound: &TypeParamBound) -> Option<&Arguments> {
    let TypeParamBound::Trait(bound) = bound else { return None };
    match &bound.path.segments.last()?.arguments {
        PathArguments::Parenthesized(arguments) => Some(arguments),
        _ => None,
    }
}

/// Calls `visit` on the innermost parts of the type of each parameter.
fn each_type(inputs: &mut dyn Iterator<Item = &mut FnArg>, visit: &mut dyn FnMut(&mut Type)) {
    fn parts(ty: &mut Type, visit: &mut dyn FnMut(&mut Type)) {
        match ty {
            Type::Reference(syn::TypeReference { elem, .. })
            | Type::Paren(syn::TypeParen { elem, .. })
            | Type::Group(syn::TypeGroup { elem, .. })
            | Type::Array(syn::TypeArray { elem, .. })
            | Type::Slice(syn::TypeSlice { elem, .. }) => parts(elem, visit),
            Type::Tuple(tuple) => tuple.elems.iter_mut().for_each(|part| parts(part, visit)),
            _ => visit(ty),
        }
    }
    for input in inputs {
        if let FnArg::Typed(typed) = input {
            parts(&mut typed.ty, visit);
        }
    }
}

/// Turns each `impl Trait` into a generic parameter, but for functions unless `functions` is set.
pub(crate) fn with_named_types(signature: &Signature, functions: bool) -> Signature {
    let mut named = signature.clone();
    each_type(&mut named.inputs.iter_mut(), &mut |ty| {
        let Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) = &*ty else { return };
        if functions || bounds.iter().all(|bound| arguments(bound).is_none()) {
            let name = format_ident!("Impl{}_", named.generics.params.len(), span = ty.span());
            named.generics.params.push(syn::parse_quote!(#name: #bounds));
            *ty = syn::parse_quote!(#name);
        }
    });
    named
}

/// Replaces each bound `Fn(..)` with what `bound` makes of it.
fn with_bounds(signature: &Signature, bound: &dyn Fn(&Arguments) -> TokenStream) -> Signature {
    let mut changed = signature.clone();
    let change = |bounds: &mut Bounds| {
        for own in bounds {
            if let Some(tokens) = arguments(own).map(bound) {
                *own = TypeParamBound::Verbatim(tokens);
            }
        }
    };
    changed.generics.type_params_mut().for_each(|param| change(&mut param.bounds));
    for predicate in changed.generics.where_clause.iter_mut().flat_map(|own| &mut own.predicates) {
        if let WherePredicate::Type(predicate) = predicate {
            change(&mut predicate.bounds);
        }
    }
    each_type(&mut changed.inputs.iter_mut(), &mut |ty| {
        if let Type::ImplTrait(own) = ty {
            change(&mut own.bounds);
        }
    });
    changed
}

/// The signature for code that builds the IR.
pub(crate) fn traced(signature: &Signature, rt: &TokenStream) -> Signature {
    let mut traced = with_bounds(signature, &|own| {
        let pointer = static_pointer(own.inputs.iter(), &own.output);
        quote!(#rt::ir::Callable<Signature = #pointer>)
    });
    // Each instance is known by its `TypeId`. This code holds no values, so any lifetime will do.
    traced
        .generics
        .type_params_mut()
        .for_each(|param| param.bounds.push(syn::parse_quote!('static)));
    each_type(&mut traced.inputs.iter_mut(), &mut |ty| {
        if let Type::ImplTrait(own) = ty {
            *ty = Type::Verbatim(quote!((#own + 'static)));
        }
    });
    traced
}

/// The signature for the host, which launches a kernel with device functions.
pub(crate) fn launched(signature: &Signature, rt: &TokenStream) -> Signature {
    with_bounds(signature, &|own| device_fn(own.inputs.iter(), &own.output, rt))
}

/// The bound of a device function as a value.
pub(crate) fn device_fn<'a>(
    inputs: impl Iterator<Item = &'a Type> + Clone,
    output: &syn::ReturnType,
    rt: &TokenStream,
) -> TokenStream {
    let pointer = static_pointer(inputs.clone(), output);
    quote!(#rt::function::DeviceFn<Signature = #pointer, OnCpu: ::core::ops::Fn(#(#inputs),*) #output>)
}

/// A function pointer in which every reference is `'static`, as all are while the IR is built.
fn static_pointer<'a>(
    inputs: impl Iterator<Item = &'a Type>,
    output: &syn::ReturnType,
) -> TokenStream {
    fn with_static(tokens: TokenStream) -> TokenStream {
        let (mut done, mut tokens) = (TokenStream::new(), tokens.into_iter().peekable());
        let is = |token: &TokenTree, mark| matches!(token, TokenTree::Punct(own) if own.as_char() == mark);
        while let Some(token) = tokens.next() {
            done.extend(match &token {
                TokenTree::Group(group) => {
                    Group::new(group.delimiter(), with_static(group.stream())).to_token_stream()
                }
                _ if is(&token, '\'') => tokens.next().map(|_| quote!('static)).unwrap_or_default(),
                _ if is(&token, '&') && !tokens.peek().is_some_and(|next| is(next, '\'')) => {
                    quote_spanned!(token.span()=> &'static)
                }
                _ => token.into(),
            });
        }
        done
    }
    with_static(quote!(fn(#(#inputs),*) #output))
}

/// The bound `Fn(..)` of the generic parameter `name`, if it has one.
pub(crate) fn bound_of<'a>(generics: &'a syn::Generics, name: &Ident) -> Option<&'a Arguments> {
    let own = generics.type_params().filter(|param| param.ident == *name).map(|own| &own.bounds);
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let clauses = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(own) if is_named(&own.bounded_ty, name) => Some(&own.bounds),
        _ => None,
    });
    own.chain(clauses).flatten().find_map(arguments)
}

fn is_named(ty: &Type, name: &Ident) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.is_ident(name))
}

/// Whether `ty` is a generic parameter that is a function.
pub(crate) fn is_function(generics: &syn::Generics, ty: &Type) -> bool {
    generics
        .type_params()
        .any(|own| is_named(ty, &own.ident) && bound_of(generics, &own.ident).is_some())
}

pub(crate) fn has_functions(generics: &syn::Generics) -> bool {
    generics.type_params().any(|own| bound_of(generics, &own.ident).is_some())
}

/// Whether `ty` is written with `impl`.
pub(crate) fn has_impl(ty: &Type) -> bool {
    has_word(ty.to_token_stream(), "impl")
}

pub(crate) fn has_word(tokens: TokenStream, word: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => has_word(group.stream(), word),
        token => matches!(token, TokenTree::Ident(own) if own == word),
    })
}

/// The types of the parameters, with a function pointer for each function. All types must be named.
pub(crate) fn example_types(signature: &Signature) -> Vec<Type> {
    let mut inputs = signature.inputs.clone();
    each_type(&mut inputs.iter_mut(), &mut |ty| {
        let name = if let Type::Path(ty) = ty { ty.path.get_ident() } else { None };
        if let Some(own) = name.and_then(|name| bound_of(&signature.generics, name)) {
            *ty = Type::Verbatim(quote!(fn #own));
        }
    });
    types(crate::attributes::kept(&inputs))
}

pub(crate) fn types(inputs: Vec<&FnArg>) -> Vec<Type> {
    let ty = |input: &FnArg| match input {
        FnArg::Typed(syn::PatType { ty, .. }) | FnArg::Receiver(syn::Receiver { ty, .. }) => {
            (**ty).clone()
        }
    };
    inputs.into_iter().map(ty).collect()
}

/// The generic parameters as arguments. Those that are functions are left for rustc to infer.
pub(crate) fn turbofish(generics: &syn::Generics) -> TokenStream {
    let arguments = generics.params.iter().map(|param| match param {
        GenericParam::Type(param) if bound_of(generics, &param.ident).is_some() => quote!(_),
        GenericParam::Type(param) => param.ident.to_token_stream(),
        GenericParam::Const(param) => param.ident.to_token_stream(),
        GenericParam::Lifetime(param) => param.lifetime.to_token_stream(),
    });
    quote!(::<#(#arguments),*>)
}
