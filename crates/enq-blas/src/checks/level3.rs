//! Level 3 in the four classic types, and `gemmt`.

use enq_conformance::Case;
use enq_conformance::operators::Checked;

use super::dense::{Dense, Number, ONE, ZERO};
use super::forms::{Form, Many, in_form, unless_unread};
use super::rig::{Rig, Stored, list};
use super::structure::{Half, Storage, agree, with_stray_diagonal};
use super::{DIAGS, LAYOUTS, OPS, SIDES, sizes};
use crate::{self as blas, Op, Side};

pub(super) const CASES: &[Case] = list!("blas", for_each_type:
    gemm_matches_plain_loops, symm_and_hemm_match_plain_loops, syrk_matches_plain_loops,
    other_updates_of_a_triangle_match_plain_loops, trmm_matches_plain_loops, trsm_solves_its_system;
    once: gemmt_of_a_large_triangle_matches_plain_loops);

/// Sizes `[n, _, k]` for which a GPU updates a triangle through a general product.
const LONG: [usize; 3] = [17, 0, 390];

/// Random matrices that have these sizes after `op` is applied.
pub(super) fn before<T: Number>(
    rig: &mut Rig<T>,
    name: &'static str,
    (form, op, [rows, cols]): (Form, Op, [usize; 2]),
    items: &[Dense],
) -> Checked<Many<T>> {
    let sizes = if op == Op::NoTrans { [rows, cols] } else { [cols, rows] };
    Many::of_matrices(rig, name, (form, sizes), &form.each(|i| items[i].op(op)))
}

fn in_any_layout<T: Number>(rig: &mut Rig<T>, name: &'static str, a: &Dense) -> Checked<Stored<T>> {
    let layout = LAYOUTS[rig.rng.usize(..2)];
    rig.matrix(name, a, layout)
}

fn applied(side: Side, a: &Dense, b: &Dense) -> Dense {
    if side == Side::Left { a.times(b) } else { b.times(a) }
}

fn gemm_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    // The last size is large enough for several threads.
    let large = [[3, 70, 0], [67, 35, 5], [33, 2, 130], [110, 105, 101]];
    rig.sweep("[m, n, k]", sizes(360, &large), |rig, size @ [m, n, k]| {
        let (form, op_a, op_b) = (Form::draw(rig, size), rig.pick("op_a", &OPS), rig.pick("op_b", &OPS));
        let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
        let [a, b, c] = [(m, k), (k, n), (m, n)].map(|(rows, cols)| form.each(|_| rig.random(rows, cols)));
        let (left, right) = (before(rig, "a", (form, op_a, [m, k]), &a)?, before(rig, "b", (form, op_b, [k, n]), &b)?);
        let mut outputs = Many::of_matrices(rig, "c", (form, [m, n]), &form.each(|i| unless_unread(&c[i], &beta)))?;
        in_form!(rig, form, [gemm gemm_batch gemm_group] plain(op_a), plain(op_b), plain(alpha.arg()),
            matrix(left), matrix(right), plain(beta.arg()), matrix_mut(outputs));
        outputs.holds(rig, &form.each(|i| a[i].times(&b[i]).combined(alpha.value, beta.value, &c[i])), k)
    })
}

fn symm_and_hemm_match_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep(
        "[m, n, _]",
        sizes(168, &[[67, 35, 0], [35, 67, 0], [131, 130, 0], [130, 131, 0]]),
        |rig, [m, n, _]| {
            let (half, side) = (Half::draw(rig, &[Storage::Dense]), rig.pick("side", &SIDES));
            let (hermitian, order) =
                (rig.pick("Hermitian", &[false, true]), if side == Side::Left { m } else { n });
            let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
            let (a, b, c) =
                (half.self_adjoint(rig, order, hermitian), rig.random(m, n), rig.random(m, n));
            let square =
                half.store(rig, "a", &if hermitian { with_stray_diagonal(&a) } else { a.clone() })?;
            let (other, mut output) =
                (in_any_layout(rig, "b", &b)?, in_any_layout(rig, "c", &unless_unread(&c, &beta))?);
            let routine = if hermitian { blas::hemm } else { blas::symm };
            routine(
                &rig.q,
                side,
                half.uplo,
                alpha.arg(),
                &square.matrix()?,
                &other.matrix()?,
                beta.arg(),
                &mut output.matrix_mut()?,
            )?;
            agree::<T>(
                "c",
                &output.read(&rig.q)?,
                &applied(side, &a, &b).combined(alpha.value, beta.value, &c),
                order,
            )
        },
    )
}

