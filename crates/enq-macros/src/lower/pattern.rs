//! Patterns, as a test and then bindings.

use quote::{ToTokens, quote};
use syn::Pat;
use syn::spanned::Spanned;

use super::{Lowerer, builtin, truth};
use crate::hir::{Expr, Kind, LocalId, Stmt};
use crate::refuse;

/// What the name in `Some(name)` gets. Only one of a pattern's uses may have a `&mut`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    /// The reference itself.
    Takes,
    /// A shared one, as in a guard.
    Looks,
}

/// Has rustc check these patterns, each with whether it has a guard. They must cover every value
/// unless `refutable`.
pub(super) fn check<'p>(
    subject: LocalId,
    arms: impl IntoIterator<Item = (&'p Pat, bool)>,
    refutable: bool,
) -> Stmt {
    let arms = arms.into_iter().map(|(pattern, guarded)| {
        let guard = guarded.then(|| quote!(if false));
        quote!(#pattern #guard => {})
    });
    let rest = refutable.then(|| quote!(_ => {}));
    Stmt::Check(subject, quote!(#(#arms)* #rest))
}

/// A name that starts with a capital is a constant, as Rust's conventions have it.
fn is_constant(binding: &syn::PatIdent) -> bool {
    binding.subpat.is_none() && binding.ident.to_string().starts_with(char::is_uppercase)
}

fn operation(name: &str, args: Vec<Expr>, at: &impl Spanned) -> Expr {
    Kind::Op(builtin::operator(name, at.span()), args).at(at.span())
}

fn borrowed(subject: &Expr) -> Expr {
    Kind::Borrow { mutable: false, place: subject.clone().into() }.at(subject.span)
}

pub(super) fn both(first: Option<Expr>, second: Option<Expr>) -> Option<Expr> {
    match (first, second) {
        (Some(first), Some(second)) => {
            let otherwise = truth(false, first.span);
            Some(Expr::when(first, second, otherwise))
        }
        (first, second) => first.or(second),
    }
}

/// The patterns inside `pattern`, each with the part of `subject` that it is matched against.
fn parts<'p>(pattern: &'p Pat, subject: &Expr) -> syn::Result<Vec<(&'p Pat, Expr)>> {
    let field =
        |member: syn::Member| Kind::Field(subject.clone().into(), member).at(pattern.span());
    let numbered = |(index, part): (usize, &'p Pat)| (part, field(index.into()));
    Ok(match pattern {
        Pat::Ident(syn::PatIdent { subpat: Some((_, inner)), .. })
        | Pat::Paren(syn::PatParen { pat: inner, .. }) => vec![(inner, subject.clone())],
        Pat::Reference(reference) => {
            vec![(&reference.pat, Kind::Deref(subject.clone().into()).at(pattern.span()))]
        }
        Pat::TupleStruct(some) if some.path.is_ident("Some") => some
            .elems
            .iter()
            .map(|inner| (inner, operation("peek", vec![borrowed(subject)], pattern)))
            .collect(),
        Pat::Tuple(syn::PatTuple { elems, .. })
        | Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) => {
            elems.iter().enumerate().map(numbered).collect()
        }
        Pat::Struct(fields) => {
            fields.fields.iter().map(|part| (&*part.pat, field(part.member.clone()))).collect()
        }
        Pat::Slice(array) => {
            let element = |index: usize| {
                Kind::Index(
                    subject.clone().into(),
                    Kind::Const(quote!(#index)).at(pattern.span()).into(),
                )
            };
            array
                .elems
                .iter()
                .enumerate()
                .map(|(index, part)| (part, element(index).at(pattern.span())))
                .collect()
        }
        Pat::Ident(_) | Pat::Wild(_) | Pat::Lit(_) | Pat::Path(_) | Pat::Range(_) | Pat::Or(_) => {
            Vec::new()
        }
        Pat::Rest(_) => return refuse(pattern, "write `_` for each part that is left out"),
        _ => {
            return refuse(
                pattern,
                "this pattern is not in the kernel language: use names, literals, ranges, constants, tuples, arrays and structs",
            );
        }
    })
}

impl Lowerer<'_> {
    /// Whether `subject` matches; `None` if it always does.
    pub(super) fn test(&self, pattern: &Pat, subject: &Expr) -> syn::Result<Option<Expr>> {
        let compare = |name: &str, constant: &dyn ToTokens| {
            let value = if self.is_reference(subject) {
                Kind::Deref(subject.clone().into()).at(subject.span)
            } else {
                subject.clone()
            };
            operation(
                name,
                vec![value, Kind::Const(constant.to_token_stream()).at(pattern.span())],
                pattern,
            )
        };
        let own = match pattern {
            Pat::Ident(name) if name.ident == "None" => {
                Some(operation("is_none", vec![borrowed(subject)], pattern))
            }
            Pat::TupleStruct(some) if some.path.is_ident("Some") => {
                Some(operation("is_some", vec![borrowed(subject)], pattern))
            }
            Pat::Ident(name) if is_constant(name) => Some(compare("eq", pattern)),
            Pat::Lit(_) | Pat::Path(_) => Some(compare("eq", pattern)),
            Pat::Slice(array) => {
                let len = array.elems.len();
                Some(operation(
                    "eq",
                    vec![
                        operation("len", vec![borrowed(subject)], pattern),
                        Kind::Const(quote!(#len)).at(pattern.span()),
                    ],
                    pattern,
                ))
            }
            Pat::Range(range) => {
                let below =
                    if matches!(range.limits, syn::RangeLimits::Closed(_)) { "le" } else { "lt" };
                both(
                    range.start.as_ref().map(|start| compare("ge", start)),
                    range.end.as_ref().map(|end| compare(below, end)),
                )
            }
            Pat::Or(cases) => {
                let mut any = truth(false, pattern.span());
                for case in cases.cases.iter().rev() {
                    let matches =
                        self.test(case, subject)?.unwrap_or_else(|| truth(true, case.span()));
                    any = Expr::when(matches, truth(true, case.span()), any);
                }
                Some(any)
            }
            _ => None,
        };
        let parts = parts(pattern, subject)?;
        parts.iter().try_fold(own, |all, (part, subject)| Ok(both(all, self.test(part, subject)?)))
    }

    /// Declares the names of a pattern that `subject` is known to match.
    pub(super) fn bind(
        &mut self,
        pattern: &Pat,
        subject: &Expr,
        binding: Binding,
        stmts: &mut Vec<Stmt>,
    ) -> syn::Result<()> {
        match pattern {
            Pat::TupleStruct(some) if some.path.is_ident("Some") && binding == Binding::Takes => {
                if let Some(Pat::Ident(name @ syn::PatIdent { subpat: None, .. })) =
                    some.elems.first()
                    && !is_constant(name)
                {
                    let reference = operation("unwrap", vec![subject.clone()], pattern);
                    return self.bind_name(name, None, Some(reference), stmts);
                }
            }
            Pat::Ident(name) if !is_constant(name) => {
                self.bind_name(name, None, Some(subject.clone()), stmts)?
            }
            Pat::Or(cases) => {
                let mut bound = Vec::new();
                cases
                    .cases
                    .iter()
                    .try_for_each(|case| self.bind(case, subject, binding, &mut bound))?;
                if !bound.is_empty() {
                    return refuse(
                        pattern,
                        "alternatives cannot bind names in kernel code: write an arm for each, or `name @ (a | b)`",
                    );
                }
            }
            _ => {}
        }
        parts(pattern, subject)?
            .iter()
            .try_for_each(|(part, subject)| self.bind(part, subject, binding, stmts))
    }
}
