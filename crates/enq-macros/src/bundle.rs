//! `#[derive(KernelParam)]`, for structs that hold slices; and the types by which the runtime tells
//! the kind of a parameter that the macro does not know by its spelling.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Fields, GenericParam, Type};

use crate::derive::{field_witnesses, runtime};
use crate::hir::private;
use crate::print::{member_name, nest};
use crate::refuse;
use crate::signature::bare;

/// The type that implements the runtime's `KernelParam` for a parameter or a field of type `ty`. If
/// `may_elide`, the type may leave out lifetimes.
pub(crate) fn stand_in(ty: &Type, may_elide: bool, rt: &TokenStream) -> TokenStream {
    match bare(ty) {
        Type::Tuple(tuple) if !tuple.elems.is_empty() => {
            let parts = tuple.elems.iter().map(|part| stand_in(part, may_elide, rt));
            quote!(#rt::kinds::Tuple<(#(#parts,)*)>)
        }
        Type::Array(syn::TypeArray { elem, len, .. }) => {
            let element = stand_in(elem, may_elide, rt);
            quote!(<#element as #rt::KernelParam>::Array<{ #len }>)
        }
        _ if may_elide => with_static_lifetimes(ty, rt),
        _ => ty.to_token_stream(),
    }
}

/// `ty`, with `'static` for the lifetimes that it leaves out.
pub(crate) fn with_static_lifetimes(ty: &Type, rt: &TokenStream) -> TokenStream {
    quote_spanned!(ty.span()=> #rt::kinds::Static<fn(&'static ()) -> #ty>)
}

/// `tokens` with every lifetime replaced by `'static`.
fn without_lifetimes(tokens: TokenStream) -> TokenStream {
    let mut follows_quote = false;
    let replace = |token| {
        let is_quote = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '\'');
        match (token, std::mem::replace(&mut follows_quote, is_quote)) {
            (TokenTree::Ident(name), true) => Ident::new("static", name.span()).into(),
            (TokenTree::Group(group), _) => {
                let mut inner = Group::new(group.delimiter(), without_lifetimes(group.stream()));
                inner.set_span(group.span());
                TokenTree::from(inner)
            }
            (token, _) => token,
        }
    };
    tokens.into_iter().map(replace).collect()
}

pub(crate) fn expand(tokens: TokenStream) -> syn::Result<TokenStream> {
    let mut input: DeriveInput = syn::parse2(tokens)?;
    let rt = runtime(&input, "kernel_param")?;
    let fields = match &input.data {
        Data::Struct(data) if !data.fields.is_empty() => data.fields.clone(),
        _ => return refuse(&input.ident, "only a struct with fields can derive `KernelParam`"),
    };
    for param in input.generics.type_params_mut() {
        param.bounds.push(syn::parse_quote!(#rt::KernelType));
        param.bounds.push(syn::parse_quote!(#rt::Element));
    }
    let (name, (generics, arguments, clause)) = (&input.ident, input.generics.split_for_impl());
    let (members, types): (Vec<_>, Vec<_>) =
        fields.members().zip(fields.iter().map(|field| &field.ty)).unzip();
    let (text, names) = (name.to_string(), members.iter().map(member_name));
    let (witnesses, for_launches) =
        (field_witnesses(&input, &fields), launched(&input, &fields, &rt)?);
    let arguments_struct = arguments_struct(&input, &fields);
    Ok(quote! {
        #arguments_struct

        #[allow(clippy::undocumented_unsafe_blocks, unused_braces, private_interfaces)]
        const _: () = {
            unsafe impl #generics #rt::ir::Typed for #name #arguments #clause {
                fn ty() -> #rt::ir::Ty {
                    #rt::ir::Ty::loose(#text, ::std::vec![#((#names, <#types as #rt::ir::Typed>::ty())),*])
                }
            }

            impl #generics #rt::Owned for #name #arguments #clause {
                #[inline(always)]
                fn __zero() -> Self {
                    Self { #(#members: #rt::Owned::__zero()),* }
                }
            }

            impl #generics #rt::ops::Literal for #name #arguments #clause {}

            #witnesses
            #for_launches
        };
    })
}

fn arguments_name(input: &DeriveInput) -> Ident {
    format_ident!("{}Args", input.ident.unraw(), span = input.ident.span())
}

/// A generic parameter for the argument of each field.
fn argument_types(fields: &Fields) -> Vec<Ident> {
    (0..fields.len()).map(|index| format_ident!("Field{index}")).collect()
}

/// The struct that the launcher takes. It has the same fields, of any types.
fn arguments_struct(input: &DeriveInput, fields: &Fields) -> TokenStream {
    let (vis, name, generics) = (&input.vis, arguments_name(input), argument_types(fields));
    let doc = format!("What a kernel's launcher takes for a [`{}`].", input.ident.unraw());
    let declared = fields.iter().zip(&generics).map(|(field, ty)| {
        let docs = field.attrs.iter().filter(|attr| attr.path().is_ident("doc"));
        let (vis, name) = (&field.vis, field.ident.iter());
        quote!(#(#docs)* #vis #(#name:)* #ty)
    });
    let body = match fields {
        Fields::Named(_) => quote!({ #(#declared),* }),
        _ => quote!((#(#declared),*);),
    };
    quote! {
        #[doc = #doc]
        #[derive(::core::clone::Clone, ::core::marker::Copy, ::core::fmt::Debug)]
        #[allow(dead_code)]
        #vis struct #name<#(#generics),*> #body
    }
}

/// The implementations that make the struct, with `'static` for its lifetimes, a kernel's parameter.
fn launched(input: &DeriveInput, fields: &Fields, rt: &TokenStream) -> syn::Result<TokenStream> {
    let (name, (_, arguments, clause)) = (&input.ident, input.generics.split_for_impl());
    let (own, clause) = (quote!(#name #arguments), without_lifetimes(clause.to_token_stream()));
    let (own, args) = (without_lifetimes(own), arguments_name(input));
    let generics = input.generics.params.iter().filter_map(|param| match param {
        GenericParam::Lifetime(_) => None,
        GenericParam::Type(syn::TypeParam { ident, bounds, .. }) => Some(quote!(#ident: #bounds,)),
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => Some(quote!(const #ident: #ty,)),
    });
    let generics = without_lifetimes(generics.collect());
    let part = |field: &syn::Field| {
        let ty = syn::parse2(without_lifetimes(field.ty.to_token_stream()))?;
        Ok(stand_in(&ty, false, rt))
    };
    let parts = fields.iter().map(part).collect::<syn::Result<Vec<_>>>()?;
    let (members, given) = (fields.members().collect::<Vec<_>>(), argument_types(fields));
    let values: Vec<_> = (0..parts.len())
        .map(|index| private(&format!("field{index}"), Span::call_site()))
        .collect();
    let list = nest(parts.iter().map(|part| quote!(#rt::kinds::Of<#part>)));
    let pattern = nest(values.iter().map(ToTokens::to_token_stream));
    let bound = parts.iter().zip(&members);
    let bound = nest(bound.map(|(part, member)| quote!(#rt::kinds::given::<#part>(self.#member))));
    Ok(quote! {
        unsafe impl<#generics> #rt::Fields for #own #clause {
            type List = #list;
            type Whole = Self;

            #[inline(always)]
            fn assemble(#pattern: <Self::List as #rt::param::Param>::Item) -> Self {
                Self { #(#members: #values),* }
            }
        }

        unsafe impl<#generics> #rt::KernelParam for #own #clause {
            type Kind = #rt::Struct<Self>;
            type Array<const __LEN: ::core::primitive::usize> = #rt::kinds::Array<Self, __LEN>;
        }

        impl<'args, #generics #(#given: #rt::IntoArgument<'args, #parts>),*> #rt::IntoArgument<'args, #own>
            for #args<#(#given),*> #clause
        {
            #[inline(always)]
            fn into_argument(self) -> #rt::kinds::Argument<'args, #own> {
                #rt::kinds::argument::<#own>(#bound)
            }
        }
    })
}
