//! An estimate of the instructions that one work-item runs.

use crate::ir::Numeric::{self, *};
use crate::ir::{Op, Program, Root, Rvalue, Stmt, Ty};

/// The iterations that every loop is taken to have.
const ITERATIONS: u32 = 8;

impl Program {
    /// It counts both arms of a branch, since a sub-group may run both.
    pub(super) fn cost(&self) -> u32 {
        let mut costs: Vec<u32> = Vec::new();
        for function in &self.functions {
            let (mut total, mut loops) = (0_u32, 0);
            for stmt in &function.body {
                loops += u32::from(matches!(stmt, Stmt::Loop(_)));
                loops -= u32::from(matches!(stmt, Stmt::EndLoop(_)));
                let once = match stmt {
                    Stmt::If(_) => 1,
                    Stmt::Define(_, Rvalue::Call(callee, _)) => costs[*callee],
                    Stmt::Define(id, Rvalue::Op(op, _)) => of_op(*op) * lanes(self.ty(*id)),
                    Stmt::Store(path, _) | Stmt::Define(_, Rvalue::Load(path)) => {
                        2 * u32::from(matches!(path.root, Root::Element(..)))
                    }
                    _ => 0,
                };
                total = total.saturating_add(once.saturating_mul(ITERATIONS.saturating_pow(loops)));
            }
            costs.push(total);
        }
        costs.pop().unwrap_or(0)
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
        Exp | Exp2 | ExpM1 | Ln | Log2 | Log10 | Ln1p | Powf | Sin | Cos | Tan | Asin | Acos
        | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Cbrt | Hypot | Erf | Erfc
        | SinCos | Norm | Arg | ToPolar | Cis | FromPolar => 25,
        _ => 1,
    }
}
