//! Operands in host memory, with checked access.

use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::{ptr, slice};

use enq_faer as faer;
use enq_kit::ElementType;

pub(super) use super::field::Field;
use super::pool::Parts;
use crate::Numeric;
use crate::problem::{ABSENT, Operand, Operation, Problem, Storage};

/// One problem of a batch, while its job runs.
pub(super) struct Item(Problem);

impl Item {
    /// # Safety
    /// - `index` is within the batch.
    /// - While the result lives, it may use that problem's memory as the formula does.
    pub(super) unsafe fn new(problem: &Problem, index: usize) -> Self {
        let mut problem = *problem;
        for a in problem.operands_mut() {
            // SAFETY: the caller's promise.
            a.address = unsafe { address_of(a, index) };
        }
        for factor in [&mut problem.alpha, &mut problem.beta].into_iter().filter(|f| f.address != 0)
        {
            let (from, size) =
                (ptr::with_exposed_provenance(factor.address as usize), factor.ty.size());
            // SAFETY: it is one number of its type.
            factor.value[..size].copy_from_slice(unsafe { slice::from_raw_parts(from, size) });
        }
        Self(problem)
    }

    pub(super) fn operation(&self) -> Operation {
        self.0.operation
    }

    pub(super) fn ty(&self) -> ElementType {
        self.0.ty()
    }

    /// The types of `a`, `b`, `c` and `d`.
    pub(super) fn types(&self) -> [ElementType; 4] {
        [self.0.a.ty, self.0.b.ty, self.0.c.ty, self.0.d.ty]
    }

    pub(super) fn offsets(&self) -> [i32; 2] {
        self.0.offsets
    }

    pub(super) fn alpha<T: Field>(&self) -> T {
        T::narrow(self.0.alpha.host_value())
    }

    pub(super) fn beta<T: Field>(&self) -> T {
        T::narrow(self.0.beta.host_value())
    }

    /// `alpha`, if it has a real type.
    pub(super) fn real_alpha(&self) -> Option<f64> {
        let alpha = &self.0.alpha;
        (!alpha.ty.is_complex() && alpha.ty != ABSENT).then(|| alpha.host_value().re)
    }

    pub(super) fn a<T: Numeric>(&self) -> Matrix<'_, T> {
        Matrix::new(self.0.a)
    }

    pub(super) fn b<T: Numeric>(&self) -> Matrix<'_, T> {
        Matrix::new(self.0.b)
    }

    pub(super) fn c<T: Numeric>(&self) -> Matrix<'_, T> {
        Matrix::new(self.0.c)
    }

    pub(super) fn d<T: Numeric>(&self) -> Matrix<'_, T> {
        Matrix::new(self.0.d)
    }
}

/// The address of one matrix of a batch.
///
/// # Safety
/// - `index` is within the batch, and the host may read the list of a listed one.
#[inline(always)]
unsafe fn address_of(batch: &Operand, index: usize) -> usize {
    match batch.listed {
        // SAFETY: the list has an address for each problem.
        true => unsafe { *ptr::with_exposed_provenance::<usize>(batch.address).add(index) },
        false => batch
            .address
            .wrapping_add(index.wrapping_mul(batch.stride.wrapping_mul(batch.ty.size()))),
    }
}

/// Where the elements of a dense matrix are, for inner loops. It checks nothing.
#[derive(Clone, Copy)]
pub(super) struct Strided<'a, T> {
    first: *mut T,
    pub(super) down: isize,
    across: isize,
    memory: PhantomData<&'a Cell<T>>,
}

impl<'a, T> Strided<'a, T> {
    /// # Safety
    /// - As for [`Item::new`], and the operand is dense and has elements of `T`.
    #[inline(always)]
    pub(super) unsafe fn item(batch: &'a Operand, index: usize) -> Self {
        // SAFETY: the caller's promise.
        Self::at_address(batch, unsafe { address_of(batch, index) })
    }

    #[inline(always)]
    fn at_address(operand: &Operand, address: usize) -> Self {
        let (down, across) = operand.strides();
        Self { first: ptr::with_exposed_provenance_mut(address), down, across, memory: PhantomData }
    }

    /// # Safety
    /// - It is one of the matrix's elements.
    #[inline(always)]
    pub(super) unsafe fn at(&self, row: usize, col: usize) -> &'a Cell<T> {
        // SAFETY: the caller's promise.
        unsafe { &*self.first.offset(row as isize * self.down + col as isize * self.across).cast() }
    }

    /// The `N` elements from this one on.
    ///
    /// # Safety
    /// - They are the matrix's elements, and `down` is 1.
    #[inline(always)]
    pub(super) unsafe fn run_at<const N: usize>(&self, row: usize, col: usize) -> &'a Cell<[T; N]> {
        // SAFETY: the caller's promise.
        unsafe { &*self.first.offset(row as isize + col as isize * self.across).cast() }
    }
}

/// One matrix or vector. Its elements are cells, because an input may be the output.
#[derive(Clone, Copy)]
pub(super) struct Matrix<'a, T>(Operand, PhantomData<&'a Cell<T>>);

// SAFETY: the parts of a job write different elements, and none reads what another writes.
unsafe impl<T: Sync> Sync for Matrix<'_, T> {}

impl<T> Deref for Matrix<'_, T> {
    type Target = Operand;

    fn deref(&self) -> &Operand {
        &self.0
    }
}

impl<'a, T: Numeric> Matrix<'a, T> {
    fn new(operand: Operand) -> Self {
        assert!(operand.ty == T::TYPE || operand.is_absent());
        Self(operand, PhantomData)
    }

    /// `values` as a column-major matrix.
    pub(super) fn over(values: &'a mut [T], [rows, cols]: [usize; 2]) -> Self {
        assert_eq!(values.len(), rows * cols);
        Self::new(Operand::dense(T::TYPE, values.as_mut_ptr().expose_provenance(), rows, cols))
    }

