//! `#[reduction]`: a device function that a `Reducer` can name as its operation.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{ItemFn, ReturnType};

use crate::hir::private;
use crate::options::Options;
use crate::refuse;

const USAGE: &str =
    "write `#[reduction(identity = ..)]`, with the value that leaves any other unchanged";

pub(crate) fn expand(options: TokenStream, tokens: TokenStream) -> syn::Result<TokenStream> {
    let (mut identity, mut root) = (None::<syn::Expr>, None::<syn::Path>);
    let parser = syn::meta::parser(|meta| {
        match meta.path.get_ident() {
            Some(name) if name == "identity" => identity = Some(meta.value()?.parse()?),
            Some(name) if name == "crate" => root = Some(meta.value()?.parse()?),
            _ => return Err(meta.error(USAGE)),
        }
        Ok(())
    });
    parser.parse2(options)?;
    let item = syn::parse2::<ItemFn>(tokens.clone())?;
    let syn::Signature { ident: name, generics, inputs, output, .. } = &item.sig;
    let Some(identity) = identity else { return refuse(name, USAGE) };
    let (ReturnType::Type(_, ty), 2) = (output, inputs.len()) else {
        return refuse(
            name,
            "a reduction takes two values and returns one, as `fn(a: T, b: T) -> T`",
        );
    };

    let passed = root.map(|root| quote!(crate = #root)).unwrap_or_default();
    let rt = Options::parse(passed.clone())?.runtime();
    let (params, arguments, clause) = generics.split_for_impl();
    let arguments = arguments.as_turbofish();
    let [faults, a, b] = ["faults", "a", "b"].map(|name| private(name, Span::call_site()));
    let merge = quote_spanned!(inputs.span()=> Self::__cpu #arguments(#faults, #a, #b));
    Ok(quote! {
        #[#rt::device_fn(#passed)]
        #tokens

        // SAFETY: both targets run this one device function.
        unsafe impl #params #rt::Reduction<#ty> for #name #clause {
            type Input = #ty;
            type Output = #ty;
            type Total = #ty;

            #[inline(always)]
            fn __identity() -> #ty {
                const { #identity }
            }

            #[inline(always)]
            fn __lift(#a: #ty) -> #ty {
                #a
            }

            #[inline(always)]
            fn __merge(#faults: &#rt::Faults, #a: #ty, #b: #ty) -> #ty {
                #merge
            }

            #[inline(always)]
            fn __finish(#a: #ty) -> #ty {
                #a
            }

            fn __trace_merge(#a: #rt::ir::Expr<#ty>, #b: #rt::ir::Expr<#ty>) -> #rt::ir::Expr<#ty> {
                Self::__gpu #arguments(#a, #b)
            }
        }
    })
}
