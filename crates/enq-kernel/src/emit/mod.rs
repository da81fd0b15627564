//! The one emitter: C++ that NVRTC and hipRTC both compile, and that includes no header.

mod body;
mod complex;
mod elements;
mod entry;
mod faults;
pub(crate) mod fused;
mod large;
mod matrix;
mod merged;
mod numeric;
mod ops;
mod param;
mod parts;
mod range;
mod reduction;
mod stops;
mod types;
mod unchecked;
mod vector;

use std::fmt::Write;

pub(crate) use entry::{Entry, Form, RANGE_GROUP, entry_name};
pub(crate) use merged::merge;
pub use param::ParamForm;
pub(crate) use range::LARGEST_DIRECT_PACK;
pub(crate) use reduction::MOST_SLOTS;

use crate::ir::{Id, Program};
use stops::FaultScope;
use types::Types;

/// Parts of the prelude, each with the words that show that a kernel needs it. Compiling is
/// quicker without the others.
const SECTIONS: [(&[&str], &str); 18] = [
    (&["f16", "enq_matrix_"], include_str!("prelude/half.h")),
    (&["enq_large_"], include_str!("prelude/large.h")),
    (&["enq_math_"], include_str!("prelude/maths.h")),
    (&["enq_address"], include_str!("prelude/address.h")),
    (&["enq_early_"], include_str!("prelude/early.h")),
    (&["enq_cell_", "enq_copy_", "enq_matrix_"], include_str!("prelude/cells.h")),
    (&["enq_copy_", "enq_matrix_"], include_str!("prelude/copies.h")),
    (&["enq_watch"], include_str!("prelude/stop.h")),
    (&["enq_store_pack"], include_str!("prelude/pack.h")),
    (&["enq_atomic"], include_str!("prelude/atomics.h")),
    (&["enq_own_item", "enq_staged_", "enq_reduce_"], include_str!("prelude/group.h")),
    (
        &["enq_joint_", "enq_matrix_", "enq_staged_", "enq_reduce_"],
        include_str!("prelude/collectives.h"),
    ),
    (&["enq_matrix_"], include_str!("prelude/matrix.h")),
    (&["enq_root_barrier"], include_str!("prelude/root_barrier.h")),
    (&["enq_range_", "enq_fused"], include_str!("prelude/range.h")),
    (&["enq_staged_"], include_str!("prelude/staged.h")),
    (&["enq_reduce_"], include_str!("prelude/reduction.h")),
    (&["enq_fused"], include_str!("prelude/fused.h")),
];

struct Emitter<'a> {
    program: &'a Program,
    types: Types,
    fault_scope: FaultScope,
    checks: faults::Checks,
    /// It is `None` unless the source is that of a fused step.
    membership: Option<fused::Membership>,
    /// The function that the entry point calls for each work-item.
    body_name: String,
    /// The large array that the last statement filled, if it did.
    last_filled: Option<Id>,
    code: String,
    depth: usize,
    /// What rustc accepted but the language lacks.
    problems: Vec<String>,
}

/// The source of a kernel, or what is wrong with it.
pub(crate) fn emit(program: &Program, entry: &Entry<'_>) -> Result<String, String> {
    let mut emitter = Emitter::new(program);
    if entry.form == Form::Groups && !program.is_unchecked {
        emitter.problems.extend(program.namesake_problem());
    }
    if emitter.problems.is_empty() {
        (0..program.functions.len()).for_each(|index| emitter.function(index));
        if program.is_unchecked { emitter.unchecked_entry(entry) } else { emitter.entry(entry) }
    }
    let definitions = entry.definitions() + &faults::Checks::definition([&emitter.checks]);
    emitter.finish(definitions)
}

/// A program's own name, reduced to what C++ allows. Every use adds a number, so it is never a keyword.
fn identifier(name: &str) -> String {
    name.trim_start_matches("r#")
        .trim_start_matches('_')
        .chars()
        .filter(|c| c.is_ascii_alphanumeric() || *c == '_')
        .collect::<String>()
        // Only the prelude's own names may call for a part of it.
        .replace("enq_", "enq")
}

impl<'a> Emitter<'a> {
    fn new(program: &'a Program) -> Self {
        let mut emitter = Self {
            program,
            types: Types::default(),
            fault_scope: FaultScope::None,
            checks: faults::Checks::default(),
            membership: None,
            body_name: String::new(),
            last_filled: None,
            code: String::new(),
            depth: 0,
            problems: program.problems.clone(),
        };
        emitter.enter(program, faults::Checks::of(program), None);
        emitter
    }

    /// Turns to `program`, which has these checks. The source of a fused step has several programs.
    fn enter(
        &mut self,
        program: &'a Program,
        checks: faults::Checks,
        membership: Option<fused::Membership>,
    ) {
        (self.program, self.checks, self.membership) = (program, checks, membership);
        (self.fault_scope, self.last_filled) = (program.fault_scope(), None);
        let body = program.functions.len().checked_sub(1);
        self.body_name = body.map(|body| self.function_name(body)).unwrap_or_default();
    }

    /// The whole source, which starts with `definitions`, or the first problem.
    fn finish(self, definitions: String) -> Result<String, String> {
        if let Some(problem) = self.problems.into_iter().chain(self.types.problem).next() {
            return Err(problem);
        }
        let own = self.types.definitions + "\n" + &self.code;
        let mut source = definitions + include_str!("prelude/base.h");
        for (_, section) in
            SECTIONS.iter().filter(|(words, _)| words.iter().any(|word| own.contains(word)))
        {
            source = source + "\n" + section;
        }
        Ok(source + "\n" + &own)
    }

    fn line(&mut self, text: impl AsRef<str>) {
        let text = text.as_ref();
        self.depth -= usize::from(text.starts_with('}'));
        let _ = writeln!(self.code, "{:indent$}{text}", "", indent = 2 * self.depth);
        self.depth += usize::from(text.ends_with('{'));
    }

    /// Values that carry nothing have no variable.
    fn name(&self, id: Id) -> String {
        match &self.program.values[id.0] {
            (ty, _) if types::is_empty(ty) => "enq_unit{}".into(),
            (_, "") => format!("v{}", id.0),
            (_, name) => format!("v{}_{}", id.0, identifier(name)),
        }
    }

    fn function_name(&self, index: usize) -> String {
        let prefix = self.membership.as_ref().map_or("", |member| &member.prefix);
        format!("{prefix}fn{index}_{}", identifier(self.program.functions[index].name))
    }
}
