//! QR factors of many small matrices, for which a vendor's batched function can be wrong.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;

use super::arithmetic::{largest_part, minus_product, shifted};
use super::launch;
use super::reflector::{reflector, shift_for, vector_element};
use crate::step::{Args, Dims, Encoder};

const GROUP: usize = 64;
/// The most rows and columns of a matrix.
const LARGEST: usize = 512;

/// A group takes one column-major matrix.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn batched_geqrf<T: ComplexField>(g: Group, a: Ptr<T>, d: Dims, taus: Ptr<T>) {
    // What each column loses of the reflector's vector.
    let weights = g.local::<T, LARGEST>();
    let (own, m, n) = (g.local_id(0) as i64, d.rows, d.cols);
    for item in (g.group_id(0) as i64..d.count).step_by(g.group_count(0)) {
        for j in 0..m.min(n) {
            // Each work-item finds the same reflector, which takes no longer than its own column's sum below.
            let v = item * d.stride + j * d.across;
            let (head, mut tail, mut squares) = (a[v + j], 0.0 as T::Part, 0.0 as T::Part);
            for i in j + 1..m {
                tail = tail.max(largest_part(a[v + i]));
            }
            let shift = shift_for(head, tail);
            for i in j + 1..m {
                squares += shifted(a[v + i], shift).norm_sqr();
            }
            let h = reflector(head, tail > 0.0 as T::Part, squares, shift);
            g.barrier();
            #[unroll(1)]
            for i in (j + 1 + own..m).step_by(GROUP) {
                a[v + i] = vector_element(&h, a[v + i]);
            }
            if own == 0 {
                a[v + j] = h.beta;
                taus[item * m.min(n) + j] = h.tau;
            }
            g.barrier();
            #[unroll(1)]
            for k in (j + 1 + own..n).step_by(GROUP) {
                let column = item * d.stride + k * d.across;
                let mut negated_sum = -a[column + j];
                for i in j + 1..m {
                    negated_sum = minus_product(negated_sum, a[column + i], a[v + i].conj());
                }
                weights[k] = minus_product(T::ZERO, negated_sum, h.tau.conj());
            }
            g.barrier();
            #[unroll(1)]
            for i in (j + own..m).step_by(GROUP) {
                let element = if i == j { T::ONE } else { a[v + i] };
                for k in j + 1..n {
                    let offset = item * d.stride + k * d.across + i;
                    a[offset] = minus_product(a[offset], element, weights[k]);
                }
            }
            g.barrier();
        }
    }
}

/// `geqrf` for a batch of many small matrices.
pub(crate) fn geqrf(encoder: Encoder<'_>, (Value(job), _, [a, tau, ..]): Args<'_>) -> Result<()> {
    let d = job.dims[0];
    // SAFETY: these are its parameters, and the matrices are column-major and small enough.
    unsafe { launch(encoder, instance!(batched_geqrf, job.ty), d.count, (a, Value(d), tau)) }
}
