//! Calls of a program's own methods and associated functions.
//!
//! The macro knows no types. If the language has no method of the name, the call is the program's. If
//! it has one, the call stays that operation, with a [`Choice`] that lets rustc prefer the program's.
//! Where the receiver is evidently a number, there is no need for that, and a check confirms it.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;

use super::builtin::{self, listed};
use super::call::is_primitive;
use super::{Lowerer, Owner, examples};
use crate::hir::{
    CallForm, Callee, Check, Choice, CpuForm, Expr, Kind, LocalId, Op, Role, Stmt, private,
};
use crate::method::{cpu_twin, gpu_twin};
use crate::signature::{Param, ParamKind};
use crate::tokens::bare;
use crate::{attributes, callable, refuse};

/// The words of a type, beside the numbers, that lead to nothing of the program's. A program may well
/// have its own `Vec3` or `Complex`.
const BUILTIN_WORDS: &str = "bool mut Cells Local Atomics Option Item Group";
const NUMBER_BOUNDS: &str = "Number Real Int Float ComplexField Copy";

/// What the lowering has found out about types.
#[derive(Default)]
pub(super) struct Evidence {
    /// The generic parameters that are numbers or constants.
    numbers: Vec<Ident>,
    /// The variables that hold no type of the program's.
    builtin: Vec<LocalId>,
    /// The variables that hold a `&mut`.
    exclusive: Vec<LocalId>,
    /// The parameters that are slices.
    slices: Vec<LocalId>,
    /// The names of patterns, which may be constants.
    pub(super) in_patterns: Vec<LocalId>,
    /// The traits through which rustc finds the language's methods, by their names.
    fallbacks: Vec<(Ident, TokenStream)>,
}

impl Evidence {
    pub(super) fn new(generics: &syn::Generics, params: &[Param]) -> Self {
        let is_number = |param: &&syn::TypeParam| {
            let is_listed =
                |bound| listed(NUMBER_BOUNDS, &ToTokens::to_token_stream(bound).to_string());
            generics.where_clause.is_none() && param.bounds.iter().all(is_listed)
        };
        let types = generics.type_params().filter(is_number).map(|param| param.ident.clone());
        let numbers = types.chain(generics.const_params().map(|param| param.ident.clone()));
        let mut this = Self { numbers: numbers.collect(), ..Self::default() };
        for (id, param) in params.iter().enumerate() {
            this.builtin
                .extend(this.is_builtin_type(param.ty.to_token_stream()).then_some(LocalId(id)));
            let writes =
                matches!(param.kind, ParamKind::Element { writes: true, optional: false, .. });
            this.slices.extend(matches!(param.kind, ParamKind::Slice(_)).then_some(LocalId(id)));
            this.exclusive.extend(writes.then_some(LocalId(id)));
        }
        this
    }

    fn is_builtin_type(&self, ty: TokenStream) -> bool {
        ty.into_iter().all(|token| match token {
            TokenTree::Group(group) => self.is_builtin_type(group.stream()),
            TokenTree::Ident(name) => {
                let text = name.to_string();
                is_primitive(&text) || listed(BUILTIN_WORDS, &text) || self.numbers.contains(&name)
            }
            _ => true,
        })
    }

