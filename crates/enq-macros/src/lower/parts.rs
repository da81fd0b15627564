//! Indices with several axes, ranges as indices, and the methods of matrices and tensors.

use proc_macro2::{Ident, Span};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::Lowerer;
use super::builtin::listed;
use crate::attributes;
use crate::hir::{CpuForm, Expr, Kind, Op};
use crate::tokens::bare;

/// The methods of matrices and tensors. They only look at their receiver.
pub(super) const METHODS: &str = "size rows cols row column transposed";
/// The operations that take a part, and check its indices.
const CHECKED: &str = "subslice part row column";

/// Whether `op` is a function of the runtime's `parts`.
pub(crate) fn is_part(op: &Op) -> bool {
    matches!(&op.form, CpuForm::Runtime { path, .. } if path.clone().into_iter().next().is_some_and(|first| first.to_string() == "parts"))
}

/// Whether the result of `op` may refer to its first operand's memory, as a part of an array does.
pub(crate) fn is_subslice(op: &Op) -> bool {
    is_part(op) && op.name == "subslice"
}

/// The function `name` of the runtime's `parts`.
pub(super) fn op(name: &str, span: Span) -> Op {
    let function = Ident::new(name, span);
    let path = quote_spanned!(span=> parts::#function);
    Op::pure(name, CpuForm::Runtime { path, faults: listed(CHECKED, name) })
}

/// What an index gives for each axis, if it is written as an array or a tuple.
fn axes(index: &syn::Expr) -> Option<Vec<&syn::Expr>> {
    let axes = match bare(index) {
        syn::Expr::Array(array) if array.attrs.is_empty() => attributes::kept(&array.elems),
        syn::Expr::Tuple(tuple) if tuple.attrs.is_empty() => attributes::kept(&tuple.elems),
        _ => return None,
    };
    (!axes.is_empty()).then_some(axes)
}

fn range(expr: &syn::Expr) -> Option<&syn::ExprRange> {
    if let syn::Expr::Range(range) = bare(expr) { Some(range) } else { None }
}

/// Whether `expr` is indexed by a range. Such a part is a value, which already stands for a reference.
pub(super) fn is_ranged(expr: &syn::Expr) -> bool {
    let syn::Expr::Index(syn::ExprIndex { index, .. }) = bare(expr) else { return false };
    axes(index).unwrap_or_else(|| vec![index]).into_iter().any(|axis| range(axis).is_some())
}

fn make(form: CpuForm, parts: Vec<Expr>, span: Span) -> Expr {
    Kind::Op(Op::pure("make", form), parts).at(span)
}

impl Lowerer<'_> {
    /// `base[index]`, which is an element or a part.
    pub(super) fn indexed(&mut self, written: &syn::ExprIndex) -> syn::Result<Kind> {
        let (base, span) = (self.expr(&written.expr)?, written.index.span());
        let Some(axes) = axes(&written.index) else {
            return Ok(match range(&written.index) {
                Some(range) => {
                    Kind::Op(op("subslice", span), vec![self.whole(base), self.cut(range)?])
                }
                None => Kind::Index(base.into(), self.subscript(&written.index)?.into()),
            });
        };
        let kept = axes.iter().filter(|axis| range(axis).is_some()).count();
        let cut = |axis| match range(axis) {
            Some(range) => self.cut(range),
            None => self.subscript(axis),
        };
        // A tuple lets each axis have an integer type of its own.
        let cuts = make(CpuForm::Tuple, axes.into_iter().map(cut).collect::<Result<_, _>>()?, span);
        if kept == 0 {
            let index = Kind::Subscript(self.number(), cuts.into()).at(span);
            return Ok(Kind::Index(base.into(), index.into()));
        }
        let path = quote_spanned!(span=> parts::part::<#kept, _, _, _>);
        let part = Op::pure("part", CpuForm::Runtime { path, faults: true });
        Ok(Kind::Op(part, vec![self.whole(base), cuts]))
    }

    /// A new number for a subscript, or for anything else that may read cells.
    pub(super) fn number(&mut self) -> usize {
        self.subscripts += 1;
        self.subscripts - 1
    }

    /// `&x[a..b]` or `&mut x[a..b]`.
    pub(super) fn borrowed_part(&mut self, written: &syn::ExprReference) -> syn::Result<Expr> {
        let part = self.expr(&written.expr)?;
        Ok(match written.mutability {
            Some(token) => Kind::Op(op("writable", token.span), vec![part]).at(written.span()),
            None => part,
        })
    }

    /// What a part is taken of. Anything that may be an array is borrowed. A slice is not, so that its
    /// part does not seem to refer to a work-item's own variable, and can live across a barrier.
    fn whole(&self, base: Expr) -> Expr {
        let span = base.span;
        match &base.kind {
            Kind::Local(id) if self.slices.contains(id) => base,
            Kind::Op(op, _) if is_part(op) => base,
            _ => Kind::Borrow { mutable: false, place: base.into() }.at(span),
        }
    }

    /// Whether `value` is known to be a slice or the like, and not an array.
    pub(super) fn is_slice(&self, value: &Expr) -> bool {
        match &value.kind {
            Kind::Local(id) => self.slices.contains(id),
            Kind::Op(op, _) => {
                matches!(op.form, CpuForm::LocalMemory(_))
                    || is_part(op) && !listed("size rows cols", &op.name)
            }
            _ => false,
        }
    }

    /// A range, in the form that the runtime's `Cut` describes.
    fn cut(&mut self, range: &syn::ExprRange) -> syn::Result<Expr> {
        attributes::only(&[], &range.attrs)?;
        let span = range.span();
        let mut ends = vec![match &range.start {
            Some(start) => self.subscript(start)?,
            None => Kind::Const(quote!(0_usize)).at(span),
        }];
        if let Some(end) = &range.end {
            let end = self.subscript(end)?;
            ends.push(match range.limits {
                syn::RangeLimits::Closed(_) => make(CpuForm::Array, vec![end], span),
                syn::RangeLimits::HalfOpen(_) => end,
            });
        }
        Ok(make(CpuForm::Tuple, ends, span))
    }
}
