//! The two expansions of a [tree](crate::hir), and what they share.

mod cpu;
mod gpu;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;

use crate::hir::{Body, Expr, Form, Op, private};

pub(crate) struct Printer<'a> {
    /// The path of the runtime module.
    pub(crate) rt: &'a TokenStream,
    pub(crate) body: &'a Body,
}

/// The parameter through which the CPU's code reports a bad index or a zero divisor.
pub(crate) fn faults() -> Ident {
    private("faults", Span::call_site())
}

/// The parameter whose type gives each instruction set its own copy of a resumable function.
pub(crate) fn isa() -> Ident {
    private("isa", Span::call_site())
}

pub(crate) fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// A name for each of an operation's operands.
fn operand_names(args: &[Expr]) -> Vec<Ident> {
    args.iter()
        .enumerate()
        .map(|(index, arg)| private(&format!("operand{index}"), arg.span))
        .collect()
}

impl Printer<'_> {
    /// The runtime's path, placed so that errors in a call point at the program's own code.
    fn rt_at(&self, span: Span) -> TokenStream {
        let place = |mut token: proc_macro2::TokenTree| {
            token.set_span(token.span().located_at(span));
            token
        };
        self.rt.clone().into_iter().map(place).collect()
    }

    /// The CPU's code for `op`, but for the `.await` of one that synchronises.
    fn apply(
        &self,
        op: &Op,
        args: &[TokenStream],
        faults: impl ToTokens,
        span: Span,
    ) -> TokenStream {
        let rt = self.rt_at(span);
        let (receiver, rest) = (args.first(), args.get(1..).unwrap_or_default());
        match &op.form {
            Form::Runtime { path, faults: true } => {
                quote_spanned!(span=> #rt::#path(#(#args,)* #faults))
            }
            Form::Runtime { path, faults: false } => quote_spanned!(span=> #rt::#path(#(#args),*)),
            Form::Path(path) => {
                quote_spanned!(span=> #rt::ops::number(#path(#(#rt::ops::value(#args)),*)))
            }
            Form::LocalMemory(generics) => {
                let site = site();
                quote_spanned!(span=> #rt::Group::local_at #generics(#receiver, #site, #(#rest),*))
            }
            Form::Tuple => quote!((#(#args,)*)),
            Form::Array => quote!([#(#args),*]),
            Form::Repeat(len) => quote!([#receiver; #len]),
            Form::Struct(path, members) => quote!((#path { #(#members: #args),* })),
        }
    }
}

/// A reference whose address is that of this place in the source alone.
fn site() -> TokenStream {
    quote!({
        static SITE: ::core::sync::atomic::AtomicBool =
            ::core::sync::atomic::AtomicBool::new(false);
        &SITE
    })
}
