//! The products that a GPU runs as enq's own kernels: small ones, and thin ones.
//!
//! Each is a single product, so these also run on a GPU that has no vendor's library.

use enq_conformance::operators::{Checked, all, ensure, has_dependent_launch};
use enq_conformance::{Case, Target, skip};
use enq_core::Path;
use enq_core::prelude::*;

use super::dense::{Dense, NAN, Number, ZERO};
use super::forms::{Form, unless_unread};
use super::mixed::products_of;
use super::rig::{Rig, Stored, list};
use super::{LAYOUTS, OPS};
use crate::Op::NoTrans;
use crate::{self as blas, Op, bf16, f16};

pub(super) const CASES: &[Case] = list!("blas", for_each_type:
    own_products_match_plain_loops;
    once: own_products_of_16_bit_floats_are_exact_on_integers,
    own_products_have_the_same_bits_at_any_alignment,
    own_products_load_early_only_what_nothing_ahead_writes, own_products_are_merged_if_independent);

/// Sizes `[m, n, k]` that end inside a tile, fill one, and take several turns through local memory.
const SMALL: [[usize; 3]; 6] =
    [[3, 9, 0], [1, 1, 1], [16, 16, 16], [17, 33, 5], [9, 20, 64], [20, 9, 131]];

/// Thin ones, with whole packs and without: teams of every size, several turns, and several passes.
const THIN: [[usize; 3]; 12] = [
    [5, 1, 0],
    [72, 1, 8],
    [19, 1, 37],
    [1, 24, 200],
    [16, 1, 1600],
    [8, 1, 8400],
    [3, 1, 2100],
    [2064, 1, 16],
    [24, 3, 320],
    [8, 8, 2400],
    [5, 40, 328],
    [13, 6, 301],
];

/// Puts a matrix on the device that is `a` after `op`. Most are aligned and have no gaps, as packs need.
fn before<T: Number>(
    rig: &mut Rig<T>,
    name: &'static str,
    a: &Dense,
    op: Op,
) -> Checked<Stored<T>> {
    let (a, layout) = (a.op(op), rig.pick(name, &LAYOUTS));
    match rig.pick("aligned", &[true, true, false]) {
        true => Stored::new(&rig.q, name, &a, 4, MatrixShape::new(a.rows, a.cols, layout), false),
        false => rig.matrix(name, &a, layout),
    }
}

fn own_products_match_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let thin = if T::IS_COMPLEX { &THIN[..4] } else { &THIN };
    rig.sweep("[m, n, k]", [&SMALL, thin].concat().repeat(6), |rig, [m, n, k]| {
        let (op_a, op_b) = (rig.pick("op_a", &OPS), rig.pick("op_b", &OPS));
        let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
        let (a, b, c) = (rig.random(m, k), rig.random(k, n), rig.random(m, n));
        let want = a.times(&b).combined(alpha.value, beta.value, &c);
        // A GPU's kernel leaves out a product whose factor is 0.
        let is_unread = alpha.value == ZERO && !rig.q.device().has_host_memory();
        let a = if is_unread && k <= 64 && m <= 64 { Dense::filled(m, k, NAN) } else { a };
        let (a, c) = (before(rig, "a", &a, op_a)?, unless_unread(&c, &beta));
        let (alpha, beta, q) = (alpha.arg(), beta.arg(), &rig.q.clone());
        let output = if n == 1 && rig.pick("gemv", &[false, true]) {
            let (x, mut y) = (rig.any_vector("x", &b)?, rig.any_vector("y", &c)?);
            blas::gemv(q, op_a, alpha, &a.matrix()?, &x.vector()?, beta, &mut y.vector_mut()?)?;
            y
        } else {
            let (b, mut c) = (before(rig, "b", &b, op_b)?, before(rig, "c", &c, NoTrans)?);
            let (a, b) = (a.matrix()?, b.matrix()?);
            blas::gemm(q, op_a, op_b, alpha, &a, &b, beta, &mut c.matrix_mut()?)?;
            c
        };
        rig.close("the product", &output.read(q)?, &want, (k as f64).sqrt())
    })
}

fn own_products_of_16_bit_floats_are_exact_on_integers(target: &Target) -> Checked {
    let (sizes, single) = (&THIN.repeat(4), |_: &mut Rig<f32>, _| Form::Single);
    all([
        Rig::run(target, |rig| products_of::<f16, f16, f32>(rig, sizes, single)),
        Rig::run(target, |rig| products_of::<f16, f32, f32>(rig, sizes, single)),
        Rig::run(target, |rig| products_of::<bf16, bf16, f32>(rig, sizes, single)),
    ])
}

/// A misaligned operand is loaded element by element, which must not change the order of a sum.
fn own_products_have_the_same_bits_at_any_alignment(target: &Target) -> Checked {
    if target.device().has_host_memory() {
        return Err(skip("the device has no kernels for products"));
    }
    Rig::<f32>::run(target, |rig| {
        rig.sweep("the layout", LAYOUTS, |rig, layout| {
            let (m, k, q) = (24, 1400, rig.q.clone());
            let (a, x) = (rig.random(m, k), rig.random(k, 1));
            let product = |offset| -> Checked<Vec<f32>> {
                let a = Stored::new(&q, "a", &a, offset, MatrixShape::new(m, k, layout), false)?;
                let x = Stored::new(&q, "x", &x, 0, MatrixShape::row_major(k, 1), false)?;
                let mut y = q.zeros(m)?;
                blas::gemv(&q, NoTrans, 1.0, &a.matrix()?, &x.vector()?, 0.0, &mut y)?;
                Ok(q.download(&y)?.wait()?)
            };
            ensure!(product(0)? == product(1)?, "the sums differ");
            Ok(())
        })
    })
}

