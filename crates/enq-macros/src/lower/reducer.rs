//! The method of a `Reducer`.

use quote::quote_spanned;
use syn::ext::IdentExt;

use super::Lowerer;
use crate::hir::{CpuForm, Expr, Kind, Op};
use crate::{attributes, refuse};

pub(super) const REDUCER: &str = "combine";

impl Lowerer<'_> {
    /// A method call on `reducer`, which is never behind a reference, so its own method comes first.
    pub(super) fn reducer_call(
        &mut self,
        reducer: Expr,
        call: &syn::ExprMethodCall,
    ) -> syn::Result<Kind> {
        let args = attributes::kept(&call.args);
        let ([value], true) =
            (&args[..], call.method.unraw() == REDUCER && call.turbofish.is_none())
        else {
            return refuse(
                &call.method,
                "a `Reducer` has only `combine(value)`. `ArgMin` and `ArgMax` take a pair: `combine((value, index))`",
            );
        };
        let path = quote_spanned!(call.method.span()=> contribute);
        let op = Op::pure("contribute", CpuForm::Runtime { path, faults: true });
        Ok(Kind::Op(op, vec![reducer, self.operand(value)?]))
    }
}