    pub(super) fn t_if(self, condition: bool) -> Self {
        Self::new(self.0.t_if(condition))
    }

    pub(super) fn t(self) -> Self {
        self.t_if(true)
    }

    pub(super) fn conj_if(self, condition: bool) -> Self {
        Self::new(self.0.conj_if(condition))
    }

    /// Restricts a dense matrix to the triangle that `other` has.
    pub(super) fn triangle_of(self, other: Self) -> Self {
        assert!(self.is_dense());
        Self::new(self.0.triangle(other.uplo()))
    }

    pub(super) fn is_dense(&self) -> bool {
        self.storage == Storage::Dense
    }

    /// The stored element of a dense matrix.
    #[inline(always)]
    pub(super) fn at(&self, row: usize, col: usize) -> &'a Cell<T> {
        assert!(row < self.rows && col < self.cols);
        // SAFETY: it is one of the operand's elements.
        unsafe { self.strided().at(row, col) }
    }

    #[inline(always)]
    pub(super) fn strided(&self) -> Strided<'a, T> {
        assert!(self.is_dense());
        Strided::at_address(&self.0, self.address)
    }

    /// Some rows of a dense matrix.
    pub(super) fn rows_in(self, rows: Range<usize>) -> Self {
        assert!(self.is_dense() && self.is_full() && rows.end <= self.rows);
        Self::new(self.0.block((rows.start, 0), rows.len(), self.cols))
    }

    /// Some columns of one.
    pub(super) fn columns_in(self, cols: Range<usize>) -> Self {
        self.t().rows_in(cols).t()
    }

    /// About how many bytes of it may be touched.
    pub(super) fn stored_bytes(&self) -> usize {
        let height = self.below.saturating_add(self.above).saturating_add(1).min(self.rows);
        height * self.cols * size_of::<T>() / if self.is_triangle() { 2 } else { 1 }
    }

    /// The same, but elements with gaps between them count as more.
    pub(super) fn traffic(&self) -> usize {
        let (down, across) = self.strides();
        let step = if self.cols == 1 { down } else { down.abs().min(across.abs()) };
        self.stored_bytes().saturating_mul(if step == 1 { 1 } else { 4 })
    }

    fn is_triangle(&self) -> bool {
        self.below.min(self.above) == 0 && self.below.max(self.above) >= self.rows
    }

    /// The columns of one of `parts`, which have about equally many elements.
    pub(super) fn share_of_columns(&self, parts: Parts, part: usize) -> Range<usize> {
        if parts.count == 1 || !self.is_triangle() {
            return parts.range(part, self.cols);
        }
        let width = |parts_in: usize| {
            (self.cols as f64 * (parts_in as f64 / parts.count as f64).sqrt()) as usize
        };
        let start = |part| {
            if self.below == 0 { width(part) } else { self.cols - width(parts.count - part) }
        };
        start(part)..start(part + 1)
    }

    /// The rows of a column that may be touched.
    #[inline]
    pub(super) fn rows_of(&self, col: usize) -> Range<usize> {
        let end = col.saturating_add(self.below).saturating_add(1).min(self.rows);
        col.saturating_sub(self.above).min(end)..end
    }

    /// Those rows and their stored elements, if they are neighbours in memory.
    #[inline]
    pub(super) fn column(&self, col: usize) -> Option<(Range<usize>, &'a [Cell<T>])> {
        let (rows, (down, across)) = (self.rows_of(col), self.strides());
        if col >= self.cols || down != 1 || (self.row_major && !self.is_dense()) {
            return None;
        }
        let line = col as isize * across;
        let start = match self.storage {
            _ if rows.is_empty() => return Some((rows, &[])),
            Storage::Dense => line + rows.start as isize,
            Storage::Band => line + (self.above + rows.start - col) as isize,
            Storage::Packed if self.below == 0 => (col * (col + 1) / 2) as isize,
            Storage::Packed => (col * (2 * self.rows + 1 - col) / 2) as isize,
        };
        // SAFETY: they are the operand's elements.
        let cells = unsafe { slice::from_raw_parts(self.first().offset(start).cast(), rows.len()) };
        Some((rows, cells))
    }

    /// The same for an operand that nothing writes while the result is used.
    #[inline]
    pub(super) fn line(&self, col: usize) -> Option<(Range<usize>, &'a [T])> {
        // SAFETY: a job writes only its outputs, and one that it also reads like this only afterwards.
        let values = |cells: &[Cell<T>]| unsafe {
            slice::from_raw_parts(cells.as_ptr().cast(), cells.len())
        };
        self.column(col).map(|(rows, cells)| (rows, values(cells)))
    }

    /// What is stored, for faer.
    pub(super) fn raw(&self) -> faer::Matrix<T> {
        let (row_stride, col_stride) = self.strides();
        faer::Matrix { ptr: self.first(), rows: self.rows, cols: self.cols, row_stride, col_stride }
    }

    /// Its first column as it is stored, for faer.
    pub(super) fn raw_vector(&self) -> faer::Vector<T> {
        faer::Vector { ptr: self.first(), len: self.rows, stride: self.strides().0 }
    }

    #[inline(always)]
    fn first(&self) -> *mut T {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl<T: Field> Matrix<'_, T> {
    /// The element that a dense matrix stands for.
    #[inline(always)]
    pub(super) fn get(&self, row: usize, col: usize) -> T {
        self.at(row, col).get().conj_if(self.conj)
    }

    /// The elements of a vector.
    pub(super) fn values(self) -> impl ExactSizeIterator<Item = T> {
        (0..self.rows).map(move |row| self.get(row, 0))
    }
}
