//! Applying a routine's description to its arguments.

use enq_core::view::{Access, Contiguous, Read, Span, Strided, Write};
use enq_core::{
    Args, Error, ErrorKind, Layout, MatrixShape, Queue, Result, ScalarArg, View, ViewMut,
};
use smallvec::SmallVec;

use crate::internal::Rules;
use crate::operand::{Factor, Operand, Storage};
use crate::problem::Problem;
use crate::work::Work;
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

/// Gathers the arguments of one call: their sizes, and what it reads and writes.
pub(crate) struct Check<'a> {
    pub(crate) rules: Rules,
    is_batch: bool,
    /// The place in its group of the problem that is being checked.
    item: Option<usize>,
    /// The value of each letter, and whose what it is.
    sizes: [Option<(usize, &'static str, &'static str)>; 4],
    pub(crate) reads: SmallVec<[View<'a, u8>; 5]>,
    pub(crate) writes: SmallVec<[ViewMut<'a, u8>; 4]>,
}

/// A span as an operand. Its type says whether the call reads it or writes it.
pub(crate) trait Given<'a> {
    fn enter(self, check: &mut Check<'a>) -> Result<Operand>;
}

macro_rules! given {
    ($($shape:ty: |$span:ident, $address:ident| $operand:expr;)*) => {$(
        given!(@one $shape, Read, reads, |$span, $address| $operand);
        given!(@one $shape, Write, writes, |$span, $address| $operand);
    )*};
    (@one $shape:ty, $access:ty, $list:ident, |$span:ident, $address:ident| $operand:expr) => {
        impl<'a, T: Numeric> Given<'a> for Span<'a, T, $shape, $access> {
            #[inline]
            fn enter(self, check: &mut Check<'a>) -> Result<Operand> {
                let ($span, $address) = (&self, Args::raw(&self).as_ptr().expose_provenance());
                let operand = $operand;
                check.$list.push(anchor(self.into_anchor())?);
                Ok(operand)
            }
        }
    };
}

given! {
    Contiguous: |view, address| Operand::vector(T::TYPE, address, view.len(), 1);
    Strided: |x, address| Operand::vector(T::TYPE, address, x.len(), x.stride());
    MatrixShape: |a, address| Operand::matrix(T::TYPE, address, a.shape());
}

#[inline]
fn anchor<T: Numeric, A: Access>(
    span: Span<'_, T, Contiguous, A>,
) -> Result<Span<'_, u8, Contiguous, A>> {
    span.into_cast()
}

impl<'a> Check<'a> {
    #[inline]
    pub(crate) fn new(name: &'static str, is_batch: bool) -> Self {
        let (reads, writes) = (SmallVec::new(), SmallVec::new());
        Self { rules: Rules(name), is_batch, item: None, sizes: [None; 4], reads, writes }
    }

    /// Begins the next problem of a group, which has sizes of its own.
    pub(crate) fn begin_item(&mut self, index: usize) {
        (self.sizes, self.item) = ([None; 4], Some(index));
    }

    #[inline]
    pub(crate) fn factor<T: Numeric>(
        &mut self,
        name: &'static str,
        factor: ScalarArg<'a, T>,
    ) -> Result<Factor> {
        if let Some(number) = factor.on_host() {
            return Ok(Factor::on_host(number));
        }
        factor.check(self.rules.0, name)?;
        let view = factor.on_device().map_or(Ok(Operand::ABSENT), |view| view.enter(self))?;
        self.aligned(name, &view).map(|()| Factor::on_device(T::TYPE, view.address))
    }

    #[inline]
    pub(crate) fn operand(
        &mut self,
        name: &'static str,
        given: impl Given<'a>,
        rule: Rule,
    ) -> Result<Operand> {
        let operand = given.enter(self)?;
        self.apply(name, operand, rule).map_err(|error| self.located(error))
    }

    #[inline]
    pub(crate) fn run(&self, q: &Queue, problem: &Problem) -> Result<()> {
        Work::new(q, self.rules.0, &self.reads, &self.writes).run(problem)
    }

    #[inline]
    fn apply(&mut self, name: &'static str, a: Operand, rule: Rule) -> Result<Operand> {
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

    #[inline]
    fn single(&self, name: &str, count: usize) -> Result<()> {
        let why = "as this routine takes no batch. Pass one of them with `item`";
        self.rules.agree(name, (count, "matrices"), (1, why))
    }

    /// Vendors' libraries load a complex number with one access, and a GPU is lost over a bad one.
    #[inline]
    fn aligned(&self, name: &str, a: &Operand) -> Result<()> {
        if a.address & (a.ty.size() - 1) == 0 || a.is_empty() {
            return Ok(());
        }
        let problem =
            "it does not start at a multiple of its elements' size. Cast from an even offset";
        Err(self.rules.broken(name, problem))
    }

    #[inline]
    fn dims(&mut self, name: &'static str, a: Operand, op: Op, sizes: [Size; 2]) -> Result<()> {
        let [rows, cols] = if op == Op::NoTrans { sizes } else { [sizes[1], sizes[0]] };
        self.size(name, (a.rows, "rows"), rows)?;
        self.size(name, (a.cols, "columns"), cols)
    }

    #[inline]
    fn size(&mut self, name: &'static str, has: (usize, &'static str), size: Size) -> Result<()> {
        let letter = match size {
            Size::M => 0,
            Size::N => 1,
            Size::K => 2,
            Size::Count => 3,
            Size::Exactly(wanted, why) => return self.rules.agree(name, has, (wanted, why)),
        };
        let set = *self.sizes[letter].get_or_insert((has.0, has.1, name));
        if set.0 == has.0 { Ok(()) } else { Err(self.mismatch(name, has, set)) }
    }

    #[cold]
    fn located(&self, error: Error) -> Error {
        match (self.item, error.kind()) {
            (Some(item), ErrorKind::InvalidArgument { argument, problem, .. }) => {
                self.rules.broken(argument, format!("in item {item}, {problem}"))
            }
            _ => error,
        }
    }

    #[cold]
    fn mismatch(&self, name: &str, has: (usize, &str), set: (usize, &str, &str)) -> Error {
        let ((has, what), (wanted, unit, whose)) = (has, set);
        let problem =
            format!("it has {has} {what}, and must have {wanted}, the {unit} of `{whose}`");
        self.rules.broken(name, problem)
    }
}
