//! The rows of `op(A)` for a view, on the host.

use enq_core::{Error, Result};
use enq_kit::host::fallible;

use crate::formulas::{CONJUGATE, DIAGONAL, HERMITIAN, INDEX, MIRRORED, ONE};
use crate::structure::Lists;
use crate::{Diag, Kind, Op, Structure, Uplo};

/// Which stored entries `op(A)` has, and where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Selection {
    /// The triangle that counts, if not all entries do.
    triangle: Option<Uplo>,
    has_unit_diagonal: bool,
    /// Whether an entry stands where it is stored.
    keeps: bool,
    /// Whether an entry stands with its row and its column exchanged.
    mirrors: bool,
}

/// The columns of each row of `op(A)`, which ascend, and the [place](crate::formulas) of each entry.
pub(crate) struct Selected {
    pub(crate) rows: Lists,
    pub(crate) places: Vec<u32>,
}

impl Selection {
    /// The entries as they are stored.
    pub(crate) const STORED: Self =
        Self { triangle: None, has_unit_diagonal: false, keeps: true, mirrors: false };
    /// A bound on [`number`](Self::number).
    pub(super) const COUNT: usize = 15;

    /// The selection for `op` of a view of this `kind`, and the [reading](crate::formulas) of its values.
    #[inline]
    pub(crate) fn of(kind: Kind, op: Op) -> (Self, u32) {
        let (mirrors, reading) = (op != Op::NoTrans, CONJUGATE * u32::from(op == Op::ConjTrans));
        let all = Self { keeps: !mirrors, mirrors, ..Self::STORED };
        let both = |uplo| Self { triangle: Some(uplo), mirrors: true, ..Self::STORED };
        match kind {
            Kind::General => (all, reading),
            Kind::Triangular(uplo, diag) => (
                Self { triangle: Some(uplo), has_unit_diagonal: diag == Diag::Unit, ..all },
                reading,
            ),
            Kind::Symmetric(uplo) => (both(uplo), reading),
            Kind::Hermitian(uplo) => {
                (both(uplo), HERMITIAN | (CONJUGATE * u32::from(op == Op::Trans)))
            }
        }
    }

    /// A number that no other selection has.
    #[inline]
    pub(super) fn number(self) -> usize {
        let triangle = self
            .triangle
            .map_or(0, |uplo| 1 + 2 * uplo as usize + usize::from(self.has_unit_diagonal));
        3 * triangle + usize::from(self.mirrors) + usize::from(!self.keeps)
    }

    /// Whether `op(A)` is lower triangular, if it is triangular.
    pub(crate) fn is_lower(self) -> bool {
        (self.triangle == Some(Uplo::Lower)) == self.keeps
    }

    /// The rows and the columns of `op(A)`.
    pub(crate) fn size(self, structure: &Structure) -> [usize; 2] {
        let (rows, cols) = (structure.rows(), structure.cols());
        if self.keeps { [rows, cols] } else { [cols, rows] }
    }

    pub(crate) fn select(self, operation: &str, structure: &Structure) -> Result<Selected> {
        require_places(operation, structure.entries().max(structure.rows()))?;
        let count = self.size(structure)[0];
        // While the rows are filled, `starts[row + 1]` is where the row's next entry goes.
        let mut starts = fallible::zeros::<u32>(count + 1)?;
        self.visit(structure.lists(), |row, _, _| starts[row as usize + 1] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += std::mem::replace(start, total);
        }
        let mut items = fallible::zeros(total as usize)?;
        let mut places = fallible::zeros(total as usize)?;
        self.visit(structure.lists(), |row, column, place| {
            let next = &mut starts[row as usize + 1];
            (items[*next as usize], places[*next as usize]) = (column, place);
            *next += 1;
        });
        Ok(Selected { rows: Lists { starts, items }, places })
    }

    /// Calls `take` with the row, the column and the place of each entry. Each row gets its columns in
    /// ascending order.
    fn visit(self, stored: &Lists, mut take: impl FnMut(u32, u32, u32)) {
        let (diagonal, mirrored) =
            if self.keeps && self.mirrors { (DIAGONAL, MIRRORED) } else { (0, 0) };
        for row in 0..stored.len() as u32 {
            let unit = |uplo| self.has_unit_diagonal && self.triangle == Some(uplo);
            if unit(Uplo::Upper) {
                take(row, row, ONE);
            }
            let columns = stored.list(row as usize).iter().copied();
            for (column, place) in columns.zip(stored.starts[row as usize]..) {
                let side = if column < row { Uplo::Lower } else { Uplo::Upper };
                if column == row {
                    if !self.has_unit_diagonal {
                        take(row, row, place | diagonal);
                    }
                } else if self.triangle.is_none_or(|uplo| uplo == side) {
                    if self.keeps {
                        take(row, column, place);
                    }
                    if self.mirrors {
                        take(column, row, place | mirrored);
                    }
                }
            }
            if unit(Uplo::Lower) {
                take(row, row, ONE);
            }
        }
    }
}

/// Fails unless places can number so many values.
pub(super) fn require_places(operation: &str, count: usize) -> Result<()> {
    if count <= INDEX as usize {
        return Ok(());
    }
    let reason = format!(
        "it takes up to {INDEX} rows and entries, and the matrix has {count}. Split it into blocks"
    );
    Err(Error::unsupported(operation, reason))
}
