//! The macros of enq's kernel language. `enq-kernel` re-exports and documents them.
//!
//! A function is lowered to a small tree (`hir`), which refuses what lies outside the language and
//! is checked for barriers in non-uniform control flow. The tree is then printed twice: as ordinary
//! Rust for the CPU, and as Rust that builds the IR for GPUs. For the CPU, a kernel with a `Group` is
//! also `split` at its barriers, where that is possible.

mod attributes;
mod bundle;
mod callable;
mod cell_reads;
mod derive;
mod hir;
mod index_types;
mod item;
mod lower;
mod method;
mod options;
mod overwrites;
mod print;
mod reduction;
mod signature;
mod split;
mod tokens;
mod uniformity;

use proc_macro::TokenStream;

use signature::FunctionKind;

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn kernel(options: TokenStream, function: TokenStream) -> TokenStream {
    finish(item::expand(FunctionKind::Kernel, options.into(), function.into()))
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn device_fn(options: TokenStream, function: TokenStream) -> TokenStream {
    finish(item::expand(FunctionKind::DeviceFn, options.into(), function.into()))
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_attribute]
pub fn reduction(options: TokenStream, function: TokenStream) -> TokenStream {
    finish(reduction::expand(options.into(), function.into()))
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_derive(KernelType, attributes(kernel_type))]
pub fn kernel_type(definition: TokenStream) -> TokenStream {
    finish(derive::expand(tokens::parenthesise_groups(definition.into())))
}

#[expect(missing_docs, reason = "documented where it is re-exported")]
#[proc_macro_derive(KernelParam, attributes(kernel_param))]
pub fn kernel_param(definition: TokenStream) -> TokenStream {
    finish(bundle::expand(tokens::parenthesise_groups(definition.into())))
}

fn finish(expansion: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    expansion.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// An error at `tokens`.
fn refuse<T>(tokens: impl quote::ToTokens, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(tokens, message))
}
