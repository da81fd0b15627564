//! From Rust's syntax to the [tree](crate::hir), refusing what lies outside the language.

mod builtin;
mod call;
mod closure;
mod control;
mod examples;
mod expr;
mod literal;
mod loops;
#[cfg(test)]
mod manual;
mod matrix;
mod method;
mod names;
mod numeric;
mod parts;
mod pattern;
mod reducer;

use proc_macro2::{Ident, Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;

pub(crate) use self::builtin::{in_ir, inspects, is_atomic, is_cheap};
pub(crate) use self::call::is_primitive;
use self::loops::LoopScope;
pub(crate) use self::matrix::indexes_matrix_memory;
use self::method::Evidence;
use self::names::ScopeEntry;
pub(crate) use self::names::same_text;
pub(crate) use self::parts::{is_part, is_subslice};
use crate::hir::{Body, CpuForm, Expr, Kind, Level, Local, LocalId, Op, Role, Stmt, private};
use crate::signature::Param;
use crate::{attributes, refuse};

/// What a function belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Module,
    Type,
    /// It stands in the `impl` of a trait.
    Trait,
}

struct Lowerer<'a> {
    /// The function's own name.
    name: &'a Ident,
    owner: Owner,
    evidence: Evidence,
    /// The method call that is the whole of the current statement.
    statement: Option<*const syn::ExprMethodCall>,
    /// The path of the runtime module.
    rt: &'a TokenStream,
    locals: Vec<Local>,
    integers: Vec<syn::LitInt>,
    /// The program's names that are in scope, innermost last.
    scope: Vec<ScopeEntry>,
    enclosing: Vec<LoopScope>,
    /// The variables that are known to hold a slice or the like, and not an array.
    slices: Vec<LocalId>,
    subscripts: usize,
    loops: usize,
}

pub(crate) fn lower(
    signature: &syn::Signature,
    block: &syn::Block,
    params: &[Param],
    owner: Owner,
    rt: &TokenStream,
) -> syn::Result<Body> {
    let locals: Vec<_> = params.iter().map(Param::local).collect();
    let types = signature.generics.type_params().map(|param| ScopeEntry::Type(param.ident.clone()));
    let scope = types.chain((0..locals.len()).map(LocalId).map(ScopeEntry::Variable)).collect();
    let (name, integers, enclosing) = (&signature.ident, Vec::new(), Vec::new());
    let slices = (0..params.len()).filter(|id| params[*id].is_slice()).map(LocalId).collect();
    let mut lowerer = Lowerer {
        name,
        owner,
        evidence: Evidence::new(&signature.generics, params),
        statement: None,
        rt,
        locals,
        integers,
        scope,
        enclosing,
        slices,
        subscripts: 0,
        loops: 0,
    };
    let mut expr = lowerer.block(block)?;
    let Lowerer { locals, integers, subscripts, loops, evidence, .. } = lowerer;
    if let Kind::Block(stmts, _) = &mut expr.kind {
        stmts.splice(..0, evidence.items());
    }
    Ok(Body {
        locals,
        integers,
        deferred: vec![false; subscripts],
        loops,
        cell_reads: Default::default(),
        expr,
    })
}

