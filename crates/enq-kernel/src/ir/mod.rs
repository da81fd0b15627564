//! The IR that a kernel's GPU expansion builds. Only generated code uses it.
//!
//! It is a flat list of statements for each function. Values are numbered and never change;
//! variables are reached through places. The vendor's compiler does all optimising.
#![expect(missing_docs, reason = "only generated code uses it")]

mod builder;
mod closure;
mod facts;
mod handles;
mod lineage;
mod matrix;
mod method;
mod namesakes;
mod op;
mod parts;
pub mod pattern;
mod reduction;
mod sites;
mod ty;
mod untyped;

use std::collections::HashSet;

pub(crate) use builder::trace;
pub use closure::{Callable, Capture, Closure, Use};
pub(crate) use closure::{always_copy, stateless};
pub(crate) use facts::KernelCode;
pub(crate) use handles::vector_op;
pub use handles::{
    Argument, Branch, Exit, Expr, Loop, Place, ReferenceArgument, SliceArgument, atomic_at, call,
    confirm_callee, constant, declare, equality, literal, local, never, op, parameter, variable,
};
pub(crate) use matrix::Operand;
pub use matrix::{MatrixOp, indexing_op};
pub use method::{Method, Traced, TypeOf, name_function, note_namesake};
pub use op::{AtomicOp, Collective, Numeric, Op, Position, Relation, VectorOp};
pub use parts::{PartOp, part};
pub use reduction::contribute;
pub(crate) use reduction::{ReductionFunctions, declare_reduction};
pub(crate) use sites::{Origin, Site};
pub use ty::{Constant, FloatKind, Memory, Structure, Ty, Typed};

/// A value or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Id(pub(crate) usize);

/// A kernel's body and all that it calls.
#[derive(Clone, Default)]
pub(crate) struct Program {
    /// Callees before their callers; the kernel's body last.
    pub(crate) functions: Vec<Function>,
    /// By [`Id`]: the type, and the program's own name if it has one.
    pub(crate) values: Vec<(Ty, &'static str)>,
    /// The bytes of the kernel's own arrays of local memory.
    pub(crate) local_bytes: usize,
    /// The variables that may change after they are declared.
    pub(crate) changed: HashSet<Id>,
    /// Those of them that may change in parts or through a reference, and not only by assignment as a whole.
    pub(crate) altered: HashSet<Id>,
    /// Those of its `Reducer` parameters, in order.
    pub(crate) reductions: Vec<ReductionFunctions>,
    /// Its bounds checks.
    pub(crate) sites: Vec<Site>,
    /// The results of calls of the program's methods that have the name of one of the language's.
    pub(crate) namesakes: Vec<Id>,
    /// What rustc accepted but the language lacks.
    pub(crate) problems: Vec<String>,
    /// Whether its launch is `unsafe`, and promises that it has no fault and no race.
    pub(crate) is_unchecked: bool,
}

#[derive(Clone)]
pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) params: Vec<Id>,
    pub(crate) output: Ty,
    pub(crate) body: Vec<Stmt>,
}

#[derive(Clone)]
pub(crate) enum Stmt {
    Define(Id, Rvalue),
    /// A variable, with its first value if it has one.
    Declare(Id, Option<Id>),
    Store(Path, Id),
    If(Id),
    Else,
    EndIf,
    Loop(Unroll),
    /// A loop is known by the variable that takes its result.
    Latch(Id),
    EndLoop(Id),
    Break(Id),
    Continue(Id),
    Return(Id),
}

#[derive(Clone)]
pub(crate) enum Rvalue {
    Constant(Constant),
    Load(Path),
    Address(Path),
    Op(Op, Vec<Id>),
    /// A call of the function with this index.
    Call(usize, Vec<Id>),
    /// An array of local memory: its offset in bytes, and its length.
    Local(usize, usize),
}

/// Where something is stored.
#[derive(Clone)]
pub(crate) struct Path {
    pub(crate) root: Root,
    pub(crate) steps: Vec<Step>,
    /// The bounds checks that must all have passed.
    pub(crate) checks: Vec<Id>,
    pub(crate) ty: Ty,
}

#[derive(Clone, Copy)]
pub(crate) enum Root {
    Variable(Id),
    /// What this pointer points to.
    Target(Id),
    /// An element of this slice, at this index.
    Element(Id, Id),
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    Field(usize),
    Index(Id),
}

#[derive(Clone, Copy, Debug)]
pub enum Unroll {
    Default,
    Full,
    By(usize),
}

impl Program {
    pub(crate) fn ty(&self, id: Id) -> &Ty {
        &self.values[id.0].0
    }

    /// `None` unless the place is in `Cells` or local memory, and then whether it is the latter. A
    /// program that has no races needs no cells.
    pub(crate) fn cell(&self, path: &Path) -> Option<bool> {
        let Root::Element(slice, _) = path.root else { return None };
        match self.ty(slice) {
            Ty::Slice(_, memory @ (Memory::Global | Memory::Local)) if !self.is_unchecked => {
                Some(*memory == Memory::Local)
            }
            _ => None,
        }
    }

    /// The bytes of all values and variables of a work-item, with every call inlined.
    pub(crate) fn private_bytes(&self) -> usize {
        let mut totals: Vec<usize> = Vec::new();
        for function in &self.functions {
            // The CPU copies a whole cell to reach a part of it.
            let cell = |path: &Path| match (self.cell(path), path.root) {
                (Some(_), Root::Element(slice, _)) => self.ty(slice).element().size(),
                _ => 0,
            };
            let of_stmt = |stmt: &Stmt| match stmt {
                Stmt::Define(id, Rvalue::Call(callee, _)) => {
                    self.ty(*id).size().saturating_add(totals[*callee])
                }
                Stmt::Define(id, Rvalue::Load(path)) => self.ty(*id).size().max(cell(path)),
                // A table that is only indexed is not copied, and other temporaries are counted as values.
                Stmt::Define(_, Rvalue::Constant(_)) => 0,
                Stmt::Declare(id, Some(_)) if self.values[id.0].1.is_empty() => 0,
                Stmt::Define(id, _) | Stmt::Declare(id, _) => self.ty(*id).size(),
                Stmt::Store(path, _) => cell(path),
                _ => 0,
            };
            let params = function.params.iter().map(|param| self.ty(*param).size());
            let total =
                params.chain(function.body.iter().map(of_stmt)).fold(0, usize::saturating_add);
            totals.push(total);
        }
        totals.pop().unwrap_or(0)
    }

    /// The name and the bytes of each variable of the program's text.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let stmts = self.functions.iter().flat_map(|function| &function.body);
        let declared = stmts.filter_map(|stmt| match stmt {
            Stmt::Declare(id, _) => Some((self.values[id.0].1, self.ty(*id).size())),
            _ => None,
        });
        declared.filter(|(name, _)| !name.is_empty())
    }

    pub(crate) fn uses(&self, op: Op) -> bool {
        let mut stmts = self.functions.iter().flat_map(|function| &function.body);
        stmts.any(|stmt| matches!(stmt, Stmt::Define(_, Rvalue::Op(own, _)) if *own == op))
    }
}
