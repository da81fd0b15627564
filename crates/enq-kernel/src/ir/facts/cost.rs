//! An estimate of the instructions that one work-item runs.

use crate::ir::Numeric::{self, *};
use crate::ir::{Op, Program, Root, Rvalue, Stmt, Ty};

impl Program {
    /// It counts both arms of a branch, since a sub-group may run both. A loop of unknown length counts
    /// as long, so that the planner does not repeat it.
    pub(super) fn cost(&self) -> u32 {
        let (origins, mut costs) = (self.origins(), Vec::<f64>::new());
        for function in &self.functions {
            let (mut total, mut open) = (0.0, Vec::new());
            for (position, stmt) in function.body.iter().enumerate() {
                match stmt {
                    Stmt::Loop(_) => open.push(origins.iterations(&function.body[position + 1..])),
                    Stmt::EndLoop(_) => _ = open.pop(),
                    _ => {}
                }
                let once = match stmt {
                    Stmt::If(_) => 1.0,
                    Stmt::Define(_, Rvalue::Call(callee, _)) => costs[*callee],
                    Stmt::Define(id, Rvalue::Op(op, _)) => {
                        (of_op(*op) * lanes(self.ty(*id))).into()
                    }
                    Stmt::Store(path, _) | Stmt::Define(_, Rvalue::Load(path))
                        if matches!(path.root, Root::Element(..)) =>
                    {
                        2.0
                    }
                    _ => continue,
                };
                total += once * open.iter().product::<f64>();
            }
            costs.push(total);
        }
        // The cast saturates.
        costs.pop().unwrap_or(0.0) as u32
    }
}

fn lanes(ty: &Ty) -> u32 {
    match ty {
        Ty::Vector(_, lanes) => (*lanes).min(64) as u32,
        Ty::Complex(_) => 3,
        _ => 1,
    }
}

fn of_op(op: Op) -> u32 {
    match op {
        Op::Numeric(op) => of_numeric(op),
        Op::Compare(_) | Op::Cast | Op::InBounds | Op::Position(_) => 1,
        Op::LoadPack | Op::StorePack | Op::Follow => 2,
        Op::Vector(_) => 4,
        Op::Collective(_) | Op::Matrix(_) | Op::Atomic(_) | Op::Fence => 16,
        _ => 0,
    }
}

fn of_numeric(op: Numeric) -> u32 {
    match op {
        Div | Rem | DivEuclid | RemEuclid | DivCeil | Recip | Inv | Unscale | Sqrt | Pow | Powi => {
            10
        }
        _ if op.is_library_function() => 25,
        _ => 1,
    }
}
