//! Matrices, tensors and parts of slices in the IR. `lang::parts` has the CPU's twins.
//!
//! A matrix or a tensor is a struct: a slice that gives only its first element's address, the sizes, and
//! the strides. So all of this becomes arithmetic on fields, and the bounds checks that any index has.

use std::panic::Location;

use enq_core::generated::IndexLimit;

use super::builder::{Builder, with};
use super::{Expr, Id, Memory, Numeric, Op, Path, Relation, Root, Rvalue, Step, Stmt, Ty, Typed};

/// An operation of `lang::parts`.
#[derive(Clone, Copy, Debug)]
pub enum PartOp {
    Subslice,
    Part,
    Writable,
    Row,
    Column,
    Transposed,
    Size,
    Rows,
    Cols,
}

/// Applies `op`, which stands at `site` in the source.
pub fn part<T: Typed>(op: PartOp, args: &[Id], site: &'static Location<'static>) -> Expr<T> {
    Expr::of(untyped(T::ty, op, args, site))
}

fn untyped(ty: fn() -> Ty, op: PartOp, args: &[Id], site: &'static Location<'static>) -> Id {
    with(|builder| {
        builder.location = Some(site);
        let earlier = builder.program.sites.len();
        let part = builder.part_op(op, args, ty());
        builder.program.sites[earlier..].iter_mut().for_each(|own| own.takes_part = true);
        part.unwrap_or_else(|| {
            builder.problem(&format!("{op:?} is not in the kernel language for this type"));
            builder.usize(0)
        })
    })
}

const SIZES: [&str; Ty::MAX_RANK] =
    ["size0", "size1", "size2", "size3", "size4", "size5", "size6", "size7"];
const STRIDES: [&str; Ty::MAX_RANK] =
    ["stride0", "stride1", "stride2", "stride3", "stride4", "stride5", "stride6", "stride7"];
const OFFSET: Ty = Ty::Int { bits: isize::BITS, signed: true };

impl Ty {
    /// The most axes of a tensor.
    pub(crate) const MAX_RANK: usize = 8;
    /// The name of every matrix's and tensor's struct. No other can have it.
    const STRIDED: &str = "(strided)";

    pub(crate) fn strided(element: Self, memory: Memory, rank: usize) -> Self {
        let sizes = SIZES.into_iter().take(rank).map(|name| (name, Self::USIZE));
        let strides = STRIDES.into_iter().take(rank).map(|name| (name, OFFSET));
        let first = [("first", Self::Slice(element.into(), memory))];
        Self::loose(Self::STRIDED, first.into_iter().chain(sizes).chain(strides).collect())
    }

    /// The number of axes, if it is a matrix or a tensor.
    pub(crate) fn rank(&self) -> Option<usize> {
        match self {
            Self::Struct(own) if own.name == Self::STRIDED => Some(own.fields.len() / 2),
            _ => None,
        }
    }
}

/// A matrix or a tensor, as values.
struct Tensor {
    /// What the source calls it.
    name: String,
    first: Id,
    sizes: Vec<Id>,
    strides: Vec<Id>,
}

/// What an index or an end of a range is checked against.
#[derive(Clone, Copy)]
struct Bound<'a> {
    /// What the source calls the whole.
    name: &'a str,
    len: Id,
    limit: IndexLimit,
}

/// What a part keeps of one axis.
#[derive(Clone, Copy)]
enum Cut {
    Whole,
    /// One index, and not the axis.
    At(Id),
    From(Id),
    Until(Id, Id),
    Through(Id, Id),
}

impl Builder {
    fn part_op(&mut self, op: PartOp, args: &[Id], output: Ty) -> Option<Id> {
        let (&whole, argument) = (args.first()?, args.get(1).copied());
        if matches!(op, PartOp::Writable) {
            return Some(whole);
        }
        let whole = self.place_of(whole);
        if matches!(op, PartOp::Subslice) && whole.ty.rank().is_none() {
            let cut = self.cut(argument?)?;
            return self.subslice(whole, cut, output);
        }
        let tensor = self.tensor(whole)?;
        let cuts = match op {
            PartOp::Subslice => vec![self.cut(argument?)?],
            PartOp::Part => {
                let cuts = self.parts_of(argument?);
                cuts.into_iter().map(|cut| self.cut(cut)).collect::<Option<_>>()?
            }
            PartOp::Row => vec![Cut::At(argument?), Cut::Whole],
            PartOp::Column => vec![Cut::Whole, Cut::At(argument?)],
            PartOp::Transposed => {
                let axes = tensor.sizes.iter().rev().chain(tensor.strides.iter().rev());
                let parts = [tensor.first].into_iter().chain(axes.copied()).collect();
                return Some(self.define(output, Rvalue::Op(Op::Make, parts)));
            }
            PartOp::Size => return Some(self.size(&tensor, argument?)),
            PartOp::Rows | PartOp::Cols | PartOp::Writable => {
                let size = tensor.sizes.get(usize::from(matches!(op, PartOp::Cols)));
                return Some(size.copied().unwrap_or_else(|| self.usize(1)));
            }
        };
        self.part_of(&tensor, &cuts, output)
    }

