//! Finds the reads whose types rustc must confirm, for barriers to be uniform.
//!
//! A parameter whose type the macro does not know is the same for all work-items. But it may hold cells,
//! and what is read from those is not. The proof of uniformity assumes that it holds none. This module
//! repeats the proof as if one index or one call had read a cell. If that matters, generated code has
//! rustc check the type there, with the runtime's `uniform`.

use proc_macro2::TokenStream;
use quote::quote;

use crate::hir::{Body, Expr, Kind, Level};
use crate::signature::{Param, ParamKind, bare};
use crate::uniformity::{self, CallSite, Requirements};

#[derive(Clone, Default)]
pub(crate) struct CellReads {
    /// Indices and calls, by their address in the tree, each with a constant expression for whether a
    /// barrier depends on it.
    checks: Vec<(*const Expr, TokenStream)>,
    /// The numbers of the subscripts and the methods that may read cells.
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
            if matches!(&expr.kind, Kind::Index(base, _) if is_plain(base)) {
                continue;
            }
            let address = std::ptr::from_ref(expr);
            // A split kernel may then run it once for the whole group, as it should a number's method.
            if expr.is_choice() && proven.reads.contains(&address) && !is_on_struct(expr, params) {
                found.checks.push((address, quote!(true)));
                continue;
            }
            let condition = (any_matters && proven.reads.contains(&address))
                .then(|| steers(body, proven, &[address]))
                .flatten();
            let is_proven = condition.as_ref().is_some_and(|(always, _)| *always);
            found.unproven.extend(number(expr).filter(|_| !is_proven));
            found.checks.extend(condition.map(|(_, condition)| (address, condition)));
        }
        found
    }

    /// If `expr` needs a check: the constant expression for whether a barrier depends on it.
    pub(crate) fn check(&self, expr: &Expr) -> Option<&TokenStream> {
        self.checks.iter().find(|(own, _)| std::ptr::eq(*own, expr)).map(|(_, steers)| steers)
    }

    /// Whether `expr` is an index or a method that may read cells, although its variable does not show it.
    pub(crate) fn may_be_cell(&self, expr: &Expr) -> bool {
        number(expr).is_some_and(|number| self.unproven.contains(&number))
    }
}

/// That of an index's subscript, or of a method that may be the program's own.
fn number(expr: &Expr) -> Option<usize> {
    match &expr.kind {
        Kind::Index(_, index) => match index.kind {
            Kind::Subscript(number, _) => Some(number),
            _ => None,
        },
        Kind::Op(op, _) => op.choice().map(|choice| choice.number),
        _ => None,
    }
}

/// Whether the receiver of `call` is in a parameter that is likely to be a struct of the program's.
fn is_on_struct(call: &Expr, params: &[Param]) -> bool {
    let root = call.children().first().and_then(|receiver| match &receiver.kind {
        Kind::Borrow { place, .. } => place.root(),
        _ => receiver.root(),
    });
    let is_matrix = |param: &Param| {
        let syn::Type::Path(ty) = bare(&param.ty) else { return false };
        let names = ["NdSlice", "NdCells", "MatrixSlice", "MatrixCells"];
        ty.path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name))
    };
    root.and_then(|id| params.get(id.0)).is_some_and(|own| own.may_hide_cells() && !is_matrix(own))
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
