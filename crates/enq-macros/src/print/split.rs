//! The CPU's expansion of a kernel that is [split](crate::split) at its barriers.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::cpu::label;
use super::{Printer, faults, nest};
use crate::hir::{Kind, LocalId, Stmt, private};
use crate::split::{Home, Region, Split, Step};

struct SplitPrinter<'a> {
    printer: Printer<'a>,
    homes: &'a [Home],
    params: usize,
    /// Whether a work-item can stop before the last region, so that regions must skip it.
    tracks_stops: bool,
}

/// The runtime's `WorkItems`.
fn items() -> Ident {
    private("items", Span::call_site())
}

/// What the macro keeps beside the variable `id`.
fn beside(what: &str, id: LocalId) -> Ident {
    private(&format!("{what}{}", id.0), Span::call_site())
}

/// The reference through which a region reaches a variable that an earlier region has stored.
pub(super) fn element(id: LocalId) -> Ident {
    beside("element", id)
}

/// The closure that the runtime's `run_split` takes. It must stand in an `unsafe` block.
pub(crate) fn split_kernel(rt: &TokenStream, split: &Split, params: usize) -> TokenStream {
    let Split { body, steps, homes } = split;
    let followed = match &steps[..] {
        [earlier @ .., Step::Region(_)] => earlier,
        all => all,
    };
    let stops = |step: &&Step| matches!(step, Step::Region(region) if region.may_stop());
    let tracks_stops = Step::all(followed).iter().any(stops);
    let own = SplitPrinter { printer: Printer::new(rt, body), homes, params, tracks_stops };

    let (faults, items, steps) = (faults(), items(), own.steps(steps));
    let kept = homes.iter().enumerate().filter_map(|(id, home)| {
        let [array, ty] = ["array", "type"].map(|what| beside(what, LocalId(id)));
        match home {
            Home::Array => Some(quote!(let #array = #items.array()?;)),
            // Each copy of the value must get the type that rustc infers from all uses together.
            Home::Recomputed(_) => Some(quote!(let #ty = #rt::indexing::__SubscriptType::NEW;)),
            _ => None,
        }
    });
    let ([declared, defaults], outer) =
        (own.printer.subscript_types().unwrap_or_default(), own.printer.outer.take());
    let given = own.given(&|_| true);
    quote! {
        #[inline(always)] |#faults, #items| {
            use #rt::indexing::*;
            #declared #(#kept)*
            #items.for_each_group(#faults, #[inline(always)] || {
                let #given = #items.first();
                #(#outer)* { #steps }
            });
            #defaults
            ::core::result::Result::Ok(())
        }
    }
}

impl SplitPrinter<'_> {
    /// The pattern that binds the parameters that are `wanted`.
    fn given(&self, wanted: &dyn Fn(LocalId) -> bool) -> TokenStream {
        nest(self.printer.body.locals[..self.params].iter().enumerate().map(|(id, local)| {
            let (name, mutable) = (&local.name, local.mutable.then(|| quote!(mut)));
            if wanted(LocalId(id)) { quote!(#mutable #name) } else { quote!(_) }
        }))
    }

    fn name(&self, id: LocalId) -> &Ident {
        &self.printer.body.locals[id.0].name
    }

    fn steps(&self, steps: &[Step]) -> TokenStream {
        steps.iter().map(|step| self.step(step)).collect()
    }

    fn step(&self, step: &Step) -> TokenStream {
        let (printer, items) = (&self.printer, items());
        match step {
            Step::Once(stmt) => printer.cpu_stmt(stmt),
            Step::Region(region) => self.region(region),
            Step::Barrier => TokenStream::new(),
            Step::Collective { name, value, argument, result } => {
                let (value, argument) =
                    (beside("array", *value), argument.as_ref().map(|own| printer.cpu(own)));
                let (variable, array) = (self.name(*result), beside("array", *result));
                match self.homes[result.0] {
                    Home::Array => quote!(#items.#name(&#array, &#value, #argument);),
                    _ => quote!(let #variable = #items.#name(&#value, #argument);),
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

    /// For each variable, whether the region needs it: itself, or to recompute another.
    fn needed(&self, region: &Region) -> Vec<bool> {
        let (mut needed, mut found) = (vec![false; self.homes.len()], region.used());
        while let Some(id) = found.pop() {
            if let (false, Home::Recomputed(own)) = (needed[id.0], &self.homes[id.0]) {
                found.extend(own.1.parts().into_iter().filter_map(|part| part.variable()));
            }
            needed[id.0] = true;
        }
        needed
    }

    /// The `let` of a variable that is recomputed.
    fn recomputed(&self, id: LocalId) -> Option<TokenStream> {
        let Home::Recomputed(own) = &self.homes[id.0] else { return None };
        let (name, witness) = (self.name(id), beside("type", id));
        let (ty, value) = (own.0.iter(), self.printer.cpu(&own.1));
        Some(quote!(let #name #(: #ty)* = #value; #witness.__of(#name);))
    }

    fn region(&self, region: &Region) -> TokenStream {
        let Self { printer, tracks_stops, .. } = self;
        let (rt, items, turn) = (printer.rt, items(), private("turn", Span::call_site()));
        let (needed, declared, changed) =
            (self.needed(region), region.declared(), region.changed());
        let is_array = |id: &LocalId| matches!(self.homes[id.0], Home::Array);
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
            &Stmt::Let(id, ..) if matches!(self.homes[id.0], Home::Recomputed(_)) => {
                self.recomputed(id).into_token_stream()
            }
            _ => printer.cpu_stmt(stmt),
        };
        let stmts: TokenStream = region.0.iter().map(print).collect();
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
            quote!(#array.set(#turn, #own);)
        });
        let given = self.given(&|id| needed[id.0] && matches!(self.homes[id.0], Home::Parameter));
        quote! {
            if !#items.for_each::<#tracks_stops>(#[inline(always)] |#turn, #given| {
                #(#outer)* #(#loads)* #recomputed #stmts #(#updates)* #(#stores)*
                #turn.finish();
            }) {
                return;
            }
        }
    }
}
