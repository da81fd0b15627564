//! The expansion for the CPU: ordinary Rust, with the language's arithmetic and checks.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;

use super::{Printer, faults, isa};
use crate::hir::{CallForm, Callee, Expr, Kind, LoopId, Stmt, private};

pub(super) fn label(kind: &str, id: LoopId) -> syn::Lifetime {
    syn::Lifetime::new(&format!("'{kind}{}", id.0), Span::mixed_site())
}

impl Printer<'_> {
    /// The body of the function, which returns the runtime's `gate::MARKER` too if `returns_marker`.
    pub(crate) fn cpu_function(&self, returns_marker: bool) -> TokenStream {
        self.returns_marker.set(returns_marker);
        let (body, outer) = (self.cpu(&self.body.expr), self.outer.take());
        let body = self.returned(body, self.body.expr.span);
        match self.subscript_types() {
            Some([declared, defaults]) => quote!(#(#outer)* #declared return #body; #defaults),
            None => quote!(#(#outer)* #body),
        }
    }

    /// What the function returns for `value`.
    pub(super) fn returned(&self, value: TokenStream, span: Span) -> TokenStream {
        let rt = self.rt;
        if self.returns_marker.get() {
            quote_spanned!(span=> (#value, #rt::gate::MARKER))
        } else {
            value
        }
    }

    pub(super) fn cpu(&self, expr: &Expr) -> TokenStream {
        let (span, faults) = (expr.span, faults());
        match &expr.kind {
            Kind::Const(tokens) => tokens.clone(),
            Kind::Integer(id) => self.body.integers[*id].to_token_stream(),
            Kind::Local(id) if self.loaded.borrow().contains(id) => {
                let mut element = super::split::element(*id);
                element.set_span(element.span().located_at(span));
                quote_spanned!(span=> (*#element))
            }
            Kind::Local(id) => {
                let (local, mut name) =
                    (&self.body.locals[id.0], self.body.locals[id.0].name.clone());
                name.set_span(if local.temporary { name.span().located_at(span) } else { span });
                name.into_token_stream()
            }
            Kind::Field(..) | Kind::Index(..) | Kind::Deref(_) => self.cpu_read(expr),
            Kind::Subscript(number, value) => self.subscript(*number, self.cpu(value)),
            Kind::Referent(place) => {
                let (rt, place) = (self.rt_at(span), self.cpu(place));
                quote_spanned!(span=> #rt::ops::Operand::__operand(&#place))
            }
            Kind::Borrow { mutable, place } => self.cpu_borrow(*mutable, place, span),
            Kind::Closure(closure) => self.cpu_closure(closure, span),
            Kind::Function(path, value) => self.cpu_function_value(path, value, span),
            Kind::Call(Callee { form: CallForm::Value, .. }, args) => {
                self.cpu_call_of_value(args, span)
            }
            Kind::Call(
                callee @ Callee { form: CallForm::Method { .. } | CallForm::OnType(_), .. },
                args,
            ) => self.cpu_method(callee, args, span),
            // The faults are passed apart, so that rustc counts the arguments as the program does.
            Kind::Call(Callee { path, generics, cooperative: false, .. }, args) => {
                let (args, run) =
                    (args.iter().map(|arg| self.cpu(arg)), private("run", path.span()));
                quote_spanned!(span=> #path::__with(#faults).#run #generics(#(#args),*).0)
            }
            Kind::Op(op, args) => {
                if let Some(choice) = op.choice() {
                    return self.cpu_choice(op, choice, args, span);
                }
                let args: Vec<_> = args
                    .iter()
                    .map(|arg| self.cpu(arg))
                    .map(|arg| quote_spanned!(span=> (#arg)))
                    .collect();
                let (call, wait) =
                    (self.apply(op, &args, faults, span), op.sync.map(|_| quote!(.await)));
                quote_spanned!(span=> #call #wait)
            }
            Kind::Call(callee, args) if callee.cooperative && self.is_split.get() => {
                let (rt, path, generics) = (self.rt, &callee.path, &callee.generics);
                let args = args.iter().map(|arg| self.cpu(arg));
                let call = quote_spanned!(span=> #path::__cpu #generics(#faults, (), #(#args),*));
                quote!(#rt::without_barriers(#call))
            }
            Kind::Call(callee, args) => {
                let (path, generics, args) =
                    (&callee.path, &callee.generics, args.iter().map(|arg| self.cpu(arg)));
                let (isa, wait) = callee.cooperative.then(|| (isa(), quote!(.await))).unzip();
                let isa = isa.into_iter();
                quote_spanned!(span=> #path::__cpu #generics(#faults, #(#isa,)* #(#args),*) #wait)
            }
            Kind::Assign { place, op, value } => self.cpu_assign(place, op.as_ref(), value, span),
            Kind::Match(subject, arms) => {
                let arms = arms.iter().map(|arm| {
                    let (pattern, body) = (&arm.pattern.written, self.cpu(&arm.body));
                    let guard = arm.guard.iter().map(|guard| self.cpu(guard));
                    quote_spanned!(span=> #pattern #(if (#guard))* => { #body })
                });
                let subject = self.cpu_subject(subject);
                quote_spanned!(span=> match #subject { #(#arms)* })
            }
            Kind::If { condition, then, otherwise } => {
                let [condition, then, otherwise] =
                    [condition, then, otherwise].map(|part| self.cpu(part));
                quote_spanned!(span=> if (#condition) { #then } else { #otherwise })
            }
            Kind::Block(stmts, tail) => {
                if let Some(unrolled) = self.unrolled(expr) {
                    return unrolled;
                }
                let (stmts, tail) = (
                    stmts.iter().map(|stmt| self.cpu_stmt(stmt)),
                    tail.as_ref().map(|tail| self.cpu(tail)),
                );
                quote_spanned!(span=> { #(#stmts)* #tail })
            }
            Kind::Loop { id, body, latch, .. } => {
                let (whole, iteration, body, latch) =
                    (label("loop", *id), label("iteration", *id), self.cpu(body), self.cpu(latch));
                quote_spanned!(span=> #whole: loop { let () = #iteration: { #body }; #latch; })
            }
            Kind::Break(id, value) => {
                let (whole, value) = (label("loop", *id), self.cpu(value));
                quote_spanned!(span=> break #whole (#value))
            }
            Kind::Continue(id) => {
                let iteration = label("iteration", *id);
                quote_spanned!(span=> break #iteration)
            }
            Kind::Return(value) => {
                let value = self.returned(self.cpu(value), span);
                quote_spanned!(span=> return #value)
            }
            Kind::Unsafe(inner) => {
                let inner = self.cpu(inner);
                quote_spanned!(span=> unsafe { #inner })
            }
        }
    }

    pub(super) fn cpu_stmt(&self, stmt: &Stmt) -> TokenStream {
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
            Stmt::Bind { pattern, ty, subject, otherwise } => {
                let (pattern, ty, subject) =
                    (&pattern.written, ty.iter(), self.cpu_subject(subject));
                let otherwise = otherwise.iter().map(|exit| self.cpu(exit));
                quote!(let #pattern #(: #ty)* = #subject #(else { #otherwise })*;)
            }
        }
    }

    /// What a pattern is matched against. A borrowed place must stay a place.
    fn cpu_subject(&self, subject: &Expr) -> TokenStream {
        let code = match &subject.kind {
            Kind::Deref(borrow) if matches!(borrow.kind, Kind::Borrow { .. }) => {
                let borrow = self.cpu(borrow);
                quote!(*#borrow)
            }
            _ => self.cpu(subject),
        };
        quote_spanned!(subject.span=> (#code))
    }
}
