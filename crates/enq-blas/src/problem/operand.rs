//! Vectors, matrices and factors as plain data, whatever their element type.

use std::ops::Range;

use enq_core::bytemuck::pod_read_unaligned;
use enq_core::{Layout, MatrixShape};
use enq_kit::ElementType;

use crate::{Complex64, Op, Side, Uplo, f16};

/// The type that marks an operand or a factor which a problem does not have. No routine takes it.
pub(crate) const ABSENT: ElementType = ElementType::F8E5M2;

/// How the elements of a matrix's lines are found.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Storage {
    Dense,
    /// Each line holds only its part of the band, and the diagonal is at one place in all.
    Band,
    /// The lines of a triangle follow each other with no gaps.
    Packed,
}

/// A matrix, or a batch of them, as a formula uses it: after any transposition. A vector is a
/// row-major matrix of one column, whose leading dimension may be negative.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Operand {
    /// The address of the first element. If `listed`, it is the address of an array that has each
    /// matrix's address.
    pub(crate) address: usize,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    /// The distance between lines, which are columns unless it is `row_major`.
    pub(crate) ld: isize,
    /// The distance between the elements of a line.
    pub(crate) step: isize,
    pub(crate) count: usize,
    /// The distance between matrices, unless it is `listed`.
    pub(crate) stride: usize,
    /// How many diagonals under and over the main one may be touched.
    pub(crate) below: usize,
    pub(crate) above: usize,
    pub(crate) ty: ElementType,
    pub(crate) storage: Storage,
    pub(crate) row_major: bool,
    /// Whether it stands for the conjugate of what is stored. Never so for a real type.
    pub(crate) conj: bool,
    /// Whether the batch is an array of pointers, and not strided.
    pub(crate) listed: bool,
    /// Whether the diagonal is taken as ones.
    pub(crate) unit: bool,
    pub(crate) padding: [u8; 2],
}

impl Operand {
    pub(crate) const ABSENT: Self = Self::dense(ABSENT, 0, 0, 0);

