//! The expansion for the CPU: ordinary Rust, with the language's arithmetic and checks.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::{Printer, faults, isa, operand_names};
use crate::hir::{Expr, Kind, LoopId, Stmt, private};

/// What is done with a place.
#[derive(Clone, Copy)]
enum Use {
    Read,
    /// A part of it is written, or it is read and then written.
    Update,
    BorrowMut,
}

fn label(kind: &str, id: LoopId) -> syn::Lifetime {
    syn::Lifetime::new(&format!("'{kind}{}", id.0), Span::mixed_site())
}

impl Printer<'_> {
    pub(crate) fn cpu(&self, expr: &Expr) -> TokenStream {
        let (span, faults) = (expr.span, faults());
        match &expr.kind {
            Kind::Const(tokens) => tokens.clone(),
            Kind::Local(id) => {
                let mut name = self.body.locals[id.0].name.clone();
                name.set_span(name.span().located_at(span));
                name.into_token_stream()
            }
            Kind::Field(..) | Kind::Index(..) | Kind::Deref(_) => {
                self.with_place(expr, Use::Read, |place| place)
            }
            Kind::Borrow { mutable, place }
                if !matches!(place.kind, Kind::Field(..) | Kind::Index(..) | Kind::Deref(_)) =>
            {
                let (mutable, value) = (mutable.then(|| quote!(mut)), self.cpu(place));
                quote_spanned!(span=> &#mutable (#value))
            }
            Kind::Borrow { mutable: false, place } => {
                self.with_place(place, Use::Read, |place| quote_spanned!(span=> &#place))
            }
            Kind::Borrow { mutable: true, place } => {
                self.with_place(place, Use::BorrowMut, |place| quote_spanned!(span=> &mut #place))
            }
            Kind::Op(op, args) => {
                let args: Vec<_> = args
                    .iter()
                    .map(|arg| self.cpu(arg))
                    .map(|arg| quote_spanned!(span=> (#arg)))
                    .collect();
                let (call, wait) =
                    (self.apply(op, &args, faults, span), op.sync.map(|_| quote!(.await)));
                quote_spanned!(span=> #call #wait)
            }
            Kind::Call(callee, args) => {
                let (path, generics, args) =
                    (&callee.path, &callee.generics, args.iter().map(|arg| self.cpu(arg)));
                let (isa, wait) = callee.cooperative.then(|| (isa(), quote!(.await))).unzip();
                let isa = isa.into_iter();
                quote_spanned!(span=> #path::__cpu #generics(#faults, #(#isa,)* #(#args),*) #wait)
            }
            Kind::Assign { place, op, value } => {
                let (names, value) =
                    (operand_names(&[(**place).clone(), (**value).clone()]), self.cpu(value));
                let (target, new) = (&names[0], &names[1]);
                let store = match (&place.kind, op) {
                    (Kind::Index(base, index), None) => {
                        let (mut setup, index) = (TokenStream::new(), self.cpu(index));
                        let base = self.place(base, Use::Update, &mut setup);
                        quote_spanned!(span=> #setup let #target = #index; #base.__set(#target, #new, #faults))
                    }
                    (_, None) => self.with_place(
                        place,
                        Use::Update,
                        |place| quote_spanned!(span=> #place = #new),
                    ),
                    (_, Some(op)) => self.with_place(place, Use::Update, |place| {
                        let result =
                            self.apply(op, &[quote!(*#target), quote!(#new)], &faults, span);
                        // A `match` keeps the copy of a cell alive, which a `let` would drop.
                        quote_spanned!(span=> match &mut #place { #target => *#target = #result })
                    }),
                };
                quote_spanned!(span=> { let #new = #value; #store; })
            }
            Kind::If { condition, then, otherwise } => {
                let [condition, then, otherwise] =
                    [condition, then, otherwise].map(|part| self.cpu(part));
                quote_spanned!(span=> if (#condition) { #then } else { #otherwise })
            }
            Kind::Block(stmts, tail) => {
                let (stmts, tail) = (
                    stmts.iter().map(|stmt| self.cpu_stmt(stmt)),
                    tail.as_ref().map(|tail| self.cpu(tail)),
                );
                quote_spanned!(span=> { #(#stmts)* #tail })
            }
            Kind::Loop { id, body, latch, .. } => {
                let (whole, round, body, latch) =
                    (label("loop", *id), label("round", *id), self.cpu(body), self.cpu(latch));
                quote_spanned!(span=> #whole: loop { let () = #round: { #body }; #latch; })
            }
            Kind::Break(id, value) => {
                let (whole, value) = (label("loop", *id), self.cpu(value));
                quote_spanned!(span=> break #whole (#value))
            }
            Kind::Continue(id) => {
                let round = label("round", *id);
                quote_spanned!(span=> break #round)
            }
            Kind::Return(value) => {
                let value = self.cpu(value);
                quote_spanned!(span=> return #value)
            }
            Kind::Trusted(inner) => {
                let inner = self.cpu(inner);
                quote_spanned!(span=> unsafe { #inner })
            }
        }
    }

    fn cpu_stmt(&self, stmt: &Stmt) -> TokenStream {
        match stmt {
            Stmt::Let(id, ty, value) => {
                let local = &self.body.locals[id.0];
                let (name, mutable) = (&local.name, local.mutable.then(|| quote!(mut)));
                let (ty, value) = (ty.iter(), value.iter().map(|value| self.cpu(value)));
                quote!(let #mutable #name #(: #ty)* #(= #value)*;)
            }
            Stmt::Expr(expr) => {
                let expr = self.cpu(expr);
                quote!(#expr;)
            }
            Stmt::Item(item) => item.clone(),
            Stmt::Check(id, arms) => {
                let name = &self.body.locals[id.0].name;
                let rt = self.rt_at(name.span());
                quote_spanned!(name.span()=> #[allow(unused)] if false { match #rt::like(&#name) { #arms } })
            }
        }
    }

    fn with_place(
        &self,
        expr: &Expr,
        how: Use,
        finish: impl FnOnce(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let mut setup = TokenStream::new();
        let code = finish(self.place(expr, how, &mut setup));
        // No block unless it is needed: one would move a reference that only had to be reborrowed.
        if setup.is_empty() { code } else { quote_spanned!(expr.span=> ({ #setup #code })) }
    }

    /// The place, once `setup` has evaluated the values in it. So an index may use its own array.
    fn place(&self, expr: &Expr, how: Use, setup: &mut TokenStream) -> TokenStream {
        let span = expr.span;
        let hoist = |value: &Expr, setup: &mut TokenStream| {
            let (name, value) = (
                private(&format!("part{}", setup.clone().into_iter().count()), value.span),
                self.cpu(value),
            );
            setup.extend(quote!(#[allow(unused_mut)] let mut #name = #value;));
            name.into_token_stream()
        };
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
                let (base, index, faults) =
                    (self.place(base, how, setup), hoist(index, setup), faults());
                match how {
                    Use::Read => quote_spanned!(span=> (*#base.__at(#index, #faults))),
                    Use::Update => quote_spanned!(span=> (*#base.__update(#index, #faults))),
                    Use::BorrowMut => quote_spanned!(span=> (*#base.__at_mut(#index, #faults))),
                }
            }
            _ => hoist(expr, setup),
        }
    }
}
