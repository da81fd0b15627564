//! The CPU's expansion of a function that is [split](crate::split) at its barriers.

mod region;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::cpu::label;
use super::{Printer, faults};
use crate::hir::{Body, CpuForm, Expr, Kind, LocalId, Stmt, private};
use crate::signature::Param;
use crate::split::{Home, Need, Split, Step, callees, is_atomic, named, waits};

struct SplitPrinter<'a> {
    printer: Printer<'a>,
    split: &'a Split,
    params: &'a [Param],
    is_kernel: bool,
}

fn own(name: &str) -> Ident {
    private(name, Span::call_site())
}

/// What the macro keeps beside the variable `id`.
fn beside(what: &str, id: LocalId) -> Ident {
    own(&format!("{what}{}", id.0))
}

/// The reference through which a region reaches a variable that an earlier region has stored.
pub(super) fn element(id: LocalId) -> Ident {
    beside("element", id)
}

/// The constant that tells the function's callers whether it synchronises, and whether it has atomics.
pub(crate) fn effects(rt: &TokenStream, body: &Body) -> TokenStream {
    let synchronises = body.expr.any(&waits).then(|| quote!(| #rt::SYNCHRONISES));
    let atomics = body.expr.any(&is_atomic).then(|| quote!(| #rt::HAS_ATOMICS));
    let callees = callees(body.expr.parts()).filter_map(named);
    quote! {
        #[doc(hidden)]
        pub const __EFFECTS: ::core::primitive::u8 = 0 #synchronises #atomics #(| #callees::__EFFECTS)*;
    }
}

/// A constant expression for whether the callees allow this form.
fn is_allowed(rt: &TokenStream, split: &Split) -> TokenStream {
    let needs = split.needs.iter().map(|(callee, need)| match need {
        Need::NoBarriers => quote!(#callee::__EFFECTS & #rt::SYNCHRONISES == 0),
        Need::NoAtomics => quote!(#callee::__EFFECTS & #rt::HAS_ATOMICS == 0),
        Need::SplitForm => quote!(#callee::__SPLITS_CALLS),
    });
    quote!(true #(&& #needs)*)
}

/// A constant expression for whether any of the forms is allowed.
pub(crate) fn is_split(rt: &TokenStream, splits: &[Split]) -> TokenStream {
    let allowed = splits.iter().map(|split| is_allowed(rt, split));
    quote!(false #(|| #allowed)*)
}

/// The `code` of the first form that is allowed, or else `otherwise`. rustc compiles only that one.
pub(crate) fn first_allowed(
    rt: &TokenStream,
    splits: &[Split],
    code: impl Fn(&Split) -> TokenStream,
    otherwise: TokenStream,
) -> TokenStream {
    splits.iter().rfold(otherwise, |otherwise, split| {
        let (code, is_allowed) = (code(split), is_allowed(rt, split));
        if split.needs.is_empty() {
            code
        } else {
            quote!(if const { #is_allowed } { #code } else { #otherwise })
        }
    })
}

/// The closure that the runtime's `run_split` takes. It must stand in an `unsafe` block.
pub(crate) fn split_kernel(rt: &TokenStream, split: &Split, params: &[Param]) -> TokenStream {
    let printer = SplitPrinter::new(rt, split, params, true);
    let (faults, [groups, resolved, items]) = (faults(), ["groups", "resolved", "items"].map(own));
    let (steps, result) = (printer.function(), own("result"));
    let [declarations, defaults] = printer.declarations();
    quote! {
        #[inline(always)] |#faults, #groups, #resolved| {
            #declarations
            let #result = #groups.for_each(#faults, #[inline(always)] |#items| { #steps });
            #defaults
            #result
        }
    }
}

/// The members through which split code calls a function with a `Group`. The function returns whether
/// there was room for its variables.
pub(crate) fn split_function(
    rt: &TokenStream,
    splits: &[Split],
    params: &[Param],
    types: &[syn::Type],
    generics: &syn::Generics,
    output: &TokenStream,
) -> TokenStream {
    let (faults, [items, results, has_room]) = (faults(), ["items", "results", "room"].map(own));
    let code = |split: &Split| {
        let printer = SplitPrinter::new(rt, split, params, false);
        let (steps, [declarations, defaults]) = (printer.function(), printer.declarations());
        quote!(#rt::cpu_code!(or false; unsafe {
            #declarations
            let #has_room = #items.call(#results, #[inline(always)] |#items| { #steps });
            #defaults
            #has_room
        }))
    };
    let body = first_allowed(rt, splits, code, quote!(false));
    let passed = params.iter().enumerate().filter(|(_, param)| !param.is_group());
    let arguments = passed.map(|(index, _)| {
        let (name, ty) = (beside("argument", LocalId(index)), &types[index]);
        quote!(#name: #rt::Argument<'_, #ty>)
    });
    let (is_split, clause) = (is_split(rt, splits), &generics.where_clause);
    quote! {
        #[doc(hidden)]
        pub const __SPLITS_CALLS: ::core::primitive::bool = #is_split;

        #[doc(hidden)]
        #[allow(warnings, unused, nonstandard_style)]
        #[inline(always)]
        pub unsafe fn __split #generics(
            #faults: &#rt::Faults,
            #items: &#rt::WorkItems<'_, impl ::core::marker::Copy>,
            #results: &#rt::PerItem<#output>,
            #(#arguments),*
        ) -> ::core::primitive::bool #clause {
            #body
        }
    }
}

impl<'a> SplitPrinter<'a> {
    fn new(rt: &'a TokenStream, split: &'a Split, params: &'a [Param], is_kernel: bool) -> Self {
        let printer = Printer::new(rt, &split.body);
        printer.is_split.set(true);
        Self { printer, split, params, is_kernel }
    }

    /// What comes before the code of a work-group, and what comes after it.
    fn declarations(&self) -> [TokenStream; 2] {
        let (Split { steps, homes, .. }, rt) = (self.split, self.printer.rt);
        let [groups, items] = ["groups", "items"].map(own);
        let variables = homes.iter().enumerate().filter_map(|(id, home)| {
            let [array, ty] = ["array", "type"].map(|what| beside(what, LocalId(id)));
            match home {
                Home::Array if self.is_kernel => Some(quote!(let #array = #groups.array()?;)),
                Home::Array => Some(quote! {
                    let ::core::option::Option::Some(#array) = #items.array() else { return false };
                }),
                // Each copy of the value must get the type that rustc infers from all uses together.
                Home::Recomputed(_) => Some(quote!(let #ty = #rt::indexing::__SubscriptType::NEW;)),
                _ => None,
            }
        });
        let (mut others, mut staged) = (TokenStream::new(), Vec::new());
        for step in Step::all(steps) {
            match step {
                Step::Once(Stmt::Item(item)) => others.extend(item.clone()),
                Step::Once(stmt) => {
                    others.extend(self.local_array(stmt).map(
                        |(array, generics)| quote!(let #array = #rt::LocalArray #generics::new()?;),
                    ));
                }
                Step::Region(region) => staged.extend(region.staged.iter().map(|id| id.0)),
                _ => {}
            }
        }
        staged.sort_unstable();
        staged.dedup();
        let staged = staged.into_iter().map(|id| beside("staging", LocalId(id)));
        let [declared, defaults] = self.printer.subscript_types().unwrap_or_default();
        let mark = (!self.is_kernel).then(|| {
            let mark = own("mark");
            quote!(let #mark = #items.mark();)
        });
        let before = quote! {
            use #rt::indexing::*;
            #mark #declared #(#variables)* #others #(let #staged = #groups.staging()?;)*
        };
        [before, defaults]
    }

    /// If `stmt` gives a kernel local memory: the variable that has its room, and its generic arguments.
    fn local_array<'s>(
        &self,
        stmt: &'s Stmt,
    ) -> Option<(Ident, &'s syn::AngleBracketedGenericArguments)> {
        let Stmt::Let(id, _, Some(Expr { kind: Kind::Op(op, _), .. })) = stmt else { return None };
        let CpuForm::LocalMemory(Some(generics)) = &op.form else { return None };
        self.is_kernel.then(|| (beside("local", *id), generics))
    }

    /// The code of a work-group.
    fn function(&self) -> TokenStream {
        let (rt, [items, turn]) = (self.printer.rt, ["items", "turn"].map(own));
        let is_common = |id: LocalId| !matches!(self.split.homes[id.0], Home::Parameter);
        let given = self.given(&|id, param| is_common(id) || param.is_group());
        let (steps, outer) = (self.steps(&self.split.steps), self.printer.outer.take());
        let locals = Step::all(&self.split.steps).into_iter().filter_map(|step| match step {
            Step::Once(stmt) => self.local_array(stmt).map(|(array, _)| array),
            _ => None,
        });
        quote!(#(#locals.clear();)* let #turn = &#items.leader(); #given #(#outer)* { #steps }; #rt::Owned::__zero())
    }

    /// Binds the parameters that are `wanted`, for the work-item whose turn it is.
    fn given(&self, wanted: &dyn Fn(LocalId, &Param) -> bool) -> TokenStream {
        let [turn, resolved] = ["turn", "resolved"].map(own);
        let params = self.split.params.iter().zip(self.params).enumerate();
        let bind =
            params.filter(|(_, (id, param))| wanted(**id, param)).map(|(index, (id, param))| {
                let (name, argument) = (self.name(*id), beside("argument", LocalId(index)));
                let (ty, rest) =
                    (param.param_type(self.printer.rt), vec![syn::Index::from(1); index]);
                match self.is_kernel {
                    _ if param.is_group() => quote!(let #name = #turn.group();),
                    true => quote!(let #name = #turn.parameter::<#ty>(&#resolved #(.#rest)*.0);),
                    false => quote!(let #name = #argument.get(#turn);),
                }
            });
        bind.collect()
    }

    fn name(&self, id: LocalId) -> &Ident {
        &self.printer.body.locals[id.0].name
    }

    /// The variable as the runtime's `Argument`.
    fn argument(&self, id: LocalId) -> TokenStream {
        let (rt, name, array) = (self.printer.rt, self.name(id), beside("array", id));
        match self.split.homes[id.0] {
            Home::Array => quote!(#rt::Argument::Each(&#array)),
            Home::Parameter => beside("argument", id).into_token_stream(),
            _ => quote!(#rt::Argument::Common(#name)),
        }
    }

    fn steps(&self, steps: &[Step]) -> TokenStream {
        steps.iter().map(|step| self.step(step)).collect()
    }

    fn step(&self, step: &Step) -> TokenStream {
        let (printer, rt, items) = (&self.printer, self.printer.rt, own("items"));
        match step {
            Step::Once(Stmt::Item(_)) | Step::Barrier | Step::SubGroupBarrier => TokenStream::new(),
            Step::Once(stmt) => match (stmt, self.local_array(stmt)) {
                (Stmt::Let(id, ty, _), Some((array, _))) => {
                    let (name, ty) = (self.name(*id), ty.iter());
                    quote!(let #name #(: #ty)* = #array.get();)
                }
                _ => printer.cpu_stmt(stmt),
            },
            Step::Region(region) => self.region(region),
            Step::Collective { name, value, argument, result } => {
                let (value, argument) =
                    (beside("array", *value), argument.as_ref().map(|own| printer.cpu(own)));
                let (variable, array) = (self.name(*result), beside("array", *result));
                match self.split.homes[result.0] {
                    Home::Array => quote!(#items.#name(&#array, &#value, #argument);),
                    _ => quote!(let #variable = #items.#name(&#value, #argument);),
                }
            }
            Step::SubGroup { name, value, operation, source, result } => {
                let [value, result] = [value, result].map(|id| beside("array", *id));
                let operation = operation.as_ref().map(|own| printer.cpu(own));
                let source = source.map(|id| self.argument(id));
                quote!(#items.#name(&#result, &#value, #operation #source);)
            }
            Step::Call { callee, args, result } => {
                let (path, generics, faults) = (&callee.path, &callee.generics, faults());
                let (result, args) =
                    (beside("array", *result), args.iter().map(|id| self.argument(*id)));
                quote! {
                    if !#path::__split #generics(#faults, #items, &#result, #(#args),*) {
                        return #rt::Owned::__zero();
                    }
                }
            }
            Step::Block(steps) => {
                let steps = self.steps(steps);
                quote!({ #steps };)
            }
            Step::If { condition, then, otherwise } => {
                let (span, condition) = (condition.span, printer.cpu(condition));
                let (then, otherwise) = (self.steps(then), self.steps(otherwise));
                quote_spanned!(span=> if (#condition) { #then } else { #otherwise };)
            }
            Step::Loop { id, body, latch } => {
                let (whole, iteration) = (label("loop", *id), label("iteration", *id));
                let (body, latch) = (self.steps(body), self.steps(latch));
                quote!(#whole: loop { #iteration: { #body }; #latch };)
            }
        }
    }
}
