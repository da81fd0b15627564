//! The methods of `Group` for cooperative matrices and asynchronous copies.

use quote::{format_ident, quote_spanned};
use syn::ext::IdentExt;

use super::builtin::listed;
use crate::hir::{CpuForm, Level, Op};

/// Their names, whether the sub-group must call them together, and whether they check indices.
pub(super) const METHODS: [(&str, bool, bool); 4] = [
    (
        "load_row_major load_col_major gather_row_major gather_col_major \
         store_row_major store_col_major scatter_row_major scatter_col_major",
        true,
        true,
    ),
    ("mma reduce_rows reduce_columns", true, false),
    ("copy_async", false, true),
    (
        "row_major_piece col_major_piece element_position scale_rows to_operand to_accumulator \
         transpose_operand commit_copies wait_for_copies",
        false,
        false,
    ),
];

pub(super) fn is_method(name: &str) -> bool {
    METHODS.iter().any(|(list, ..)| listed(list, name))
}

/// Whether `op` is one of them that checks indices, and so is given its place in the source.
pub(crate) fn indexes_matrix_memory(op: &Op) -> bool {
    METHODS.iter().any(|(list, _, faults)| *faults && listed(list, &op.name))
}

/// The operation for `call`, whose receiver is the `Group`, if it is one of these.
pub(super) fn method(call: &syn::ExprMethodCall) -> Option<Op> {
    let (name, span, generics) =
        (call.method.unraw().to_string(), call.method.span(), &call.turbofish);
    let &(_, is_collective, faults) = METHODS.iter().find(|(list, ..)| listed(list, &name))?;
    let function = format_ident!("{}{name}", if faults { "__" } else { "" }, span = span);
    let path = quote_spanned!(span=> Group::#function #generics);
    Some(Op {
        variance: (Level::WorkItem, 0),
        sync: is_collective.then_some(Level::SubGroup),
        ..Op::pure(&name, CpuForm::Runtime { path, faults })
    })
}
