//! Level 2.

use enq_conformance::operators::{Checked, all};
use enq_conformance::{Case, Target};

use super::dense::{Number, ONE, ZERO};
use super::forms::{Form, Many, in_form, unless_unread};
use super::rig::{Rig, list};
use super::structure::{Half, Storage, agree, band, with_stray_diagonal};
use super::{LAYOUTS, OPS, sizes};
use crate::{self as blas, Op, Scalar};

pub(super) const CASES: &[Case] = list!("blas", for_each_type:
    gemv_matches_plain_loops, gbmv_matches_plain_loops, hermitian_products_match_plain_loops,
    triangular_products_and_solves_match_plain_loops, general_updates_match_plain_loops,
    hermitian_updates_match_plain_loops, own_products_with_a_triangle_match_plain_loops;
    once: a_large_gemv_matches_plain_loops, symmetric_products_and_updates_match_plain_loops);

const STORAGES: [Storage; 8] = {
    use Storage::*;
    [Dense, Dense, Packed, Packed, Band(0), Band(2), Band(2), Band(30)]
};

fn gemv_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let large = [[70, 0, 0], [35, 67, 0], [130, 17, 0]].repeat(3);
    rig.sweep("[len of y, len of x, _]", sizes(120, &large), |rig, size @ [m, n, _]| {
        let (form, op) = (Form::draw(rig, size), rig.pick("op", &OPS));
        let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
        let [a, x, y] = [(m, n), (n, 1), (m, 1)].map(|(rows, cols)| form.each(|_| rig.random(rows, cols)));
        let stored = if op == Op::NoTrans { [m, n] } else { [n, m] };
        let matrices = Many::of_matrices(rig, "a", (form, stored), &form.each(|i| a[i].op(op)))?;
        let inputs = Many::of_vectors(rig, "x", (form, n), &x)?;
        let mut outputs = Many::of_vectors(rig, "y", (form, m), &form.each(|i| unless_unread(&y[i], &beta)))?;
        in_form!(rig, form, [gemv gemv_batch gemv_group]
            plain(op), plain(alpha.arg()), matrix(matrices), vector(inputs), plain(beta.arg()), vector_mut(outputs));
        outputs.holds(rig, &form.each(|i| a[i].times(&x[i]).combined(alpha.value, beta.value, &y[i])), n)
    })
}

/// The CPU splits a product of this size between threads, in blocks of columns. The last block is a
/// partial one.
fn a_large_gemv_matches_plain_loops(target: &Target) -> Checked {
    Rig::<f64>::run(target, |rig| {
        let (a, x, y) = (rig.random(1021, 1029), rig.random(1029, 1), rig.random(1021, 1));
        let (matrix, input, mut output) =
            (rig.col_major("a", &a)?, rig.vector("x", &x, -2)?, rig.vector("y", &y, 3)?);
        blas::gemv(
            &rig.q,
            Op::NoTrans,
            0.5,
            &matrix.matrix()?,
            &input.vector()?,
            -2.0,
            &mut output.vector_mut()?,
        )?;
        agree::<f64>(
            "y",
            &output.read(&rig.q)?,
            &a.times(&x).combined(ONE * 0.5, ONE * -2.0, &y),
            a.cols,
        )
    })
}

fn gbmv_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep(
        "[rows, columns, _]",
        sizes(48, &[[70, 90, 0], [90, 70, 0]].repeat(6)),
        |rig, [m, n, _]| {
            let (op, layout) = (rig.pick("op", &OPS), rig.pick("layout", &LAYOUTS));
            let [kl, ku] = ["kl", "ku"].map(|name| rig.pick(name, &[0, 1, 2, 30]));
            let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
            let a = rig
                .random(m, n)
                .map(|i, j, value| if i <= j + kl && j <= i + ku { value } else { ZERO });
            let (matrix, a) = (rig.matrix("a", &band(&a, layout, [kl, ku]), layout)?, a.op(op));
            let (x, y) = (rig.random(a.cols, 1), rig.random(a.rows, 1));
            let (input, mut output) =
                (rig.any_vector("x", &x)?, rig.any_vector("y", &unless_unread(&y, &beta))?);
            blas::gbmv(
                &rig.q,
                op,
                kl,
                ku,
                alpha.arg(),
                &matrix.matrix()?,
                &input.vector()?,
                beta.arg(),
                &mut output.vector_mut()?,
            )?;
            agree::<T>(
                "y",
                &output.read(&rig.q)?,
                &a.times(&x).combined(alpha.value, beta.value, &y),
                a.cols,
            )
        },
    )
}

