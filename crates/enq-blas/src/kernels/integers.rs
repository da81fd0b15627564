//! Products of bytes: small ones whole, and the steps before and after a vendor's product of signed bytes,
//! which has no offsets and no factors.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::{LoadedKernel, ptr};

use super::operands::{Coefficient, Matrix, Place, Shape, at, moved, place_of, wide_value_of};
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::formulas::scaled_sum;
use crate::problem::{Operand, Problem};

/// The kernels of both steps.
#[derive(Clone, Copy)]
pub(crate) struct IntegerSteps {
    pack: LoadedKernel,
    finish: LoadedKernel,
}

impl IntegerSteps {
    pub(crate) fn load(encoder: &Encoder<'_>) -> Result<Self> {
        let pack = encoder.load(Kernel::PackBytes)?;
        Ok(Self { pack, finish: encoder.load(Kernel::FinishIntegers)? })
    }

    /// A temporary with `x` as signed bytes, then a column of ones, and zeros around them up to
    /// multiples of `alignment`, which is one of 4. The ones give a product the sums that offsets need.
    pub(crate) fn pack(
        self,
        encoder: &mut Encoder<'_>,
        x: Operand,
        count: usize,
        alignment: usize,
    ) -> Result<Operand> {
        let sizes = [x.rows.max(1), x.cols + 1].map(|size| size.next_multiple_of(alignment));
        let to = encoder.temporary(ElementType::I8, [sizes[0], sizes[1], count])?;
        let args = (x.elements(), x.shape(), Value(shift(x) as u8), to.elements(), to.shape());
        // SAFETY: these are its parameters, and each column of `to` is whole, aligned words.
        unsafe { encoder.launch(self.pack, (to.len() / 4).div_ceil(GROUP), args) }?;
        Ok(to)
    }

    /// Completes `p` from `sums`. That has the products of the packed operands side by side, one for each
    /// part of the inner dimension, and each is `width` columns wide.
    pub(crate) fn finish(
        self,
        encoder: &mut Encoder<'_>,
        p: &Problem,
        sums: Operand,
        width: usize,
    ) -> Result<()> {
        let offsets = [p.offsets[0] - shift(p.a), p.offsets[1] - shift(p.b)].map(i64::from);
        let sizes = [sums.cols, width, p.b.rows];
        let factors = (p.alpha.coefficient(), p.beta.coefficient());
        let output = (p.c.elements(), p.c.shape(), Value(p.c.ty == ElementType::F32));
        let args = (sums.elements(), Value(sizes), Value(offsets), factors, p.d.elements(), output);
        // SAFETY: these are its parameters. Each product has a row and a column more than `c`, whose sizes
        // any `d` has.
        unsafe { encoder.launch(self.finish, p.c.len().div_ceil(GROUP), args) }
    }
}

impl Encoder<'_> {
    /// A product of bytes as one launch. `None` unless that beats the steps around a vendor's product.
    pub(super) fn multiply_bytes(&mut self, p: &Problem) -> Option<Result<()>> {
        let (depth, len) = (p.a.cols, p.c.len());
        if depth > 8 && (depth > 128 || len.saturating_mul(depth) > 1 << 23) {
            return None;
        }
        let [of_a, of_b] = p.offsets;
        let (a, b, c, d, offsets) = match p.c.row_major {
            true => (p.b.t(), p.a.t(), p.c.t(), p.d.t(), [of_b, of_a]),
            false => (p.a, p.b, p.c, p.d, p.offsets),
        };
        let bytes = |x: Operand, offset: i32| [128 - shift(x), 128 - shift(x) + offset];
        let inputs = (
            a.elements(),
            b.elements(),
            depth as u32,
            Value([bytes(a, offsets[0]), bytes(b, offsets[1])]),
        );
        let output = (c.elements(), c.shape(), Value(c.ty == ElementType::F32));
        let args = (inputs, p.alpha.coefficient(), p.beta.coefficient(), d.elements(), output);
        // SAFETY: these are its parameters. It keeps to the sizes of `c`, which any `d` has, and to that depth.
        Some(
            self.load(Kernel::ProductOfBytes)
                .and_then(|kernel| unsafe { self.launch(kernel, len.div_ceil(GROUP), args) }),
        )
    }
}

/// What packing takes off each element of `x`.
fn shift(x: Operand) -> i32 {
    if x.ty == ElementType::U8 { 128 } else { 0 }
}

