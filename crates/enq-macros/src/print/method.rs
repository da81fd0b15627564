//! Calls of a program's own methods, in both expansions. The runtime's `method` modules describe them.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};

use super::closure::borrowed;
use super::gpu::{gate_name, name};
use super::{Printer, faults, isa, operand_names};
use crate::hir::{CallForm, Callee, Choice, CpuForm, Expr, Kind, Op, private};
use crate::lower::{in_ir, inspects, is_part};
use crate::method::{cpu_twin, gpu_twin};

/// The method's name, and the receiver and the other arguments of a call.
fn parts<'a>(callee: &'a Callee, args: &'a [Expr]) -> (&'a Ident, Option<&'a Expr>, &'a [Expr]) {
    let name = &callee.path.segments[0].ident;
    match callee.form.has_receiver() {
        true => (name, Some(borrowed(&args[0])), &args[1..]),
        false => (name, None, args),
    }
}

impl Choice {
    /// The function `twin` of the type that the call is on.
    fn function(&self, twin: &Ident) -> TokenStream {
        let (owner, fallback) = (&self.owner, self.fallback());
        quote!(({ use #fallback::Fallback as _; #owner #twin }))
    }

    /// The receiver and the other arguments, as the program wrote them.
    fn arguments<'a>(&self, op: &Op, operands: &'a [Expr]) -> (Option<&'a Expr>, Vec<&'a Expr>) {
        let (receiver, args) = operands.split_at(usize::from(self.owner.is_none()));
        let receiver = receiver.first().map(|receiver| match &receiver.kind {
            Kind::Deref(borrow) if self.changes => borrowed(borrow),
            _ if inspects(op) => borrowed(receiver),
            _ => receiver,
        });
        let written = args
            .iter()
            .zip(&self.through)
            .map(|(arg, through)| if *through { arg.children()[0] } else { arg });
        (receiver, written.collect())
    }
}

impl Printer<'_> {
    pub(super) fn cpu_method(&self, callee: &Callee, args: &[Expr], span: Span) -> TokenStream {
        let ((name, receiver, args), generics) = (parts(callee, args), &callee.generics);
        let (twin, faults, mut setup) = (cpu_twin(name), faults(), TokenStream::new());
        let prefix = match (&callee.form, receiver) {
            (CallForm::OnType(prefix), _) => prefix.clone(),
            (form, receiver) => {
                let may_change = matches!(form, CallForm::Method { may_change: true });
                let receiver =
                    receiver.map(|place| self.cpu_receiver(place, may_change, &mut setup));
                quote_spanned!(span=> #receiver.)
            }
        };
        let args = args.iter().map(|arg| self.cpu(arg));
        let call = if callee.cooperative {
            let isa = isa();
            quote_spanned!(span=> #prefix #twin #generics(#(#args,)* #faults, #isa).await)
        } else {
            quote_spanned!(span=> #prefix #twin #generics(#(#args),*).run(#faults))
        };
        if setup.is_empty() { call } else { quote_spanned!(span=> ({ #setup #call })) }
    }

    /// A receiver as a place, which rustc borrows as the method needs. `setup` gets its indices.
    fn cpu_receiver(&self, place: &Expr, may_change: bool, setup: &mut TokenStream) -> TokenStream {
        let span = place.span;
        let (rt, mut inner) = (self.rt_at(span), |base| self.cpu_receiver(base, may_change, setup));
        match &place.kind {
            Kind::Local(_) => self.cpu(place),
            Kind::Field(base, member) => {
                let base = inner(base);
                quote_spanned!(span=> #base.#member)
            }
            Kind::Deref(base) => {
                let base = inner(base);
                quote_spanned!(span=> (*#base))
            }
            Kind::Index(base, index) if may_change && index.children()[0].tuple().is_none() => {
                let (base, index, access) = (inner(base), self.cpu(index), self.access_at(span));
                let [at, spare] = ["at", "spare"].map(|name| self.fresh(name, span));
                setup.extend(quote! {
                    let mut #spare = ::core::option::Option::None;
                    let #at = #index;
                    let #at = unsafe { #rt::method::At::new(#at, #access, &mut #spare) };
                });
                quote_spanned!(span=> #base[#at])
            }
            Kind::Index(..) => {
                let borrow = self.cpu_borrow(false, place, span);
                quote_spanned!(span=> (*#borrow))
            }
            _ => {
                let value = self.cpu(place);
                quote_spanned!(span=> (#value))
            }
        }
    }

    /// `op`, or the program's method of the same name.
    pub(super) fn cpu_choice(
        &self,
        op: &Op,
        choice: &Choice,
        operands: &[Expr],
        span: Span,
    ) -> TokenStream {
        let ((receiver, args), twin) = (choice.arguments(op, operands), cpu_twin(&choice.name));
        let prefix = receiver.map(|receiver| {
            if choice.changes || inspects(op) {
                // Neither has an index that could be borrowed mutably.
                let place = self.cpu_receiver(receiver, false, &mut TokenStream::new());
                return quote_spanned!(span=> #place.);
            }
            let value = self.cpu(receiver);
            quote_spanned!(span=> ({ #value }).)
        });
        let function =
            prefix.map_or_else(|| choice.function(&twin), |prefix| quote!(#prefix #twin));
        let args = args.iter().map(|arg| self.cpu(arg));
        let (call, faults) = (quote_spanned!(span=> #function(#(#args),*)), faults());
        self.or_builtin(&call, op, choice, &quote!(#faults), span)
    }

    /// Finishes the `call` of a twin: runs the program's method, or applies `op` to the operands.
    fn or_builtin(
        &self,
        call: &TokenStream,
        op: &Op,
        choice: &Choice,
        faults: &TokenStream,
        span: Span,
    ) -> TokenStream {
        let (rt, examples, first) = (self.rt_at(span), &choice.examples, private("first", span));
        let names: Vec<_> = (0..choice.through.len())
            .map(|index| private(&format!("argument{index}"), span))
            .collect();
        let operand = |(name, through): (&Ident, &bool)| match through {
            true => quote_spanned!(span=> #rt::ops::Operand::__operand(&#name)),
            false => quote!(#name),
        };
        let mut args: Vec<_> = names.iter().zip(&choice.through).map(operand).collect();
        let builtin = match &op.form {
            CpuForm::OnType { function, .. } if function == "new" => {
                quote_spanned!(span=> #rt::associated::new(#first, (#(#args,)*)))
            }
            CpuForm::OnType { function, .. } => {
                quote_spanned!(span=> #rt::associated::#function(#first, #(#args),*))
            }
            _ if choice.owner.is_some() => {
                let receiver = &args[0];
                args[0] = quote_spanned!(span=> #rt::associated::receiver(#first, #receiver));
                self.apply(op, &args, faults, span)
            }
            _ => self.apply(op, &[vec![quote!(#first)], args].concat(), faults, span),
        };
        let on_copy = (!choice.changes && !inspects(op)).then(|| quote_spanned!(span=> .on_copy()));
        let examples = quote!(::core::marker::PhantomData::<(#(#examples,)*)>);
        quote_spanned!(span=> #call #on_copy.or(#faults, #examples, #[inline(always)] |(#first, #(#names,)*)| #builtin))
    }

    /// `expr` is the call.
    pub(super) fn gpu_method(&self, expr: &Expr, callee: &Callee, args: &[Expr]) -> TokenStream {
        let (method, receiver, args) = parts(callee, args);
        let owner = if let CallForm::OnType(prefix) = &callee.form { Some(prefix) } else { None };
        let (generics, args) = (callee.generics.as_ref(), args.iter().collect());
        self.gpu_call(&Call { expr, method, generics, owner, receiver, args }, None)
    }

    pub(super) fn gpu_choice(
        &self,
        expr: &Expr,
        op: &Op,
        choice: &Choice,
        operands: &[Expr],
    ) -> TokenStream {
        let ((receiver, args), owner) = (choice.arguments(op, operands), choice.owner.as_ref());
        let call = Call { expr, method: &choice.name, generics: None, owner, receiver, args };
        self.gpu_call(&call, Some((op, choice)))
    }

    fn gpu_call(&self, call: &Call<'_>, builtin: Option<(&Op, &Choice)>) -> TokenStream {
        let Call { expr, method, generics, owner, receiver, args } = call;
        let [callee, place, passed, result, ids] =
            ["callee", "place", "passed", "result", "ids"].map(name);
        let (rt, gate, twin, span) = (self.rt, gate_name(), gpu_twin(method), expr.span);
        let names = operand_names(args.iter().copied());
        let (setup, function) = match receiver.map(|receiver| self.gpu_place(receiver)) {
            Some(own) => (
                quote!(let #place = #own; let #passed = #callee.receiver(#place);),
                quote_spanned!(span=> #place.phantom().#twin #generics),
            ),
            None => (quote!(let #passed = ::core::option::Option::None;), {
                let function = builtin
                    .map_or(quote!(#owner #twin #generics), |(_, choice)| choice.function(&twin));
                quote_spanned!(span=> #gate.pass(#function))
            }),
        };
        let pending = quote!(#callee.is(#function(#(#names.phantom()),*)).pending());
        let operands: Vec<_> = receiver
            .map(|_| &place)
            .into_iter()
            .chain(&names)
            .map(|own| quote!(#own.phantom()))
            .collect();
        let (built, typed, mut checks) = match builtin {
            None => (quote!(#rt::ir::never()), quote!(#pending.run(#rt::phantom())), Vec::new()),
            Some((op, choice)) => {
                let first = &operands[0];
                let first = match receiver {
                    _ if inspects(op) => quote!(&#first),
                    Some(_) => first.clone(),
                    None => quote!(#rt::ops::Operand::__operand(&#first)),
                };
                let checks = op
                    .checks
                    .iter()
                    .map(|check| self.check(check, std::slice::from_ref(&first), Some(&callee)));
                let (own, here) = (in_ir(op, operands.len(), rt), self.here(span));
                let built = if is_part(op) {
                    quote!(#rt::ir::part(#own, #ids, #here))
                } else {
                    quote!(#rt::ir::op(#own, #ids))
                };
                let typed = self.or_builtin(&pending, op, choice, &quote!(#rt::phantom()), span);
                (built, typed, checks.collect())
            }
        };
        checks.extend(receiver.map(|_| self.check_earlier(method, args.len())));
        if let Some(steers) = self.body.cell_reads.check(expr) {
            let rt = self.rt_at(span);
            let check = |own| match builtin {
                Some(_) => {
                    quote_spanned!(span=> #rt::method::has_no_cells(#callee.if_own(#own).phantom());)
                }
                None => {
                    quote_spanned!(span=> #rt::uniform::argument::<{ #steers }, _>(#callee.if_own(#own));)
                }
            };
            checks.extend(operands.iter().map(check));
        }
        let noted = builtin
            .filter(|(op, _)| !crate::lower::is_atomic(op))
            .map(|_| quote!(#rt::ir::note_namesake(#result.id());));
        self.with_gpu_arguments(args, |args| {
            quote!(({
                let #callee = #gate.pass(#rt::ir::Method::NEW);
                #setup #(let #names = #args;)*
                let #result = #callee.call(#passed, &[#(#names.id()),*], |#ids| #built);
                if false { loop {} #result.is(#typed); #({ #checks })* }
                #noted
                #result
            }))
        })
    }

    /// Compiles only if no trait has a method that rustc would find before the program's own: beside
    /// such a trait, these calls are ambiguous.
    fn check_earlier(&self, method: &Ident, args: usize) -> TokenStream {
        let (span, [callee, place]) = (method.span(), ["callee", "place"].map(name));
        let (rt, [first, second]) = (self.rt, ["first", "second"].map(|name| private(name, span)));
        let (params, args) = (vec![quote!(_: ()); args], vec![quote!(()); args]);
        quote_spanned!(span=> {
            use #rt::methods::NotReference as _;
            trait KernelCodeCannotCallATraitsMethod: ::core::marker::Sized { fn #method(self, #(#params),*) {} }
            impl<__T> KernelCodeCannotCallATraitsMethod for __T {}
            let (#first, #second) = #callee.earlier(#rt::methods::Step(#place.phantom()).__reference());
            #first.#method(#(#args),*);
            #second.__receiver().#method(#(#args),*);
        })
    }
}

/// A call of a method, or of a function of the type that the path `owner` starts with.
struct Call<'a> {
    expr: &'a Expr,
    method: &'a Ident,
    generics: Option<&'a syn::AngleBracketedGenericArguments>,
    owner: Option<&'a TokenStream>,
    receiver: Option<&'a Expr>,
    args: Vec<&'a Expr>,
}
