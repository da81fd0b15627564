//! C++ for cooperative matrices and asynchronous copies: calls of `prelude/matrix.h` and `prelude/copies.h`.

use super::stops::FaultScope;
use super::types::scalar;
use super::{Emitter, numeric};
use crate::ir::MatrixOp::{
    self, ColMajorPiece, CommitCopies, CopyAsync, ElementPosition, GatherColMajor, GatherRowMajor,
    LoadColMajor, LoadRowMajor, Mma, ReduceColumns, ReduceRows, RowMajorPiece, ScaleRows,
    ScatterColMajor, ScatterRowMajor, StoreColMajor, StoreRowMajor, ToAccumulator, ToOperand,
    TransposeOperand, WaitForCopies,
};
use crate::ir::{Collective, Id, Memory, Op, Operand, Rvalue, Stmt, Ty};

impl Emitter<'_> {
    /// `ids` leave out the `Group`.
    pub(super) fn matrix(&mut self, op: MatrixOp, ids: &[Id], output: &Ty) -> Option<String> {
        let program = self.program;
        // For each memory, a check follows the method's own operands.
        let is_memory = |id: &Id| matches!(program.ty(*id), Ty::Slice(..));
        let indices: Vec<_> = ids.windows(2).filter(|pair| is_memory(&pair[0])).collect();
        let (ids, checks) = ids.split_at_checked(ids.len().checked_sub(indices.len())?)?;
        // The lambda's parameter hides the index that the failure would record. A needless check has none.
        let on_failure = |(pair, check): (&&[Id], &Id)| {
            if *program.ty(*check) != Ty::Bool {
                return "enq_unit{}".into();
            }
            format!("[&](u64 {}) {{ {}; }}", self.name(pair[1]), self.failure(*check))
        };
        let failures = indices.iter().zip(checks).map(on_failure).collect::<Vec<_>>().join(", ");
        let args: Vec<_> = ids.iter().map(|id| self.name(*id)).collect();
        let types: Vec<_> = ids.iter().map(|id| program.ty(*id)).collect();
        if op.is_collective() && self.fault_scope != FaultScope::None {
            self.line("enq_matrix_muster(cx);");
        }
        let (result, all) = (self.types.name(output), args.join(", "));
        let number = |ty: &Ty| Operand::of(ty).map(|operand| scalar(&Ty::Float(operand.kind)));
        let is_row_major = matches!(
            op,
            LoadRowMajor | GatherRowMajor | StoreRowMajor | ScatterRowMajor | RowMajorPiece
        );
        Some(match (op, &types[..]) {
            (LoadRowMajor | LoadColMajor | GatherRowMajor | GatherColMajor, [memory, ..]) => {
                let how = transfer(memory, output, is_row_major, &failures, &args)?;
                format!("enq_matrix_load<{result}>({how})")
            }
            (
                StoreRowMajor | StoreColMajor | ScatterRowMajor | ScatterColMajor,
                [memory, .., ty],
            ) => {
                let (matrix, place) = args.split_last()?;
                format!(
                    "enq_matrix_store({}, {matrix})",
                    transfer(memory, ty, is_row_major, &failures, place)?
                )
            }
            (Mma, [a, ..]) => format!("enq_matrix_mma({}{{}}, {all})", number(a)?),
            (ReduceRows | ReduceColumns, [_, Ty::Reduction(how)]) => {
                let combined = numeric::apply(*how, &Ty::F32, &["a".into(), "b".into()])?;
                let (lines, sums) = (if op == ReduceRows { "rows" } else { "columns" }, &args[0]);
                format!(
                    "enq_matrix_reduce_{lines}({sums}, [](f32 a, f32 b) {{ return {combined}; }})"
                )
            }
            (RowMajorPiece | ColMajorPiece, _) => {
                format!("enq_matrix_own_piece<{result}, {is_row_major}>()")
            }
            (ElementPosition, _) => format!("enq_matrix_position<{result}>((u32){all})"),
            (ScaleRows, _) => format!("enq_matrix_scale_rows({all})"),
            (ToOperand, _) => {
                format!("enq_matrix_narrow<{result}>({}{{}}, {all})", number(output)?)
            }
            (ToAccumulator, [a]) => format!("enq_matrix_widen({}{{}}, {all})", number(a)?),
            (TransposeOperand, _) => format!("enq_matrix_transposed<{result}>({all})"),
            (CopyAsync, [_, _, from, _]) => {
                format!("enq_copy_start<{}>({failures}, {all})", space(from)?)
            }
            (CommitCopies, _) => "enq_copy_commit()".into(),
            (WaitForCopies, _) => format!("enq_copy_wait({all})"),
            _ => return None,
        })
    }

    /// If the function with this index is the kernel's body, makes it wait for its copies when it ends.
    pub(super) fn open_matrices(&mut self, function: usize) {
        let program = self.program;
        if function + 1 == program.functions.len() && program.uses(Op::Matrix(CopyAsync)) {
            self.line("const enq_copy_guard copies;");
        }
    }

    /// A fault can end one work-item, and `mma` is undefined without it. So after `body[last]`, if it ends a
    /// statement in which that may happen, the next collective counts its team again. The whole team must
    /// agree on that, so it is noted wherever paths meet, as they also do after a `continue`.
    pub(super) fn note_possible_stop(&mut self, body: &[Stmt], last: usize) {
        if self.fault_scope == FaultScope::None {
            return;
        }
        let is_continued =
            |id: Id| body.iter().any(|stmt| matches!(stmt, Stmt::Continue(to) if *to == id));
        let mut depth = i32::from(matches!(body[last], Stmt::Latch(id) if is_continued(id)));
        for stmt in body[..=last].iter().rev() {
            match stmt {
                Stmt::EndIf | Stmt::EndLoop(_) => depth += 1,
                Stmt::If(_) | Stmt::Loop(_) => depth -= 1,
                _ if self.may_stop(stmt) => {
                    if self.program.needs_teams() {
                        self.line("cx.is_team_whole = false;");
                    }
                    return;
                }
                _ => {}
            }
            if depth <= 0 {
                return;
            }
        }
    }

    /// A work-item stops in a loop that looks for faults, or while it waits at a root barrier for its group.
    fn may_stop(&self, stmt: &Stmt) -> bool {
        match stmt {
            Stmt::Define(_, Rvalue::Op(Op::Collective(Collective::RootBarrier), _)) => true,
            Stmt::Define(_, Rvalue::Call(callee, _)) => {
                self.program.functions[*callee].body.iter().any(|stmt| self.may_stop(stmt))
            }
            _ => self.program.checks_faults(stmt),
        }
    }
}

/// The prelude's description of a matrix in memory. `place` is the memory, an index, and perhaps a stride.
fn transfer(
    memory: &Ty,
    matrix: &Ty,
    is_row_major: bool,
    failure: &str,
    place: &[String],
) -> Option<String> {
    let (number, is_right) =
        Operand::of(matrix).map_or(("u32", false), |operand| ("u16", operand.is_right));
    Some(format!(
        "enq_matrix_at<{}, {number}, {is_row_major}, {is_right}, {}>({failure}, {})",
        space(memory)?,
        place.len() == 3,
        place.join(", ")
    ))
}

fn space(memory: &Ty) -> Option<&'static str> {
    match memory {
        Ty::Slice(_, Memory::ReadOnly) => Some("ENQ_READ_ONLY"),
        Ty::Slice(_, Memory::Global) => Some("ENQ_CELLS"),
        Ty::Slice(_, Memory::Local) => Some("ENQ_LOCAL"),
        _ => None,
    }
}
