//! Finds the matrices and copies whose indices into fixed arrays of local memory cannot be bad.
//!
//! A check costs several instructions where `ldmatrix` is one, and NVRTC cannot see through a swizzle or a
//! padded row. So the program is run once on intervals, with every call inlined. A loop is entered with
//! nothing known of the variables that it changes, and the test of its counter bounds that again.

use std::collections::{HashMap, HashSet};

use super::MatrixOp::{self, ColMajorPiece, ElementPosition, RowMajorPiece};
use crate::TEAM_SIZE;
use crate::ir::Numeric::{
    self, Add, And, ChunkEnd, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Succ, Xor,
};
use crate::ir::{
    Constant, Id, Op, Path, Position, Program, Relation, Root, Rvalue, Step, Stmt, Ty,
};

/// The most statements that are run. Past that, nothing is proved.
const MOST_STEPS: usize = 1 << 20;

/// The least and the greatest value of an integer.
type Interval = (i128, i128);

/// What is known of a value.
#[derive(Clone, Default, PartialEq)]
enum Known {
    #[default]
    Nothing,
    Integer(Interval),
    /// A slice of this length.
    Slice(usize),
    Fields(Vec<Known>),
    /// A reference to something that never changes.
    Reference(Box<Known>),
}

/// The variables at one place in a function, or `None` if no work-item gets there.
type Variables = Option<HashMap<Id, Known>>;

struct Analysis<'a> {
    program: &'a Program,
    group_len: Option<usize>,
    values: Vec<Known>,
    /// The variables that may change through a reference.
    escaped: HashSet<Id>,
    /// For each check that was reached, whether it has always been certain to pass.
    passes: HashMap<Id, bool>,
    steps: usize,
}

/// The checks of [`indexing_op`](super::indexing_op)s that always pass, in work-groups of `group_len`.
pub(super) fn needless_checks(program: &Program, group_len: Option<usize>) -> HashSet<Id> {
    let stmts = program.functions.iter().flat_map(|function| &function.body);
    let borrowed = stmts.filter_map(|stmt| match stmt {
        Stmt::Define(_, Rvalue::Address(Path { root: Root::Variable(id), .. })) => Some(*id),
        _ => None,
    });
    let mut analysis = Analysis {
        program,
        group_len,
        values: vec![Known::Nothing; program.values.len()],
        escaped: borrowed.filter(|id| program.changed.contains(id)).collect(),
        passes: HashMap::new(),
        steps: 0,
    };
    analysis.call(program.functions.len().saturating_sub(1), Vec::new());
    let is_complete = analysis.steps <= MOST_STEPS;
    analysis
        .passes
        .into_iter()
        .filter(|(_, passes)| *passes && is_complete)
        .map(|(id, _)| id)
        .collect()
}

