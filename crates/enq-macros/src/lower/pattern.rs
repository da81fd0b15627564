//! Patterns. The CPU's code has them as they were written; this gives their shape, for the GPU's.
//!
//! Every name in a pattern is given a variable, whether it turns out to be one or a constant.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Pat;

use super::names::{ScopeEntry, same_origin, same_text};
use super::{Lowerer, literal, no_macros};
use crate::hir::{Expr, Kind, LocalId, Part, Pattern, Role, Shape, Stmt};
use crate::tokens::bare;
use crate::{attributes, refuse};

/// What has been found in a pattern so far.
#[derive(Default)]
struct PatternFacts {
    names: Vec<LocalId>,
    /// The names of earlier alternatives, which a later one binds again.
    again: Vec<LocalId>,
    /// `Some(true)` if it has a `ref mut`, and otherwise `Some(false)` if it has a `ref`.
    borrows: Option<bool>,
    has_alternatives: bool,
    empty_structs: Vec<TokenStream>,
}

impl Lowerer<'_> {
    /// `let pattern: ty = value else { otherwise }`.
    pub(super) fn bind(
        &mut self,
        pattern: &Pat,
        ty: Option<syn::Type>,
        value: Option<Expr>,
        otherwise: Option<Expr>,
    ) -> syn::Result<Stmt> {
        // A lone name here is a new variable: rustc refuses a constant, as the pattern could then fail.
        if let (Pat::Ident(name @ syn::PatIdent { by_ref: None, subpat: None, .. }), None) =
            (pattern, &otherwise)
        {
            return Ok(self.variable(name.ident.clone(), name.mutability.is_some(), ty, value).1);
        }
        let Some(value) = value else {
            return refuse(
                pattern,
                "a pattern needs a value: write `= ..`, or declare each variable alone",
            );
        };
        let pattern = self.pattern(pattern, &value, otherwise.is_some())?;
        Ok(Stmt::Bind { subject: subject(value, pattern.borrows), pattern, ty, otherwise })
    }

    /// Lowers a pattern for `value`, and brings its names into scope.
    pub(super) fn pattern(
        &mut self,
        written: &Pat,
        value: &Expr,
        refutable: bool,
    ) -> syn::Result<Pattern> {
        let mut found = PatternFacts::default();
        let shape = self.shape(written, &mut found)?;
        for (shape, value) in shape.paired_with(value) {
            let fault_free = self.is_fault_free(value);
            let is_number =
                matches!(value.kind, Kind::Integer(_) | Kind::Const(_) | Kind::Index(..));
            for id in shape.names() {
                self.evidence.note_part(id, value);
                let local = &mut self.locals[id.0];
                local.fault_free = fault_free && !local.mutable && found.borrows != Some(true);
                local.role =
                    if is_number && found.borrows.is_none() { Role::Plain } else { Role::Unknown };
            }
        }
        self.scope.extend(found.names.iter().copied().map(ScopeEntry::Variable));
        let PatternFacts { names, borrows, has_alternatives, empty_structs, .. } = found;
        let may_name_constants = refutable || has_alternatives;
        Ok(Pattern {
            written: written.clone(),
            shape,
            names,
            borrows,
            may_name_constants,
            empty_structs,
        })
    }

    fn shape(&mut self, pattern: &Pat, found: &mut PatternFacts) -> syn::Result<Shape> {
        Ok(match pattern {
            Pat::Wild(_) => Shape::Any,
            Pat::Paren(inner) => self.shape(&inner.pat, found)?,
            Pat::Ident(name) => {
                found.borrows = found.borrows.max(name.by_ref.map(|_| name.mutability.is_some()));
                let id = self.name(name, found);
                let inner = name.subpat.as_ref().map(|(_, inner)| self.shape(inner, found));
                Shape::Name(id, inner.transpose()?.unwrap_or(Shape::Any).into())
            }
            Pat::Reference(inner) => Shape::Reference(self.shape(&inner.pat, found)?.into()),
            Pat::Lit(value) => Shape::Compare("Eq", self.value(&value.clone().into())?),
            Pat::Path(path) => Shape::Compare("Eq", self.value(&path.clone().into())?),
            Pat::Range(range) => {
                let below =
                    if matches!(range.limits, syn::RangeLimits::Closed(_)) { "Le" } else { "Lt" };
                let ends = [("Ge", &range.start), (below, &range.end)].into_iter();
                let ends = ends.filter_map(|(relation, end)| Some((relation, end.as_ref()?)));
                let compare =
                    |(relation, end): (_, &Box<_>)| Ok(Shape::Compare(relation, self.value(end)?));
                Shape::All(ends.map(compare).collect::<syn::Result<_>>()?)
            }
            Pat::Tuple(syn::PatTuple { elems, .. })
            | Pat::TupleStruct(syn::PatTupleStruct { elems, .. }) => {
                Shape::Parts(self.positions(elems.iter().collect(), found)?)
            }
            Pat::Slice(array) => {
                let parts = self.positions(array.elems.iter().collect(), found)?;
                let relation = if parts.len() == array.elems.len() { "Eq" } else { "Ge" };
                Shape::All(vec![Shape::Len(relation, parts.len()), Shape::Parts(parts)])
            }
            Pat::Struct(structure) => {
                let fields = attributes::kept(&structure.fields);
                if fields.is_empty() {
                    found.empty_structs.push(pattern.to_token_stream());
                }
                let part = |field: &syn::FieldPat| {
                    attributes::only(&[], &field.attrs)?;
                    Ok((Part::Field(field.member.clone()), self.shape(&field.pat, found)?))
                };
                Shape::Parts(fields.into_iter().map(part).collect::<syn::Result<_>>()?)
            }
            Pat::Or(either) => {
                found.has_alternatives = true;
                let (outer, first) = (found.again.clone(), found.names.len());
                let case = |case: &Pat| {
                    found.again = [&outer[..], &found.names[first..]].concat();
                    self.shape(case, found)
                };
                let cases = either.cases.iter().map(case).collect::<syn::Result<_>>()?;
                found.again = outer;
                Shape::Either(cases)
            }
            Pat::Macro(mac) => return no_macros(&mac.mac),
            Pat::Rest(_) => {
                return refuse(pattern, "kernel code has no subslices: write `..` without a name");
            }
            _ => {
                return refuse(
                    pattern,
                    "this pattern is not in the kernel language: use names, literals, ranges, constants, tuples, arrays and structs",
                );
            }
        })
    }

    fn name(&mut self, name: &syn::PatIdent, found: &mut PatternFacts) -> LocalId {
        let own = |id: &LocalId| &self.locals[id.0].name;
        let alike: Vec<_> =
            found.again.iter().filter(|id| same_text(own(id), &name.ident)).collect();
        let earlier = alike.iter().find(|id| same_origin(own(id), &name.ident)).or(alike.first());
        earlier.map(|id| **id).unwrap_or_else(|| {
            let mutable = name.mutability.is_some() && name.by_ref.is_none();
            let id = self.declare(name.ident.clone(), mutable, None);
            found.names.push(id);
            id
        })
    }

    /// The parts of a tuple or an array, before and after any `..`.
    fn positions(
        &mut self,
        parts: Vec<&Pat>,
        found: &mut PatternFacts,
    ) -> syn::Result<Vec<(Part, Shape)>> {
        let rest =
            parts.iter().position(|part| matches!(part, Pat::Rest(_))).unwrap_or(parts.len());
        let part = |(index, part): (usize, &&Pat)| {
            let position =
                if index < rest { Part::First(index) } else { Part::Last(parts.len() - 1 - index) };
            Ok((position, self.shape(part, found)?))
        };
        parts.iter().enumerate().filter(|(index, _)| *index != rest).map(part).collect()
    }

    /// The runtime's form of a literal or a constant's path.
    fn value(&self, value: &syn::Expr) -> syn::Result<TokenStream> {
        let rt = self.rt;
        match bare(value) {
            syn::Expr::Path(path) => {
                Ok(quote!(#rt::ir::pattern::value(&#rt::ir::pattern::Named(#path).__value())))
            }
            value => literal::in_pattern(value, rt),
        }
    }
}

/// The expression that patterns are matched against, given what they borrow ([`Pattern::borrows`]). An
/// indexed place is first read or borrowed, so that its bounds are checked once.
pub(super) fn subject(value: Expr, borrows: Option<bool>) -> Expr {
    let span = value.span;
    match borrows {
        _ if !value.is_place() || value.is_variable_or_part() => value,
        Some(mutable) => {
            Kind::Deref(Kind::Borrow { mutable, place: value.into() }.at(span).into()).at(span)
        }
        None => Kind::Block(Vec::new(), Some(value.into())).at(span),
    }
}