impl Lowerer<'_> {
    /// A variable that starts as `value`.
    fn declare(&mut self, name: Ident, mutable: bool, value: Option<&Expr>) -> LocalId {
        let fixed_len = !mutable
            && matches!(value.map(|value| &value.kind), Some(Kind::Op(op, _)) if matches!(op.form, CpuForm::LocalMemory(_)));
        if value.is_some_and(|value| self.is_slice(value)) {
            self.slices.push(LocalId(self.locals.len()));
        }
        self.locals.push(Local {
            name,
            mutable,
            role: value.map_or(Role::Plain, |value| self.role(value)),
            level: Level::Root,
            fixed_len,
            fault_free: !mutable && value.is_some_and(|value| self.is_fault_free(value)),
            temporary: false,
            is_ambiguous: false,
        });
        LocalId(self.locals.len() - 1)
    }

    /// Stores `value` in a variable that the program cannot name.
    fn temporary(&mut self, mutable: bool, value: Expr, stmts: &mut Vec<Stmt>) -> Expr {
        let (span, name) = (value.span, format!("temporary{}", self.locals.len()));
        let id = self.declare(private(&name, span), mutable, Some(&value));
        self.locals[id.0].temporary = true;
        self.evidence.note(id, None, Some(&value));
        stmts.push(Stmt::Let(id, None, Some(value)));
        Kind::Local(id).at(span)
    }

    /// Declares a variable that the program can name from here on.
    fn variable(
        &mut self,
        name: Ident,
        mutable: bool,
        ty: Option<syn::Type>,
        value: Option<Expr>,
    ) -> (LocalId, Stmt) {
        let id = self.declare(name, mutable, value.as_ref());
        self.evidence.note(id, ty.as_ref(), value.as_ref());
        self.scope.push(ScopeEntry::Variable(id));
        (id, Stmt::Let(id, ty, value))
    }

    fn role(&self, expr: &Expr) -> Role {
        match &expr.kind {
            Kind::Local(id) => self.locals[id.0].role,
            Kind::Borrow { .. } => Role::Reference,
            Kind::Deref(inner) if self.role(inner) == Role::Unknown => Role::Unknown,
            _ => Role::Plain,
        }
    }

    /// Whether neither a fault nor a subtraction that wraps can change the value of `expr`.
    fn is_fault_free(&self, expr: &Expr) -> bool {
        !expr.any(&|part| match &part.kind {
            Kind::Local(id) => !self.locals[id.0].fault_free,
            Kind::Index(..) | Kind::Call(..) => true,
            Kind::Op(op, _) if op.name == "atomic" => true,
            Kind::Op(op, _) if op.name == "sub" => !part.is_constant(),
            Kind::Op(Op { form: CpuForm::Runtime { faults: true, .. }, .. }, args) => {
                !args.last().is_some_and(Expr::is_constant)
            }
            _ => part.synchronises(),
        })
    }

    fn block(&mut self, block: &syn::Block) -> syn::Result<Expr> {
        self.scoped(|this| {
            let (mut stmts, mut tail, written) = (Vec::new(), None, attributes::kept(&block.stmts));
            // An item can be used before it is declared.
            this.scope.extend(written.iter().filter_map(|stmt| match stmt {
                syn::Stmt::Item(syn::Item::Const(item)) => Some(ScopeEntry::Constant(item.ident.clone())),
                syn::Stmt::Item(syn::Item::Type(item)) => Some(ScopeEntry::Type(item.ident.clone())),
                _ => None,
            }));
            for (index, stmt) in written.iter().enumerate() {
                match stmt {
                    syn::Stmt::Local(local) => stmts.push(this.let_statement(local)?),
                    syn::Stmt::Item(item @ (syn::Item::Const(_) | syn::Item::Type(_))) => {
                        // Another macro's attribute could turn it into any item.
                        attributes::only(&[], &attributes::leading(&item.to_token_stream()))?;
                        stmts.push(Stmt::Item(item.to_token_stream()));
                    }
                    syn::Stmt::Item(item) => return refuse(item, "only `const` and `type` items may stand in kernel code: move this one outside the function"),
                    syn::Stmt::Macro(mac) => return no_macros(&mac.mac),
                    // A lone `;`.
                    syn::Stmt::Expr(syn::Expr::Verbatim(tokens), _) if tokens.is_empty() => {}
                    syn::Stmt::Expr(expr, None) if index + 1 == written.len() => tail = Some(this.expr(expr)?.into()),
                    syn::Stmt::Expr(expr, _) => {
                        this.statement = if let syn::Expr::MethodCall(call) = expr { Some(call) } else { None };
                        stmts.push(Stmt::Expr(this.expr(expr)?));
                    }
                }
            }
            Ok(Kind::Block(stmts, tail).at(block.span()))
        })
    }

    fn let_statement(&mut self, local: &syn::Local) -> syn::Result<Stmt> {
        attributes::only(&[], &local.attrs)?;
        let (pattern, ty) = match &local.pat {
            syn::Pat::Type(typed) => (&*typed.pat, Some((*typed.ty).clone())),
            pattern => (pattern, None),
        };
        let value =
            local.init.as_ref().map(|init| self.value_or_function(&init.expr)).transpose()?;
        let Some((_, otherwise)) = local.init.as_ref().and_then(|init| init.diverge.as_ref())
        else {
            return self.bind(pattern, ty, value, None);
        };
        let exit = self.expr(otherwise)?;
        if !exit.diverges() {
            return refuse(otherwise, "this must end with `return`, `break` or `continue`");
        }
        self.bind(pattern, ty, value, Some(exit))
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
