//! An estimate of how many elements of a slice one work-item reads, which is how often a fused kernel would
//! recompute its producer.

use crate::ir::Numeric::{Add, CheckedStep, ChunkEnd, ChunkStart, HasRoom, Neg, Pred, Sub};
use crate::ir::sites::Origins;
use crate::ir::{Id, Op, Path, Program, Relation, Root, Rvalue, Stmt};

/// The iterations of a loop whose ends are not constants.
const UNKNOWN_ITERATIONS: f64 = 1024.0;
/// A larger element is not recomputed, since a work-item may want only a part of it.
const LARGEST_ELEMENT: usize = 64;

impl Program {
    /// The reads of the `&[T]` that is the parameter with this number. It is `None` if a reference to an
    /// element may be taken, since a recomputed one has no address.
    pub(super) fn slice_reads(&self, parameter: usize) -> Option<u32> {
        let (origins, ty) = (self.origins(), self.ty(*self.parameters().get(parameter)?));
        let slice_of = |path: &Path| match path.root {
            Root::Element(slice, _) if self.ty(slice) == ty => Some(slice),
            _ => None,
        };
        // For each function, the reads of one call.
        let mut reads: Vec<f64> = Vec::new();
        for function in &self.functions {
            let (mut total, mut open) = (0.0, Vec::new());
            for (position, stmt) in function.body.iter().enumerate() {
                let once = match stmt {
                    Stmt::Define(_, Rvalue::Address(path)) if slice_of(path).is_some() => {
                        return None;
                    }
                    Stmt::Define(_, Rvalue::Load(path)) => {
                        slice_of(path).map_or(0.0, |slice| origins.lineage(slice).share(parameter))
                    }
                    Stmt::Define(_, Rvalue::Call(callee, _)) => reads[*callee],
                    Stmt::Loop(_) => {
                        open.push(origins.iterations(&function.body[position + 1..]));
                        continue;
                    }
                    Stmt::EndLoop(_) => {
                        open.pop();
                        continue;
                    }
                    _ => continue,
                };
                total += once * open.iter().product::<f64>();
            }
            reads.push(total);
        }
        // Shares that add up to a whole number may exceed it by a rounding error.
        let reads = (reads.pop()? - 1e-6).ceil() as u32;
        (ty.element().size() <= LARGEST_ELEMENT).then_some(reads)
    }
}

impl Origins<'_> {
    /// The iterations of the loop whose statements `rest` starts with. It knows the loops that a `for` becomes.
    pub(super) fn iterations(&self, rest: &[Stmt]) -> f64 {
        let (mut depth, mut first, mut step) = (0, None, None);
        for (position, stmt) in rest.iter().enumerate() {
            match stmt {
                Stmt::Loop(_) => depth += 1,
                Stmt::EndLoop(_) if depth == 0 => break,
                Stmt::EndLoop(_) => depth -= 1,
                // This loop is only there to be left.
                Stmt::Latch(id) if depth == 0 && leaves_at_once(&rest[position + 1..], *id) => {
                    return 1.0;
                }
                Stmt::Define(_, Rvalue::Op(op, args)) if depth == 0 => match op {
                    // The loop over one chunk is counted as if it covered the whole range.
                    Op::Numeric(ChunkEnd | ChunkStart) => return 1.0,
                    Op::Numeric(HasRoom) => step = Some(args),
                    _ => first = first.or(Some((op, args))),
                },
                _ => {}
            }
        }
        let operand = |args: &[Id], number: usize| self.first_value(*args.get(number)?);
        let span = |args: &[Id]| Some(operand(args, 1)? - operand(args, 0)?);
        let iterations = match (step, first) {
            (Some(args), _) => {
                span(args).map(|span| span / operand(args, 2).unwrap_or(1).max(1) + 1)
            }
            (None, Some((Op::Compare(Relation::Lt), args))) => span(args),
            _ => None,
        };
        iterations.map_or(UNKNOWN_ITERATIONS, |iterations| iterations.max(1) as f64)
    }

    /// What an integer is before any assignment to its variable, if that is a constant.
    fn first_value(&self, id: Id) -> Option<i128> {
        self.integer(id).or_else(|| match self.definitions.get(&id)? {
            Rvalue::Load(Path { root: Root::Variable(variable), steps, .. })
                if steps.is_empty() =>
            {
                let sources = self.sources.get(variable).filter(|sources| sources.len() == 1)?;
                self.first_value(sources[0])
            }
            Rvalue::Op(op, args) => {
                let operand = |number: usize| self.first_value(*args.get(number)?);
                match op {
                    Op::Cast | Op::Numeric(ChunkStart | CheckedStep) => operand(0),
                    Op::Numeric(ChunkEnd) => operand(1),
                    Op::Numeric(Neg) => operand(0)?.checked_neg(),
                    Op::Numeric(Pred) => operand(0)?.checked_sub(1),
                    Op::Numeric(Add) => operand(0)?.checked_add(operand(1)?),
                    Op::Numeric(Sub) => operand(0)?.checked_sub(operand(1)?),
                    _ => None,
                }
                .filter(|value| value.unsigned_abs() <= u64::MAX.into())
            }
            _ => None,
        })
    }
}

/// Whether `latch` starts by leaving the loop `id`, whatever the values are.
fn leaves_at_once(latch: &[Stmt], id: Id) -> bool {
    let jump =
        latch.iter().find(|stmt| matches!(stmt, Stmt::If(_) | Stmt::Break(_) | Stmt::EndLoop(_)));
    matches!(jump, Some(Stmt::Break(to)) if *to == id)
}
