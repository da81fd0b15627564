//! Finds the reads whose types rustc must confirm, for barriers to be uniform.
//!
//! A parameter whose type the macro does not know is the same for all work-items. But it may hold cells,
//! and what is read from those is not. The proof of uniformity assumes that it holds none. This module
//! repeats the proof as if one index or one call had read a cell. If that matters, generated code has
//! rustc check the type there, with the runtime's `uniform`.

use proc_macro2::TokenStream;
use quote::quote;

use crate::hir::{Body, Expr, Kind, Level};
use crate::signature::{Param, ParamKind};
use crate::uniformity::{self, CallSite, Requirements};

#[derive(Clone, Default)]
pub(crate) struct CellReads {
    /// Indices and calls, by their address in the tree, each with a constant expression for whether a
    /// barrier depends on it.
    checks: Vec<(*const Expr, TokenStream)>,
    /// The numbers of the subscripts that may lead into cells.
    unproven: Vec<usize>,
}

impl CellReads {
    /// `proven` is the result of the proof for `body`, which must then stay as it is.
    pub(crate) fn find(body: &Body, params: &[Param], proven: &Requirements) -> Self {
        if !params.iter().any(Param::is_group) || !params.iter().any(Param::may_hide_cells) {
            return Self::default();
        }
        // A constant's elements never change, and neither do those of a slice.
        let is_plain = |base: &Expr| match base.kind {
            Kind::Local(id) => {
                params.get(id.0).is_some_and(|param| matches!(param.kind, ParamKind::Slice(_)))
            }
            _ => matches!(base.kind, Kind::Const(_)),
        };
        let any_matters = steers(body, proven, &proven.reads).is_some();
        let mut found = Self::default();
        for expr in body.expr.parts() {
            let subscript = match &expr.kind {
                Kind::Index(base, _) if is_plain(base) => continue,
                _ => subscript(expr),
            };
            let address = std::ptr::from_ref(expr);
            // A split kernel may run such an operation once for the whole group.
            if expr.is_choice() && proven.reads.contains(&address) {
                found.checks.push((address, quote!(true)));
                continue;
            }
            let condition = (any_matters && proven.reads.contains(&address))
                .then(|| steers(body, proven, &[address]))
                .flatten();
            let is_proven = condition.as_ref().is_some_and(|(always, _)| *always);
            found.unproven.extend(subscript.filter(|_| !is_proven));
            found.checks.extend(condition.map(|(_, condition)| (address, condition)));
        }
        found
    }

    /// If `expr` needs a check: the constant expression for whether a barrier depends on it.
    pub(crate) fn check(&self, expr: &Expr) -> Option<&TokenStream> {
        self.checks.iter().find(|(own, _)| std::ptr::eq(*own, expr)).map(|(_, steers)| steers)
    }

    /// Whether `expr` is an index that may lead into cells, although its variable does not show it.
    pub(crate) fn may_be_cell(&self, expr: &Expr) -> bool {
        subscript(expr).is_some_and(|number| self.unproven.contains(&number))
    }
}

fn subscript(expr: &Expr) -> Option<usize> {
    let Kind::Index(_, index) = &expr.kind else { return None };
    if let Kind::Subscript(number, _) = index.kind { Some(number) } else { None }
}

/// If a barrier may depend on these reads: whether one always does, and a constant expression for whether
/// one does. Only rustc knows the barriers of a callee.
fn steers(
    body: &Body,
    proven: &Requirements,
    reads: &[*const Expr],
) -> Option<(bool, TokenStream)> {
    let Ok(varied) = uniformity::analyse_with(body, reads) else {
        return Some((true, quote!(true)));
    };
    let levels = |call: &CallSite| -> Vec<Level> {
        call.args.iter().map(|(level, _)| *level).chain([call.control]).collect()
    };
    let calls = varied.calls.iter().zip(&proven.calls);
    let changed = calls.filter(|(new, old)| levels(new) != levels(old));
    let refusals: Vec<_> = changed.map(|(call, _)| is_refused(call)).collect();
    (!refusals.is_empty()).then(|| (false, quote!(#(#refusals)||*)))
}

/// A constant expression for whether the call is less uniform than its callee needs.
fn is_refused(CallSite { callee, control, args }: &CallSite) -> TokenStream {
    let (needed, control) =
        (quote!(#callee::RECURSION_IS_NOT_ALLOWED_IN_KERNEL_CODE), *control as u8);
    let args = args.iter().take(64).enumerate().map(|(index, (level, _))| {
        let level = *level as u8;
        quote!(#callee::__UNIFORM >> #index & 1 == 1 && #level > #needed)
    });
    quote!((#control > #needed #(|| #args)*))
}