    /// Whether the value of `expr` evidently holds no type of the program's.
    pub(super) fn is_builtin(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Integer(_) | Kind::Subscript(..) => true,
            Kind::Const(tokens) => match syn::parse2(tokens.clone()).as_ref().map(bare) {
                Ok(syn::Expr::Path(path)) => path
                    .path
                    .segments
                    .first()
                    .is_some_and(|first| self.is_builtin_type(first.to_token_stream())),
                Ok(syn::Expr::Const(_) | syn::Expr::Struct(_)) | Err(_) => false,
                Ok(_) => true,
            },
            Kind::Local(id) => self.builtin.contains(id),
            _ if expr.is_choice() => false,
            Kind::Op(op, args) => match &op.form {
                CpuForm::Struct(..) | CpuForm::Constructor(_) => false,
                CpuForm::LocalMemory(Some(generics)) => {
                    self.is_builtin_type(generics.args.first().to_token_stream())
                }
                CpuForm::LocalMemory(None) => false,
                _ => op.name == "cast" || args.iter().all(|arg| self.is_builtin(arg)),
            },
            Kind::Field(..)
            | Kind::Index(..)
            | Kind::Deref(_)
            | Kind::Referent(_)
            | Kind::Borrow { .. } => self.is_builtin(expr.children()[0]),
            Kind::If { then: value, .. } | Kind::Block(_, Some(value)) => self.is_builtin(value),
            _ => false,
        }
    }

    /// Whether `expr` is a parameter that is a `&[T]` of numbers.
    pub(super) fn is_read_only(&self, expr: &Expr) -> bool {
        expr.variable().is_some_and(|id| self.slices.contains(&id) && self.builtin.contains(&id))
    }

    /// Notes a variable with its type and its first value.
    pub(super) fn note(&mut self, id: LocalId, ty: Option<&syn::Type>, value: Option<&Expr>) {
        let is_builtin = match ty {
            Some(ty) => self.is_builtin_type(ty.to_token_stream()),
            None => value.is_some_and(|value| self.is_builtin(value)),
        };
        self.builtin.extend(is_builtin.then_some(id));
        let is_exclusive = matches!(ty, Some(syn::Type::Reference(own)) if own.mutability.is_some())
            || matches!(value, Some(Expr { kind: Kind::Borrow { mutable: true, .. }, .. }));
        self.exclusive.extend(is_exclusive.then_some(id));
    }

    /// Notes a name of a pattern that is matched against `whole`.
    pub(super) fn note_part(&mut self, id: LocalId, whole: &Expr) {
        self.in_patterns.push(id);
        self.builtin.extend(self.is_builtin(whole).then_some(id));
    }

    /// The items that the function's outermost block needs.
    pub(super) fn items(self) -> impl Iterator<Item = Stmt> {
        self.fallbacks.into_iter().map(|(_, item)| Stmt::Item(item))
    }
}