fn syrk_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("[n, _, k]", sizes(120, &[[67, 0, 35], [35, 0, 67], LONG, LONG, LONG, LONG]), |rig, size @ [n, _, k]| {
        let (form, op, half) = (Form::draw(rig, size), rig.pick("op", &OPS), Half::draw(rig, &[Storage::Dense]));
        let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
        let [a, c] = [k, n].map(|cols| form.each(|_| rig.random(n, cols)));
        let inputs = before(rig, "a", (form, op, [n, k]), &a)?;
        let old = form.each(|i| half.array::<T>(&unless_unread(&c[i], &beta)));
        let mut outputs = Many::of_matrices(rig, "c", (form, [n, n]), &old)?;
        in_form!(rig, form, [syrk syrk_batch syrk_group]
            plain(half.uplo), plain(op), plain(alpha.arg()), matrix(inputs), plain(beta.arg()), matrix_mut(outputs));
        let want = |i: usize| a[i].times(&a[i].op(Op::Trans)).combined(alpha.value, beta.value, &c[i]);
        outputs.holds(rig, &form.each(|i| half.array::<T>(&want(i))), k)
    })
}

fn other_updates_of_a_triangle_match_plain_loops<T: Number<Real: Number>>(
    rig: &mut Rig<T>,
) -> Checked {
    rig.sweep(
        "[n, _, k]",
        sizes(480, &[[67, 0, 35], [35, 0, 67], LONG, LONG, LONG, LONG, LONG].repeat(4)),
        |rig, [n, _, k]| {
            let routine = rig.pick("routine", &["herk", "syr2k", "her2k", "gemmt"]);
            updates_a_triangle(rig, routine, n, k)
        },
    )
}

/// On a GPU, a triangle of this size is computed in several parts.
fn gemmt_of_a_large_triangle_matches_plain_loops(target: &enq_conformance::Target) -> Checked {
    Rig::<f32>::run(target, |rig| {
        let trials = if rig.q.device().has_host_memory() { 1 } else { 5 };
        rig.sweep("trial", 0..trials, |rig, _| updates_a_triangle(rig, "gemmt", 1030, 2))
    })
}

