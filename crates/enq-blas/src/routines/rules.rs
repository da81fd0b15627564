//! The rules for the shapes of a routine's arguments. Each also turns its argument into an operand.

use enq_core::{Layout, MatrixShape, Queue, Result, ScalarArg};
pub(crate) use enq_kit::rules::Size;
use enq_kit::rules::{Checker, Form};

use super::accesses::Argument;
use crate::problem::{Factor, Operand, Storage};
use crate::{Numeric, Op, Side, Uplo};

/// The order of a matrix that is applied to an `M × N` one from `side`.
pub(crate) fn order_on(side: Side) -> Size {
    if side == Side::Left { Size::M } else { Size::N }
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

/// Checks the arguments of one problem against each other. The common rules are inlined, and fold
/// into a few comparisons.
pub(crate) struct Check<'q>(Checker<'q>);

impl<'q> Check<'q> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn new(q: &'q Queue, name: &'static str, form: Form) -> Self {
        Self(Checker::new(name, q.device(), form))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn factor<T: Numeric>(
        &self,
        name: &'static str,
        factor: &ScalarArg<'_, T>,
    ) -> Result<Factor> {
        let typed = |factor| Factor { allows_tf32: T::ALLOWS_TF32, ..factor };
        let Some(view) = factor.on_device() else {
            return Ok(typed(Factor::on_host(factor.on_host().unwrap_or_else(T::zeroed))));
        };
        factor.check(self.0.operation(), name)?;
        let view = view.operand();
        self.aligned(name, &view).map(|()| typed(Factor::on_device(T::TYPE, view.address)))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn apply(&mut self, name: &'static str, a: Operand, rule: Rule) -> Result<Operand> {
        self.aligned(name, &a)?;
        // The shapes of a `Reshaped` are the batches, and the argument is only their memory.
        if !matches!(rule, Rule::Reshaped(..)) {
            self.0.count(name, a.count)?;
        }
        match rule {
            Rule::Len(len) if self.0.form() == Form::Single => {
                self.0.size(name, (a.rows, "elements"), len)?
            }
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
                self.0.size(name, (a.cols, "columns"), Size::Exactly(1, "to be vectors"))?;
                self.0.size(name, (a.rows, "rows"), len)?;
                let ld = if a.rows > 1 { a.strides().0 } else { 1 };
                Ok(Operand { ld, row_major: true, ..a })
            }
            Rule::Dims(..) | Rule::After(..) => Ok(a),
            Rule::Spaced(0, ..) => {
                Err(self.0.invalid(name, "its step is 0, and must be at least 1"))
            }
            Rule::Spaced(step, op, rows, cols) => {
                let spaced = a.stored().sized(line.div_ceil(step), lines).t_if(a.row_major);
                let a = Operand { step: step.min(line) as isize, ..spaced };
                self.dims(name, a, op, [rows, cols]).map(|()| a)
            }
            Rule::Square(order) => {
                self.0.size(
                    name,
                    (a.cols, "columns"),
                    Size::Exactly(a.rows, "its rows, to be square"),
                )?;
                self.0.size(name, (a.rows, "rows and columns"), order).map(|()| a)
            }
            Rule::Repeats(rows, cols) => {
                let sides = [((a.rows, "rows"), rows), ((a.cols, "columns"), cols)];
                let mut long = sides.into_iter().filter(|((has, _), _)| *has != 1);
                long.try_for_each(|(has, size)| self.0.size(name, has, size)).map(|()| a)
            }
            Rule::Band([below, above], op, rows, cols) => {
                let width = below.saturating_add(above).saturating_add(1);
                self.0.size(
                    name,
                    (line, of_line),
                    Size::Exactly(width, "which is `kl` + `ku` + 1"),
                )?;
                let size = if a.row_major == (op == Op::NoTrans) { rows } else { cols };
                self.0.size(name, (lines, of_lines), size)?;
                Ok(Operand { storage: Storage::Band, below, above, ..a })
            }
            Rule::HalfBand(..) if line == 0 => {
                Err(self.0.invalid(name, format!("it has 0 {of_line}, and the diagonal needs 1")))
            }
            Rule::HalfBand(uplo, order) => {
                self.0.size(name, (lines, of_lines), order)?;
                let band =
                    Operand { storage: Storage::Band, below: line - 1, above: line - 1, ..a };
                Ok(band.sized(lines, lines).triangle(uplo))
            }
            Rule::Packed(layout, uplo, order) => {
                let n = (2 * a.rows).isqrt();
                if n * (n + 1) / 2 != a.rows {
                    let problem = format!("it has {} elements, and must have n·(n + 1)/2", a.rows);
                    return Err(self.0.invalid(name, problem));
                }
                self.0.size(name, (n, "rows and columns"), order)?;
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
        Err(self.0.invalid(name, problem))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn aligned(&self, name: &str, a: &Operand) -> Result<()> {
        if a.is_empty() { Ok(()) } else { self.0.aligned(name, a.address, a.ty) }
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
        self.0.size(name, (a.rows, "rows"), rows)?;
        self.0.size(name, (a.cols, "columns"), cols)
    }
}