impl Lowerer<'_> {
    /// Whether a method call can only be the program's. `builtin` is the language's method of that name.
    pub(super) fn is_own_method(&self, receiver: &Expr, builtin: Option<&Op>, args: usize) -> bool {
        let takes_others =
            |op: &Op| examples::of(op, self.rt).is_some_and(|own| own.len() != args + 1);
        !self.evidence.is_builtin(receiver) && builtin.is_none_or(takes_others)
    }

    pub(super) fn own_method(
        &mut self,
        call: &syn::ExprMethodCall,
        receiver: Expr,
    ) -> syn::Result<Kind> {
        let is_self = receiver.variable().is_some_and(|id| self.locals[id.0].name == "self");
        self.refuse_recursion(&call.method, is_self)?;
        let may_change = receiver
            .root()
            .is_some_and(|id| self.is_changeable(id) || self.locals[id.0].role == Role::Unknown);
        let (receiver, args) = (self.maybe_changed(receiver), attributes::kept(&call.args));
        let form = CallForm::Method { may_change };
        self.own_call(
            call.method.clone().into(),
            call.turbofish.clone(),
            form,
            Some(receiver),
            args,
        )
    }

    fn own_call(
        &mut self,
        path: syn::Path,
        generics: Option<syn::AngleBracketedGenericArguments>,
        form: CallForm,
        receiver: Option<Expr>,
        args: Vec<&syn::Expr>,
    ) -> syn::Result<Kind> {
        let args = args.into_iter().map(|arg| self.passed(arg));
        let args = receiver.map(Ok).into_iter().chain(args).collect::<syn::Result<Vec<_>>>()?;
        let cooperative = args.iter().any(|arg| self.role(arg) == Role::Group);
        Ok(Kind::Call(Callee { path, generics, cooperative, form }, args))
    }

    fn refuse_recursion(&self, name: &Ident, is_on_self: bool) -> syn::Result<()> {
        if is_on_self && self.owner == Owner::Type && name.unraw() == self.name.unraw() {
            return refuse(name, super::call::RECURSION);
        }
        Ok(())
    }

    fn is_changeable(&self, id: LocalId) -> bool {
        self.locals[id.0].mutable || self.evidence.exclusive.contains(&id)
    }

    /// Lets a method of the program's answer `call`, which has been lowered to `op` on `operands`.
    pub(super) fn offer_method(
        &mut self,
        call: &syn::ExprMethodCall,
        is_statement: bool,
        op: &mut Op,
        operands: &mut [Expr],
    ) {
        let Some(examples) = examples::of(op, self.rt) else { return };
        let Some((receiver, args)) = operands.split_first_mut() else { return };
        if self.evidence.is_builtin(receiver) || !matches!(op.checks[..], [Check::Method(..)]) {
            return;
        }
        // The language's methods change nothing but atomics, so few are called for no value.
        let place = if let Kind::Referent(name) = &receiver.kind { &**name } else { &*receiver };
        let may_be_mutable = |id: LocalId| match self.locals[id.0].role {
            Role::Reference => self.evidence.exclusive.contains(&id),
            Role::Unknown => !builtin::is_atomic(op),
            _ => self.is_changeable(id),
        };
        let changes = is_statement
            && !builtin::inspects(op)
            && place.is_variable_or_part()
            && place.root().is_some_and(may_be_mutable);
        if changes {
            *receiver = place.clone();
            borrow_again(receiver);
        }
        let through = self.looks_through(args, attributes::kept(&call.args));
        let name = call.method.clone();
        let choice =
            Choice { number: self.number(), name, owner: None, examples, changes, through };
        self.add_fallback(&choice, builtin::inspects(op).then(|| examples::inspected(op)));
        op.checks.push(Check::Choice(choice.into()));
    }

    /// For each operand: whether it looks through the reference that the program wrote.
    fn looks_through(&self, operands: &mut [Expr], written: Vec<&syn::Expr>) -> Vec<bool> {
        let is_exclusive = |id: LocalId| self.evidence.exclusive.contains(&id);
        let through =
            |(operand, written): (&mut Expr, &syn::Expr)| match (&operand.kind, bare(written)) {
                (Kind::Referent(_), _) => true,
                (_, syn::Expr::Unary(_)) => false,
                (Kind::Deref(inner), _) => {
                    // A generic parameter would move a `&mut`, and not borrow it again.
                    if inner.variable().is_some_and(is_exclusive) {
                        borrow_again(operand);
                    }
                    true
                }
                _ => false,
            };
        operands.iter_mut().zip(written).map(through).collect()
    }

    /// A function that is called on a type or a trait.
    pub(super) fn call_on_type(
        &mut self,
        function: &syn::ExprPath,
        owner: TokenStream,
        args: Vec<&syn::Expr>,
    ) -> syn::Result<Kind> {
        let Some(last) = function.path.segments.last() else {
            return refuse(function, "expected a name");
        };
        let (name, span) = (last.ident.unraw().to_string(), last.ident.span());
        let owners = function.path.segments.iter().rev().nth(1).map(|own| &own.ident);
        let of_trait = function.qself.as_ref().is_some_and(|qself| {
            qself.as_token.is_some() && qself.position + 1 == function.path.segments.len()
        });
        let is_number = owners.is_some_and(|own| own == "Ord" || is_primitive(&own.to_string()))
            || self.evidence.is_builtin_type(owner.clone());
        if is_number {
            return self.associated(function, owner, args);
        }
        self.refuse_recursion(&last.ident, owner.to_string() == "Self")?;

        let builtin = builtin::on_type(&name, &owner, span)
            .or_else(|| builtin::named_numeric(&name, span, 0));
        let builtin = builtin.filter(|_| !of_trait && last.arguments.is_none());
        let examples = builtin.as_ref().map(|op| examples::on_type(op, args.len(), self.rt));
        // The prefix keeps a trait's name, as in `<T as Shape>::`, which `owner` leaves out.
        let mut prefix = function.clone();
        prefix.path.segments.pop();
        let prefix = match &prefix.qself {
            Some(syn::QSelf { ty, as_token: None, .. }) if prefix.path.segments.is_empty() => {
                quote!(<#ty>::)
            }
            Some(syn::QSelf { ty, .. }) if of_trait => {
                prefix.path.segments.pop_punct();
                let path = &prefix.path;
                quote!(<#ty as #path>::)
            }
            _ => prefix.to_token_stream(),
        };
        let Some(examples) = examples.flatten() else {
            let generics = match &last.arguments {
                syn::PathArguments::AngleBracketed(generics) => Some(generics.clone()),
                _ => None,
            };
            return self.own_call(
                last.ident.clone().into(),
                generics,
                CallForm::OnType(prefix),
                None,
                args,
            );
        };

        let mut kind = self.associated(function, owner, args.clone())?;
        let Kind::Op(op, operands) = &mut kind else { return Ok(kind) };
        if matches!(op.form, CpuForm::Runtime { .. }) {
            // The first operand only has the type of the path. The choice gives it that too.
            let first = operands[0].children()[0].clone();
            if self.evidence.is_builtin(&first) {
                return Ok(kind);
            }
            operands[0] = first;
        }
        let (name, through) = (last.ident.clone(), self.looks_through(operands, args));
        let choice = Choice {
            number: self.number(),
            name,
            owner: Some(prefix),
            examples,
            changes: true,
            through,
        };
        self.add_fallback(&choice, None);
        op.checks.push(Check::Choice(choice.into()));
        Ok(kind)
    }

    /// Declares twins of the language's method, which give back their operands. They take `&mut` of any
    /// value, as rustc tries that last; or `&` of one with the trait `inspected`, as only the language's have.
    fn add_fallback(&mut self, choice: &Choice, inspected: Option<TokenStream>) {
        let (rt, count, name) = (self.rt, choice.through.len(), choice.fallback());
        if self.evidence.fallbacks.iter().any(|(own, _)| *own == name) {
            return;
        }
        let types: Vec<_> = (0..count).map(|index| format_ident!("__A{index}")).collect();
        let args: Vec<_> = (0..count).map(|index| format_ident!("__a{index}")).collect();
        let phantom = quote!(::core::marker::PhantomData);
        let rank = inspected.as_ref().is_some_and(|bound| callable::has_word(bound.clone(), "N"));
        let (rank, with_rank) =
            rank.then(|| (quote!(const N: ::core::primitive::usize), quote!(N))).unzip();
        let how = if inspected.is_some() { quote!(ByReference) } else { quote!(ByValue) };
        let (receiver, [implementor, ty, first]) = match (&choice.owner, &inspected) {
            (Some(_), _) => (None, [quote!(T), quote!(#phantom<T>), phantom]),
            (_, Some(_)) => (Some(quote!(self,)), [quote!(&'a T), quote!(Self), quote!(self)]),
            _ => (Some(quote!(self,)), [quote!(&'a mut T), quote!(T), quote!(*self)]),
        };
        let any = if choice.owner.is_some() { quote!(associated::__Type) } else { quote!(Owned) };
        let bound = inspected.unwrap_or(any);
        let heads = [cpu_twin(&choice.name), gpu_twin(&choice.name)].map(|twin| quote! {
            fn #twin<#(#types),*>(#receiver #(#args: #types),*) -> #rt::method::Builtin<#rt::method::#how, (#ty, #(#types,)*)>
        });
        let body = quote!({ #rt::method::Builtin::new((#first, #(#args,)*)) });
        // A function's trait is imported at each call, since `new` has several numbers of arguments.
        let import = receiver.map(|_| quote!(use #name::Fallback as _;));
        let item = quote! {
            #[allow(nonstandard_style)]
            mod #name {
                pub trait Fallback<T, #rank>: ::core::marker::Sized { #(#heads;)* }
                impl<'a, T: #rt::#bound, #rank> Fallback<T, #with_rank> for #implementor { #(#[inline(always)] #heads #body)* }
            }
            #import
        };
        self.evidence.fallbacks.push((name, item));
    }
}

impl Choice {
    /// The name of the module that has the twins of the language's method.
    pub(crate) fn fallback(&self) -> Ident {
        let kind = if self.owner.is_some() { "function" } else { "method" };
        private(&format!("{kind}{}_{}", self.through.len(), self.name.unraw()), Span::call_site())
    }
}

/// Makes `place` into `*&mut place`, which every analysis takes for a change of it.
fn borrow_again(place: &mut Expr) {
    let borrow = Kind::Borrow { mutable: true, place: place.clone().into() }.at(place.span);
    place.kind = Kind::Deref(borrow.into());
}
