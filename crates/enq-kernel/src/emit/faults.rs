//! C++ that records a bad index, with its site, its value and the length.
//!
//! A failed check only stores values in the work-item's `enq_context`, so a check still needs no branch.
//! A length that is the same for the whole launch is not even stored: the site's code names it, and it
//! is looked up when the fault is reported.

use std::collections::{HashMap, HashSet};

use enq_core::generated::Fault;

use super::Emitter;
use crate::ir::{Id, Origin, Path, Program, Rvalue, Stmt, Ty};

/// The fields of a fault's code, above its [`Fault`] bits. `prelude/base.h` takes them apart.
const NARROW: u32 = 1 << 4;
const LENGTH_SHIFT: u32 = 5;
const SITE_SHIFT: u32 = 12;

/// How each bounds check of a program records its failure.
#[derive(Clone, Default)]
pub(super) struct Checks {
    /// By the check's value: the site's number, and its code.
    codes: HashMap<Id, (usize, u32)>,
    /// The checks whose failure leaves an empty slice. The indices into that must not hide the cause.
    causes: HashSet<Id>,
    /// The lengths that are the same for the whole launch.
    lengths: Vec<Origin>,
}

impl Checks {
    pub(super) fn of(program: &Program) -> Self {
        let (origins, mut codes, mut lengths) = (program.origins(), HashMap::new(), Vec::new());
        let sites = program.sites.iter().enumerate().take((u32::MAX >> SITE_SHIFT) as usize);
        for (number, site) in sites {
            let slot = origins.of(site.len).and_then(|length| {
                if !lengths.contains(&length) && lengths.len() < 64 {
                    lengths.push(length.clone());
                }
                lengths.iter().position(|known| *known == length)
            });
            let is_narrow =
                matches!(program.ty(site.index), Ty::Int { bits: ..=32, signed: false });
            let code = (number as u32 + 1) << SITE_SHIFT
                | slot.map_or(0, |slot| slot as u32 + 1) << LENGTH_SHIFT
                | if is_narrow { NARROW } else { 0 }
                | Fault::BAD_INDEX;
            codes.insert(site.check, (number, code));
        }
        let stmts = program.functions.iter().flat_map(|function| &function.body);
        let causes = stmts.flat_map(|stmt| match stmt {
            Stmt::Define(_, Rvalue::Load(path))
                if matches!(path.ty, Ty::Slice(..)) || path.ty.rank().is_some() =>
            {
                &path.checks[..]
            }
            _ => &[],
        });
        Self { codes, causes: causes.copied().collect(), lengths }
    }

    /// The `#define`s that the prelude needs for all of these.
    pub(super) fn definition<'a>(all: impl IntoIterator<Item = &'a Self> + Clone) -> String {
        let has_parts = all.clone().into_iter().any(|checks| !checks.causes.is_empty());
        let lengths = all.into_iter().map(|checks| checks.lengths.len()).max().unwrap_or(0);
        let parts = if has_parts { "#define ENQ_PARTS\n" } else { "" };
        format!("#define ENQ_LENGTHS {lengths}\n{parts}")
    }
}

/// A length as an expression of the entry point.
fn expression(origin: &Origin) -> String {
    let part = |number: &usize, fields: &[usize]| {
        fields.iter().fold(format!("a{number}"), |whole, field| format!("{whole}.m{field}"))
    };
    match origin {
        Origin::Constant(len) => format!("{len}ull"),
        Origin::Argument(number, fields) => part(number, fields),
        Origin::Length(number, fields) => part(number, fields) + ".n",
    }
}

impl Emitter<'_> {
    /// Tells the context the lengths that codes name. The arguments must have been declared.
    pub(super) fn note_lengths(&mut self) {
        self.note_lengths_if(|_| true);
    }

    /// [`Emitter::note_lengths`], for code that no argument reaches.
    pub(super) fn note_constant_lengths(&mut self) {
        self.note_lengths_if(|origin| matches!(origin, Origin::Constant(_)));
    }

    fn note_lengths_if(&mut self, is_known: impl Fn(&Origin) -> bool) {
        for (slot, origin) in
            (1..).zip(self.checks.lengths.clone()).filter(|(_, own)| is_known(own))
        {
            self.line(format!("cx.lengths[{slot}] = {};", expression(&origin)));
        }
    }

    /// The condition that all of the path's checks have passed, if it has any. It records their failures.
    pub(super) fn guard(&self, path: &Path) -> Option<String> {
        let checks: Vec<_> = path.checks.iter().map(|check| self.checked(*check)).collect();
        (!checks.is_empty()).then(|| checks.join(" & "))
    }

    /// The condition that `check` has passed. It records a failure.
    pub(super) fn checked(&self, check: Id) -> String {
        self.record(check, &self.name(check))
    }

    /// The expression that records that `check` has failed.
    pub(super) fn failure(&self, check: Id) -> String {
        self.record(check, "false")
    }

    fn record(&self, check: Id, holds: &str) -> String {
        let Some(&(number, code)) = self.checks.codes.get(&check) else {
            return format!("enq_check(cx, {holds}, {})", Fault::BAD_INDEX);
        };
        let site = &self.program.sites[number];
        let (index, len) = (self.name(site.index), self.name(site.len));
        let kind = if self.checks.causes.contains(&check) { "part" } else { "index" };
        format!("enq_check_{kind}<{code}u>(cx, {holds}, {index}, {len})")
    }
}
