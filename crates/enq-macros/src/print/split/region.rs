//! The loop over a group's work-items that a region becomes.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use super::{SplitPrinter, beside, element, own};
use crate::hir::{Expr, Kind, LocalId, Stmt};
use crate::print::Printer;
use crate::split::{Guard, Home, Region, Step, named};

impl Printer<'_> {
    /// If the one index of `place` is among the region's affine ones: the call that tells its `__Access`.
    pub(crate) fn checked_once(&self, place: &Expr) -> Option<TokenStream> {
        let number =
            |index: &Expr| if let Kind::Subscript(own, _) = index.kind { Some(own) } else { None };
        match &place.kind {
            Kind::Field(base, _) | Kind::Deref(base) => self.checked_once(base),
            Kind::Index(base, index) => {
                let (site, turn) = ((base.variable()?, Some(number(index)?)), own("turn"));
                let is_affine =
                    self.affine.borrow().iter().any(|(id, own)| (*id, number(own)) == site);
                is_affine.then(|| quote!(.trusting(#turn.is_in_bounds())))
            }
            _ => None,
        }
    }
}

impl SplitPrinter<'_> {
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

    pub(super) fn region(&self, region: &Region) -> TokenStream {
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
        printer.affine.replace(region.affine.clone());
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
        printer.affine.take();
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
        let ([indices, proofs], selection) = (self.bounds(region), own("selection"));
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
                #given #stage #(#outer)* #(#loads)* #recomputed #stmts #(#updates)* #(#stores)*
                #turn.finish();
                #rt::Owned::__zero()
            });
            #store
            if !#goes_on {
                return #rt::Owned::__zero();
            }
        }
    }

    /// For the region's affine indices: the closures that compute them, and the code that checks them for all
    /// work-items at once.
    fn bounds(&self, region: &Region) -> [TokenStream; 2] {
        let (rt, [items, turn, selection]) =
            (self.printer.rt, ["items", "turn", "selection"].map(own));
        let [mut indices, mut proofs] = [(); 2].map(|()| TokenStream::new());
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
        }
        [indices, proofs]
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
