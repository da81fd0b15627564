//! Applying a routine's description to its arguments.

use enq_core::{Error, ErrorKind, Layout, MatrixShape, Result, ScalarArg};

use crate::internal::Rules;
use crate::operand::{Factor, Operand, Storage};
use crate::uses::Given;
use crate::{Numeric, Op, Side, Uplo};

/// A size in a description. The first argument that has a letter sets it for the others.
#[derive(Clone, Copy)]
pub(crate) enum Size {
    M,
    N,
    K,
    /// The number of matrices in a batch.
    Count,
    /// This number, for this reason.
    Exactly(usize, &'static str),
}

impl Size {
    pub(crate) const ONE: Self = Self::Exactly(1, "a single number");

    /// The order of a matrix that is applied to an `M × N` one from `side`.
    pub(crate) fn facing(side: Side) -> Self {
        if side == Side::Left { Self::M } else { Self::N }
    }
}

/// What the shape of an argument must be.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    /// A vector of this length; in a batch, matrices of one column.
    Len(Size),
    /// These rows and columns.
    Dims(Size, Size),
    /// These rows and columns, after the op.
    After(Op, Size, Size),
    /// These rows and columns after the op, if only every so many elements of a line count.
    Spaced(usize, Op, Size, Size),
    /// A square of this order.
    Square(Size),
    /// These rows and columns, or 1 in the place of either.
    Repeats(Size, Size),
    /// The storage of a band of so many diagonals below and above, with these sizes after the op.
    Band([usize; 2], Op, Size, Size),
    /// The storage of one side of a band of this order.
    HalfBand(Uplo, Size),
    /// A packed triangle of this order.
    Packed(Layout, Uplo, Size),
    /// Room for a matrix of the first shape, and for its op in the second.
    Reshaped(MatrixShape, Op, MatrixShape),
}

/// Checks the arguments of one problem against each other. Optimised, the common rules fold away
/// into a few comparisons, as long as nothing takes its address.
pub(crate) struct Check {
    rules: Rules,
    is_batch: bool,
    /// The value of each letter, and whose what it is.
    sizes: [Option<(usize, &'static str, &'static str)>; 4],
}

/// `error`, of the problem at `index` of a group.
#[cold]
pub(crate) fn in_item(name: &str, index: usize, error: Error) -> Error {
    match error.kind() {
        ErrorKind::InvalidArgument { argument, problem, .. } => {
            Error::invalid_argument(name, argument, format!("in item {index}, {problem}"))
        }
        _ => error,
    }
}

