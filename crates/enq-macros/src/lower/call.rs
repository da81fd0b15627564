//! Calls of functions and methods.
//!
//! Rust's syntax does not say whether `a::b(x)` calls a device function in a module or a function of a
//! type, nor whether `A(x)` makes a struct. The macro must write different code for each, and goes by
//! Rust's conventions for names. That code compiles only if the path is what it was taken for.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;

use super::{Lowerer, Owner, builtin};
use crate::hir::{CallForm, Callee, Check, CpuForm, Expr, Kind, Op, Receiver, Role};
use crate::tokens::bare;
use crate::{attributes, refuse};

pub(super) const RECURSION: &str =
    "kernel code cannot be recursive: write a loop, with an array as its stack";

/// The types whose names start with a small letter.
const PRIMITIVES: &str = "i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64";

pub(crate) fn is_primitive(name: &str) -> bool {
    builtin::listed(PRIMITIVES, name)
}

fn is_capital(name: &Ident) -> bool {
    name.unraw().to_string().starts_with(char::is_uppercase)
}

impl Lowerer<'_> {
    /// As [`Lowerer::expr`], where the `Group` is allowed too.
    fn argument(&mut self, expr: &syn::Expr) -> syn::Result<Expr> {
        match bare(expr) {
            syn::Expr::Path(path) if path.attrs.is_empty() => Ok(self.path(path)),
            _ => self.expr(expr),
        }
    }

    /// An argument of one of the program's functions, which may be a device function too.
    pub(super) fn passed(&mut self, written: &syn::Expr) -> syn::Result<Expr> {
        let mut value = self.argument(written)?;
        if let (Kind::Borrow { place, .. }, syn::Expr::Reference(inner)) =
            (&mut value.kind, bare(written))
        {
            **place = self.or_function((**place).clone(), &inner.expr);
        }
        Ok(self.or_function(value, written))
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall) -> syn::Result<Kind> {
        let (syn::Expr::Path(function), args) = (bare(&call.func), attributes::kept(&call.args))
        else {
            return self.call_of_value(call);
        };
        attributes::only(&[], &function.attrs)?;
        let mut path = function.path.clone();
        let Some(last) = path.segments.last_mut() else {
            return refuse(function, "expected a name");
        };
        let (name, generics) = (last.ident.clone(), std::mem::take(&mut last.arguments));
        let is_alone = function.qself.is_none() && path.get_ident().is_some();
        if is_alone && self.lookup(&name).is_some() {
            return self.call_of_value(call);
        }
        if is_alone && self.has_constant(&name) {
            return refuse(name, "a constant hides this function: rename it");
        }
        if let Some(owner) = self.owner(function).filter(|_| !is_capital(&name)) {
            return self.call_on_type(function, owner, args);
        }
        if function.qself.is_some() {
            return refuse(function, "an enum in kernel code has no fields: use a struct");
        }

        let args = args.into_iter().map(|arg| self.passed(arg)).collect::<syn::Result<Vec<_>>>()?;
        let cooperative = args.iter().any(|arg| self.role(arg) == Role::Group);
        if is_capital(&name) && !cooperative {
            let form = CpuForm::Constructor(function.path.clone());
            return Ok(Kind::Op(Op::pure("make", form), args));
        }
        // The checks of a callee's barriers stand outside the body, where its own types are not seen.
        if path.segments.first().is_some_and(|first| self.has_type(&first.ident)) {
            return refuse(path, "a type of this function has the same name: rename the type");
        }
        if is_alone && self.owner == Owner::Module && name.unraw() == self.name.unraw() {
            return refuse(path, RECURSION);
        }
        let generics = match generics {
            syn::PathArguments::AngleBracketed(generics) => Some(generics),
            _ => None,
        };
        Ok(Kind::Call(Callee { path, generics, cooperative, form: CallForm::Function }, args))
    }

    /// The path without its last name, if that is a type or a trait.
    pub(super) fn owner(&self, function: &syn::ExprPath) -> Option<TokenStream> {
        let mut owner = function.clone();
        owner.path.segments.pop();
        owner.path.segments.pop_punct();
        if let Some(qself) =
            function.qself.as_ref().filter(|qself| qself.position >= owner.path.segments.len())
        {
            let ty = &qself.ty;
            return Some(quote!(<#ty>));
        }
        let last = owner.path.segments.last()?;
        let is_type = function.qself.is_some()
            || !last.arguments.is_none()
            || is_capital(&last.ident)
            || is_primitive(&last.ident.unraw().to_string())
            || owner.path.segments.len() == 1 && self.has_type(&last.ident);
        is_type.then(|| owner.to_token_stream())
    }

    /// A function of the language that is called on the type `owner`.
    pub(super) fn associated(
        &mut self,
        function: &syn::ExprPath,
        owner: TokenStream,
        args: Vec<&syn::Expr>,
    ) -> syn::Result<Kind> {
        let mut segments = function.path.segments.iter().rev();
        let (Some(last), before) = (segments.next(), segments.next()) else {
            return refuse(function, "expected a name");
        };
        if !last.arguments.is_none() {
            return refuse(&last.arguments, "this function has no generic arguments: remove them");
        }
        let (name, span) = (last.ident.unraw().to_string(), last.ident.span());
        let mut args =
            args.into_iter().map(|arg| self.operand(arg)).collect::<syn::Result<Vec<_>>>()?;
        let method = builtin::named_numeric(&name, span, args.len().saturating_sub(1));

        if let Some(mut op) = method.clone().filter(|_| builtin::is_ordering(&name))
            && before.is_some_and(|before| before.ident == "Ord")
        {
            op.checks = vec![Check::Ord(function.to_token_stream(), last.ident.clone())];
            return Ok(Kind::Op(op, args));
        }
        if function.qself.as_ref().is_some_and(|qself| {
            qself.position == function.path.segments.len() - 1 && qself.as_token.is_some()
        }) {
            return refuse(
                function,
                "kernel code cannot call a trait's functions: write a `#[device_fn]`",
            );
        }
        let is_method = method.is_some();
        let mut op = match (builtin::on_type(&name, &owner, span), method) {
            (Some(op), _) => op,
            (None, Some(op)) if !args.is_empty() => {
                let receiver = builtin::of_type("receiver", "receiver", &owner, span);
                args[0] = Kind::Op(receiver, vec![args[0].clone()]).at(args[0].span);
                op
            }
            _ => {
                return refuse(
                    function,
                    format!(
                        "the kernel language has no function `{name}` on types: write a `#[device_fn]`, or `const {{ .. }}` if it is a `const fn`. If this is a module, import the function with `use`"
                    ),
                );
            }
        };
        // A module may have a number's name, and a trait may give a number a function without `self`.
        let is_number = function.path.segments.len() == 2
            && before.is_some_and(|before| is_primitive(&before.ident.to_string()));
        let is_of_number = is_method && !super::numeric::is_of_generic_type(&name)
            || builtin::listed("from_f32 from_f64 from_bits from_parts from_real", &name);
        if is_number || is_of_number {
            let (ty, name) =
                (if function.qself.is_some() { owner } else { quote!(<#owner>) }, &last.ident);
            op.checks.push(Check::Same(function.to_token_stream(), quote!(#ty::#name)));
        }
        Ok(Kind::Op(op, args))
    }

    pub(super) fn method_call(&mut self, call: &syn::ExprMethodCall) -> syn::Result<Kind> {
        let is_statement = self.statement.take() == Some(std::ptr::from_ref(call));
        let (receiver, args) = (self.argument(&call.receiver)?, attributes::kept(&call.args));
        if self.role(&receiver) == Role::Reducer {
            return self.reducer_call(receiver, call);
        }
        let op = builtin::method(call, args.len(), self.role(&receiver) == Role::Group);
        if self.is_own_method(&receiver, op.as_ref().ok(), args.len()) {
            return self.own_method(call, receiver);
        }
        let mut op = op?;
        let is_inspected = builtin::inspects(&op);
        if let [Check::Method(.., written)] = &mut op.checks[..] {
            *written = if is_inspected { Receiver::Inspected } else { self.receiver(&receiver) };
        }
        let receiver = if is_inspected {
            if matches!(receiver.kind, Kind::Local(id) if self.locals[id.0].fixed_len) {
                op.variance.1 = 1;
            }
            let span = receiver.span;
            Kind::Borrow { mutable: false, place: receiver.into() }.at(span)
        } else {
            self.look_through(receiver)
        };
        let args = args.into_iter().map(|arg| self.operand(arg));
        let mut operands =
            std::iter::once(Ok(receiver)).chain(args).collect::<syn::Result<Vec<_>>>()?;
        self.offer_method(call, is_statement, &mut op, &mut operands);
        Ok(Kind::Op(op, operands))
    }

    /// How `written` relates to the operand that [`Lowerer::look_through`] makes of it.
    fn receiver(&self, written: &Expr) -> Receiver {
        match &written.kind {
            _ if self.role(written) == Role::Plain => Receiver::Operand,
            Kind::Borrow { mutable, .. } => Receiver::Borrow { mutable: *mutable },
            Kind::Local(id) => Receiver::Variable(*id, 0),
            Kind::Deref(inner) => match self.receiver(inner) {
                Receiver::Variable(id, derefs) => Receiver::Variable(id, derefs + 1),
                other => other,
            },
            _ => Receiver::Operand,
        }
    }
}