    /// The element of the matrix or tensor `whole` at `index`.
    pub(super) fn strided_element(&mut self, whole: Path, index: Id) -> Option<Path> {
        let (tensor, mut checks) = (self.tensor(whole)?, Vec::new());
        let cuts: Vec<_> = self.parts_of(index).into_iter().map(Cut::At).collect();
        let (offset, _) = self.locate(&tensor, &cuts, &mut checks)?;
        let element = self.program.ty(tensor.first).element().clone();
        Some(Path { checks, ..Path::at(Root::Element(tensor.first, offset), element) })
    }

    /// The operands of the [`Op::AtomicAt`] for an index into `whole`, if that has strides.
    pub(super) fn strided_atomic(&mut self, whole: Id, index: Id) -> Option<Vec<Id>> {
        self.program.ty(whole).rank()?;
        let whole = self.place_of(whole);
        let Path { root: Root::Element(first, offset), checks, .. } =
            self.strided_element(whole, index)?
        else {
            return None;
        };
        Some([vec![first, offset], checks].concat())
    }

    /// A place that holds `value`, or what it refers to. If that is a variable, it is not copied, and a
    /// fault can name it.
    fn place_of(&mut self, value: Id) -> Path {
        let source = self.open.last().and_then(|function| {
            function.body.iter().rev().find_map(|stmt| match stmt {
                Stmt::Define(id, Rvalue::Address(path)) if *id == value => Some(path.clone()),
                _ => None,
            })
        });
        let path = source.filter(|path| path.checks.is_empty()).unwrap_or_else(|| {
            let name = self.loaded_variable(value);
            let copy = self.declare(self.program.ty(value).clone(), name, Some(value));
            self.whole(copy)
        });
        self.referent(path)
    }

