//! What stands in the attribute's parentheses, and where the generated code finds `enq-kernel`.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::Parser;

#[derive(Default)]
pub(crate) struct Options {
    root: Option<syn::Path>,
    pub(crate) group_size: Option<syn::Expr>,
    pub(crate) gpu_only: bool,
    /// Set for each function of a marked `impl` or trait, with the trait that the `impl` is of.
    pub(crate) method: Option<Option<syn::Path>>,
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream) -> syn::Result<Self> {
        let mut options = Self::default();
        let parser = syn::meta::parser(|meta| {
            if meta.path.is_ident("crate") {
                options.root = Some(meta.value()?.parse()?);
            } else if meta.path.is_ident("group_size") {
                options.group_size = Some(meta.value()?.parse()?);
            } else if meta.path.is_ident("gpu_only") {
                options.gpu_only = true;
            } else if meta.path.is_ident("__method") {
                let has_trait = meta.input.peek(syn::Token![=]);
                options.method = Some(has_trait.then(|| meta.value()?.parse()).transpose()?);
            } else {
                return Err(
                    meta.error("the options are `group_size = ..`, `gpu_only` and `crate = ..`")
                );
            }
            Ok(())
        });
        parser.parse2(tokens).map(|()| options)
    }

    /// The path of the module that generated code uses.
    pub(crate) fn runtime(&self) -> TokenStream {
        let root = self.root();
        quote!(#root::__private)
    }

    /// The path of `enq-kernel`.
    pub(crate) fn root(&self) -> TokenStream {
        if let Some(root) = &self.root {
            return quote!(#root);
        }
        let owners = ["enq-kernel", "enq", "enq-cpu", "enq-cuda", "enq-hip"];
        let found = owners.into_iter().find_map(|owner| Some((owner, crate_name(owner).ok()?)));
        let (owner, name) = match found {
            Some((owner, FoundCrate::Name(name))) => (owner, name),
            Some((owner, FoundCrate::Itself)) => (owner, owner.replace('-', "_")),
            None => ("enq", "enq".into()),
        };
        let (name, module) =
            (format_ident!("{name}"), (owner != "enq-kernel").then(|| quote!(::kernel)));
        quote!(::#name #module)
    }
}