/// The checks of the routines for Hermitian matrices, or of those for real symmetric ones.
macro_rules! self_adjoint {
    ($products:ident $updates:ident [$($bounds:tt)*] $mv:ident $bmv:ident $pmv:ident $r:ident $pr:ident $r2:ident $pr2:ident) => {
        fn $products<T: $($bounds)*>(rig: &mut Rig<T>, sizes: Vec<[usize; 3]>, storages: &[Storage]) -> Checked {
            rig.sweep("[n, _, _]", sizes, |rig, [n, ..]| {
                let half @ Half { storage, layout, uplo } = Half::draw(rig, storages);
                let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
                let (a, x, y) = (half.self_adjoint(rig, n, true), rig.random(n, 1), rig.random(n, 1));
                let mut matrix = half.store(rig, "a", &with_stray_diagonal(&a))?;
                let (input, mut output) = (rig.any_vector("x", &x)?, rig.any_vector("y", &unless_unread(&y, &beta))?);
                let (q, from, to) = (&rig.q, &input.vector()?, &mut output.vector_mut()?);
                match storage {
                    Storage::Dense => blas::$mv(q, uplo, alpha.arg(), &matrix.matrix()?, from, beta.arg(), to),
                    Storage::Band(_) => blas::$bmv(q, uplo, alpha.arg(), &matrix.matrix()?, from, beta.arg(), to),
                    Storage::Packed => blas::$pmv(q, layout, uplo, alpha.arg(), &matrix.view_mut()?, from, beta.arg(), to),
                }?;
                agree::<T>("y", &output.read(q)?, &a.times(&x).combined(alpha.value, beta.value, &y), n)
            })
        }

        fn $updates<T: $($bounds)*>(rig: &mut Rig<T>) -> Checked {
            rig.sweep("[n, _, _]", sizes(72, &[[70, 0, 0]].repeat(8)), |rig, [n, ..]| {
                let half @ Half { storage, layout, uplo } = Half::draw(rig, &[Storage::Dense, Storage::Packed]);
                let (rank, real, alpha) = (rig.pick("rank", &[1, 2]), rig.real_factor("real alpha")?, rig.any_factor("alpha")?);
                let (a, x, y) = (half.self_adjoint(rig, n, true), rig.random(n, 1), rig.random(n, 1));
                let (mut matrix, first, second) = (half.store(rig, "a", &a)?, rig.any_vector("x", &x)?, rig.any_vector("y", &y)?);
                let (q, first, second) = (&rig.q, &first.vector()?, &second.vector()?);
                match (rank, storage) {
                    (1, Storage::Dense) => blas::$r(q, uplo, real.arg(), first, &mut matrix.matrix_mut()?),
                    (1, _) => blas::$pr(q, layout, uplo, real.arg(), first, &mut matrix.view_mut()?),
                    (_, Storage::Dense) => blas::$r2(q, uplo, alpha.arg(), first, second, &mut matrix.matrix_mut()?),
                    _ => blas::$pr2(q, layout, uplo, alpha.arg(), first, second, &mut matrix.view_mut()?),
                }?;
                let (factor, other) = if rank == 1 { (real.value / 2.0, &x) } else { (alpha.value, &y) };
                let term = x.times(&other.op(Op::ConjTrans));
                let want = term.combined(factor, factor.conj(), &term.op(Op::ConjTrans)).combined(ONE, ONE, &a);
                agree::<T>("a", &matrix.read(q)?, &half.array::<T>(&want), 2)
            })
        }
    };
}

self_adjoint!(hermitian_products hermitian_updates_match_plain_loops
    [Number<Real: Number>] hemv hbmv hpmv her hpr her2 hpr2);
self_adjoint!(symmetric_products symmetric_updates [Number + Scalar<Real = T>] symv sbmv spmv syr spr syr2 spr2);

fn hermitian_products_match_plain_loops<T: Number<Real: Number>>(rig: &mut Rig<T>) -> Checked {
    hermitian_products(rig, sizes(72, &[[70, 0, 0]].repeat(12)), &STORAGES)
}