/// A work-item writes four bytes of a column at once.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_pack_bytes(
    g: Group,
    x: Matrix,
    of_x: Shape,
    shift: u8,
    to: Matrix,
    of_to: Shape,
) {
    let words = of_to.rows / 4;
    for index in (g.global_id(0)..words * of_to.cols * of_to.count).step_by(g.global_size(0)) {
        let mut first = place_of(index, words, of_to.cols);
        first.row *= 4;
        let mut word = 0_u32;
        #[unroll]
        for i in 0..4_usize {
            let place = moved(first, i, 0);
            if place.row < of_x.rows && place.col <= of_x.cols {
                let byte = if place.col == of_x.cols { 1 } else { at::<u8>(&x, place)[0] - shift };
                word |= (byte as u32) << (8 * i);
            }
        }
        ptr::cast::<u8, u32>(at::<u8>(&to, first))[0] = word;
    }
}

/// `sizes` are the columns of `sums`, those of each of its products, and the inner dimension. In each
/// product, the sums of rows and of columns lie just beyond the sizes of `c`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_finish_integers(
    g: Group,
    sums: Matrix,
    sizes: [usize; 3],
    offsets: [i64; 2],
    alpha: Coefficient,
    beta: Coefficient,
    d: Matrix,
    c: Matrix,
    shape: Shape,
    is_float: bool,
) {
    let ([all_cols, width, inner], [of_a, of_b]) = (sizes, offsets);
    let (alpha, beta) = (wide_value_of(&alpha), wide_value_of(&beta));
    for index in (g.global_id(0)..shape.rows * shape.cols * shape.count).step_by(g.global_size(0)) {
        let place = place_of(index, shape.rows, shape.cols);
        let Place { row, col, item } = place;
        let mut product = of_a * of_b * inner as i64;
        #[unroll(1)]
        for left in (0..all_cols).step_by(width) {
            let own = at::<i32>(&sums, Place { row, col: left + col, item })[0];
            let of_row = at::<i32>(&sums, Place { row, col: left + shape.cols, item })[0];
            let of_col = at::<i32>(&sums, Place { row: shape.rows, col: left + col, item })[0];
            product += own as i64 - of_b * of_row as i64 - of_a * of_col as i64;
        }
        store([alpha, beta], &d, &c, is_float, place, product);
    }
}

/// Makes an element of `c` from its exact `product`.
#[device_fn]
fn store(factors: [f64; 2], d: &Matrix, c: &Matrix, is_float: bool, place: Place, product: i64) {
    let [alpha, beta] = factors;
    let (as_float, as_integer) = (at::<f32>(c, place), at::<i32>(c, place));
    let old = match (beta == 0.0, is_float) {
        (true, _) => 0.0,
        (false, true) => as_float[0] as f64,
        (false, false) => as_integer[0] as f64,
    };
    let offset = if d.is_present { at::<i32>(d, place)[0] } else { 0 };
    let result = scaled_sum(alpha, product as f64, beta, old) + offset as f64;
    if is_float {
        as_float[0] = result as f32;
    } else {
        as_integer[0] = result.round_ties_even() as i32;
    }
}

/// The whole of a product with short sums, an element to a work-item. Each operand's `bytes` are what to
/// flip in a byte to make it unsigned, and what to take off it then.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_product_of_bytes(
    g: Group,
    a: Matrix,
    b: Matrix,
    depth: u32,
    bytes: [[i32; 2]; 2],
    alpha: Coefficient,
    beta: Coefficient,
    d: Matrix,
    c: Matrix,
    shape: Shape,
    is_float: bool,
) {
    let factors = [wide_value_of(&alpha), wide_value_of(&beta)];
    for index in (g.global_id(0)..shape.rows * shape.cols * shape.count).step_by(g.global_size(0)) {
        let place = place_of(index, shape.rows, shape.cols);
        let row = at::<u8>(&a, Place { row: place.row, col: 0, item: place.item });
        let (column, mut product) =
            (at::<u8>(&b, Place { row: 0, col: place.col, item: place.item }), 0_i32);
        #[unroll(4)]
        for term in 0..depth as i64 {
            let (x, y) = (row[term * a.across] as i32, column[term * b.down] as i32);
            product += ((x ^ bytes[0][0]) - bytes[0][1]) * ((y ^ bytes[1][0]) - bytes[1][1]);
        }
        store(factors, &d, &c, is_float, place, product as i64);
    }
}
