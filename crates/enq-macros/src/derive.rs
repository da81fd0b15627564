//! `#[derive(KernelType)]`, for structs and for enums without fields.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Data, DeriveInput, Fields, Meta, Token};

use crate::hir::private;
use crate::options::Options;
use crate::print::{field_witness, member_name};
use crate::refuse;

const INTEGERS: [&str; 8] = ["u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];

/// The path of the runtime module, which the derive's `attribute` may give.
pub(crate) fn runtime(input: &DeriveInput, attribute: &str) -> syn::Result<TokenStream> {
    let options = input.attrs.iter().find(|attr| attr.path().is_ident(attribute));
    let options = options.map(syn::Attribute::parse_args).transpose()?;
    Ok(Options::parse(options.unwrap_or_default())?.runtime())
}

/// The methods by which kernel code confirms that a field is the struct's own.
pub(crate) fn field_witnesses(input: &DeriveInput, fields: &Fields) -> TokenStream {
    let (name, (generics, arguments, clause)) = (&input.ident, input.generics.split_for_impl());
    let witnesses = fields.members().map(|member| field_witness(&member));
    let visibilities = fields.iter().map(|field| &field.vis);
    quote! {
        #[allow(dead_code, non_snake_case, unreachable_pub, clippy::all, clippy::pedantic)]
        impl #generics #name #arguments #clause {#(
            #[doc(hidden)]
            #visibilities fn #witnesses(&self) -> ::core::marker::PhantomData<Self> {
                ::core::marker::PhantomData
            }
        )*}
    }
}

pub(crate) fn expand(tokens: TokenStream) -> syn::Result<TokenStream> {
    let mut input: DeriveInput = syn::parse2(tokens)?;
    let rt = runtime(&input, "kernel_type")?;
    if let Some(lifetime) = input.generics.lifetimes().next() {
        return refuse(
            lifetime,
            "a `KernelType` is plain data: for a struct that holds slices, derive `KernelParam` instead",
        );
    }
    let mut reprs = Vec::new();
    for attr in input.attrs.iter().filter(|attr| attr.path().is_ident("repr")) {
        reprs.extend(attr.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated)?);
    }
    let repr = |names: &[&str]| {
        reprs.iter().find(|repr| names.iter().any(|name| repr.path().is_ident(name)))
    };

    for param in input.generics.type_params_mut() {
        param.bounds.push(syn::parse_quote!(#rt::KernelType));
    }
    let (name, (generics, arguments, clause)) = (&input.ident, input.generics.split_for_impl());
    let [a, b] = ["a", "b"].map(|name| private(name, Span::call_site()));
    let (ty, constant, zero, extra) = match &input.data {
        Data::Struct(data) => {
            if repr(&["C", "transparent"]).is_none()
                || repr(&["packed"]).is_some()
                || data.fields.is_empty()
            {
                return refuse(
                    name,
                    "a struct in kernel code needs `#[repr(C)]`, not packed, and at least one field, so that a GPU lays it out alike",
                );
            }
            let (members, types): (Vec<_>, Vec<_>) =
                data.fields.members().zip(data.fields.iter().map(|field| &field.ty)).unzip();
            let (text, names) = (name.to_string(), members.iter().map(member_name));
            let ty = quote!(#rt::ir::Ty::structure::<Self>(#text, &[#((#names, <#types as #rt::ir::Typed>::ty)),*]));
            (
                ty,
                quote!(#rt::ir::Constant::Parts(::std::vec![#(#rt::ir::Typed::constant(&self.#members)),*])),
                quote!(Self { #(#members: #rt::Owned::__zero()),* }),
                field_witnesses(&input, &data.fields),
            )
        }
        Data::Enum(data) => {
            if let Some(variant) =
                data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit))
            {
                return refuse(
                    &variant.fields,
                    "an enum in kernel code has no fields: put them in a struct beside it",
                );
            }
            let Some(integer) = repr(&INTEGERS) else {
                return refuse(
                    name,
                    "an enum in kernel code needs an integer representation: add `#[repr(u32)]`",
                );
            };
            let integer = quote!(::core::primitive::#integer);
            let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
            let first = variants.first();
            let zero = quote!(#(if Self::#variants as #integer == 0 { Self::#variants } else)* { Self::#first });
            let extra = quote! {
                ::core::assert!(
                    ::core::mem::size_of::<#name>() == ::core::mem::size_of::<#integer>(),
                    "an enum in kernel code is only its integer: remove `align`",
                );
                unsafe impl #rt::NoUninit for #name {}
                impl #rt::ops::Comparable for #name {
                    #[inline(always)]
                    fn equal(#a: Self, #b: Self) -> ::core::primitive::bool {
                        #a as #integer == #b as #integer
                    }

                    fn __is_by_value() -> ::core::primitive::bool {
                        use #rt::methods::NoEquality as _;
                        #rt::methods::Variants(&[#(Self::#variants),*]).are_distinct()
                    }
                }
                impl #rt::ops::Castable for #name {
                    #[inline(always)]
                    fn cast<U: #rt::ops::Real>(#a: Self) -> U {
                        #rt::ops::Castable::cast(#a as #integer)
                    }
                }
            };
            (
                quote!(<#integer as #rt::ir::Typed>::ty()),
                quote!(#rt::ir::Typed::constant(&(*self as #integer))),
                zero,
                extra,
            )
        }
        Data::Union(data) => {
            return refuse(
                data.union_token,
                "kernel code has no unions: use `to_bits` and `from_bits`",
            );
        }
    };
    Ok(quote! {
        #[allow(clippy::undocumented_unsafe_blocks)]
        const _: () = {
            unsafe impl #generics #rt::ir::Typed for #name #arguments #clause {
                fn ty() -> #rt::ir::Ty {
                    #ty
                }

                fn constant(&self) -> #rt::ir::Constant {
                    #constant
                }
            }

            impl #generics #rt::Owned for #name #arguments #clause {
                #[inline(always)]
                fn __zero() -> Self {
                    #zero
                }
            }

            unsafe impl #generics #rt::KernelType for #name #arguments #clause {}

            #extra
        };
    })
}
