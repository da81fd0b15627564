//! Finds the indices that can be checked once for a whole region, instead of once for each work-item.
//!
//! They are affine in the work-item's position, so a few evaluations give their least and greatest values.

use super::shape::is_pure;
use super::{Home, Region};
use crate::hir::{Body, Expr, Kind, Level, LocalId};
use crate::signature::{Param, ParamKind};

/// How a value depends on the work-item's position, in the wrapping arithmetic of its type.
#[derive(Clone, Copy, PartialEq)]
enum Dependence {
    Not,
    /// It is an id or an index, and so a `usize`.
    Position,
    Affine,
}

pub(super) struct Finder<'a> {
    pub(super) body: &'a Body,
    pub(super) params: &'a [Param],
    pub(super) homes: &'a [Home],
}

impl Finder<'_> {
    /// The region's affine indices, each with the slice, cells or local memory that it leads into.
    pub(super) fn affine_indices(&self, region: &Region) -> Vec<(LocalId, Expr)> {
        let site = |part: &Expr| {
            let Kind::Index(base, index) = &part.kind else { return None };
            let id = base.variable()?;
            let is_slice = |param: &Param| matches!(param.kind, ParamKind::Slice(_));
            let has_common_len = match self.homes[id.0] {
                Home::Group => self.params.get(id.0).is_some_and(is_slice),
                ref home => matches!(home, Home::Memory),
            };
            self.dependence(index).filter(|_| has_common_len).map(|_| (id, (**index).clone()))
        };
        region.parts().filter_map(site).collect()
    }

    fn dependence(&self, expr: &Expr) -> Option<Dependence> {
        use Dependence::{Affine, Not, Position};
        let (op, args) = match &expr.kind {
            Kind::Const(_) | Kind::Integer(_) => return Some(Not),
            Kind::Subscript(_, inner) | Kind::Referent(inner) => return self.dependence(inner),
            Kind::Local(id) => {
                return match &self.homes[id.0] {
                    Home::Group => Some(Not),
                    Home::Recomputed(own) => self.dependence(&own.1),
                    _ => self.params.get(id.0).is_some_and(Param::is_group).then_some(Not),
                };
            }
            Kind::Op(op, args) if is_pure(expr, self.body) => (op, args),
            _ => return None,
        };
        let args = args.iter().map(|arg| self.dependence(arg)).collect::<Option<Vec<_>>>()?;
        let is_common = args.iter().all(|arg| *arg == Not);
        match (op.name.as_str(), &args[..]) {
            ("local_id" | "local_index" | "global_id" | "global_index", _) => {
                is_common.then_some(Position)
            }
            _ if op.variance.0 > Level::WorkGroup => None,
            _ if is_common => Some(Not),
            // A cast to a wider type would show where the narrower one has wrapped.
            ("add" | "sub" | "neg", _)
            | ("mul" | "shl", [_, Not])
            | ("mul", [Not, _])
            | ("cast", [Position]) => Some(Affine),
            _ => None,
        }
    }
}
