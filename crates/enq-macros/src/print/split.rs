//! The CPU's expansion of a function that is [split](crate::split) at its barriers.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};

use super::cpu::label;
use super::{Printer, faults};
use crate::hir::{Body, CpuForm, Expr, Kind, LocalId, Stmt, private};
use crate::signature::Param;
use crate::split::{Guard, Home, Need, Region, Split, Step, callees, is_atomic, named, waits};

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

    /// For each variable, whether it is among those that are `used`, or is needed to recompute one.
    fn needed(&self, used: Vec<LocalId>) -> Vec<bool> {
        let (mut needed, mut found) = (vec![false; self.split.homes.len()], used);
        while let Some(id) = found.pop() {
            if let (false, Home::Recomputed(own)) = (needed[id.0], &self.split.homes[id.0]) {
                found.extend(own.1.parts().into_iter().filter_map(|part| part.variable()));
            }
            needed[id.0] = true;
        }
        needed
    }

    /// The `let` of a variable that is recomputed.
    fn recomputed(&self, id: LocalId) -> Option<TokenStream> {
        let Home::Recomputed(own) = &self.split.homes[id.0] else { return None };
        let (name, witness) = (self.name(id), beside("type", id));
        let (ty, value) = (own.0.iter(), self.printer.cpu(&own.1));
        Some(quote!(let #name #(: #ty)* = #value; #witness.__of(#name);))
    }

    fn region(&self, region: &Region) -> TokenStream {
        let (printer, rt, [items, turn]) =
            (&self.printer, self.printer.rt, ["items", "turn"].map(own));
        let (needed, declared, changed) =
            (self.needed(region.used()), region.declared(), region.changed());
        let is_array = |id: &LocalId| matches!(self.split.homes[id.0], Home::Array);
        let earlier: Vec<_> = (0..needed.len())
            .map(LocalId)
            .filter(|id| needed[id.0] && !declared.contains(id))
            .collect();
        let loaded: Vec<_> = earlier.iter().copied().filter(is_array).collect();

        let group_outer = printer.outer.take();
        printer.loaded.replace(loaded.clone());
        let recomputed: TokenStream =
            earlier.iter().filter_map(|id| self.recomputed(*id)).collect();
        let print = |stmt| match stmt {
            &Stmt::Let(id, ..) if matches!(self.split.homes[id.0], Home::Recomputed(_)) => {
                self.recomputed(id).into_token_stream()
            }
            _ => printer.cpu_stmt(stmt),
        };
        let stmts: TokenStream = region.stmts.iter().map(print).collect();
        printer.loaded.take();
        let outer = printer.outer.replace(group_outer);

        let loads = loaded.iter().map(|&id| {
            let (array, copy, element) = (beside("array", id), beside("copy", id), element(id));
            quote!(let mut #copy = #rt::WorkingCopy::NEW; let #element = #array.open(#turn, &mut #copy);)
        });
        let updates = loaded.iter().filter(|id| changed.contains(id)).map(|&id| {
            let (array, element) = (beside("array", id), element(id));
            quote!(#array.close(#turn, #element);)
        });
        let stores = declared.iter().copied().filter(is_array).map(|id| {
            let own = printer.cpu(&Kind::Local(id).at(self.name(id).span()));
            let array = beside("array", id);
            quote!(#array.set(#turn, &#own);)
        });
        let given =
            self.given(&|id, _| needed[id.0] && matches!(self.split.homes[id.0], Home::Parameter));
        let [stage, store] = self.staging(region);
        let ([indices, proofs, assumptions], selection) = (self.bounds(region), own("selection"));
        let has_indices = !region.affine.is_empty();
        // Nothing has to skip the work-items that leave the kernel's last region.
        let is_last = matches!(self.split.steps.last(), Some(Step::Region(last)) if std::ptr::eq(last, region));
        let may_stop = region.may_stop() && !(is_last && self.is_kernel);
        let (guards, goes_on) =
            (region.guards.iter().map(|guard| self.guard(guard)), own("goes_on"));
        quote! {
            let #selection = #items.everyone() #(#guards)*;
            #indices
            let #goes_on = #items.for_each::<#may_stop, #has_indices>(#selection, true #proofs, #[inline(always)] |#turn| {
                #assumptions #given #stage #(#outer)* #(#loads)* #recomputed #stmts #(#updates)* #(#stores)*
                #turn.finish();
                #rt::Owned::__zero()
            });
            #store
            if !#goes_on {
                return #rt::Owned::__zero();
            }
        }
    }

    /// For the region's affine indices: the closures that compute them, the code that checks them for all
    /// work-items at once, and the code that tells the compiler the outcome.
    fn bounds(&self, region: &Region) -> [TokenStream; 3] {
        let (rt, [items, turn, selection]) =
            (self.printer.rt, ["items", "turn", "selection"].map(own));
        let [mut indices, mut proofs, mut assumptions] = [(); 3].map(|()| TokenStream::new());
        for (number, (base, index)) in region.affine.iter().enumerate() {
            let needed =
                self.needed(index.parts().into_iter().filter_map(Expr::variable).collect());
            let recomputed =
                (0..needed.len()).filter(|id| needed[*id]).map(|id| self.recomputed(LocalId(id)));
            let (group, base) = (self.given(&|_, param| param.is_group()), self.name(*base));
            let (closure, index) = (own(&format!("index{number}")), self.printer.cpu(index));
            indices.extend(quote! {
                let #closure = #items.affine(#rt::len(&#base), #[inline(always)] |#turn| { #group #(#recomputed)* #index });
            });
            proofs.extend(quote!(& #items.is_in_bounds(#selection, &#closure)));
            assumptions.extend(quote!(#turn.assume_in_bounds(&#closure);));
        }
        [indices, proofs, assumptions]
    }

    /// The code that diverts a work-item's stores to the region's staged cells, and that which makes them.
    fn staging(&self, region: &Region) -> [TokenStream; 2] {
        let (rt, turn, callees) =
            (self.printer.rt, own("turn"), region.callees().filter_map(named));
        let may_wait = quote!(const { (0 #(| #callees::__EFFECTS)*) & #rt::HAS_ATOMICS == 0 });
        let staged = region.staged.iter().map(|&id| (self.name(id), beside("staging", id)));
        let (stage, store) = staged
            .map(|(cells, staging)| {
                let stage = quote!(let #cells = #staging.stage(#turn, #cells, #may_wait););
                (stage, quote!(#staging.store(#cells, #may_wait);))
            })
            .unzip();
        [stage, store]
    }

    /// The calls that narrow the runtime's `Selection`.
    fn guard(&self, Guard { axis, relation, position, limit }: &Guard) -> TokenStream {
        let ends: &[(&str, usize)] = match *relation {
            "lt" => &[("below", 0)],
            "le" => &[("below", 1)],
            "gt" => &[("from", 1)],
            "ge" => &[("from", 0)],
            _ => &[("from", 0), ("below", 1)],
        };
        let [position, limit] = [position, limit].map(|own| self.printer.cpu(own));
        let narrow = |&(method, offset): &(&str, usize)| {
            let method = format_ident!("{method}");
            quote!(.#method(#axis, #position, #limit, #offset))
        };
        ends.iter().map(narrow).collect()
    }
}
