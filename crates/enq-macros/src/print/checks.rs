//! Code that never runs, and compiles only if rustc resolves a method or a field as the macro did.
//!
//! It stands in the expansion for GPUs. The runtime's `methods` and `places` modules have what it calls.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::gpu::variable;
use super::{Printer, field_witness};
use crate::hir::{Check, Receiver, private};

/// The most references through which a method can be called.
const MOST_REFERENCES: usize = 2;

impl Printer<'_> {
    /// `operands` stand for the values that the checked operation is given. If a method of the program's may
    /// answer the call instead, `callee` is the runtime's `ir::Method` for it.
    pub(super) fn check(
        &self,
        check: &Check,
        operands: &[TokenStream],
        callee: Option<&Ident>,
    ) -> TokenStream {
        let (rt, first) = (self.rt, operands.first());
        match check {
            Check::Method(method, args, receiver) => {
                let (written, references) = match *receiver {
                    Receiver::Operand => (quote!(#first), 0),
                    Receiver::Borrow { mutable: false } => (quote!(&#first), 1),
                    Receiver::Borrow { mutable: true } => (quote!(&mut #first), 1),
                    Receiver::Inspected => (quote!(*#first), MOST_REFERENCES),
                    Receiver::Variable(id, derefs) => {
                        let (own, stars) = (variable(id), std::iter::repeat_n(quote!(*), derefs));
                        (quote!(#(#stars)* #own.phantom()), MOST_REFERENCES)
                    }
                };
                let written =
                    callee.map_or(written.clone(), |callee| quote!(#callee.if_builtin(#written)));
                self.check_method(method, *args, &written, references)
            }
            Check::Choice(_) => TokenStream::new(),
            Check::Same(written, expected) => {
                quote!(use #rt::methods::KernelLanguage as _; #rt::methods::same(#written, &#expected);)
            }
            Check::Primitive(span) => {
                let rt = self.rt_at(*span);
                quote_spanned!(*span=> #rt::methods::primitive(#first);)
            }
            Check::PrimitiveIfMutable(span, id) => {
                let (rt, passed) = (self.rt_at(*span), variable(*id));
                quote_spanned! {*span=>
                    use #rt::methods::NotMutable as _;
                    #rt::methods::Passed(#passed.phantom()).__beside(#first);
                }
            }
            Check::Ord(written, function) => {
                quote!(#rt::methods::same(#written, &::core::cmp::Ord::#function)(#(#operands),*);)
            }
        }
    }

    /// Calls `method` on `receiver`, and on what lies behind each of up to so many `references`: rustc
    /// looks for a trait's method at each of those steps.
    fn check_method(
        &self,
        method: &Ident,
        args: usize,
        receiver: &TokenStream,
        references: usize,
    ) -> TokenStream {
        let span = method.span();
        let (rt, own) = (self.rt_at(span), private("receiver", span));
        // Nothing else would give the index of `atomic` a type.
        let arg = if method == "atomic" { quote!(0_usize) } else { quote!(#rt::phantom()) };
        let args = vec![arg; args];
        let is_ordering = ["min", "max", "clamp"].iter().any(|name| method == name);
        let (fallbacks, marker) = match is_ordering {
            true => ([quote!(ReferenceOrdering), quote!(Ordering)], Ident::new("Ordered", span)),
            false => ([quote!(KernelLanguage), quote!(KernelLanguage)], method.clone()),
        };
        let [on_reference, on_value] = fallbacks.map(|fallback| {
            quote_spanned! {span=>
                use #rt::methods::{#fallback as _, KernelCodeCannotCallATraitsMethod as _};
                #rt::methods::check(#rt::methods::#marker, &#own, #own.#method(#(#args),*));
            }
        });
        let step = quote_spanned! {span=>
            { let mut #own = #rt::methods::Step(#own).__reference(); #on_reference }
            let mut #own = #rt::methods::Step(#own).__referent();
        };
        let steps = (references > 0).then(|| {
            let steps = std::iter::repeat_n(step, references);
            quote_spanned!(span=> use #rt::methods::NotReference as _; #(#steps)* #rt::methods::innermost(#own);)
        });
        // A vector has each of the language's methods itself, but for these.
        let is_wrapping = method.to_string().starts_with("wrapping_");
        let vectors = (!is_wrapping).then(|| {
            quote_spanned! {span=>
                use #rt::methods::NotVector as _;
                let mut #own = #rt::methods::Step(#own).__unless_vector();
            }
        });
        quote_spanned!(span=> let mut #own = #receiver; #steps { #vectors #on_value })
    }

    /// Compiles only if `whole.member` is a field of `whole` itself, and not of its `Deref` target.
    pub(super) fn check_field(&self, whole: &Ident, member: &syn::Member) -> TokenStream {
        let span = member.span();
        let (rt, witness) = (self.rt_at(span), field_witness(member));
        quote_spanned!(span=> #rt::places::own_field(#whole.phantom(), #whole.phantom().#witness());)
    }
}
