//! A dense matrix on the host.

use std::ops::{Add, Index, IndexMut, Mul, Neg};

use anyhow::{Context, Result};
use enq::bytemuck::Zeroable;
use num_complex::Complex64;

/// A matrix stored column by column, with no gaps.
#[derive(Clone, Debug, PartialEq)]
pub struct Dense<T> {
    rows: usize,
    cols: usize,
    values: Vec<T>,
}

impl<T: Value> Dense<T> {
    /// A matrix of zeros. Its pages take memory only once they are written, so a short file that
    /// claims a large size costs little.
    pub fn zeros(rows: usize, cols: usize) -> Result<Self> {
        let values = (rows.checked_mul(cols).and_then(|len| enq::fallible::zeros(len).ok()))
            .with_context(|| format!("a {rows} x {cols} matrix is too large for the host"))?;
        Ok(Self { rows, cols, values })
    }

    pub fn from_fn(rows: usize, cols: usize, value: impl Fn(usize, usize) -> T) -> Result<Self> {
        let mut matrix = Self::zeros(rows, cols)?;
        for col in 0..cols {
            for row in 0..rows {
                matrix[(row, col)] = value(row, col);
            }
        }
        Ok(matrix)
    }

    /// The matrix whose columns are the runs of `rows` elements in `values`.
    pub fn from_columns(rows: usize, values: Vec<T>) -> Self {
        let cols = values.len() / rows;
        Self { rows, cols, values }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn cols(&self) -> usize {
        self.cols
    }

    pub fn values(&self) -> &[T] {
        &self.values
    }

    pub fn column(&self, col: usize) -> &[T] {
        &self.values[col * self.rows..][..self.rows]
    }

    pub fn is_finite(&self) -> bool {
        self.values.iter().all(|value| value.is_finite())
    }

    /// The first place, on or below the diagonal, where a square matrix differs from its adjoint.
    pub fn first_asymmetry(&self) -> Option<(usize, usize)> {
        (0..self.cols)
            .flat_map(|col| (col..self.rows).map(move |row| (row, col)))
            .find(|&(row, col)| self[(row, col)] != self[(col, row)].conj())
    }
}

impl<T> Index<(usize, usize)> for Dense<T> {
    type Output = T;

    fn index(&self, (row, col): (usize, usize)) -> &T {
        &self.values[col * self.rows + row]
    }
}

impl<T> IndexMut<(usize, usize)> for Dense<T> {
    fn index_mut(&mut self, (row, col): (usize, usize)) -> &mut T {
        &mut self.values[col * self.rows + row]
    }
}

/// An element in double precision, real or complex.
pub trait Value:
    Copy + Zeroable + PartialEq + Add<Output = Self> + Mul<Output = Self> + Neg<Output = Self>
{
    const COMPLEX: bool;

    /// Makes an element from its parts. A real type drops `im`.
    fn new(re: f64, im: f64) -> Self;
    fn re(self) -> f64;
    fn im(self) -> f64;
    fn abs(self) -> f64;

    fn real(re: f64) -> Self {
        Self::new(re, 0.0)
    }

    fn conj(self) -> Self {
        Self::new(self.re(), -self.im())
    }

    fn is_zero(self) -> bool {
        self == Self::real(0.0)
    }

    fn is_finite(self) -> bool {
        self.re().is_finite() && self.im().is_finite()
    }
}

impl Value for f64 {
    const COMPLEX: bool = false;

    fn new(re: f64, _: f64) -> Self {
        re
    }

    fn re(self) -> f64 {
        self
    }

    fn im(self) -> f64 {
        0.0
    }

    fn abs(self) -> f64 {
        f64::abs(self)
    }
}

impl Value for Complex64 {
    const COMPLEX: bool = true;

    fn new(re: f64, im: f64) -> Self {
        Self { re, im }
    }

    fn re(self) -> f64 {
        self.re
    }

    fn im(self) -> f64 {
        self.im
    }

    fn abs(self) -> f64 {
        self.norm()
    }
}