/// These need no vendor's library. The orders take one tile, fill it, and take three.
fn own_products_with_a_triangle_match_plain_loops<T: Number<Real: Number>>(
    rig: &mut Rig<T>,
) -> Checked {
    let orders = [1, 19, 64, 131, 131].map(|n| [n, 0, 0]).repeat(2);
    hermitian_products(rig, orders.clone(), &STORAGES[..4])?;
    triangular(rig, orders, &STORAGES[..4], &[false])
}

fn symmetric_products_and_updates_match_plain_loops(target: &Target) -> Checked {
    fn of<T: Number + Scalar<Real = T>>(rig: &mut Rig<T>) -> Checked {
        let general = updates(rig, Op::Trans, |q, alpha, x, y, a| blas::ger(q, alpha, x, y, a));
        let products = symmetric_products(rig, sizes(72, &[[70, 0, 0]].repeat(12)), &STORAGES);
        all([products, symmetric_updates(rig), general])
    }
    all([Rig::<f32>::run(target, of), Rig::<f64>::run(target, of)])
}

fn triangular_products_and_solves_match_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    triangular(rig, sizes(360, &[[70, 0, 0]].repeat(24)), &STORAGES, &[false, true])
}

fn triangular<T: Number>(
    rig: &mut Rig<T>,
    sizes: Vec<[usize; 3]>,
    storages: &[Storage],
    solves: &[bool],
) -> Checked {
    rig.sweep("[n, _, _]", sizes, |rig, [n, ..]| {
        let half @ Half { storage, layout, uplo } = Half::draw(rig, storages);
        let (op, solves) = (rig.pick("op", &OPS), rig.pick("solves", solves));
        let ((diag, [a, stored]), x) = (half.triangle(rig, n, None), rig.random(n, 1));
        let product = a.op(op).times(&x);
        let (before, after) = if solves { (&product, &x) } else { (&x, &product) };
        let (mut matrix, mut vector) =
            (half.store(rig, "a", &stored)?, rig.any_vector("x", before)?);
        let (q, to) = (&rig.q, &mut vector.vector_mut()?);
        match (storage, solves) {
            (Storage::Dense, false) => blas::trmv(q, uplo, op, diag, &matrix.matrix()?, to),
            (Storage::Dense, true) => blas::trsv(q, uplo, op, diag, &matrix.matrix()?, to),
            (Storage::Band(_), false) => blas::tbmv(q, uplo, op, diag, &matrix.matrix()?, to),
            (Storage::Band(_), true) => blas::tbsv(q, uplo, op, diag, &matrix.matrix()?, to),
            (Storage::Packed, false) => {
                blas::tpmv(q, layout, uplo, op, diag, &matrix.view_mut()?, to)
            }
            (Storage::Packed, true) => {
                blas::tpsv(q, layout, uplo, op, diag, &matrix.view_mut()?, to)
            }
        }?;
        agree::<T>("x", &vector.read(q)?, after, n)
    })
}

type Update<T> = fn(
    &enq_core::Queue,
    enq_core::ScalarArg<'_, T>,
    &enq_core::Vector<'_, T>,
    &enq_core::Vector<'_, T>,
    &mut enq_core::MatrixMut<'_, T>,
) -> enq_core::Result<()>;

fn general_updates_match_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    all([
        updates(rig, Op::Trans, |q, alpha, x, y, a| blas::geru(q, alpha, x, y, a)),
        updates(rig, Op::ConjTrans, |q, alpha, x, y, a| blas::gerc(q, alpha, x, y, a)),
    ])
}

/// `update` adds `alpha·x·op(y)`.
fn updates<T: Number>(rig: &mut Rig<T>, op: Op, update: Update<T>) -> Checked {
    rig.sweep("[m, n, _]", sizes(24, &[[70, 35, 0]].repeat(4)), |rig, [m, n, _]| {
        let (alpha, layout) = (rig.any_factor("alpha")?, rig.pick("layout", &LAYOUTS));
        let (a, x, y) = (rig.random(m, n), rig.random(m, 1), rig.random(n, 1));
        let (mut matrix, first, second) =
            (rig.matrix("a", &a, layout)?, rig.any_vector("x", &x)?, rig.any_vector("y", &y)?);
        update(
            &rig.q,
            alpha.arg(),
            &first.vector()?,
            &second.vector()?,
            &mut matrix.matrix_mut()?,
        )?;
        let want = x.times(&y.op(op)).combined(alpha.value, ONE, &a);
        agree::<T>(&format!("a, with {op:?} of y"), &matrix.read(&rig.q)?, &want, 1)
    })
}
