//! Expressions that do not jump.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, UnOp};

use super::{Lowerer, builtin, no_attributes, no_macros, truth};
use crate::hir::{Callee, Expr, Form, Kind, Op, Role};
use crate::refuse;

const PRIMITIVES: [&str; 12] =
    ["i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "f32", "f64"];

impl Lowerer<'_> {
    pub(super) fn expr(&mut self, expr: &syn::Expr) -> syn::Result<Expr> {
        use syn::Expr as E;
        let span = expr.span();
        let kind = match expr {
            E::Paren(syn::ExprParen { expr, .. }) | E::Group(syn::ExprGroup { expr, .. }) => {
                return self.expr(expr);
            }
            _ if is_number(expr) => Kind::Const(expr.to_token_stream()),
            E::Lit(syn::ExprLit { lit: syn::Lit::Bool(_) | syn::Lit::Byte(_), .. })
            | E::Const(_) => Kind::Const(expr.to_token_stream()),
            E::Lit(_) => return refuse(expr, "kernel code has no text or characters: use numbers"),
            E::Path(path) => match self.lookup(&path.path).filter(|_| path.qself.is_none()) {
                Some(id) if self.locals[id.0].role == Role::Group => {
                    return refuse(
                        expr,
                        "a `Group` cannot be stored: call its methods, or pass it straight to a `#[device_fn]`",
                    );
                }
                Some(id) => Kind::Local(id),
                None if path.path.is_ident("None") => return no_options(expr),
                None => Kind::Const(expr.to_token_stream()),
            },
            E::Field(field) => Kind::Field(self.expr(&field.base)?.into(), field.member.clone()),
            E::Index(index) => {
                Kind::Index(self.expr(&index.expr)?.into(), self.operand(&index.index)?.into())
            }
            E::Reference(reference) => Kind::Borrow {
                mutable: reference.mutability.is_some(),
                place: self.expr(&reference.expr)?.into(),
            },
            E::Unary(unary) => match unary.op {
                UnOp::Deref(_) => Kind::Deref(self.expr(&unary.expr)?.into()),
                UnOp::Neg(_) => {
                    Kind::Op(builtin::operator("neg", span), vec![self.operand(&unary.expr)?])
                }
                _ => Kind::Op(builtin::operator("not", span), vec![self.operand(&unary.expr)?]),
            },
            E::Binary(binary) => return self.binary(binary),
            E::Assign(assign) => {
                no_attributes(&assign.attrs)?;
                Kind::Assign {
                    value: self.expr(&assign.right)?.into(),
                    place: self.assigned(&assign.left)?.into(),
                    op: None,
                }
            }
            // A literal takes its type from the cast, so the two stay together.
            E::Cast(cast)
                if is_number(&cast.expr)
                    && PRIMITIVES.contains(&&*cast.ty.to_token_stream().to_string()) =>
            {
                Kind::Const(quote!((#cast)))
            }
            E::Cast(cast) => {
                Kind::Op(builtin::cast(&cast.ty, span), vec![self.operand(&cast.expr)?])
            }
            E::Tuple(tuple) if tuple.elems.is_empty() => return Ok(Expr::unit(span)),
            E::Tuple(tuple) => Kind::Op(Op::pure("make", Form::Tuple), self.exprs(&tuple.elems)?),
            E::Array(array) => Kind::Op(Op::pure("make", Form::Array), self.exprs(&array.elems)?),
            E::Repeat(repeat) => Kind::Op(
                Op::pure("splat", Form::Repeat((*repeat.len).clone())),
                vec![self.expr(&repeat.expr)?],
            ),
            E::Struct(literal) => {
                if let Some(dots) = &literal.dot2_token {
                    return refuse(
                        dots,
                        "name every field, or copy the struct and assign to the ones that differ",
                    );
                }
                let members = literal.fields.iter().map(|field| field.member.clone()).collect();
                Kind::Op(
                    builtin::structure(&literal.path, members),
                    self.exprs(literal.fields.iter().map(|field| &field.expr))?,
                )
            }
            E::Call(call) => self.call(call)?,
            E::MethodCall(call) => self.method_call(call)?,
            E::Unsafe(block) => {
                return Ok(
                    Kind::Trusted(self.block(&block.block)?.into()).at(block.unsafe_token.span)
                );
            }
            E::Block(syn::ExprBlock { label: Some(label), .. }) => {
                return refuse(
                    label,
                    "only loops have labels in kernel code: write `loop { ..; break }`",
                );
            }
            E::Block(block) => {
                return no_attributes(&block.attrs).and_then(|()| self.block(&block.block));
            }
            E::If(_)
            | E::Match(_)
            | E::Loop(_)
            | E::While(_)
            | E::ForLoop(_)
            | E::Break(_)
            | E::Continue(_)
            | E::Return(_) => return self.control(expr),
            E::Macro(mac) => return no_macros(&mac.mac),
            E::Closure(_) => {
                return refuse(expr, "kernel code has no closures: write a `#[device_fn]`");
            }
            E::Range(_) => {
                return refuse(
                    expr,
                    "a range may only stand in a `for` loop: to use part of a slice, add an offset to the index",
                );
            }
            E::Let(_) => {
                return refuse(
                    expr,
                    "`let` must be the whole condition of an `if`: nest the conditions, or use `loop` and `let .. else`",
                );
            }
            E::Try(question) => {
                return refuse(
                    question.question_token,
                    "kernel code has no `?`: use `if`, or `let .. else`",
                );
            }
            _ => {
                return refuse(
                    expr,
                    "this is not in the kernel language: use numbers, arrays, structs, `if`, `match`, loops and `#[device_fn]`s",
                );
            }
        };
        Ok(kind.at(span))
    }

    /// An expression that is used as a number: a reference stands for what it refers to.
    pub(super) fn operand(&mut self, expr: &syn::Expr) -> syn::Result<Expr> {
        let lowered = self.expr(expr)?;
        Ok(if self.is_reference(&lowered) {
            Kind::Deref(lowered.into()).at(expr.span())
        } else {
            lowered
        })
    }

    fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e syn::Expr>,
    ) -> syn::Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    fn assigned(&mut self, place: &syn::Expr) -> syn::Result<Expr> {
        let lowered = self.expr(place)?;
        match lowered.kind {
            Kind::Local(_) | Kind::Field(..) | Kind::Index(..) | Kind::Deref(_) => Ok(lowered),
            _ => refuse(place, "assign to one variable, field or element at a time"),
        }
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> syn::Result<Expr> {
        let (span, symbol) = (binary.op.span(), binary.op.to_token_stream().to_string());
        let Some(op) = builtin::binary(&symbol, span) else {
            let (left, right) = (self.operand(&binary.left)?, self.operand(&binary.right)?);
            return Ok(match binary.op {
                BinOp::And(_) => Expr::when(left, right, truth(false, span)),
                _ => Expr::when(left, truth(true, span), right),
            });
        };
        let assigns = symbol.ends_with('=')
            && !matches!(binary.op, BinOp::Eq(_) | BinOp::Ne(_) | BinOp::Le(_) | BinOp::Ge(_));
        let kind = if assigns {
            Kind::Assign {
                value: self.operand(&binary.right)?.into(),
                place: self.assigned(&binary.left)?.into(),
                op: Some(op),
            }
        } else {
            Kind::Op(op, vec![self.operand(&binary.left)?, self.operand(&binary.right)?])
        };
        Ok(kind.at(binary.span()))
    }

    /// As [`Lowerer::expr`], where the `Group` is allowed too.
    fn argument(&mut self, expr: &syn::Expr) -> syn::Result<Expr> {
        match expr {
            syn::Expr::Path(path) => self
                .lookup(&path.path)
                .map_or_else(|| self.expr(expr), |id| Ok(Kind::Local(id).at(expr.span()))),
            _ => self.expr(expr),
        }
    }

    fn is_group(&self, expr: &Expr) -> bool {
        matches!(expr.kind, Kind::Local(id) if self.locals[id.0].role == Role::Group)
    }

    fn call(&mut self, call: &syn::ExprCall) -> syn::Result<Kind> {
        let syn::Expr::Path(function) = &*call.func else {
            return refuse(&call.func, "only a `#[device_fn]` can be called, by its name");
        };
        if let Some(op) = builtin::function(function)? {
            let args = call.args.iter().map(|arg| self.operand(arg));
            return Ok(Kind::Op(op, args.collect::<syn::Result<_>>()?));
        }
        let mut path = function.path.clone();
        let Some(last) = path.segments.last_mut() else {
            return refuse(function, "expected a name");
        };
        if last.ident == "Some" {
            return no_options(function);
        }
        if last.ident.to_string().starts_with(char::is_uppercase) {
            let members = (0..call.args.len()).map(syn::Member::from).collect();
            return Ok(Kind::Op(builtin::structure(&path, members), self.exprs(&call.args)?));
        }
        let generics = match std::mem::take(&mut last.arguments) {
            syn::PathArguments::AngleBracketed(generics) => Some(generics),
            _ => None,
        };
        if path.is_ident(self.name) {
            return refuse(
                path,
                "kernel code cannot be recursive: write a loop, with an array as its stack",
            );
        }
        let args =
            call.args.iter().map(|arg| self.argument(arg)).collect::<syn::Result<Vec<_>>>()?;
        let cooperative = args.iter().any(|arg| self.is_group(arg));
        Ok(Kind::Call(Callee { path, generics, cooperative }, args))
    }

    fn method_call(&mut self, call: &syn::ExprMethodCall) -> syn::Result<Kind> {
        let receiver = self.argument(&call.receiver)?;
        let mut op = builtin::method(call, self.is_group(&receiver))?;
        let span = receiver.span;
        let receiver = if builtin::inspects(&op) {
            if matches!(receiver.kind, Kind::Local(id) if self.locals[id.0].fixed_len) {
                op.varies.1 = 1;
            }
            Kind::Borrow { mutable: false, place: receiver.into() }.at(span)
        } else if self.is_reference(&receiver) {
            Kind::Deref(receiver.into()).at(span)
        } else {
            receiver
        };
        let args = call.args.iter().map(|arg| self.operand(arg));
        Ok(Kind::Op(op, std::iter::once(Ok(receiver)).chain(args).collect::<syn::Result<_>>()?))
    }
}

/// A numeric literal, with its sign.
fn is_number(expr: &syn::Expr) -> bool {
    match expr {
        syn::Expr::Lit(literal) => matches!(literal.lit, syn::Lit::Int(_) | syn::Lit::Float(_)),
        syn::Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
            matches!(**expr, syn::Expr::Lit(_)) && is_number(expr)
        }
        syn::Expr::Paren(syn::ExprParen { expr, .. })
        | syn::Expr::Group(syn::ExprGroup { expr, .. }) => is_number(expr),
        _ => false,
    }
}

fn no_options<T>(tokens: impl ToTokens) -> syn::Result<T> {
    refuse(tokens, "kernel code cannot make an `Option`: use a `bool` beside the value")
}