    /// The name of the variable that `value` is a copy of, if it is one.
    fn loaded_variable(&self, value: Id) -> &'static str {
        let body = self.open.last().map_or(&[][..], |function| &function.body);
        let name = body.iter().rev().find_map(|stmt| match stmt {
            Stmt::Define(id, Rvalue::Load(Path { root: Root::Variable(variable), .. }))
                if *id == value =>
            {
                Some(self.program.values[variable.0].1)
            }
            _ => None,
        });
        name.unwrap_or_default()
    }

    fn tensor(&mut self, whole: Path) -> Option<Tensor> {
        let (rank, name) = (whole.ty.rank()?, self.name_of(&whole));
        let fields = self.fields_at(&whole);
        let (sizes, strides) = fields.get(1..)?.split_at(rank);
        Some(Tensor { name, first: fields[0], sizes: sizes.to_vec(), strides: strides.to_vec() })
    }

    fn fields_at(&mut self, whole: &Path) -> Vec<Id> {
        let fields = whole.ty.fields().into_iter().enumerate();
        fields
            .map(|(index, (_, ty))| self.load(whole.clone().step(Step::Field(index), ty)))
            .collect()
    }

    /// The parts of a tuple or an array; or else the value alone.
    fn parts_of(&mut self, value: Id) -> Vec<Id> {
        let ty = self.program.ty(value).clone();
        if !matches!(ty, Ty::Struct(_) | Ty::Array(..)) {
            return vec![value];
        }
        let variable = self.declare(ty.clone(), "", Some(value));
        let whole = self.whole(variable);
        let Ty::Array(element, len) = ty else { return self.fields_at(&whole) };
        let part = |index| {
            let step = Step::Index(self.usize(index));
            self.load(whole.clone().step(step, (*element).clone()))
        };
        (0..len).map(part).collect()
    }

    /// Reads the form that `lang::parts::Cut` describes.
    fn cut(&mut self, value: Id) -> Option<Cut> {
        if matches!(self.program.ty(value), Ty::Int { .. }) {
            return Some(Cut::At(value));
        }
        Some(match self.parts_of(value)[..] {
            [start] => Cut::From(start),
            [start, last] if matches!(self.program.ty(last), Ty::Array(..)) => {
                Cut::Through(start, *self.parts_of(last).first()?)
            }
            [start, end] => Cut::Until(start, end),
            _ => return None,
        })
    }

    fn arithmetic(&mut self, op: Numeric, a: Id, b: Id) -> Id {
        self.define(self.program.ty(a).clone(), Rvalue::Op(Op::Numeric(op), vec![a, b]))
    }

    fn cast(&mut self, value: Id, to: Ty) -> Id {
        self.define(to, Rvalue::Op(Op::Cast, vec![value]))
    }

    /// Checks an end of a range, which unlike an index may equal `len`, and gives it as a `usize`.
    fn up_to(
        &mut self,
        end: Id,
        Bound { name, len, limit }: Bound<'_>,
        checks: &mut Vec<Id>,
    ) -> Id {
        let (below, end) = (self.below(name.into(), end, len, limit), self.cast(end, Ty::USIZE));
        let equal = self.define(Ty::Bool, Rvalue::Op(Op::Compare(Relation::Eq), vec![end, len]));
        let check = self.arithmetic(Numeric::Or, below, equal);
        if let Some(site) = self.program.sites.last_mut().filter(|site| site.check == below) {
            site.check = check;
        }
        checks.push(check);
        end
    }

    /// The first index that `cut` keeps, unless that is always 0; and how many, if it keeps the axis.
    fn within(
        &mut self,
        cut: Cut,
        bound: Bound<'_>,
        checks: &mut Vec<Id>,
    ) -> (Option<Id>, Option<Id>) {
        let Bound { name, len, limit } = bound;
        let range_end = |len| Bound { name, len, limit: IndexLimit::RangeEnd };
        let (start, end) = match cut {
            Cut::Whole => return (None, Some(len)),
            Cut::At(index) => {
                checks.push(self.below(name.into(), index, len, limit));
                return (Some(index), None);
            }
            Cut::From(start) => (start, bound),
            Cut::Until(start, end) => (start, range_end(self.up_to(end, bound, checks))),
            Cut::Through(start, last) => {
                checks.push(self.below(name.into(), last, len, limit));
                let (last, one) = (self.cast(last, Ty::USIZE), self.usize(1));
                (start, range_end(self.arithmetic(Numeric::Add, last, one)))
            }
        };
        let start = self.up_to(start, end, checks);
        (Some(start), Some(self.arithmetic(Numeric::Sub, end.len, start)))
    }

    /// The offset of a part, and the size and the stride of each axis that it keeps.
    fn locate(
        &mut self,
        tensor: &Tensor,
        cuts: &[Cut],
        checks: &mut Vec<Id>,
    ) -> Option<(Id, Vec<(Id, Id)>)> {
        let (mut offset, mut kept) = (None, Vec::new());
        for (axis, (cut, stride)) in cuts.iter().zip(&tensor.strides).enumerate() {
            let limit = IndexLimit::of_axis(axis, tensor.sizes.len());
            let bound = Bound { name: &tensor.name, len: tensor.sizes[axis], limit };
            let (start, len) = self.within(*cut, bound, checks);
            kept.extend(len.map(|len| (len, *stride)));
            if let Some(start) = start {
                let steps = self.cast(start, OFFSET);
                let own = self.arithmetic(Numeric::Mul, steps, *stride);
                offset = Some(offset.map_or(own, |sum| self.arithmetic(Numeric::Add, sum, own)));
            }
        }
        offset.filter(|_| cuts.len() == tensor.sizes.len()).map(|offset| (offset, kept))
    }

    fn part_of(&mut self, tensor: &Tensor, cuts: &[Cut], output: Ty) -> Option<Id> {
        let mut checks = Vec::new();
        let (offset, kept) = self.locate(tensor, cuts, &mut checks)?;
        let (ty, none) = (self.program.ty(tensor.first).clone(), self.usize(0));
        let first = self.define(ty, Rvalue::Op(Op::Subslice, vec![tensor.first, offset, none]));
        let (sizes, strides): (Vec<_>, Vec<_>) = kept.into_iter().unzip();
        let is_whole = output.rank() == Some(sizes.len());
        let part =
            self.define(output, Rvalue::Op(Op::Make, [vec![first], sizes, strides].concat()));
        is_whole.then(|| self.checked(part, checks))
    }

    fn subslice(&mut self, whole: Path, cut: Cut, output: Ty) -> Option<Id> {
        let (name, len, mut checks) = (self.name_of(&whole), self.len(whole.clone()), Vec::new());
        let bound = Bound { name: &name, len, limit: IndexLimit::Length };
        let (Some(start), Some(len)) = self.within(cut, bound, &mut checks) else {
            return None;
        };
        let is_array = matches!(whole.ty, Ty::Array(..));
        let whole = if is_array { self.address(whole) } else { self.load(whole) };
        let part = self.define(output, Rvalue::Op(Op::Subslice, vec![whole, start, len]));
        Some(self.checked(part, checks))
    }

    /// `value` if all checks pass. Otherwise it records a fault, and gives zeros: a part with no elements.
    fn checked(&mut self, value: Id, checks: Vec<Id>) -> Id {
        let variable = self.declare(self.program.ty(value).clone(), "", Some(value));
        self.load(Path { checks, ..self.whole(variable) })
    }

    fn size(&mut self, tensor: &Tensor, axis: Id) -> Id {
        let one = self.usize(1);
        let variable = self.declare(Ty::USIZE, "", Some(one));
        for (number, size) in tensor.sizes.iter().enumerate() {
            let operands = vec![axis, self.usize(number)];
            let is_it = self.define(Ty::Bool, Rvalue::Op(Op::Compare(Relation::Eq), operands));
            self.push(Stmt::If(is_it));
            self.store(self.whole(variable), *size);
            self.push(Stmt::EndIf);
        }
        self.load(self.whole(variable))
    }
}