impl Check {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(name: &'static str, is_batch: bool) -> Self {
        Self { rules: Rules(name), is_batch, sizes: [None; 4] }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn factor<T: Numeric>(
        &self,
        name: &'static str,
        factor: &ScalarArg<'_, T>,
    ) -> Result<Factor> {
        let Some(view) = factor.on_device() else {
            return Ok(Factor::on_host(factor.on_host().unwrap_or_else(T::zeroed)));
        };
        factor.check(self.rules.0, name)?;
        let view = view.operand();
        self.aligned(name, &view).map(|()| Factor::on_device(T::TYPE, view.address))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn apply(&mut self, name: &'static str, a: Operand, rule: Rule) -> Result<Operand> {
        self.aligned(name, &a)?;
        if self.is_batch && !matches!(rule, Rule::Reshaped(..)) {
            self.size(name, (a.count, "matrices"), Size::Count)?;
        } else {
            self.single(name, a.count)?;
        }
        match rule {
            Rule::Len(len) if !self.is_batch => self.size(name, (a.rows, "elements"), len)?,
            Rule::Dims(rows, cols) => self.dims(name, a, Op::NoTrans, [rows, cols])?,
            Rule::After(op, rows, cols) => self.dims(name, a, op, [rows, cols])?,
            _ => return self.apply_rarer(name, a, rule),
        }
        Ok(a)
    }

    fn apply_rarer(&mut self, name: &'static str, a: Operand, rule: Rule) -> Result<Operand> {
        let Operand { rows: line, cols: lines, .. } = a.stored();
        let (of_line, of_lines) =
            if a.row_major { ("columns", "rows") } else { ("rows", "columns") };
        match rule {
            Rule::Len(len) => {
                self.size(name, (a.cols, "columns"), Size::Exactly(1, "to be vectors"))?;
                self.size(name, (a.rows, "rows"), len)?;
                let ld = if a.rows > 1 { a.strides().0 } else { 1 };
                Ok(Operand { ld, row_major: true, ..a })
            }
            Rule::Dims(..) | Rule::After(..) => Ok(a),
            Rule::Spaced(0, ..) => {
                Err(self.rules.broken(name, "its step is 0, and must be at least 1"))
            }
            Rule::Spaced(step, op, rows, cols) => {
                let spaced = a.stored().sized(line.div_ceil(step), lines).t_if(a.row_major);
                let a = Operand { step: step.min(line) as isize, ..spaced };
                self.dims(name, a, op, [rows, cols]).map(|()| a)
            }
            Rule::Square(order) => {
                self.size(
                    name,
                    (a.cols, "columns"),
                    Size::Exactly(a.rows, "its rows, to be square"),
                )?;
                self.size(name, (a.rows, "rows and columns"), order).map(|()| a)
            }
            Rule::Repeats(rows, cols) => {
                let sides = [((a.rows, "rows"), rows), ((a.cols, "columns"), cols)];
                let mut long = sides.into_iter().filter(|((has, _), _)| *has != 1);
                long.try_for_each(|(has, size)| self.size(name, has, size)).map(|()| a)
            }
            Rule::Band([below, above], op, rows, cols) => {
                let width = below.saturating_add(above).saturating_add(1);
                self.size(name, (line, of_line), Size::Exactly(width, "which is `kl` + `ku` + 1"))?;
                let size = if a.row_major == (op == Op::NoTrans) { rows } else { cols };
                self.size(name, (lines, of_lines), size)?;
                Ok(Operand { storage: Storage::Band, below, above, ..a })
            }
            Rule::HalfBand(..) if line == 0 => Err(self
                .rules
                .broken(name, format!("it has 0 {of_line}, and the diagonal needs 1"))),
            Rule::HalfBand(uplo, order) => {
                self.size(name, (lines, of_lines), order)?;
                let band =
                    Operand { storage: Storage::Band, below: line - 1, above: line - 1, ..a };
                Ok(band.sized(lines, lines).triangle(uplo))
            }
            Rule::Packed(layout, uplo, order) => {
                let n = (2 * a.rows).isqrt();
                if n * (n + 1) / 2 != a.rows {
                    let problem = format!("it has {} elements, and must have n·(n + 1)/2", a.rows);
                    return Err(self.rules.broken(name, problem));
                }
                self.size(name, (n, "rows and columns"), order)?;
                let (storage, row_major) = (Storage::Packed, layout == Layout::RowMajor);
                Ok(Operand { storage, row_major, ..a.sized(n, n) }.triangle(uplo))
            }
            Rule::Reshaped(from, op, to) => {
                for (name, shape, op) in [("from", from, op), ("to", to, Op::NoTrans)] {
                    self.holds(name, a.rows, shape)?;
                    let rule = Rule::After(op, Size::M, Size::N);
                    self.apply(name, Operand::matrix(a.ty, a.address, shape), rule)?;
                }
                Ok(a)
            }
        }
    }

    /// Fails unless `len` elements can be written as `shape`.
    fn holds(&self, name: &str, len: usize, shape: MatrixShape) -> Result<()> {
        let line = if shape.layout() == Layout::ColMajor { shape.rows() } else { shape.cols() };
        let (ld, one) = (shape.leading_dimension(), shape.with_batch(1, 0).extent());
        let problem = if ld < line.max(1) {
            format!("its leading dimension is {ld}, and must be at least {}", line.max(1))
        } else if shape.extent().is_none_or(|extent| extent > len) {
            format!("{shape:?} reaches past the {len} elements of `ab`")
        } else if shape.batch_count() > 1 && one > Some(shape.batch_stride()) {
            format!("each matrix of {shape:?} must end before the next begins")
        } else {
            return Ok(());
        };
        Err(self.rules.broken(name, problem))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn single(&self, name: &str, count: usize) -> Result<()> {
        let why = "as this routine takes no batch. Pass one of them with `item`";
        self.rules.agree(name, (count, "matrices"), (1, why))
    }

    /// Vendors' libraries load a complex number with one access, and a GPU is lost over a bad one.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn aligned(&self, name: &str, a: &Operand) -> Result<()> {
        if a.address & (a.ty.size() - 1) == 0 || a.is_empty() {
            return Ok(());
        }
        let problem =
            "it does not start at a multiple of its elements' size. Cast from an even offset";
        Err(self.rules.broken(name, problem))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn dims(&mut self, name: &'static str, a: Operand, op: Op, sizes: [Size; 2]) -> Result<()> {
        // In each branch the letters are constants, so their values stay in registers.
        match op {
            Op::NoTrans => self.stored_dims(name, a, sizes[0], sizes[1]),
            _ => self.stored_dims(name, a, sizes[1], sizes[0]),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn stored_dims(
        &mut self,
        name: &'static str,
        a: Operand,
        rows: Size,
        cols: Size,
    ) -> Result<()> {
        self.size(name, (a.rows, "rows"), rows)?;
        self.size(name, (a.cols, "columns"), cols)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn size(&mut self, name: &'static str, has: (usize, &'static str), size: Size) -> Result<()> {
        let letter = match size {
            Size::M => 0,
            Size::N => 1,
            Size::K => 2,
            Size::Count => 3,
            Size::Exactly(wanted, why) => return self.rules.agree(name, has, (wanted, why)),
        };
        let (has, what) = has;
        let (wanted, unit, whose) = *self.sizes[letter].get_or_insert((has, what, name));
        if has == wanted {
            return Ok(());
        }
        // The tuples are made anew so that they are stored only on a mismatch.
        Err(Self::mismatch(self.rules, name, (has, what), (wanted, unit, whose)))
    }

    #[cold]
    fn mismatch(rules: Rules, name: &str, has: (usize, &str), set: (usize, &str, &str)) -> Error {
        let ((has, what), (wanted, unit, whose)) = (has, set);
        let problem =
            format!("it has {has} {what}, and must have {wanted}, the {unit} of `{whose}`");
        rules.broken(name, problem)
    }
}
