//! Cooperative matrices and asynchronous copies in the IR. An accumulator is an array of 8 `f32`.

mod bounds;

use std::panic::Location;

use super::{
    Expr, FloatKind, Id, Op, Program, Rvalue, Stmt, Structure, Ty, Typed, builder, untyped,
};

/// A method of `Group`, which `lang::matrix` defines. Its first operand is the `Group`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOp {
    LoadRowMajor,
    LoadColMajor,
    GatherRowMajor,
    GatherColMajor,
    StoreRowMajor,
    StoreColMajor,
    ScatterRowMajor,
    ScatterColMajor,
    Mma,
    ReduceRows,
    ReduceColumns,

    RowMajorPiece,
    ColMajorPiece,
    ElementPosition,
    ScaleRows,
    ToOperand,
    ToAccumulator,
    TransposeOperand,

    CopyAsync,
    CommitCopies,
    WaitForCopies,
}

impl MatrixOp {
    /// Whether it needs all work-items of a team.
    pub(crate) fn is_collective(self) -> bool {
        self as u8 <= Self::ReduceColumns as u8
    }

    /// Whether a stride follows its index.
    fn has_stride(self) -> bool {
        matches!(
            self,
            Self::LoadRowMajor | Self::LoadColMajor | Self::StoreRowMajor | Self::StoreColMajor
        )
    }
}

/// An operation that takes memory and an index, or two such pairs. A bounds check for each pair is added
/// to its operands, only to name the site: the prelude works out which elements it has to check.
pub fn indexing_op<T: Typed>(op: Op, args: &[Id], site: &'static Location<'static>) -> Expr<T> {
    untyped::locate(site);
    Expr::of(untyped::op(T::ty, op, &with_checks(args)))
}

fn with_checks(args: &[Id]) -> Vec<Id> {
    builder::with(|builder| {
        let mut all = args.to_vec();
        for pair in args.windows(2) {
            if matches!(builder.whole(pair[0]).ty, Ty::Slice(..)) {
                let len = builder.define(Ty::USIZE, Rvalue::Op(Op::Len, vec![pair[0]]));
                all.push(builder.in_bounds(builder.name_of_value(pair[0]), pair[1], len));
            }
        }
        all
    })
}

/// What tells the types `MatrixA<T>` and `MatrixB<T>` apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Operand {
    pub(crate) kind: FloatKind,
    pub(crate) is_right: bool,
}

impl Operand {
    /// A struct of four words, under a name that no program's struct can have. With words, and not
    /// 16-bit floats, a GPU's compiler keeps two numbers in each register.
    pub(crate) fn ty(self) -> Ty {
        let name = match (self.is_right, self.kind) {
            (false, FloatKind::F16) => "MatrixA<f16>",
            (false, _) => "MatrixA<bf16>",
            (true, FloatKind::F16) => "MatrixB<f16>",
            (true, _) => "MatrixB<bf16>",
        };
        let words = Ty::Array(Ty::Int { bits: 32, signed: false }.into(), 4);
        Ty::Struct(Box::new(Structure { name, align: 4, fields: vec![("words", words)] }))
    }

    pub(crate) fn of(ty: &Ty) -> Option<Self> {
        let of_kind = |kind| [false, true].map(|is_right| Self { kind, is_right });
        let mut all = [FloatKind::F16, FloatKind::Bf16].into_iter().flat_map(of_kind);
        all.find(|operand| operand.ty() == *ty)
    }
}

impl Stmt {
    /// Whether it is a collective on cooperative matrices.
    fn needs_team(&self) -> bool {
        matches!(self, Self::Define(_, Rvalue::Op(Op::Matrix(op), _)) if op.is_collective())
    }
}

impl Program {
    /// Whether its work-groups must be made of whole teams.
    pub(crate) fn needs_teams(&self) -> bool {
        self.functions.iter().flat_map(|function| &function.body).any(Stmt::needs_team)
    }

    /// Readies its matrices and copies for the emitter. The work-groups have `group_len` work-items, if
    /// that is fixed. A check that cannot fail is replaced by the `Group`, which stands for nothing.
    pub(crate) fn prepare_matrices(&mut self, group_len: Option<usize>) {
        if self.needs_teams() {
            // After a bad index, `ldmatrix` reads the start of local memory instead.
            self.local_bytes = self.local_bytes.max(16);
        } else if !self.uses(Op::Matrix(MatrixOp::CopyAsync)) {
            return;
        }
        let needless = bounds::needless_checks(self, group_len);
        for stmt in self.functions.iter_mut().flat_map(|function| &mut function.body) {
            if let Stmt::Define(_, Rvalue::Op(Op::Matrix(_), args)) = stmt
                && let [group, rest @ ..] = &mut args[..]
            {
                rest.iter_mut().filter(|arg| needless.contains(arg)).for_each(|arg| *arg = *group);
            }
        }
    }
}
