//! The steps of `sytrd` that the BLAS do not have. Each is one work-group.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::Ptr;

use super::arithmetic::{largest_part, minus_product, shifted};
use super::reflector::{reflector, shift_for, vector_element};
use super::{GROUP, launch};
use crate::Uplo;
use crate::step::{Encoder, Operand};

/// `column` is the diagonal's element, and `len` more below it or, if `upper`, above. Their reflector is
/// written there and to `v`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn reflect_column<T: ComplexField>(
    g: Group,
    column: Ptr<T>,
    len: i64,
    upper: bool,
    v: Ptr<T>,
    d: Ptr<T::Part>,
    e: Ptr<T::Part>,
    tau: Ptr<T>,
) {
    let own = g.local_id(0) as i64;
    // The reflector's part of the column starts at `first`, and its head is next to the diagonal.
    let (diagonal, first, head) = if upper { (len, 0, len - 1) } else { (0, 1, 0) };
    if own == 0 {
        let real = column[diagonal].re();
        d[0] = real;
        column[diagonal] = T::from_real(real);
    }
    if len == 0 {
        return;
    }
    let (alpha, mut tail, mut squares) = (column[first + head], 0.0 as T::Part, 0.0 as T::Part);
    for i in (own..len).step_by(GROUP) {
        if i != head {
            tail = tail.max(largest_part(column[first + i]));
        }
    }
    let tail = g.reduce(tail, Max);
    let shift = shift_for(alpha, tail);
    for i in (own..len).step_by(GROUP) {
        if i != head {
            squares += shifted(column[first + i], shift).norm_sqr();
        }
    }
    let h = reflector(alpha, tail > 0.0 as T::Part, g.reduce(squares, Sum), shift);
    for i in (own..len).step_by(GROUP) {
        let element = vector_element(&h, column[first + i]);
        v[i] = if i == head { T::ONE } else { element };
        column[first + i] = if i == head { h.beta } else { element };
    }
    if own == 0 {
        e[0] = h.beta.re();
        tau[0] = h.tau;
    }
}

/// Makes one reflector of `sytrd` from the stored part of a `column`, which includes the diagonal's
/// element. `v` has the length of the rest. The others have one element; but `e` and `tau` none if `v` is empty.
pub(crate) fn reflect(
    encoder: Encoder<'_>,
    ty: ElementType,
    uplo: Uplo,
    [column, v, d, e, tau]: [Operand<'_>; 5],
) -> Result<()> {
    let (len, upper) = (v.dims.rows, Value(uplo == Uplo::Upper));
    let args = (column.written, len, upper, [v, d, e, tau].map(|operand| operand.written));
    // SAFETY: these are its parameters, and it keeps to the lengths above.
    unsafe { launch(encoder, instance!(reflect_column, ty), 1, args) }
}

/// `w ← tau·w − ½·|tau|²·(vᴴ·w)·v`
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn symmetrize_update<T: ComplexField>(
    g: Group,
    w: Ptr<T>,
    len: i64,
    v: Ptr<T>,
    tau: Ptr<T>,
) {
    let (own, tau) = (g.local_id(0) as i64, tau[0]);
    // vᴴ·A·v is real.
    let mut negated_form = T::ZERO;
    for i in (own..len).step_by(GROUP) {
        negated_form = minus_product(negated_form, w[i], v[i].conj());
    }
    let weight = g.reduce(negated_form.re(), Sum) * tau.norm_sqr() * 0.5 as T::Part;
    for i in (own..len).step_by(GROUP) {
        w[i] = minus_product(v[i].scale(weight), w[i], -tau);
    }
}

/// Turns `w = A·v` into the vector with which `A − v·wᴴ − w·vᴴ` is `A` reflected from both sides, by the
/// reflector of `v` and `tau`.
pub(crate) fn symmetrize(
    encoder: Encoder<'_>,
    ty: ElementType,
    [w, v, tau]: [Operand<'_>; 3],
) -> Result<()> {
    // SAFETY: these are its parameters. The vectors are equally long, and `tau` has an element.
    unsafe {
        launch(
            encoder,
            instance!(symmetrize_update, ty),
            1,
            (w.written, w.dims.rows, v.read, tau.read),
        )
    }
}
