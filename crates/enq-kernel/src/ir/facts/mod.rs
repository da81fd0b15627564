//! What the planner of batches may know about a kernel, worked out from its IR.

mod cost;
mod faults;
mod reads;
mod stores;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex, PoisonError};

use enq_core::fusion::{
    ElementType, KernelFacts, KernelRef, Parameter, PositionUse, Shape, Stores,
};
use enq_core::{Error, Result};

use super::{Memory, Op, Position, Program, Rvalue, Stmt, Ty};
use crate::emit::ParamForm;

/// A kernel as it was traced. [`KernelFacts::code`] is one of these.
pub(crate) struct KernelCode {
    pub(crate) program: Program,
    /// The form of each parameter of its body.
    pub(crate) params: Vec<ParamForm>,
    /// The size of its work-groups, if that is fixed.
    pub(crate) group_size: Option<[usize; 3]>,
}

impl KernelCode {
    /// The code behind `facts`.
    pub(crate) fn of(facts: &KernelFacts) -> Result<&Self> {
        let problem = || format!("the facts of the kernel {} are not enq-kernel's", facts.name);
        facts.code.downcast_ref().ok_or_else(|| Error::compile(problem()))
    }

    /// The facts of this kernel. A device must keep them, since they compare by address.
    pub(crate) fn into_facts(self, name: &'static str) -> KernelRef {
        let program = &self.program;
        let shape = if program.is_unchecked {
            Shape::Unchecked
        } else if self.params.contains(&ParamForm::Group) {
            Shape::Groups
        } else {
            Shape::Range
        };
        KernelRef(Arc::new(KernelFacts {
            name,
            shape,
            parameters: self.parameters(),
            position_use: program.position_use(),
            can_fault: program.can_fault(),
            may_spin: program.may_spin(),
            loads_early: program.loads_early(),
            cost: program.cost(),
            code: Box::new(self),
        }))
    }

    /// Whether the kernel has a loop that a fault can stop, and otherwise overwrites the own element of this
    /// parameter. Only a failed command then needs the old value, and any other will do for that.
    pub(crate) fn overwrites_unless_stopped(&self, parameter: usize) -> bool {
        self.program.may_spin()
            && stores::overwritten(&self.program, &self.params).contains(&parameter)
    }

    fn parameters(&self) -> Vec<Parameter> {
        let (program, mut reductions) = (&self.program, self.program.reductions.iter());
        // A work-item that a fault has stopped stores nothing, whatever its body had done by then.
        let overwritten = if program.may_spin() {
            Vec::new()
        } else {
            stores::overwritten(program, &self.params)
        };
        let forms = program.parameters().iter().zip(&self.params).enumerate();
        let parameters = forms.map(|(number, (id, form))| {
            let ty = program.ty(*id);
            let element = ty.element();
            match *form {
                ParamForm::Item | ParamForm::Group => Parameter::Position,
                ParamForm::Scalar if program.is_unchecked => other([ty.size()]),
                ParamForm::Scalar | ParamForm::Value => Parameter::Scalar(element_type(ty)),
                ParamForm::Element { optional: false, writes } => {
                    let stores = match (writes, overwritten.contains(&number)) {
                        (false, _) => Stores::Never,
                        (true, false) => Stores::Maybe,
                        (true, true) => Stores::Always,
                    };
                    Parameter::Own(element_type(element), stores)
                }
                ParamForm::Slice if matches!(ty, Ty::Slice(_, Memory::ReadOnly)) => {
                    Parameter::Slice {
                        element: element_type(element),
                        reads: program.slice_reads(number),
                    }
                }
                ParamForm::Reducer => reductions.next().map_or(other([ADDRESS]), |own| {
                    let output = element_type(&program.functions[own.finish].output);
                    Parameter::Reduction { output, total_bytes: bytes(element.size()) }
                }),
                ParamForm::Element { optional: true, .. } => other([ADDRESS, 3 * WORD, 3 * WORD]),
                ParamForm::Slice | ParamForm::Parts => other(raw_sizes(ty)),
                ParamForm::Local => other([4, 4]),
                ParamForm::Address => other([ADDRESS]),
                ParamForm::Borrowed => other([element.size()]),
            }
        });
        parameters.collect()
    }
}

const ADDRESS: usize = 8;
/// The size of a length or a stride.
const WORD: usize = 8;

fn other(sizes: impl IntoIterator<Item = usize>) -> Parameter {
    Parameter::Other(sizes.into_iter().map(bytes).collect())
}

fn bytes(size: usize) -> u32 {
    size.try_into().unwrap_or(u32::MAX)
}

/// The size of each raw parameter of a value that is passed in parts, as `emit/parts.rs` declares them.
fn raw_sizes(ty: &Ty) -> Vec<usize> {
    match (ty.rank(), ty) {
        (Some(rank), _) => vec![ADDRESS, rank * WORD, rank * WORD],
        _ if !ty.has_parts() => vec![ADDRESS, ty.size()],
        (None, Ty::Array(element, len)) => raw_sizes(element).repeat(*len),
        (None, Ty::Struct(own)) => own.fields.iter().flat_map(|(_, ty)| raw_sizes(ty)).collect(),
        (None, _) => vec![ADDRESS, WORD],
    }
}

/// `ty` with its number, which is its place among the types that the process has seen.
fn element_type(ty: &Ty) -> ElementType {
    static TYPES: Mutex<Vec<Ty>> = Mutex::new(Vec::new());
    let mut types = TYPES.lock().unwrap_or_else(PoisonError::into_inner);
    let id = types.iter().position(|known| known == ty).unwrap_or_else(|| {
        types.push(ty.clone());
        types.len() - 1
    });
    ElementType { bytes: bytes(ty.size()), id: id as u32 }
}

impl Program {
    fn position_use(&self) -> PositionUse {
        let of_stmt = |stmt: &Stmt| match stmt {
            Stmt::Define(_, Rvalue::Op(Op::Position(Position::GlobalIndex), _)) => {
                PositionUse::Index
            }
            Stmt::Define(_, Rvalue::Op(Op::Position(_), _)) => PositionUse::Axes,
            _ => PositionUse::Nothing,
        };
        let stmts = self.functions.iter().flat_map(|function| &function.body);
        stmts.map(of_stmt).max().unwrap_or(PositionUse::Nothing)
    }
}
