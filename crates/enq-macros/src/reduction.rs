//! `#[reduction]`: a device function that a `Reducer` can name as its operation.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{FnArg, ItemFn, ReturnType};

use crate::hir::private;
use crate::options::Options;
use crate::refuse;

const USAGE: &str =
    "write `#[reduction(identity = ..)]`, with the value that leaves any other unchanged";

pub(crate) fn expand(options: TokenStream, tokens: TokenStream) -> syn::Result<TokenStream> {
    let (mut identity, mut root) = (None::<syn::Expr>, None::<syn::Path>);
    let mut merge = None::<syn::Path>;
    let parser = syn::meta::parser(|meta| {
        match meta.path.get_ident() {
            Some(name) if name == "identity" => identity = Some(meta.value()?.parse()?),
            Some(name) if name == "merge" => merge = Some(meta.value()?.parse()?),
            Some(name) if name == "crate" => root = Some(meta.value()?.parse()?),
            _ => return Err(meta.error(USAGE)),
        }
        Ok(())
    });
    parser.parse2(options)?;
    let item = syn::parse2::<ItemFn>(tokens.clone())?;
    let syn::Signature { ident: name, generics, inputs, output, .. } = &item.sig;
    let Some(identity) = identity else { return refuse(name, USAGE) };
    let (ty, total) = match (output, &merge, inputs.len(), inputs.first()) {
        (ReturnType::Type(_, ty), None, 2, _) => (ty, ty),
        (ReturnType::Type(_, ty), Some(_), 1, Some(FnArg::Typed(total))) => (ty, &total.ty),
        (_, None, ..) => {
            let rule = "a reduction takes two values and returns one, as `fn(a: T, b: T) -> T`";
            return refuse(name, rule);
        }
        _ => {
            let rule = "with `merge`, a reduction takes the total and returns the result, as `fn(total: T) -> R`";
            return refuse(name, rule);
        }
    };

    let passed = root.map(|root| quote!(crate = #root)).unwrap_or_default();
    let rt = Options::parse(passed.clone())?.runtime();
    let (params, arguments, clause) = generics.split_for_impl();
    let arguments = arguments.as_turbofish();
    let [faults, a, b] = ["faults", "a", "b"].map(|name| private(name, Span::call_site()));
    let own = |form: &str| {
        let form = syn::Ident::new(form, inputs.span());
        quote_spanned!(inputs.span()=> Self::#form #arguments)
    };
    let (on_cpu, on_gpu) = (own("__cpu"), own("__gpu"));
    let (merged, traced, finished, trace_finish) = match merge {
        None => {
            (quote_spanned!(inputs.span()=> #on_cpu(#faults, #a, #b)), on_gpu, quote!(#a), None)
        }
        Some(mut merge) => {
            // A device function's generic arguments belong to each of its forms.
            let last = merge.segments.last_mut();
            let given = last.map(|last| std::mem::take(&mut last.arguments));
            let trace_finish = quote! {
                fn __trace_finish(#a: #rt::ir::Expr<#total>) -> #rt::ir::Expr<#ty> {
                    #on_gpu(#a)
                }
            };
            (
                quote!(#merge::__cpu #given(#faults, #a, #b)),
                quote!(#merge::__gpu #given),
                quote!(#on_cpu(#faults, #a)),
                Some(trace_finish),
            )
        }
    };
    Ok(quote! {
        #[#rt::device_fn(#passed)]
        #tokens

        // SAFETY: both targets run the same device functions.
        unsafe impl #params #rt::Reduction<#ty> for #name #clause {
            type Input = #total;
            type Output = #ty;
            type Total = #total;

            #[inline(always)]
            fn __identity() -> #total {
                const { #identity }
            }

            #[inline(always)]
            fn __lift(#a: #total) -> #total {
                #a
            }

            #[inline(always)]
            fn __merge(#faults: &#rt::Faults, #a: #total, #b: #total) -> #total {
                #merged
            }

            #[inline(always)]
            fn __finish(#faults: &#rt::Faults, #a: #total) -> #ty {
                #finished
            }

            fn __trace_merge(#a: #rt::ir::Expr<#total>, #b: #rt::ir::Expr<#total>) -> #rt::ir::Expr<#total> {
                #traced(#a, #b)
            }

            #trace_finish
        }
    })
}