    /// One column-major matrix with no gaps.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) const fn dense(ty: ElementType, address: usize, rows: usize, cols: usize) -> Self {
        Self {
            address,
            rows,
            cols,
            ld: if rows == 0 { 1 } else { rows as isize },
            step: 1,
            count: 1,
            stride: 0,
            below: usize::MAX,
            above: usize::MAX,
            ty,
            storage: Storage::Dense,
            row_major: false,
            conj: false,
            listed: false,
            unit: false,
            padding: [0; 2],
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn vector(ty: ElementType, address: usize, len: usize, stride: isize) -> Self {
        Self { ld: stride, row_major: true, ..Self::dense(ty, address, len, 1) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn matrix(ty: ElementType, address: usize, shape: MatrixShape) -> Self {
        let count = shape.batch_count();
        Self {
            ld: tightened(shape).leading_dimension() as isize,
            row_major: shape.layout() == Layout::RowMajor,
            count,
            stride: if count > 1 { shape.batch_stride() } else { 0 },
            ..Self::dense(ty, address, shape.rows(), shape.cols())
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_absent(&self) -> bool {
        self.ty == ABSENT
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_empty(&self) -> bool {
        self.rows == 0 || self.cols == 0 || self.count == 0
    }

    /// The number of elements in all its matrices. It cannot overflow for an output.
    pub(crate) fn len(&self) -> usize {
        self.rows * self.cols * self.count
    }

    /// Whether all of the matrix may be touched.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_full(&self) -> bool {
        self.below.min(self.above) == usize::MAX
    }

    /// The distances to the next row and to the next column.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn strides(&self) -> (isize, isize) {
        if self.row_major { (self.ld, self.step) } else { (self.step, self.ld) }
    }

    /// The triangle that may be touched.
    pub(crate) fn uplo(&self) -> Uplo {
        if self.above == 0 { Uplo::Lower } else { Uplo::Upper }
    }

    /// The transpose.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn t(self) -> Self {
        let Self { rows, cols, below, above, row_major, .. } = self;
        Self { rows: cols, cols: rows, below: above, above: below, row_major: !row_major, ..self }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn t_if(self, condition: bool) -> Self {
        if condition { self.t() } else { self }
    }

    /// The conjugate, if `condition` holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn conj_if(self, condition: bool) -> Self {
        Self { conj: self.conj != (condition && self.ty.is_complex()), ..self }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn op(self, op: Op) -> Self {
        self.t_if(op != Op::NoTrans).conj_if(op == Op::ConjTrans)
    }

    /// The operand as it appears once the product has its structured matrix on the left. For
    /// `Side::Right` that is its transpose, since `X·A` is `(Aᵀ·Xᵀ)ᵀ`.
    pub(crate) fn on(self, side: Side) -> Self {
        self.t_if(side == Side::Right)
    }

    /// What memory holds, as a column-major matrix.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn stored(self) -> Self {
        Self { conj: false, ..self.t_if(self.row_major) }
    }

    pub(crate) fn triangle(self, uplo: Uplo) -> Self {
        match uplo {
            Uplo::Upper => Self { below: 0, ..self },
            Uplo::Lower => Self { above: 0, ..self },
        }
    }

    /// Both triangles, with the diagonal as it is stored.
    pub(crate) fn full(self) -> Self {
        Self { below: usize::MAX, above: usize::MAX, unit: false, ..self }
    }

    pub(crate) fn with_diag(self, diag: crate::Diag) -> Self {
        Self { unit: diag == crate::Diag::Unit, ..self }
    }

    pub(crate) fn sized(self, rows: usize, cols: usize) -> Self {
        Self { rows, cols, ..self }
    }

    /// Broadcasts its only row, its only column, or both, to the sizes of `other`.
    pub(crate) fn broadcast_to(self, other: Self) -> Self {
        let (down, across) = self.strides();
        let step = if self.rows == 1 { 0 } else { down };
        let ld = if self.cols == 1 { 0 } else { across };
        Self { step, ld, row_major: false, ..self.sized(other.rows, other.cols) }
    }

    /// A vector of a narrow type, for a product of matrices: that takes one with no gaps best as column-major.
    #[inline]
    pub(crate) fn column_if(self, is_narrow: bool) -> Self {
        if is_narrow && self.ld == 1 {
            Self { ld: self.rows.max(1) as isize, row_major: false, ..self }
        } else {
            self
        }
    }

    /// The matrices of a strided batch as one, each below the one before, if they lie so.
    pub(crate) fn stacked(self) -> Option<Self> {
        let ((down, across), stride) = (self.strides(), self.stride as isize);
        let down = if self.rows == 1 { stride } else { down };
        let continues = down.checked_mul(self.rows as isize) == Some(stride);
        let rows = self.rows.checked_mul(self.count).filter(|_| continues)?;
        let shape = MatrixShape::from_strides(rows, self.cols, (down, across)).ok()?;
        Some(Self { conj: self.conj, ..Self::matrix(self.ty, self.address, shape) })
    }

    /// Whether a vendor's product of matrices can take it from an array of pointers, if each address
    /// is a multiple of the power of two that `addresses` is. The library cannot see them, and assumes
    /// that they suit the widest loads that the leading dimension allows.
    pub(crate) fn suits_a_list(&self, addresses: usize) -> bool {
        let is_matrix = self.rows.min(self.cols) > 1;
        let pitch = if is_matrix { self.ld.unsigned_abs() * self.ty.size() } else { 0 };
        self.ld > 0 && addresses.trailing_zeros() >= (pitch | 16).trailing_zeros()
    }

    /// Some of the matrices of a batch.
    pub(crate) fn items(self, items: Range<usize>) -> Self {
        let each = if self.listed { size_of::<usize>() } else { self.stride * self.ty.size() };
        Self { address: self.address + items.start * each, count: items.len(), ..self }
    }

    /// A part of a dense matrix that is not `listed`.
    pub(crate) fn block(self, (row, col): (usize, usize), rows: usize, cols: usize) -> Self {
        let (down, across) = self.strides();
        let offset = (row as isize * down + col as isize * across) * self.ty.size() as isize;
        Self { address: self.address.wrapping_add_signed(offset), ..self.sized(rows, cols) }
    }
}

/// `shape`, without a leading dimension that is never stepped over. Such a one can be any number.
/// Every other lies within an allocation, and so fits a signed 64-bit integer.
#[inline]
fn tightened(shape: MatrixShape) -> MatrixShape {
    let (rows, cols, layout) = (shape.rows(), shape.cols(), shape.layout());
    let lines = if layout == Layout::ColMajor { cols } else { rows };
    if lines <= 1 || rows.min(cols) == 0 { MatrixShape::new(rows, cols, layout) } else { shape }
}

/// A number on the host or on the device. One that is absent is 1.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C, align(16))]
pub(crate) struct Factor {
    /// The number's bytes, if it is on the host. Vendors' libraries want them so aligned.
    pub(crate) value: [u8; 16],
    /// Where it is on the device, or 0.
    pub(crate) address: u64,
    pub(crate) ty: ElementType,
    /// Whether the product that it scales may round its inputs to TF32.
    pub(crate) allows_tf32: bool,
    pub(crate) padding: [u8; 6],
}

impl Factor {
    pub(crate) const ABSENT: Self = Self::zero(ABSENT);

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) const fn zero(ty: ElementType) -> Self {
        Self { value: [0; 16], address: 0, ty, allows_tf32: false, padding: [0; 6] }
    }

    /// 1 on the host, for a type of the classic four.
    pub(crate) fn one(ty: ElementType) -> Self {
        let single = matches!(ty, ElementType::F32 | ElementType::C32);
        Self { ty, ..if single { Self::on_host(1_f32) } else { Self::on_host(1_f64) } }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn on_host<T: crate::Numeric>(number: T) -> Self {
        let mut factor = Self::zero(T::TYPE);
        factor.value[..size_of::<T>()].copy_from_slice(enq_core::bytemuck::bytes_of(&number));
        factor
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn on_device(ty: ElementType, address: usize) -> Self {
        Self { address: address as u64, ..Self::zero(ty) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn is_on_host(&self) -> bool {
        self.address == 0 && self.ty != ABSENT
    }

    /// The number in `value`, which every type converts to exactly. One that is absent is 1.
    #[inline]
    pub(crate) fn host_value(&self) -> Complex64 {
        let bytes = &self.value[..self.ty.size()];
        match self.ty {
            ElementType::F32 => f64::from(pod_read_unaligned::<f32>(bytes)).into(),
            ElementType::F64 => pod_read_unaligned::<f64>(bytes).into(),
            ElementType::C32 => {
                let [re, im] = pod_read_unaligned::<[f32; 2]>(bytes);
                Complex64::new(re.into(), im.into())
            }
            ElementType::C64 => pod_read_unaligned(bytes),
            ElementType::F16 => pod_read_unaligned::<f16>(bytes).to_f64().into(),
            ElementType::I32 => f64::from(pod_read_unaligned::<i32>(bytes)).into(),
            _ => Complex64::ONE,
        }
    }
}