impl Analysis<'_> {
    /// Runs a function, and returns what is known of its result.
    fn call(&mut self, function: usize, args: Vec<Known>) -> Known {
        let Some(function) = self.program.functions.get(function) else { return Known::Nothing };
        let mut now: Variables = Some(function.params.iter().copied().zip(args).collect());
        // For an open `if`, the variables of its other branch. For an open loop, those of any iteration.
        let mut open: Vec<Variables> = Vec::new();
        let mut result: Option<Known> = None;
        for (position, stmt) in function.body.iter().enumerate() {
            self.steps += 1;
            if self.steps > MOST_STEPS {
                break;
            }
            match (stmt, &mut now) {
                (Stmt::If(condition), _) => {
                    let (least, greatest) = self.interval(*condition).unwrap_or((0, 1));
                    open.push(now.clone().filter(|_| least == 0));
                    now = now.filter(|_| greatest == 1);
                    now.iter_mut()
                        .for_each(|now| self.assume(*condition, &function.body[..position], now));
                }
                (Stmt::Else, _) => {
                    open.last_mut().into_iter().for_each(|other| std::mem::swap(other, &mut now))
                }
                (Stmt::EndIf, _) => now = either(now, open.pop().flatten()),
                (Stmt::Loop(_), _) => {
                    now.iter_mut().for_each(|now| self.forget(&function.body[position..], now));
                    open.push(now.clone());
                }
                (Stmt::Latch(_), _) => now = open.last().cloned().flatten(),
                (Stmt::EndLoop(_), _) => now = open.pop().flatten(),
                (_, None) => {}
                (Stmt::Break(_) | Stmt::Continue(_), _) => now = None,
                (Stmt::Return(value), _) => {
                    let own = self.values[value.0].clone();
                    (result, now) =
                        (Some(result.map_or(own.clone(), |other| own.or(&other))), None);
                }
                (Stmt::Define(id, rvalue), Some(now)) => {
                    self.values[id.0] = self.define(*id, rvalue, now)
                }
                (Stmt::Declare(id, first), Some(now)) => {
                    now.insert(
                        *id,
                        first.map_or(Known::Nothing, |first| self.values[first.0].clone()),
                    );
                }
                (Stmt::Store(path, value), Some(now)) => {
                    if let Root::Variable(id) = path.root {
                        let whole = path.steps.is_empty().then(|| self.values[value.0].clone());
                        now.insert(id, whole.unwrap_or_default());
                    }
                }
            }
        }
        result.unwrap_or_default()
    }

    /// Forgets the variables that the loop at the start of `body` changes. A `for` loop's counter never
    /// wraps, so it keeps its least value.
    fn forget(&self, body: &[Stmt], now: &mut HashMap<Id, Known>) {
        let (mut depth, mut successors) = (0, HashMap::new());
        let mut loads = HashMap::new();
        for stmt in body {
            match stmt {
                Stmt::Loop(_) => depth += 1,
                Stmt::EndLoop(_) if depth == 1 => return,
                Stmt::EndLoop(_) => depth -= 1,
                Stmt::Define(id, Rvalue::Load(path)) => {
                    loads.extend(whole_variable(path).map(|own| (*id, own)))
                }
                Stmt::Define(id, Rvalue::Op(Op::Numeric(Succ), args)) => {
                    successors
                        .extend(args.first().and_then(|arg| loads.get(arg)).map(|own| (*id, *own)));
                }
                Stmt::Store(Path { root: Root::Variable(id), .. }, value) => {
                    let counts = successors.get(value) == Some(id);
                    match (now.remove(id), limits(self.program.ty(*id))) {
                        (Some(Known::Integer((least, _))), Some((_, greatest))) if counts => {
                            now.insert(*id, Known::Integer((least, greatest)));
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
    }

    /// If `condition` is `variable < limit`, and was computed at the end of `before`, bounds the variable.
    fn assume(&self, condition: Id, before: &[Stmt], now: &mut HashMap<Id, Known>) {
        let unchanged = before
            .iter()
            .rev()
            .take_while(|stmt| matches!(stmt, Stmt::Define(..) | Stmt::Declare(..)));
        let definition = |value: Id| {
            unchanged.clone().find_map(|stmt| match stmt {
                Stmt::Define(id, rvalue) if *id == value => Some(rvalue),
                _ => None,
            })
        };
        if let Some(Rvalue::Op(Op::Compare(Relation::Lt), args)) = definition(condition)
            && let [value, limit] = args[..]
            && let Some(Rvalue::Load(path)) = definition(value)
            && let Some(variable) = whole_variable(path)
            && let (Some((least, greatest)), Some((_, limit))) =
                (self.interval(value), self.interval(limit))
        {
            now.insert(variable, Known::Integer((least, greatest.min(limit - 1).max(least))));
        }
    }

    fn interval(&self, id: Id) -> Option<Interval> {
        match self.values[id.0] {
            Known::Integer(interval) => Some(interval),
            _ => limits(self.program.ty(id)),
        }
    }

    fn define(&mut self, id: Id, rvalue: &Rvalue, now: &HashMap<Id, Known>) -> Known {
        let all = |args: &[Id]| args.iter().map(|arg| self.values[arg.0].clone()).collect();
        let interval = match rvalue {
            Rvalue::Local(_, len) => return Known::Slice(*len),
            Rvalue::Load(path) => return self.load(path, now).cloned().unwrap_or_default(),
            Rvalue::Address(Path { root: Root::Variable(own), .. })
                if self.escaped.contains(own) =>
            {
                None
            }
            Rvalue::Address(path) => {
                return Known::Reference(self.load(path, now).cloned().unwrap_or_default().into());
            }
            Rvalue::Call(function, args) => return self.call(*function, all(args)),
            Rvalue::Op(Op::Make, args) => return Known::Fields(all(args)),
            Rvalue::Op(Op::Matrix(op), args) => return self.matrix(*op, args, id),
            Rvalue::Constant(Constant::Bits(bits)) => Some((i128::from(*bits), i128::from(*bits))),
            Rvalue::Op(op, args) => self.op(*op, args),
            Rvalue::Constant(_) => None,
        };
        // A result that does not fit has wrapped.
        match (interval, limits(self.program.ty(id))) {
            (Some(own), Some(limits)) if limits.0 <= own.0 && own.1 <= limits.1 => {
                Known::Integer(own)
            }
            _ => Known::Nothing,
        }
    }

    fn load<'a>(&'a self, path: &Path, now: &'a HashMap<Id, Known>) -> Option<&'a Known> {
        let whole = match path.root {
            Root::Variable(id) if !self.escaped.contains(&id) => now.get(&id)?,
            Root::Target(id) => match &self.values[id.0] {
                Known::Reference(target) => target,
                _ => return None,
            },
            _ => return None,
        };
        let part = |whole: &'a Known, step: &Step| match (whole, step) {
            (Known::Fields(fields), Step::Field(number)) => fields.get(*number),
            _ => None,
        };
        path.steps.iter().try_fold(whole, part).filter(|_| path.checks.is_empty())
    }

    /// The interval of a result, if it were not to wrap.
    fn op(&self, op: Op, args: &[Id]) -> Option<Interval> {
        let operand = |number: usize| self.interval(*args.get(number)?);
        let below = |count: usize| (0, count as i128 - 1);
        match op {
            Op::Cast | Op::Identity => operand(0),
            Op::Position(Position::LocalIndex | Position::LocalId) => self.group_len.map(below),
            Op::Position(Position::SubGroupId) => {
                self.group_len.map(|len| below(len.div_ceil(TEAM_SIZE)))
            }
            Op::Position(Position::GroupLen) => {
                self.group_len.map(|len| (len as i128, len as i128))
            }
            Op::Position(Position::Lane) => Some(below(64)),
            Op::Compare(relation) => compare(relation, operand(0)?, operand(1)?),
            Op::Numeric(op) => {
                numeric(op, operand(0)?, operand(1)?, self.program.ty(args[0]).size() * 8)
            }
            _ => None,
        }
    }

    fn matrix(&mut self, op: MatrixOp, args: &[Id], result: Id) -> Known {
        let is_memory = |id: Id| matches!(self.program.ty(id), Ty::Slice(..));
        let memories: Vec<_> = (0..args.len()).filter(|at| is_memory(args[*at])).collect();
        let (own, checks) = args.split_at(args.len() - memories.len());
        for (at, check) in memories.into_iter().zip(checks) {
            let matrix =
                if *self.program.ty(result) == Ty::Unit { own[own.len() - 1] } else { result };
            let passes = self.is_inside(op, &own[at..], self.program.ty(matrix)) == Some(true);
            *self.passes.entry(*check).or_insert(true) &= passes;
        }
        let pair =
            |second| Known::Fields(vec![Known::Integer((0, 15)), Known::Integer((0, second))]);
        match op {
            RowMajorPiece | ColMajorPiece => pair(1),
            ElementPosition => pair(15),
            _ => Known::Nothing,
        }
    }

    /// `place` starts with the memory, the index, and the stride if `op` has one.
    fn is_inside(&self, op: MatrixOp, place: &[Id], matrix: &Ty) -> Option<bool> {
        let (memory, index) = (*place.first()?, *place.get(1)?);
        let (Known::Slice(len), mut lines) = (&self.values[memory.0], self.interval(index)?) else {
            return None;
        };
        // A work-item holds 8 numbers, which is as many as a piece has.
        let (element, piece) = (self.program.ty(memory).element().size().max(1), matrix.size());
        let span = match op {
            MatrixOp::CopyAsync => 1,
            _ if op.has_stride() => {
                let stride = self.interval(*place.get(2)?)?;
                lines = (lines.0 + 15 * stride.0.min(0), lines.1 + 15 * stride.1.max(0));
                (2 * piece).div_ceil(element)
            }
            _ => piece.div_ceil(element),
        };
        let has_wrapped = lines.1 > limits(self.program.ty(index))?.1;
        Some(lines.0 >= 0 && !has_wrapped && lines.1 + span as i128 <= *len as i128)
    }
}

impl Known {
    /// What holds for a value that is this one or `other`.
    fn or(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Self::Integer((a.0.min(b.0), a.1.max(b.1))),
            _ if self == other => self.clone(),
            _ => Self::Nothing,
        }
    }
}

/// The variables where two paths meet.
fn either(a: Variables, b: Variables) -> Variables {
    let (Some(a), Some(b)) = (&a, &b) else { return a.or(b) };
    Some(a.iter().filter_map(|(id, own)| Some((*id, own.or(b.get(id)?)))).collect())
}

fn whole_variable(path: &Path) -> Option<Id> {
    match path.root {
        Root::Variable(id) if path.steps.is_empty() => Some(id),
        _ => None,
    }
}

/// All values of an integer type.
fn limits(ty: &Ty) -> Option<Interval> {
    match *ty {
        Ty::Bool => Some((0, 1)),
        Ty::Int { bits, signed: false } => Some((0, (1 << bits) - 1)),
        Ty::Int { bits, signed: true } => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
        _ => None,
    }
}

/// The result of comparing two constants, such as generic arguments.
fn compare(relation: Relation, a: Interval, b: Interval) -> Option<Interval> {
    let holds = i128::from(match relation {
        Relation::Eq => a == b,
        Relation::Ne => a != b,
        Relation::Lt => a < b,
        Relation::Le => a <= b,
        Relation::Gt => a > b,
        Relation::Ge => a >= b,
    });
    (a.0 == a.1 && b.0 == b.1).then_some((holds, holds))
}

/// The interval of an operation on integers of so many `bits`, if it were not to wrap.
fn numeric(op: Numeric, a: Interval, b: Interval, bits: usize) -> Option<Interval> {
    let all_bits = |value: i128| (value.cast_unsigned() + 1).next_power_of_two().cast_signed() - 1;
    Some(match op {
        Add => (a.0 + b.0, a.1 + b.1),
        Sub => (a.0 - b.1, a.1 - b.0),
        Min => (a.0.min(b.0), a.1.min(b.1)),
        Max => (a.0.max(b.0), a.1.max(b.1)),
        ChunkEnd => (a.0.min(b.0), b.1),
        And if b.0 >= 0 && a.0 < 0 => (0, b.1),
        _ if a.0 < 0 || b.0 < 0 => return None,
        Mul => (a.0.checked_mul(b.0)?, a.1.checked_mul(b.1)?),
        Div if b.0 > 0 => (a.0 / b.1, a.1 / b.0),
        Rem if b.0 > 0 => (0, a.1.min(b.1 - 1)),
        And => (0, a.1.min(b.1)),
        Or | Xor => (0, all_bits(a.1.max(b.1)).min(a.1 + b.1)),
        Shl if b.1 < bits as i128 => (a.0 << b.0, a.1 << b.1),
        Shr if b.1 < bits as i128 => (a.0 >> b.1, a.1 >> b.0),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_holds_every_result_of_its_operands() {
        type Plain = fn(i128, i128) -> Option<i128>;
        let all: [(Numeric, Plain); 12] = [
            (Add, i128::checked_add),
            (Sub, i128::checked_sub),
            (Mul, i128::checked_mul),
            (Div, i128::checked_div),
            (Rem, i128::checked_rem),
            (Min, |a, b| Some(a.min(b))),
            (Max, |a, b| Some(a.max(b))),
            (And, |a, b| Some(a & b)),
            (Or, |a, b| Some(a | b)),
            (Xor, |a, b| Some(a ^ b)),
            (Shl, |a, b| Some(a << (b & 7))),
            (Shr, |a, b| Some(a >> (b & 7))),
        ];
        let intervals = || (-3..10).flat_map(|least| (least..10).map(move |most| (least, most)));
        for (op, plain) in all {
            assert!(numeric(op, (2, 5), (1, 3), 8).is_some(), "{op:?} is never bounded");
            for (a, b) in intervals().flat_map(|a| intervals().map(move |b| (a, b))) {
                let Some((least, most)) = numeric(op, a, b, 8) else { continue };
                for (x, y) in (a.0..=a.1).flat_map(|x| (b.0..=b.1).map(move |y| (x, y))) {
                    let is_inside = plain(x, y).is_some_and(|own| (least..=most).contains(&own));
                    assert!(is_inside, "{op:?} of {x} in {a:?} and {y} in {b:?}");
                }
            }
        }
    }
}