fn updates_a_triangle<T: Number<Real: Number>>(
    rig: &mut Rig<T>,
    routine: &str,
    n: usize,
    k: usize,
) -> Checked {
    let (half, op, op_b) =
        (Half::draw(rig, &[Storage::Dense]), rig.pick("op", &OPS), rig.pick("op_b", &OPS));
    let (alpha, real_alpha, hermitian) =
        (rig.any_factor("alpha")?, rig.real_factor("real alpha")?, routine.starts_with('h'));
    let (beta, real_beta) = (rig.any_factor("beta")?, rig.real_factor("real beta")?);
    let (a, b, c) = (rig.random(n, k), rig.random(n, k), half.self_adjoint(rig, n, hermitian));
    let old = if hermitian { unless_unread(&c, &real_beta) } else { unless_unread(&c, &beta) };
    let second = if routine == "gemmt" { b.op(Op::Trans).op(op_b) } else { b.op(op) };
    let (first, second, mut output) = (
        in_any_layout(rig, "a", &a.op(op))?,
        in_any_layout(rig, "b", &second)?,
        half.store(rig, "c", &old)?,
    );
    let (q, uplo, first, second, to) =
        (&rig.q, half.uplo, &first.matrix()?, &second.matrix()?, &mut output.matrix_mut()?);
    let (factor, transpose) = (alpha.value, if hermitian { Op::ConjTrans } else { Op::Trans });
    // The factors of a product and of its transpose.
    let (other, factors) = match routine {
        "herk" => blas::herk(q, uplo, op, real_alpha.arg(), first, real_beta.arg(), to)
            .map(|()| (&a, [real_alpha.value, ZERO])),
        "her2k" => blas::her2k(q, uplo, op, alpha.arg(), first, second, real_beta.arg(), to)
            .map(|()| (&b, [factor, factor.conj()])),
        "syr2k" => blas::syr2k(q, uplo, op, alpha.arg(), first, second, beta.arg(), to)
            .map(|()| (&b, [factor; 2])),
        _ => blas::gemmt(q, uplo, op, op_b, alpha.arg(), first, second, beta.arg(), to)
            .map(|()| (&b, [factor, ZERO])),
    }?;
    let product = a.times(&other.op(transpose));
    let terms = product.combined(factors[0], factors[1], &product.op(transpose));
    let want = terms.combined(ONE, if hermitian { real_beta.value } else { beta.value }, &c);
    agree::<T>("c", &output.read(q)?, &half.array::<T>(&want), 2 * k)
}

fn trmm_matches_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("[m, n, _]", sizes(216, &[[67, 35, 0], [35, 67, 0]]), |rig, [m, n, _]| {
        let (half, side, op) =
            (Half::draw(rig, &[Storage::Dense]), rig.pick("side", &SIDES), rig.pick("op", &OPS));
        let (order, alpha, b) =
            (if side == Side::Left { m } else { n }, rig.any_factor("alpha")?, rig.random(m, n));
        let (diag, [a, stored]) = half.triangle(rig, order, None);
        let (triangle, mut output) = (half.store(rig, "a", &stored)?, in_any_layout(rig, "b", &b)?);
        blas::trmm(
            &rig.q,
            side,
            half.uplo,
            op,
            diag,
            alpha.arg(),
            &triangle.matrix()?,
            &mut output.matrix_mut()?,
        )?;
        agree::<T>(
            "b",
            &output.read(&rig.q)?,
            &applied(side, &a.op(op), &b).combined(alpha.value, ZERO, &b),
            order,
        )
    })
}

fn trsm_solves_its_system<T: Number>(rig: &mut Rig<T>) -> Checked {
    rig.sweep("[m, n, _]", sizes(360, &[[37, 20, 0], [20, 37, 0], [5, 70, 0], [70, 5, 0], [130, 70, 0]]), |rig, size @ [m, n, _]| {
        let (form, half) = (Form::draw(rig, size), Half::draw(rig, &[Storage::Dense]));
        let (side, op, diag) = (rig.pick("side", &SIDES), rig.pick("op", &OPS), rig.pick("diag", &DIAGS));
        let (order, alpha) = (if side == Side::Left { m } else { n }, rig.any_factor("alpha")?);
        let a: Vec<_> = (0..form.count()).map(|_| half.triangle(rig, order, Some(diag)).1).collect();
        let x = form.each(|_| rig.random(m, n));
        let triangles = Many::of_matrices(rig, "a", (form, [order; 2]), &form.each(|i| half.array::<T>(&a[i][1])))?;
        let mut outputs = Many::of_matrices(rig, "b", (form, [m, n]), &form.each(|i| applied(side, &a[i][0].op(op), &x[i])))?;
        in_form!(rig, form, [trsm trsm_batch trsm_group] plain(side), plain(half.uplo), plain(op), plain(diag),
            plain(alpha.arg()), matrix(triangles), matrix_mut(outputs));
        outputs.holds(rig, &form.each(|i| x[i].combined(alpha.value, ZERO, &x[i])), order)
    })
}
