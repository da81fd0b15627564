//! Reading, writing and borrowing places, in the expansion for the CPU.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::{Printer, faults};
use crate::hir::{Expr, Kind, Op, private};

/// What is done with a place.
#[derive(Clone, Copy)]
enum Use {
    Read,
    /// It is an element, and all of it is read.
    Get,
    /// A part of it is written, or it is read and then written.
    Update,
    BorrowMut,
}

/// The temporaries that are computed before a place is borrowed, with their values. Indices are among
/// them, so that an index can read the array that it indexes.
type Setup = Vec<(Ident, TokenStream)>;

/// The runtime's `__Access`, through which a place's indices are checked.
fn access() -> Ident {
    private("access", Span::call_site())
}

/// The span of the last index that leads to this place.
fn last_index(place: &Expr) -> Option<Span> {
    match &place.kind {
        Kind::Field(base, _) | Kind::Deref(base) => last_index(base),
        kind => matches!(kind, Kind::Index(..)).then_some(place.span),
    }
}

fn is_indexed(place: &Expr) -> bool {
    last_index(place).is_some()
}

fn declared(setup: &Setup) -> TokenStream {
    setup.iter().map(|(name, value)| quote!(#[allow(unused_mut)] let mut #name = #value;)).collect()
}

impl Printer<'_> {
    pub(super) fn cpu_read(&self, place: &Expr) -> TokenStream {
        let how = if matches!(place.kind, Kind::Index(..)) { Use::Get } else { Use::Read };
        let (span, access, (setup, own)) = (place.span, access(), self.whole_place(place, how));
        let (declared, value) = (declared(&setup), private("value", span));
        match is_indexed(place) {
            // A block would move a reference that only had to be reborrowed.
            false if setup.is_empty() => own,
            false => quote_spanned!(span=> ({ #declared #own })),
            // The `let` ends the copy of a cell before the block's variables, in every edition.
            true => quote_spanned!(span=> ({ #declared let #value = #access.read(&#own); #value })),
        }
    }

    pub(super) fn cpu_borrow(&self, mutable: bool, place: &Expr, span: Span) -> TokenStream {
        let (how, qualifier) =
            if mutable { (Use::BorrowMut, quote!(mut)) } else { (Use::Read, quote!()) };
        if !place.is_place() {
            let value = self.cpu(place);
            return quote_spanned!(span=> &#qualifier (#value));
        }
        let (setup, own) = self.whole_place(place, how);
        if !is_indexed(place) {
            let (declared, borrow) = (declared(&setup), quote_spanned!(span=> &#qualifier #own));
            return if setup.is_empty() {
                borrow
            } else {
                quote_spanned!(span=> ({ #declared #borrow }))
            };
        }
        // The place stands outside any block, so that the copy of a cell lasts as long as the statement.
        let (zero, (names, values)): (_, (Vec<_>, Vec<_>)) =
            (self.fresh("spare", span), setup.into_iter().unzip());
        let empty = if mutable {
            quote!(::core::option::Option::None)
        } else {
            quote!(::core::cell::OnceCell::new())
        };
        // All borrows of a function share one `__Access` variable, which the first declares.
        let is_first = self.outer.borrow().is_empty();
        let new = names.iter().filter(|name| is_first || **name != access());
        self.outer.borrow_mut().push(quote! {
            let #qualifier #zero = #empty;
            #(#[allow(unused_mut)] let mut #new;)*
        });
        let (access, method) =
            (access(), if mutable { quote!(borrow_mut) } else { quote!(borrow) });
        // The outer borrow keeps rustc from taking the element for a slice, where one is expected.
        quote_spanned!(span=> &#qualifier *({ #(#names = #values;)* &#access }).#method(&#qualifier #own, &#qualifier #zero))
    }

    pub(super) fn cpu_assign(
        &self,
        place: &Expr,
        op: Option<&Op>,
        value: &Expr,
        span: Span,
    ) -> TokenStream {
        let (target, new, access) =
            (private("target", place.span), private("new", value.span), access());
        let result = |old: TokenStream| match op {
            Some(op) => self.apply(op, &[old, quote!(#new)], faults(), span),
            None => quote!(#new),
        };
        let (value, mut setup) = (self.cpu(value), Setup::new());
        let store = if let (Kind::Index(base, index), None) = (&place.kind, op) {
            let (base, index) =
                (self.place(base, Use::Update, &mut setup), self.hoist(index, &mut setup));
            quote_spanned!(span=> #base.__set(#index, #new, &#access))
        } else {
            let own = self.place(place, Use::Update, &mut setup);
            // A `match` keeps the copy of a cell alive, which a `let` would drop.
            match (is_indexed(place), op) {
                (false, None) => quote_spanned!(span=> #own = #new),
                (false, Some(_)) => {
                    let result = result(quote_spanned!(span=> *#target));
                    quote_spanned!(span=> match &mut #own { #target => *#target = #result })
                }
                (true, _) => {
                    let result = result(quote_spanned!(span=> #access.read(#target)));
                    quote_spanned!(span=> match &mut #own { #target => { let #new = #result; #access.write(#target, #new) } })
                }
            }
        };
        setup.extend(self.new_access(place));
        let declared = declared(&setup);
        quote_spanned!(span=> { let #new = #value; #declared #store; })
    }

    fn whole_place(&self, place: &Expr, how: Use) -> (Setup, TokenStream) {
        let mut setup = Setup::new();
        let own = self.place(place, how, &mut setup);
        setup.extend(self.new_access(place));
        (setup, own)
    }

    /// The place's `__Access`. It is made last, as the place's indices may have accesses of their own.
    fn new_access(&self, place: &Expr) -> Option<(Ident, TokenStream)> {
        let (new, checked) = (self.access_at(last_index(place)?), self.checked_once(place));
        Some((access(), quote!(#new #checked)))
    }

    /// A new `__Access` for the index at `span`.
    pub(super) fn access_at(&self, span: Span) -> TokenStream {
        let (rt, faults, here) = (self.rt, faults(), self.here(span));
        quote!(#rt::indexing::__Access::new(#faults, #here))
    }

    pub(super) fn fresh(&self, name: &str, span: Span) -> Ident {
        // The number makes it unique. With the program's own hygiene, errors point at the program's code.
        Ident::new(&format!("__enq_{name}{}", self.names.replace(self.names.get() + 1)), span)
    }

    fn hoist(&self, value: &Expr, setup: &mut Setup) -> TokenStream {
        let name = self.fresh("part", value.span);
        setup.push((name.clone(), self.cpu(value)));
        name.into_token_stream()
    }

    fn place(&self, expr: &Expr, how: Use, setup: &mut Setup) -> TokenStream {
        let span = expr.span;
        match &expr.kind {
            Kind::Local(_) | Kind::Const(_) => self.cpu(expr),
            Kind::Field(base, member) => {
                let base = self.place(base, how, setup);
                quote_spanned!(span=> #base.#member)
            }
            Kind::Deref(base) => {
                let base = self.place(base, how, setup);
                quote_spanned!(span=> (*#base))
            }
            Kind::Index(base, index) => {
                let of_base = if matches!(how, Use::Get) { Use::Read } else { how };
                let (base, index, access) =
                    (self.place(base, of_base, setup), self.hoist(index, setup), access());
                match how {
                    Use::Get => quote_spanned!(span=> (#base.__get(#index, &#access))),
                    Use::Read => quote_spanned!(span=> (*#base.__at(#index, &#access))),
                    Use::Update => quote_spanned!(span=> (*#base.__update(#index, &#access))),
                    Use::BorrowMut => quote_spanned!(span=> (*#base.__at_mut(#index, &#access))),
                }
            }
            _ => self.hoist(expr, setup),
        }
    }
}
