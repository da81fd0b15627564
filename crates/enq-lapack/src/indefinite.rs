//! Bunch and Kaufman's factorization, with LAPACK's choice of pivots and its storage.
//!
//! No GPU library has it for complex Hermitian matrices, and cuSOLVER's is wrong after a zero pivot.
//! faer's has no complex symmetric form, and its strategies either exchange rows in ways that LAPACK
//! cannot store, or lose accuracy.

use enq_core::{Matrix, MatrixMut, Result, ViewMut};
use enq_kit::ElementType;
use num_complex::{Complex32, Complex64};

use crate::host::{Entry, StridedMatrix};
use crate::step::{Dims, Encoder, Modes};
use crate::{Scalar, Uplo};

/// The columns that are factored before the rest is updated, or one more to end on a whole block.
const PANEL: usize = 48;

/// Enqueues a host task that, unless `info` is 0, factors `original` into `a` and sets `info`. Only
/// then are the matrices copied to the host. Without an original, `a` is factored in place.
pub(crate) fn in_host_task<T: Scalar>(
    encoder: Encoder<'_>,
    Modes { uplo, hermitian, .. }: Modes,
    original: Option<Matrix<'_, T>>,
    a: MatrixMut<'_, T>,
    pivots: ViewMut<'_, i32>,
    info: ViewMut<'_, i32>,
) -> Result<()> {
    let args = (original, a, pivots);
    encoder.q.host_task_if(
        info,
        |info| info[0] != 0,
        args,
        move |info, (original, mut a, pivots)| {
            if let Some(original) = original {
                let n = pivots.len();
                let places = (0..n).flat_map(|j| (0..n).map(move |i| (i, j)));
                places.for_each(|place| a[place] = original[place]);
            }
            let (address, dims) = (a.as_raw().as_mut_ptr().cast(), Dims::of_matrix(a.shape(), 0));
            let run = match T::TYPE {
                ElementType::F32 => on_host::<f32>,
                ElementType::F64 => on_host::<f64>,
                ElementType::C32 => on_host::<Complex32>,
                _ => on_host::<Complex64>,
            };
            // SAFETY: the task may write the matrix, whose elements have that type.
            info[0] = unsafe { run(uplo, hermitian, (address, dims), pivots) };
            Ok(())
        },
    )
}

/// Factors the matrix at `address`, and returns `info`. A build with the CPU's backend has faer's products for the
/// updates, on all cores.
///
/// # Safety
/// - As for [`StridedMatrix::new`], for writing.
unsafe fn on_host<
    #[cfg(feature = "cpu")] T: crate::cpu::Number,
    #[cfg(not(feature = "cpu"))] T: Entry,
>(
    uplo: Uplo,
    hermitian: bool,
    (address, dims): (*mut u8, Dims),
    pivots: &mut [i32],
) -> i32 {
    // SAFETY: the caller's promise.
    in_triangle(uplo, unsafe { StridedMatrix::<T>::new(address, dims) }, pivots, |a, pivots| {
        #[cfg(feature = "cpu")]
        enq_cpu::on_compute_pool(|| factor(a, pivots, hermitian, crate::cpu::update));
        #[cfg(not(feature = "cpu"))]
        factor(a, pivots, hermitian, update_in_loops);
    })
}

/// Factors the triangle `uplo` of `a` with `lower`, which gets it as a packed lower triangle.
/// Returns `info`.
pub(crate) fn in_triangle<T: Entry>(
    uplo: Uplo,
    a: StridedMatrix<T>,
    pivots: &mut [i32],
    lower: impl FnOnce(&mut [T], &mut [i32]),
) -> i32 {
    let (a, n) = (a.flipped_to_lower(uplo), pivots.len());
    let mut values = a.lower_to_vec(T::zero());
    lower(&mut values, pivots);
    a.set_lower(&values);
    let is_zero = |&k: &usize| pivots[k] > 0 && values[k + k * n].is_zero();
    let info = (0..n).find(is_zero).map_or(0, |k| k as i32 + 1);
    if uplo == Uplo::Lower {
        return info;
    }
    let mirrored = |row: i32| row.signum() * (n as i32 - (row.abs() - 1));
    pivots.reverse();
    pivots.iter_mut().for_each(|pivot| *pivot = mirrored(*pivot));
    mirrored(info)
}

/// Subtracts `L·Wᴴ`, or `L·Wᵀ`, from the lower triangle of `rest`. All three are packed columns of
/// `n` rows, of which those before the first column of `rest` take no part.
pub(crate) type Update<T> = fn(n: usize, l: &[T], w: &[T], hermitian: bool, rest: &mut [T]);

#[cfg(not(feature = "cpu"))]
fn update_in_loops<T: Entry>(n: usize, l: &[T], w: &[T], hermitian: bool, rest: &mut [T]) {
    for (j, column) in (n - rest.len() / n..).zip(rest.chunks_exact_mut(n)) {
        subtract_panel(n, l, w, hermitian, j, &mut column[j..]);
    }
}

/// Subtracts the last rows of column `j` of that product.
fn subtract_panel<T: Entry>(n: usize, l: &[T], w: &[T], hermitian: bool, j: usize, from: &mut [T]) {
    for (l, w) in l.chunks_exact(n).zip(w.chunks_exact(n)) {
        let (l, factor) = (&l[n - from.len()..], if hermitian { w[j].conj() } else { w[j] });
        from.iter_mut().zip(l).for_each(|(to, &value)| *to = *to - value * factor);
    }
}

