//! Which of a kernel's arguments a length belongs to, through variables, calls, closures and parts.

use std::collections::HashSet;

use super::sites::Origins;
use super::{Id, Op, Root, Rvalue, Step};

/// Where the slice or the tensor comes from whose length a check uses.
#[derive(Default)]
pub(super) struct Lineage {
    /// The numbers of the kernel's parameters that it may be, with `None` for anything else.
    arguments: HashSet<Option<usize>>,
    /// Whether a range, a row or the like was taken on the way.
    pub(super) is_part: bool,
}

impl Lineage {
    /// The kernel's parameter, if it is always the same one.
    pub(super) fn argument(&self) -> Option<usize> {
        self.arguments.iter().next().copied().flatten().filter(|_| self.arguments.len() == 1)
    }

    /// The chance that it is the kernel's parameter with this number, if all that it may be are as likely.
    pub(super) fn share(&self, parameter: usize) -> f64 {
        let may_be = self.arguments.contains(&Some(parameter)) || self.arguments.contains(&None);
        if may_be { 1.0 / self.arguments.len() as f64 } else { 0.0 }
    }
}

impl Origins<'_> {
    pub(super) fn lineage(&self, len: Id) -> Lineage {
        let (program, mut lineage) = (self.program, Lineage::default());
        // Each entry is a value or a variable, and the way from it to the length, last step first. A step
        // is the number of a field, or `None` for an index.
        let (mut pending, mut seen) = (vec![(len, Vec::<Option<usize>>::new())], HashSet::new());
        while let Some((id, mut steps)) = pending.pop() {
            if !seen.insert((id, steps.clone())) {
                continue;
            }
            match self.definitions.get(&id) {
                Some(Rvalue::Load(path) | Rvalue::Address(path)) => {
                    steps.extend(path.steps.iter().rev().map(|step| match step {
                        Step::Field(field) => Some(*field),
                        Step::Index(_) => None,
                    }));
                    let (Root::Variable(root) | Root::Target(root) | Root::Element(root, _)) =
                        path.root;
                    pending.push((root, steps));
                }
                Some(Rvalue::Op(Op::Make, parts)) if program.ty(id).rank().is_none() => {
                    let chosen = match steps.pop().flatten() {
                        Some(field) => parts.get(field..=field).unwrap_or_default(),
                        None => parts,
                    };
                    pending.extend(chosen.iter().map(|part| (*part, steps.clone())));
                }
                // The first operand is the slice, or the first element of a tensor.
                Some(Rvalue::Op(op @ (Op::Len | Op::Subslice | Op::Make), operands)) => {
                    lineage.is_part |= *op != Op::Len;
                    pending.extend(operands.first().map(|whole| (*whole, Vec::new())));
                }
                Some(_) => _ = lineage.arguments.insert(None),
                None => {
                    let number = program.parameters().iter().position(|param| *param == id);
                    let (first, later) = (self.sources.get(&id), self.assignments.get(&id));
                    // Calling a closure borrows it, but never replaces what it has captured.
                    let is_altered = program.altered.contains(&id) && !program.ty(id).is_closure();
                    if is_altered || number.is_none() && first.or(later).is_none() {
                        lineage.arguments.insert(None);
                    }
                    lineage.arguments.extend(number.map(Some));
                    let sources = first.into_iter().chain(later).flatten();
                    pending.extend(sources.map(|source| (*source, steps.clone())));
                }
            }
        }
        lineage
    }
}
