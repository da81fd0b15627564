//! Closures, calls of them, and device functions as values.

use syn::Pat;
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::Lowerer;
use super::names::ScopeEntry;
use crate::hir::{
    CallForm, Callee, Capture, Closure, Expr, Kind, Level, LocalId, Role, Stmt, private,
};
use crate::tokens::bare;
use crate::{attributes, refuse};

impl Lowerer<'_> {
    pub(super) fn closure(&mut self, written: &syn::ExprClosure) -> syn::Result<Kind> {
        if written.asyncness.is_some() || written.lifetimes.is_some() {
            return refuse(written.or1_token, "write a plain closure here, or a `move` one");
        }
        let (first_own, loops) = (self.locals.len(), std::mem::take(&mut self.enclosing));
        let lowered = self.scoped(|this| {
            let mut stmts = Vec::new();
            let inputs = attributes::kept(&written.inputs).into_iter();
            let params = inputs.map(|input| this.closure_param(input, &mut stmts));
            let params = params.collect::<syn::Result<Vec<_>>>()?;
            let value = this.expr(&written.body)?;
            Ok((params, Kind::Block(stmts, Some(value.into())).at(written.body.span())))
        });
        self.enclosing = loops;
        let (params, body) = lowered?;
        if let Some(barrier) = body.parts().into_iter().find(|part| part.synchronises()) {
            let message = "a closure cannot have a barrier or a collective, nor pass the `Group` on: \
                           make this call outside the closure, or write a `#[device_fn]` that takes the `Group`";
            return Err(syn::Error::new(barrier.span, message));
        }

        let moves = written.capture.is_some();
        let mut captures: Vec<Capture> = Vec::new();
        for id in body.parts().into_iter().filter_map(Expr::variable) {
            if id.0 < first_own && captures.iter().all(|own| own.variable != id) {
                let (is_written, is_replaced) = writes(&body, id);
                let mutable = !moves && is_written && self.locals[id.0].mutable;
                let place = Kind::Local(id).at(self.locals[id.0].name.span()).into();
                let borrow = Kind::Borrow { mutable, place }.at(written.span());
                captures.push(Capture { variable: id, borrow, is_replaced });
            }
        }
        let output = match &written.output {
            syn::ReturnType::Default => None,
            syn::ReturnType::Type(_, ty) => Some((**ty).clone()),
        };
        Ok(Kind::Closure(Closure { moves, captures, params, output, body }.into()))
    }

    /// A pattern that is more than a name takes its parameter apart in one of `stmts`.
    fn closure_param(
        &mut self,
        input: &Pat,
        stmts: &mut Vec<Stmt>,
    ) -> syn::Result<(LocalId, Option<syn::Type>)> {
        attributes::only(&[], &attributes::leading(&quote::quote!(#input)))?;
        let (pattern, ty) = match input {
            Pat::Type(typed) => (&*typed.pat, Some((*typed.ty).clone())),
            pattern => (pattern, None),
        };
        let id = match pattern {
            Pat::Ident(name @ syn::PatIdent { by_ref: None, subpat: None, .. }) => {
                let id = self.declare(name.ident.clone(), name.mutability.is_some(), None);
                self.scope.push(ScopeEntry::Variable(id));
                id
            }
            _ => {
                let name = private(&format!("temporary{}", self.locals.len()), pattern.span());
                let id = self.declare(name, true, None);
                self.locals[id.0].temporary = true;
                let value = Kind::Local(id).at(pattern.span());
                stmts.push(self.bind(pattern, None, Some(value), None)?);
                id
            }
        };
        self.evidence.note(id, ty.as_ref(), None);
        let local = &mut self.locals[id.0];
        local.level = Level::WorkItem;
        local.role = match &ty {
            Some(syn::Type::Reference(own)) if !matches!(*own.elem, syn::Type::Slice(_)) => {
                Role::Reference
            }
            None | Some(syn::Type::Infer(_)) => Role::Unknown,
            Some(_) => Role::Plain,
        };
        Ok((id, ty))
    }

    /// A call of a variable, or of any other expression that is not a function's name.
    pub(super) fn call_of_value(&mut self, call: &syn::ExprCall) -> syn::Result<Kind> {
        let callee = self.expr(&call.func)?;
        if callee.is_place() && !callee.is_variable_or_part() {
            return refuse(&call.func, "put the closure in a variable, and call that");
        }
        let mut args = vec![self.maybe_changed(callee)];
        for arg in attributes::kept(&call.args) {
            args.push(self.expr(arg)?);
        }
        let path = private("closure", call.func.span()).into();
        let callee = Callee { path, generics: None, cooperative: false, form: CallForm::Value };
        Ok(Kind::Call(callee, args))
    }

    /// A borrow of what is called, or of a method's receiver. Only rustc knows whether the call changes
    /// it, so the borrow is mutable whenever the variable is.
    pub(super) fn maybe_changed(&self, place: Expr) -> Expr {
        let (span, mutable) =
            (place.span, place.root().is_some_and(|id| self.locals[id.0].mutable));
        Kind::Borrow { mutable, place: place.into() }.at(span)
    }

    /// As [`Lowerer::expr`], where the name of a device function is allowed too.
    pub(super) fn value_or_function(&mut self, written: &syn::Expr) -> syn::Result<Expr> {
        let value = self.expr(written)?;
        Ok(self.or_function(value, written))
    }

    /// `value`, unless it was written as a function's name would be.
    pub(super) fn or_function(&self, value: Expr, written: &syn::Expr) -> Expr {
        let (Kind::Const(tokens), syn::Expr::Path(written)) = (&value.kind, bare(written)) else {
            return value;
        };
        let is_small = |name: &syn::Ident| name.unraw().to_string().starts_with(char::is_lowercase);
        let is_function = written.path.segments.last().is_some_and(|last| {
            is_small(&last.ident) && last.ident != "self" && !self.has_constant(&last.ident)
        });
        match is_function && self.owner(written).is_none() {
            true => Kind::Function(written.path.clone(), tokens.clone()).at(value.span),
            false => value,
        }
    }
}

/// Whether `body` may change the variable or a part of it, and whether it may change the whole.
fn writes(body: &Expr, variable: LocalId) -> (bool, bool) {
    let mut places: Vec<&Expr> = Vec::new();
    for part in body.parts() {
        match &part.kind {
            Kind::Assign { place, .. } | Kind::Borrow { mutable: true, place } => {
                places.push(place)
            }
            Kind::Match(subject, arms)
                if arms.iter().any(|arm| arm.pattern.borrows == Some(true)) =>
            {
                places.push(subject);
            }
            Kind::Block(stmts, _) => places.extend(stmts.iter().filter_map(|stmt| match stmt {
                Stmt::Bind { pattern, subject, .. } if pattern.borrows == Some(true) => {
                    Some(subject)
                }
                _ => None,
            })),
            _ => {}
        }
    }
    // A call through a reference changes its referent, and cannot change the reference.
    let is_called = |place: &Expr| {
        body.any(&|part| match &part.kind {
            Kind::Call(callee, args) if callee.form.has_receiver() => {
                matches!(&args[0].kind, Kind::Borrow { place: own, .. } if std::ptr::eq(&**own, place))
            }
            Kind::Closure(inner) => inner.captures.iter().any(|own| {
                matches!(&own.borrow.kind, Kind::Borrow { place: own, .. } if std::ptr::eq(&**own, place))
            }),
            _ => false,
        })
    };
    places.retain(|place| place.root() == Some(variable));
    let is_whole = |place: &&Expr| place.variable().is_some() && !is_called(place);
    (!places.is_empty(), places.iter().any(is_whole))
}
