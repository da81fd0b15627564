//! Operands and factors as kernels take them, and how a kernel finds their elements.

use enq_core::bytemuck::NoUninit;
use enq_core::{Element, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::{Ptr, ptr};

use crate::problem::{ABSENT, Factor, Operand};

/// One of the BLAS's four types, in kernel code.
pub trait Field: ComplexField<Part: Element> + Element {}

impl<T: ComplexField<Part: Element> + Element> Field for T {}

/// Where the elements of a matrix, or of a batch of them, are. Distances count elements.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Matrix {
    /// As in an [`Operand`].
    pub(super) address: u64,
    /// The distances to the next row, the next column and the next matrix.
    pub(super) down: i64,
    pub(super) across: i64,
    pub(super) stride: i64,
    pub(super) is_present: bool,
    pub(super) is_listed: bool,
    pub(super) is_row_major: bool,
    pub(super) is_conjugate: bool,
    padding: u32,
}

/// Which elements a batch of matrices has.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Shape {
    pub(super) rows: usize,
    pub(super) cols: usize,
    pub(super) count: usize,
    /// How many diagonals under and over the main one may be touched.
    pub(super) below: usize,
    pub(super) above: usize,
}

/// A factor, which is 1 if the problem has none.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Coefficient {
    /// Its value on the host, in both precisions, since many GPUs are slow to convert an `f64`.
    double: Complex<f64>,
    single: Complex<f32>,
    address: u64,
    source: Source,
}

/// Where a [`Coefficient`] is: on the host, or on the device as this kind of number.
#[derive(Clone, Copy, PartialEq, KernelType)]
#[repr(u64)]
enum Source {
    Host,
    Real,
    Complex,
    Integer,
}

const _: () = assert!(size_of::<Matrix>() == 40 && size_of::<Coefficient>() == 40);

// SAFETY: its size is the sum of its fields', which are integers and `bool`s.
unsafe impl NoUninit for Matrix {}
// SAFETY: it is five `usize`s.
unsafe impl NoUninit for Shape {}
// SAFETY: its size is the sum of its fields', which are numbers and an enum.
unsafe impl NoUninit for Coefficient {}

impl Operand {
    #[inline]
    pub(super) fn elements(&self) -> Value<Matrix> {
        let (down, across) = self.strides();
        Value(Matrix {
            address: self.address as u64,
            down: down as i64,
            across: across as i64,
            stride: self.stride as i64,
            is_present: !self.is_absent(),
            is_listed: self.listed,
            is_row_major: self.row_major,
            is_conjugate: self.conj,
            padding: 0,
        })
    }

    #[inline]
    pub(super) fn shape(&self) -> Value<Shape> {
        let Self { rows, cols, count, below, above, .. } = *self;
        Value(Shape { rows, cols, count, below, above })
    }

    /// What a launch passes for a `Ptr` to its first element. It is null for an absent one.
    #[inline]
    pub(super) fn first(&self) -> u64 {
        self.address as u64
    }
}

impl Factor {
    #[inline]
    pub(super) fn coefficient(&self) -> Value<Coefficient> {
        let source = match self.ty {
            _ if self.is_on_host() => Source::Host,
            ABSENT => Source::Host,
            ElementType::I32 => Source::Integer,
            ty if ty.is_complex() => Source::Complex,
            _ => Source::Real,
        };
        let double = self.host_value();
        let single = Complex::new(double.re as f32, double.im as f32);
        Value(Coefficient { double, single, address: self.address, source })
    }
}

/// The value of a factor of the type `T`, or of the type of its parts.
#[device_fn]
pub(super) fn value_of<T: Field>(factor: &Coefficient) -> T {
    match factor.source {
        Source::Host if const { size_of::<T::Part>() == 4 } => {
            T::from_parts(factor.single.re as T::Part, factor.single.im as T::Part)
        }
        Source::Host => narrowed::<T>(factor.double),
        Source::Complex => Ptr::<T>::new(factor.address)[0],
        _ => T::from_real(Ptr::<T::Part>::new(factor.address)[0]),
    }
}

/// The value of a factor of the type `f32` or `i32`.
#[device_fn]
pub(super) fn wide_value_of(factor: &Coefficient) -> f64 {
    match factor.source {
        Source::Host => factor.double.re,
        Source::Integer => Ptr::<i32>::new(factor.address)[0] as f64,
        _ => Ptr::<f32>::new(factor.address)[0] as f64,
    }
}

