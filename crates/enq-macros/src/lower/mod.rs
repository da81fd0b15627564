//! From Rust's syntax to the [tree](crate::hir), refusing what lies outside the language.

mod builtin;
mod control;
mod expr;
mod pattern;

use proc_macro2::{Ident, Span};
use quote::ToTokens;
use syn::spanned::Spanned;

use self::pattern::Binding;
use crate::hir::{Body, Expr, Form, Kind, Level, Local, LocalId, LoopId, Role, Stmt, private};
use crate::refuse;
use crate::signature::Param;

struct Lowerer<'a> {
    /// The function's own name.
    name: &'a Ident,
    locals: Vec<Local>,
    /// The program's variables that are in scope, innermost last.
    visible: Vec<LocalId>,
    /// The enclosing loops, with their labels.
    enclosing: Vec<(LoopId, Option<Ident>)>,
    loops: usize,
}

pub(crate) fn lower(name: &Ident, params: &[Param], block: &syn::Block) -> syn::Result<Body> {
    let locals: Vec<_> = params.iter().map(Param::local).collect();
    let visible = (0..locals.len()).map(LocalId).collect();
    let mut lowerer = Lowerer { name, locals, visible, enclosing: Vec::new(), loops: 0 };
    let expr = lowerer.block(block)?;
    Ok(Body { locals: lowerer.locals, loops: lowerer.loops, expr })
}

impl Lowerer<'_> {
    /// Runs `lower` in a scope of its own.
    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> syn::Result<T>) -> syn::Result<T> {
        let outer = self.visible.len();
        let lowered = lower(self);
        self.visible.truncate(outer);
        lowered
    }

    fn declare(&mut self, name: Ident, mutable: bool, value: Option<&Expr>) -> LocalId {
        let role = if value.is_some_and(|value| self.is_reference(value)) {
            Role::Reference
        } else {
            Role::Plain
        };
        let fixed_len = !mutable
            && matches!(value.map(|value| &value.kind), Some(Kind::Op(op, _)) if matches!(op.form, Form::LocalMemory(_)));
        self.locals.push(Local { name, mutable, role, level: Level::Root, fixed_len });
        LocalId(self.locals.len() - 1)
    }

    /// Stores `value` in a variable that the program cannot name.
    fn temporary(
        &mut self,
        mutable: bool,
        ty: Option<syn::Type>,
        value: Expr,
        stmts: &mut Vec<Stmt>,
    ) -> (LocalId, Expr) {
        let span = value.span;
        let id = self.declare(
            private(&format!("temporary{}", self.locals.len()), span),
            mutable,
            Some(&value),
        );
        stmts.push(Stmt::Let(id, ty, Some(value)));
        (id, Kind::Local(id).at(span))
    }

    fn lookup(&self, path: &syn::Path) -> Option<LocalId> {
        let name = path.get_ident()?;
        self.visible.iter().rev().copied().find(|id| self.locals[id.0].name == *name)
    }

    fn is_reference(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Local(id) => self.locals[id.0].role == Role::Reference,
            Kind::Borrow { .. } => true,
            Kind::Op(op, _) => op.name == "unwrap" || op.name == "peek",
            _ => false,
        }
    }

    fn block(&mut self, block: &syn::Block) -> syn::Result<Expr> {
        self.scoped(|this| {
            let (mut stmts, mut tail) = (Vec::new(), None);
            for (index, stmt) in block.stmts.iter().enumerate() {
                match stmt {
                    syn::Stmt::Local(local) => this.let_statement(local, &mut stmts)?,
                    // It could take the name of a device function, whose barriers would then go unchecked.
                    syn::Stmt::Item(syn::Item::Type(alias)) if !alias.ident.to_string().starts_with(char::is_uppercase) => return refuse(&alias.ident, "a type's name in kernel code starts with a capital"),
                    syn::Stmt::Item(item @ (syn::Item::Const(_) | syn::Item::Type(_))) => stmts.push(Stmt::Item(item.to_token_stream())),
                    syn::Stmt::Item(item) => return refuse(item, "only `const` and `type` items may stand in kernel code: move this one outside the function"),
                    syn::Stmt::Macro(mac) => return no_macros(&mac.mac),
                    // A lone `;`.
                    syn::Stmt::Expr(syn::Expr::Verbatim(tokens), _) if tokens.is_empty() => {}
                    syn::Stmt::Expr(expr, None) if index + 1 == block.stmts.len() => tail = Some(this.expr(expr)?.into()),
                    syn::Stmt::Expr(expr, _) => stmts.push(Stmt::Expr(this.expr(expr)?)),
                }
            }
            Ok(Kind::Block(stmts, tail).at(block.span()))
        })
    }

    fn let_statement(&mut self, local: &syn::Local, stmts: &mut Vec<Stmt>) -> syn::Result<()> {
        no_attributes(&local.attrs)?;
        let (pattern, ty) = match &local.pat {
            syn::Pat::Type(typed) => (&*typed.pat, Some((*typed.ty).clone())),
            pattern => (pattern, None),
        };
        let value = local.init.as_ref().map(|init| self.expr(&init.expr)).transpose()?;
        let otherwise = local.init.as_ref().and_then(|init| init.diverge.as_ref());
        if let (syn::Pat::Ident(binding @ syn::PatIdent { subpat: None, .. }), None) =
            (pattern, otherwise)
        {
            return self.bind_name(binding, ty, value, stmts);
        }
        let Some(value) = value else {
            return refuse(
                pattern,
                "a pattern needs a value: write `= ..`, or declare each variable alone",
            );
        };

        let (id, subject) = self.temporary(false, ty, value, stmts);
        stmts.push(pattern::check(id, [(pattern, false)], otherwise.is_some()));
        if let Some((_, otherwise)) = otherwise {
            let exit = self.expr(otherwise)?;
            if !exit.diverges() {
                return refuse(otherwise, "this must end with `return`, `break` or `continue`");
            }
            let matches =
                self.test(pattern, &subject)?.unwrap_or_else(|| truth(true, subject.span));
            stmts.push(Stmt::Expr(Expr::when(matches, Expr::unit(subject.span), exit)));
        }
        self.bind(pattern, &subject, Binding::Takes, stmts)
    }

    fn bind_name(
        &mut self,
        binding: &syn::PatIdent,
        ty: Option<syn::Type>,
        value: Option<Expr>,
        stmts: &mut Vec<Stmt>,
    ) -> syn::Result<()> {
        if let Some(by_ref) = binding.by_ref {
            return refuse(
                by_ref,
                "kernel code has no `ref` patterns: bind the value, or borrow with `&`",
            );
        }
        let id = self.declare(binding.ident.clone(), binding.mutability.is_some(), value.as_ref());
        self.visible.push(id);
        stmts.push(Stmt::Let(id, ty, value));
        Ok(())
    }
}

fn truth(value: bool, span: Span) -> Expr {
    Kind::Const(value.to_token_stream()).at(span)
}

fn no_macros<T>(mac: &syn::Macro) -> syn::Result<T> {
    refuse(
        &mac.path,
        "macros cannot be used in kernel code: write the code out, or put it in a `#[device_fn]`. To see a value, write it to a buffer",
    )
}

/// Lints may be allowed on the whole function; anything else here would be dropped in silence.
fn no_attributes(attrs: &[syn::Attribute]) -> syn::Result<()> {
    match attrs.iter().find(|attr| !attr.path().is_ident("doc")) {
        Some(attr) => refuse(
            attr,
            "the only attribute inside kernel code is `#[unroll]`, on a loop. Put others on the function",
        ),
        None => Ok(()),
    }
}
