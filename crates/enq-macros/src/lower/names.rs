//! Which variable or loop a name means.
//!
//! The CPU's code keeps every name as it was written, so rustc resolves it. The GPU's code and the proof
//! of uniformity need the answer earlier. Where more than one variable could be meant, rustc is made to
//! confirm the macro's choice, so a wrong one is a compile error.

use proc_macro2::{Ident, Span};
use quote::format_ident;
use syn::ext::IdentExt;

use super::Lowerer;
use crate::hir::LocalId;

/// A name that is in scope.
pub(super) enum ScopeEntry {
    Variable(LocalId),
    /// A `const` of a block, which hides the variables outside that block.
    Constant(Ident),
    /// A type of a block, or a generic parameter.
    Type(Ident),
}

pub(crate) fn same_text(a: &Ident, b: &Ident) -> bool {
    a.unraw() == b.unraw()
}

/// Whether one expansion of a macro, or none, wrote both names. Stable Rust shows that only in a span's
/// debugging form, which is why rustc confirms what follows from it.
pub(super) fn same_origin(a: &Ident, b: &Ident) -> bool {
    let origin = |name: &Ident| format!("{:?}", name.span().located_at(Span::call_site()));
    origin(a) == origin(b)
}

/// Labels have the same hygiene as variables, so each gets a variable, which is looked up in its place.
pub(super) fn label_variable(label: &syn::Lifetime) -> Ident {
    format_ident!("__enq_label_{}", label.ident.unraw(), span = label.ident.span())
}

impl Lowerer<'_> {
    /// Runs `lower` in a scope of its own.
    pub(super) fn scoped<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> syn::Result<T>,
    ) -> syn::Result<T> {
        let outer = self.scope.len();
        let lowered = lower(self);
        self.scope.truncate(outer);
        lowered
    }

    pub(super) fn lookup(&mut self, name: &Ident) -> Option<LocalId> {
        let hides = |scope: &&ScopeEntry| matches!(scope, ScopeEntry::Constant(own) if same_text(own, name));
        let named = |scope: &ScopeEntry| match scope {
            ScopeEntry::Variable(id) if same_text(&self.locals[id.0].name, name) => Some(*id),
            _ => None,
        };
        let candidates: Vec<_> =
            self.scope.iter().rev().take_while(|scope| !hides(scope)).filter_map(named).collect();
        let [innermost, _, ..] = candidates[..] else { return candidates.first().copied() };
        candidates.iter().for_each(|id| self.locals[id.0].is_ambiguous = true);
        candidates
            .into_iter()
            .find(|id| same_origin(&self.locals[id.0].name, name))
            .or(Some(innermost))
    }

    /// The variables in scope that `name`, which is spelt as one, may be a slip for.
    pub(super) fn similar_variables(&self, name: &Ident) -> Vec<&Ident> {
        let text = name.unraw().to_string();
        let is_similar = |own: &&Ident| {
            let (own, most) = (own.unraw().to_string(), text.len().max(3) / 3);
            own != text
                && own.starts_with(char::is_lowercase)
                && own.len().abs_diff(text.len()) <= most
                && text.chars().filter(|letter| !own.contains(*letter)).count() <= most
        };
        let variables = self.scope.iter().filter_map(|entry| match entry {
            ScopeEntry::Variable(id) if !self.evidence.in_patterns.contains(id) => {
                Some(&self.locals[id.0].name)
            }
            _ => None,
        });
        let is_small = text.starts_with(char::is_lowercase) && !self.has_constant(name);
        variables.filter(is_similar).filter(|own| is_small && *own != "self").collect()
    }

    /// Whether the function itself declares a constant of this name.
    pub(super) fn has_constant(&self, name: &Ident) -> bool {
        self.scope
            .iter()
            .any(|scope| matches!(scope, ScopeEntry::Constant(own) if same_text(own, name)))
    }

    /// Whether the function itself declares a type of this name.
    pub(super) fn has_type(&self, name: &Ident) -> bool {
        self.scope
            .iter()
            .any(|scope| matches!(scope, ScopeEntry::Type(own) if same_text(own, name)))
    }
}