/// A queue that plans as it would in a program, and only inside `batch`.
fn planning_queue(target: &Target) -> enq_core::Result<Queue> {
    let path = if target.device().info().native_commands { Path::Native } else { Path::HostTask };
    let options = target.options().path(path).eager_capture(false);
    target.queue_with_options(options.synchronous(false).fuse(true))
}

/// A chain of products in a batch. In one variant, the weights of its last product are written by the
/// kernel just ahead, and in another by one that is ahead of two products that load early.
fn own_products_load_early_only_what_nothing_ahead_writes(target: &Target) -> Checked {
    const N: usize = 16;
    Rig::<f32>::run(target, |rig| {
        let variants = LAYOUTS.map(|layout| [(layout, None), (layout, Some(2)), (layout, Some(0))]);
        rig.sweep(
            "(layout, the step that is followed by the write)",
            variants.concat(),
            |rig, (layout, written_after)| {
                let q = planning_queue(target)?;
                let shape = MatrixShape::new(N, N, layout);
                let quarter = |a: Dense| a.map(|_, _, value| value / 4.0);
                let (fixed, mut last) = (quarter(rig.random(N, N)), quarter(rig.random(N, N)));
                let (source, start) = (quarter(rig.random(N * N, N)), rig.random(N, 1));
                let place =
                    |a: &Dense, shape| Stored::<f32>::new(&q, "an operand", a, 0, shape, false);
                let (on_fixed, mut on_last) = (place(&fixed, shape)?, place(&last, shape)?);
                let on_source = place(&source, MatrixShape::new(N * N, N, layout))?;
                let column = MatrixShape::row_major(N, 1);
                let (mut x, mut y) = (place(&start, column)?, place(&start, column)?);
                for round in 0..6 {
                    // Each round starts from a new vector, so that weights of an earlier round would show.
                    let mut want = rig.random(N, 1);
                    q.write(
                        &mut x.view_mut()?,
                        &Vec::from_iter(want.values.iter().map(|z| z.re as f32)),
                    )?;
                    q.batch(|q| {
                        for step in 0..4 {
                            let a = if step == 3 { &on_last } else { &on_fixed };
                            blas::gemv(
                                q,
                                NoTrans,
                                1.0,
                                &a.matrix()?,
                                &x.vector()?,
                                0.0,
                                &mut y.vector_mut()?,
                            )?;
                            std::mem::swap(&mut x, &mut y);
                            if written_after == Some(step) {
                                let (a, mut weights) = (on_source.matrix()?, on_last.view_mut()?);
                                blas::gemv(q, NoTrans, 1.0, &a, &x.vector()?, 0.0, &mut weights)?;
                            }
                        }
                        Ok(())
                    })?;
                    for step in 0..4 {
                        want = if step == 3 { &last } else { &fixed }.times(&want);
                        if written_after == Some(step) {
                            let (weights, (down, across)) = (source.times(&want), shape.strides());
                            last = last.map(|i, j, _| weights.values[i * down + j * across]);
                        }
                    }
                    rig.close(&format!("round {round}"), &x.read(&q)?, &want, 4.0)?;
                    q.wait_for_compilation()?;
                }
                let report = q.batch_report();
                let overlaps = has_dependent_launch(target) && q.device().info().graphs;
                ensure!(
                    !overlaps || report.rewrites.early_loads > 0,
                    "nothing was loaded early: {report}"
                );
                Ok(())
            },
        )
    })
}

/// Products of different sizes share a launch, for a small shape and for both kinds of thin ones.
fn own_products_are_merged_if_independent(target: &Target) -> Checked {
    Rig::<f32>::run(target, |rig| {
        let kinds = [(20, Layout::ColMajor), (1, Layout::ColMajor), (1, Layout::RowMajor)];
        rig.sweep("(n, layout)", kinds, |rig, (n, layout)| {
            let (q, mut products) = (planning_queue(target)?, Vec::new());
            for m in [8, 40, 17, 24] {
                let (a, b) = (rig.random(m, 32), rig.random(32, n));
                let place = |a: &Dense| {
                    let shape = MatrixShape::new(a.rows, a.cols, layout);
                    Stored::<f32>::new(&q, "an operand", a, 0, shape, false)
                };
                let c = place(&Dense::filled(m, n, NAN))?;
                products.push((place(&a)?, place(&b)?, c, a.times(&b)));
            }
            for round in 1..=6_u8 {
                q.batch(|q| {
                    for (a, b, c, _) in &mut products {
                        let (a, b, mut c) = (a.matrix()?, b.matrix()?, c.matrix_mut()?);
                        blas::gemm(q, NoTrans, NoTrans, f32::from(round), &a, &b, 0.0, &mut c)?;
                    }
                    Ok(())
                })?;
                for (.., c, product) in &products {
                    let want = product.map(|_, _, value| value * f64::from(round));
                    rig.close(&format!("round {round}"), &c.read(&q)?, &want, 6.0)?;
                }
                q.wait_for_compilation()?;
            }
            let report = q.batch_report();
            ensure!(
                !q.device().info().graphs || report.rewrites.merged > 0,
                "none merged: {report}"
            );
            Ok(())
        })
    })
}