/// A factor of 1 leaves infinities as they are, where a complex product would give NaN.
#[device_fn]
pub(super) fn scaled<T: Field>(factor: T, x: T) -> T {
    if T::IS_COMPLEX && factor == T::ONE { x } else { factor * x }
}

/// `alpha·sum + beta·old`. A term whose factor is 0 is left out, and any NaN with it.
#[device_fn]
pub(super) fn accumulated<T: Field>(alpha: T, sum: T, beta: T, old: T) -> T {
    let term = if alpha == T::ZERO { T::ZERO } else { scaled(alpha, sum) };
    if beta == T::ZERO { term } else { term + scaled(beta, old) }
}

/// `sum + a·b`, with each product fused.
#[device_fn]
pub(super) fn multiply_add<T: Field>(a: T, b: T, sum: T) -> T {
    let re = a.re().mul_add(b.re(), sum.re());
    if !const { T::IS_COMPLEX } {
        return T::from_real(re);
    }
    let im = a.re().mul_add(b.im(), sum.im());
    T::from_parts((-a.im()).mul_add(b.im(), re), a.im().mul_add(b.re(), im))
}

#[device_fn]
pub(super) fn conj_if<T: Field>(x: T, condition: bool) -> T {
    if condition { x.conj() } else { x }
}

/// The nearest `U`.
#[device_fn]
pub(super) fn converted<T: Field, U: Field>(x: T) -> U {
    U::from_parts(x.re() as U::Part, x.im() as U::Part)
}

#[device_fn]
pub(super) fn widened<T: Field>(x: T) -> Complex<f64> {
    Complex::new(x.re() as f64, x.im() as f64)
}

/// The nearest `T`, which for a real type leaves out the imaginary part.
#[device_fn]
pub(super) fn narrowed<T: Field>(z: Complex<f64>) -> T {
    T::from_parts(z.re as T::Part, z.im as T::Part)
}

/// The position of an element in a batch.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Place {
    pub(super) row: usize,
    pub(super) col: usize,
    pub(super) item: usize,
}

/// The element at `index` of a batch of matrices of these sizes, counting down the columns.
#[device_fn]
pub(super) fn place_of(index: usize, rows: usize, cols: usize) -> Place {
    if (index | rows | cols) >> 32 != 0 {
        return Place { row: index % rows, col: index / rows % cols, item: index / rows / cols };
    }
    // A GPU divides 32 bits several times faster.
    let (index, rows, cols) = (index as u32, rows as u32, cols as u32);
    let (line, row) = (index / rows, index % rows);
    Place { row: row as usize, col: (line % cols) as usize, item: (line / cols) as usize }
}

/// The element that is so many rows and columns on from `place`.
#[device_fn]
pub(super) fn moved(place: Place, rows: usize, cols: usize) -> Place {
    Place { row: place.row + rows, col: place.col + cols, item: place.item }
}

/// Whether `place` is within the sizes and the band of `shape`.
#[device_fn]
pub(super) fn contains(shape: &Shape, place: Place) -> bool {
    let Place { row, col, .. } = place;
    let is_in_band = if row > col { row - col <= shape.below } else { col - row <= shape.above };
    row < shape.rows && col < shape.cols && is_in_band
}

/// Where the rows of a column start and end, for a full matrix or a triangle with sizes of 32 bits.
#[device_fn]
pub(super) fn rows_of(shape: &Shape, col: u32) -> (u32, u32) {
    let end = if shape.below == 0 { col + 1 } else { shape.rows as u32 };
    (if shape.above == 0 { col } else { 0 }, if col < shape.cols as u32 { end } else { 0 })
}

/// The distance to the element that is so many rows and columns on.
#[device_fn]
pub(super) fn distance(x: &Matrix, rows: usize, cols: usize) -> i64 {
    rows as i64 * x.down + cols as i64 * x.across
}

/// The address of an element. If `x` is listed, this reads its array of pointers.
#[device_fn]
pub(super) fn at<T: KernelType>(x: &Matrix, place: Place) -> Ptr<T> {
    let first = if x.is_listed {
        Ptr::<Ptr<T>>::new(x.address)[place.item]
    } else {
        ptr::offset(Ptr::<T>::new(x.address), place.item as i64 * x.stride)
    };
    ptr::offset(first, distance(x, place.row, place.col))
}