/// Factors the lower triangle of the packed `a`, which is Hermitian or else symmetric.
pub(crate) fn factor<T: Entry>(
    a: &mut [T],
    pivots: &mut [i32],
    hermitian: bool,
    update: Update<T>,
) {
    let n = pivots.len();
    let mut panel = Panel { a, w: vec![T::zero(); n * n.min(PANEL + 1)], n, start: 0, hermitian };
    while panel.start < n {
        let (start, mut k, mut exchanges) = (panel.start, panel.start, Vec::new());
        while k < n.min(start + PANEL) {
            let (width, other) = panel.choose_pivot(k);
            let last = k + width - 1;
            exchange(panel.a, n, start, (last, other), |value| mirror(value, hermitian));
            panel.w.chunks_exact_mut(n).for_each(|column| column.swap(last, other));
            panel.store(k, width);
            pivots[k..=last].fill(if width == 1 { other as i32 + 1 } else { -(other as i32 + 1) });
            exchanges.push((k, last, other));
            k += width;
        }
        let (l, rest) = panel.a[start * n..].split_at_mut((k - start) * n);
        if !rest.is_empty() {
            update(n, l, &panel.w[..l.len()], hermitian, rest);
        }
        // LAPACK applies no exchange to the columns before its own.
        for (k, last, other) in exchanges.into_iter().rev() {
            l.chunks_exact_mut(n).take(k - start).for_each(|column| column.swap(last, other));
        }
        panel.start = k;
    }
}

/// The columns from `start` on that have been factored, whose update the rest still lacks.
struct Panel<'a, T> {
    a: &'a mut [T],
    /// Those columns of `L·D`, and then the candidates for the next.
    w: Vec<T>,
    n: usize,
    start: usize,
    hermitian: bool,
}

impl<T: Entry> Panel<'_, T> {
    /// The order of the block of `D` at `k`, and the row to exchange with its last. Leaves the
    /// block's columns in `w`.
    fn choose_pivot(&mut self, k: usize) -> (usize, usize) {
        // This threshold bounds the growth of the elements least.
        let whole = |count: usize| (0..count).fold(T::zero(), |sum, _| sum + T::one());
        let alpha = ((whole(1) + whole(17).sqrt()) / whole(8)).re();
        let (diagonal, row, in_column) = self.candidate(k, k, k);
        if row == k || diagonal >= alpha * in_column {
            return (1, k);
        }
        let (other_diagonal, _, in_row) = self.candidate(k, row, k + 1);
        if diagonal >= alpha * in_column * (in_column / in_row) {
            (1, k)
        } else if other_diagonal >= alpha * in_row {
            let first = (k - self.start) * self.n;
            self.w.copy_within(first + self.n..first + 2 * self.n, first);
            (1, row)
        } else {
            (2, row)
        }
    }

    /// Brings column `j` up to date from row `k` on, in the place in `w` of column `to`. Gives the
    /// size of its diagonal element, and the row and the size of its largest other one.
    fn candidate(&mut self, k: usize, j: usize, to: usize) -> (T::Real, usize, T::Real) {
        let Self { ref a, n, start, hermitian, .. } = *self;
        let (w, column) = self.w.split_at_mut((to - start) * n);
        (k..j).for_each(|i| column[i] = mirror(a[j + i * n], hermitian));
        column[j..n].copy_from_slice(&a[j * n..][j..n]);
        subtract_panel(n, &a[start * n..k * n], w, hermitian, j, &mut column[k..n]);
        if hermitian {
            column[j] = column[j].re().into();
        }
        let size = |i: usize| column[i].l1_norm();
        let larger = |best: (usize, _), i| if size(i) > best.1 { (i, size(i)) } else { best };
        let (row, largest) = (k..n).filter(|&i| i != j).fold((j, T::zero().re()), larger);
        (size(j), row, largest)
    }

    /// Turns the block's columns in `w` into those of `D` and `L`.
    fn store(&mut self, k: usize, width: usize) {
        let (n, w) = (self.n, &self.w[(k - self.start) * self.n..]);
        let (first, second) = self.a[k * n..].split_at_mut(n);
        first[k..].copy_from_slice(&w[k..n]);
        if width == 1 && !w[k].is_zero() {
            first[k + 1..].iter_mut().for_each(|value| *value = divide(*value, w[k]));
        } else if width == 2 {
            // Each row times the block's inverse, in ratios to its large off-diagonal element.
            let (below, above) = (w[k + 1], mirror(w[k + 1], self.hermitian));
            let (top, bottom) = (divide(w[k], below), divide(w[n + k + 1], above));
            let scale = top * bottom - T::one();
            second[k + 1] = w[n + k + 1];
            for i in k + 2..n {
                let (x, y) = (divide(w[i], below), divide(w[n + i], above));
                (first[i], second[i]) = ((bottom * x - y) / scale, (top * y - x) / scale);
            }
        }
    }
}

/// The element across the diagonal.
fn mirror<T: Entry>(value: T, hermitian: bool) -> T {
    if hermitian { value.conj() } else { value }
}

/// Exchanges the rows and columns `p <= r` of the part that starts at `k`.
fn exchange<T: Entry>(
    a: &mut [T],
    n: usize,
    k: usize,
    (p, r): (usize, usize),
    mirror: impl Fn(T) -> T,
) {
    if p == r {
        return;
    }
    (k..p).for_each(|j| a.swap(p + j * n, r + j * n));
    (r + 1..n).for_each(|i| a.swap(i + p * n, i + r * n));
    for i in p + 1..r {
        (a[i + p * n], a[r + i * n]) = (mirror(a[r + i * n]), mirror(a[i + p * n]));
    }
    a[r + p * n] = mirror(a[r + p * n]);
    a.swap(p + p * n, r + r * n);
}

/// `x / y`, without squaring `y`.
fn divide<T: Entry>(x: T, y: T) -> T {
    let shrink: T = (T::one().re() / y.l1_norm()).into();
    x * shrink / (y * shrink)
}
