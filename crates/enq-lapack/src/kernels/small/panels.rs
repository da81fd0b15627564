//! `geqrf` and `orgqr` for batches of matrices that pass through local memory a few columns at a time.
//!
//! A vendor's library takes such matrices one after another, and cuBLAS's batched `geqrf` is slower still.

use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::tiles::{self, Literal, Specialization};
use enq_kit::kernel::{Ptr, ptr};

use super::frame::{self, FLAGS};
use super::lines::{Block, at, below, column, packed_block};
use super::qr::{Reflectors, apply, factor};
use super::team::each_element;
use super::{GROUP, MOST_GROUPS};
use crate::small::task::FORWARD;
use crate::step::{Args, Dims, Encoder, Job, Step};

/// Copies the rows from `top` on of `cols` columns, which start at `first`, into `panel` or else out of it.
#[device_fn]
fn transfer<T: ComplexField, const IS_LOAD: bool>(
    g: Group,
    first: Ptr<T>,
    d: &Dims,
    top: i32,
    cols: i32,
    panel: Block,
) {
    let memory = tiles::memory::<T>(g);
    // A sub-group takes a column.
    #[unroll(1)]
    for j in (g.local_id(0) as i32 / 32..cols).step_by(GROUP / 32) {
        #[unroll(4)]
        for i in (top + g.local_id(0) as i32 % 32..d.rows as i32).step_by(32) {
            if IS_LOAD {
                memory[at(panel, i, j)] = first[i as i64 + j as i64 * d.across];
            } else {
                first[i as i64 + j as i64 * d.across] = memory[at(panel, i, j)];
            }
        }
    }
}

/// A group takes one column-major matrix, which has `reflectors`. Each panel of `width` columns meets the reflectors
/// of those before it. With [`FORWARD`] it is then factored, and otherwise it is a panel of `Q`.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn panelled_qr<T: ComplexField>(
    g: Group,
    all: Ptr<T>,
    d: Dims,
    read: Ptr<T>,
    written: Ptr<T>,
    reflectors: i32,
    width: i32,
) {
    let (memory, m, n, item) =
        (tiles::memory::<T>(g), d.rows as i32, d.cols as i32, g.group_id(0) as i64);
    let is_forward = const { Literal::<FLAGS> } as u32 == FORWARD;
    let a = ptr::offset(all, item * d.stride);
    let taus =
        ptr::offset(if ptr::is_null(read) { written } else { read }, item * reflectors as i64);
    let (own, earlier) = (packed_block(0, m), packed_block(width * (m | 1), m));
    let (own_taus, own_index) = (packed_block(2 * width * (m | 1), width), g.local_id(0) as i32);
    let panels = (n + width - 1) / width;
    #[unroll(1)]
    for turn in 0..panels {
        let start = width * if is_forward { turn } else { panels - 1 - turn };
        let (cols, first) = (width.min(n - start), ptr::offset(a, start as i64 * d.across));
        if const { Literal::<FLAGS> } as u32 == FORWARD {
            transfer::<T, true>(g, first, &d, 0, cols, own);
        } else {
            each_element(g, m, cols, |i, j| {
                memory[at(own, i, j)] = if i == start + j { T::ONE } else { T::ZERO }
            });
        }
        let end = reflectors.min(if is_forward { start } else { start + cols });
        let steps = (end + width - 1) / width;
        #[unroll(1)]
        for step in 0..steps {
            let top = width * if is_forward { step } else { steps - 1 - step };
            let count = width.min(end - top);
            transfer::<T, true>(g, ptr::offset(a, top as i64 * d.across), &d, top, count, earlier);
            if own_index < count {
                memory[at(own_taus, own_index, 0)] = taus[top + own_index];
            }
            g.barrier();
            let q = Reflectors {
                qr: below(earlier, top),
                taus: column(own_taus, 0),
                rows: m - top,
                is_forward,
                conjugates_vectors: false,
                conjugates_taus: is_forward,
            };
            apply(g, memory, q, count, below(own, top), cols, false);
        }
        g.barrier();
        if const { Literal::<FLAGS> } as u32 == FORWARD {
            factor(g, memory, below(own, start), column(own_taus, 0), (m - start).max(0), cols);
            if own_index < cols.min(m - start) {
                taus[start + own_index] = memory[at(own_taus, own_index, 0)];
            }
        }
        transfer::<T, false>(g, first, &d, 0, cols, own);
        g.barrier();
    }
}

/// The columns of a panel and the local memory for them, if this kernel runs the job faster than a loop would.
pub(crate) fn plan(encoder: Encoder<'_>, job: &Job) -> Option<(usize, usize)> {
    let [rows, cols, count] =
        [job.dims[0].rows, job.dims[0].cols, job.dims[0].count].map(|n| n as usize);
    // These are the microseconds of the vendor's function and of the kernel, as measured on an H100.
    let each_in_loop = match job.step {
        Step::Geqrf => 50 + 3 * rows.min(cols),
        Step::Orgqr => 100 + cols / 2,
        _ => return None,
    };
    let side_by_side = rows.saturating_mul(cols).saturating_mul(rows.min(cols)) / 4096;
    let most = (encoder.q.device().info().launch_limits?.local_bytes as usize).min(100 << 10);
    let bytes = |width: usize| (2 * (rows | 1) + 1) * width * job.ty.size();
    let width = [16, 8, 4].into_iter().find(|&width| bytes(width) <= most)?;
    let is_faster = side_by_side < count.min(256) * each_in_loop;
    (is_faster && (2..=MOST_GROUPS).contains(&count)).then(|| (width, bytes(width)))
}

/// The kernel for a step, with its constants.
pub(in super::super) fn specialize(
    step: Step,
    ty: ElementType,
) -> (enq_kernel::Kernel, Specialization) {
    let numbers =
        frame::numbers(GROUP, if step == Step::Geqrf { FORWARD } else { 0 }, (0, 0), false);
    (instance!(panelled_qr, ty), Specialization::new(GROUP, 1, numbers))
}

/// Enqueues a step, with what [`plan`] has given for it.
pub(crate) fn submit(
    encoder: Encoder<'_>,
    (Value(job), [_, read, ..], [a, written, ..]): Args<'_>,
    (width, local_bytes): (usize, usize),
) -> Result<()> {
    let ((kernel, specialization), d) = (specialize(job.step, job.ty), job.dims[0]);
    let loaded =
        specialization.load(encoder.q.device(), kernel)?.with_local_bytes(local_bytes as u32);
    let args = (a, Value(d), read, written, job.dims[1].rows as i32, width as i32);
    // SAFETY: these are its parameters. The matrices are column-major, and `geqrf` may write its `tau`.
    unsafe { loaded.launch(encoder.q, d.count as usize, args) }
}
