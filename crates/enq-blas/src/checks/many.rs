//! Batches of many small matrices, which a GPU runs as kernels for their sizes, and groups of unequal items.
//!
//! Every batch has a matrix with a NaN, a huge one and a tiny one, none of which may harm its neighbours.

use enq_conformance::operators::{Checked, all, holds_each, pairs};
use enq_conformance::{Case, Target};
use enq_core::prelude::*;

use super::dense::{Dense, NAN, Number, ONE, ZERO};
use super::forms::{Form, Many, unless_unread};
use super::level3::before;
use super::mixed::products_of;
use super::rig::{Rig, Stored, list, within};
use super::structure::{Half, Storage};
use super::{DIAGS, LAYOUTS, OPS, SIDES};
use crate::problem::MANY;
use crate::{self as blas, Complex64, Op, Side, bf16, f16};

pub(super) const CASES: &[Case] = list!("blas", for_each_type:
    many_small_products_match_plain_loops, many_small_solves_match_plain_loops,
    many_small_transposes_match_plain_loops, unequal_items_match_plain_loops;
    once: many_small_products_of_16_bit_floats_are_exact, items_at_equal_distances_may_come_in_any_order);

/// The last work-group is not full.
const FORM: Form = Form::Strided(MANY + 5);
/// The items whose first input has a NaN, is huge, and is tiny.
const ODD: [usize; 3] = [1, 3, MANY + 3];

/// Whether the device has a vendor's library, and compiles and runs kernels quickly.
fn is_real_gpu(target: &Target) -> bool {
    !target.device().has_host_memory() && target.device().info().architecture != "fake"
}

/// Sizes `[m, n, k]`. Each compiles a kernel, so only a real GPU gets more than one.
fn sizes<T: Number>(rig: &mut Rig<T>) -> Vec<[usize; 3]> {
    let usual =
        [[3, 3, 3], [8, 8, 8], [4, 1, 4], [32, 32, 32], [16, 16, 16], [31, 1, 29], [1, 7, 2]];
    let drawn = [(); 5].map(|()| [(); 3].map(|()| rig.rng.usize(1..=32)));
    let few = if T::IS_COMPLEX { [[5, 2, 7], [4, 4, 4]] } else { [[3, 6, 5], [8, 1, 4]] };
    if is_real_gpu(&rig.target) {
        [&usual[..], &drawn].concat()
    } else {
        vec![few[size_of::<T::Real>() / 8]]
    }
}

/// What the first input of an item is scaled by. It is a power of two whose square `T` cannot hold.
fn scale<T: Number>(item: usize) -> Complex64 {
    let huge = (T::RANGE.1.log2() * 0.75).round().exp2();
    ODD.iter()
        .position(|&odd| odd == item)
        .map_or(ONE, |which| [NAN, huge.into(), huge.recip().into()][which])
}

fn scaled(a: &Dense, factor: Complex64) -> Dense {
    a.map(|_, _, value| value * factor.re)
}

/// A strided batch of inputs that are `items` after `op`. If it `is_shared`, all are the first.
fn inputs<T: Number>(
    rig: &mut Rig<T>,
    op: Op,
    items: &[Dense],
    is_shared: bool,
) -> Checked<Many<T>> {
    if !is_shared {
        return before(rig, "an input", (FORM, op, [items[0].rows, items[0].cols]), items);
    }
    let item = items[0].op(op);
    let shape = MatrixShape::new(item.rows, item.cols, rig.pick("shared", &LAYOUTS));
    Ok(Many::of_items(vec![Stored::of_batch(
        &rig.q,
        "an input",
        &[item],
        0,
        shape.with_batch(FORM.count(), 0),
    )?]))
}

/// Fails unless each item of `output` is `want` of its index, within `terms` roundings of its largest element
/// and of `floor`. The item with a NaN is left out.
fn holds<T: Number>(
    rig: &Rig<T>,
    output: &Many<T>,
    terms: usize,
    floor: f64,
    want: impl Fn(usize) -> Dense,
) -> Checked {
    let got = output.stored[0].read(&rig.q)?.values;
    all(got.chunks(got.len() / FORM.count()).enumerate().filter(|(item, _)| *item != ODD[0]).map(
        |(item, got)| {
            let want = want(item);
            let largest = want
                .values
                .iter()
                .map(|value| value.l1_norm())
                .fold(floor * scale::<T>(item).re, f64::max);
            let limit = 4.0 * (terms + 4) as f64 * T::EPSILON * largest;
            within(&format!("item {item}"), &Dense { values: got.into(), ..want }, &want, limit)
        },
    ))
}

fn many_small_products_match_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let sizes = sizes(rig);
    rig.sweep("[m, n, k]", sizes, |rig, [m, n, k]| {
        let (op_a, op_b) = (rig.pick("op_a", &OPS), rig.pick("op_b", &OPS));
        let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
        let is_shared = rig.pick("one b", &[false, false, true]);
        let a = FORM.each(|item| scaled(&rig.random(m, k), scale::<T>(item)));
        let [b, c] = [k, m].map(|rows| FORM.each(|_| rig.random(rows, n)));
        let c = FORM.each(|item| scaled(&c[item], scale::<T>(item)));
        let (left, right) = (inputs(rig, op_a, &a, false)?, inputs(rig, op_b, &b, is_shared)?);
        let mut output = Many::of_matrices(
            rig,
            "c",
            (FORM, [m, n]),
            &FORM.each(|item| unless_unread(&c[item], &beta)),
        )?;
        let (left, right) = (left.stored[0].matrix()?, right.stored[0].matrix()?);
        blas::gemm_batch(
            &rig.q,
            op_a,
            op_b,
            alpha.arg(),
            &left,
            &right,
            beta.arg(),
            &mut output.stored[0].matrix_mut()?,
        )?;
        holds(rig, &output, k, 1.0, |item| {
            a[item].times(&b[if is_shared { 0 } else { item }]).combined(
                alpha.value,
                beta.value,
                &c[item],
            )
        })?;
        if m != n {
            return Ok(());
        }
        let (half, a) = (Half::draw(rig, &[Storage::Dense]), FORM.each(|_| rig.random(n, k)));
        let (input, old) = (inputs(rig, op_a, &a, false)?, half.array::<T>(&c[0]));
        let mut output = Many::of_matrices(rig, "c", (FORM, [n, n]), &FORM.each(|_| old.clone()))?;
        blas::syrk_batch(
            &rig.q,
            half.uplo,
            op_a,
            alpha.arg(),
            &input.stored[0].matrix()?,
            beta.arg(),
            &mut output.stored[0].matrix_mut()?,
        )?;
        let want = |a: &Dense| {
            half.array::<T>(&a.times(&a.op(Op::Trans)).combined(alpha.value, beta.value, &c[0]))
        };
        output.holds(rig, &FORM.each(|item| want(&a[item])), k)
    })
}

fn many_small_products_of_16_bit_floats_are_exact(target: &Target) -> Checked {
    let form = |_: &mut Rig<f32>, _| FORM;
    let sizes = [[4, 3, 6], [8, 8, 8], [3, 3, 3], [16, 1, 32]];
    let sizes = &sizes[..if is_real_gpu(target) { sizes.len() } else { 1 }];
    all([
        Rig::run(target, |rig| products_of::<f16, f16, f32>(rig, sizes, form)),
        Rig::run(target, |rig| products_of::<bf16, f32, f32>(rig, &sizes[1..], form)),
    ])
}

fn many_small_solves_match_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let sizes = sizes(rig);
    rig.sweep("[m, n, _]", sizes, |rig, [m, n, _]| {
        let (half, side) = (Half::draw(rig, &[Storage::Dense]), rig.pick("side", &SIDES));
        let (op, diag, alpha) =
            (rig.pick("op", &OPS), rig.pick("diag", &DIAGS), rig.any_factor("alpha")?);
        let order = if side == Side::Left { m } else { n };
        let (a, x) = (
            Vec::from_iter((0..FORM.count()).map(|_| half.triangle(rig, order, Some(diag)).1)),
            FORM.each(|_| rig.random(m, n)),
        );
        // A diagonal of ones cannot be scaled.
        let factor =
            |item| if diag == blas::Diag::Unit && item != ODD[0] { ONE } else { scale::<T>(item) };
        let triangles = inputs(
            rig,
            Op::NoTrans,
            &FORM.each(|item| half.array::<T>(&scaled(&a[item][1], factor(item)))),
            false,
        )?;
        let right = FORM.each(|item| {
            let a = scaled(&a[item][0].op(op), factor(item));
            if side == Side::Left { a.times(&x[item]) } else { x[item].times(&a) }
        });
        let mut output = Many::of_matrices(rig, "b", (FORM, [m, n]), &right)?;
        blas::trsm_batch(
            &rig.q,
            side,
            half.uplo,
            op,
            diag,
            alpha.arg(),
            &triangles.stored[0].matrix()?,
            &mut output.stored[0].matrix_mut()?,
        )?;
        holds(rig, &output, order, 0.0, |item| x[item].combined(alpha.value, ZERO, &x[item]))
    })
}

fn many_small_transposes_match_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let mut sizes = sizes(rig);
    sizes.extend([[33, 30, 0], [3, 200, 0]].into_iter().filter(|_| is_real_gpu(&rig.target)));
    rig.sweep("[m, n, _]", sizes, |rig, [m, n, _]| {
        let (op_a, op_b) = (rig.pick("op_a", &OPS[1..]), rig.pick("op_b", &OPS));
        let (alpha, beta) = (rig.any_factor("alpha")?, rig.any_factor("beta")?);
        let [a, b] =
            [(); 2].map(|()| FORM.each(|item| scaled(&rig.random(m, n), scale::<T>(item))));
        let (first, second) = (inputs(rig, op_a, &a, false)?, inputs(rig, op_b, &b, false)?);
        let mut output =
            Many::of_matrices(rig, "c", (FORM, [m, n]), &FORM.each(|_| Dense::filled(m, n, NAN)))?;
        let adds = rig.pick("with two terms", &[false, true]);
        let (q, first, to) =
            (&rig.q, first.stored[0].matrix()?, &mut output.stored[0].matrix_mut()?);
        match adds {
            true => blas::omatadd_batch(
                q,
                op_a,
                op_b,
                alpha.arg(),
                &first,
                beta.arg(),
                &second.stored[0].matrix()?,
                to,
            ),
            false => blas::omatcopy_batch(q, op_a, alpha.arg(), &first, to),
        }?;
        holds(rig, &output, 0, 1.0, |item| {
            a[item].combined(alpha.value, if adds { beta.value } else { ZERO }, &b[item])
        })
    })
}

/// Each item has its own sizes, layout, gaps and alignment.
fn apart<T: Number>(rig: &mut Rig<T>, items: impl Iterator<Item = Dense>) -> Checked<Many<T>> {
    let place = |item: Dense| {
        let layout = LAYOUTS[rig.rng.usize(..2)];
        rig.matrix("an item", &item, layout)
    };
    Ok(Many::of_items(items.map(place).collect::<Checked<_>>()?))
}

fn unequal_items_match_plain_loops<T: Number>(rig: &mut Rig<T>) -> Checked {
    let small = vec![[3, 3, 3], [0, 2, 2], [5, 1, 9], [2, 7, 0], [3, 3, 3], [17, 32, 20]];
    // A GPU gives the long sum and the many equal items commands of their own.
    let mut heavy = [&[[2, 3, 1100]][..], &[[96, 96, 96]; 100]].concat();
    heavy.retain(|_| is_real_gpu(&rig.target));
    let groups =
        [small.clone(), [&small[..3], &[[70, 66, 18], [1, 130, 3]], &heavy, &small[3..]].concat()];
    let trials =
        ["gemm", "syrk", "trsm", "omatadd"].map(|routine| [0, 1].map(|group| (routine, group)));
    // Only a vendor's library solves with the larger triangles.
    let solves_all = rig.q.device().has_host_memory() || is_real_gpu(&rig.target);
    rig.sweep("(routine, group)", trials.concat(), |rig, (routine, group)| {
        let sizes = &groups[if routine == "trsm" && !solves_all { 0 } else { group }];
        let (op, half) = (rig.pick("op", &OPS), Half::draw(rig, &[Storage::Dense]));
        let (alpha, beta, q) = (rig.any_factor("alpha")?, rig.any_factor("beta")?, rig.q.clone());
        let mut items = Vec::new();
        for &[m, n, k] in sizes {
            let (b, c) = (rig.random(k, n), rig.random(m, if routine == "syrk" { m } else { n }));
            let a = rig.random(m, if routine == "omatadd" { n } else { k });
            let sum = |term: Dense| term.combined(alpha.value, beta.value, &c);
            // What is stored for `a`, `b` and the output, and what that must become.
            items.push(match routine {
                "gemm" => [a.op(op), b.clone(), unless_unread(&c, &beta), sum(a.times(&b))],
                "syrk" => [
                    a.op(op),
                    b,
                    half.array::<T>(&c),
                    half.array::<T>(&sum(a.times(&a.op(Op::Trans)))),
                ],
                "omatadd" => [a.op(op), c.clone(), Dense::filled(m, n, NAN), sum(a)],
                _ => {
                    let [a, stored] = half.triangle(rig, m, Some(blas::Diag::NonUnit)).1;
                    [
                        half.array::<T>(&stored),
                        b,
                        a.op(op).times(&c),
                        c.combined(alpha.value, ZERO, &c),
                    ]
                }
            });
        }
        let [a, b, c] =
            [0, 1, 2].map(|operand| apart(rig, items.iter().map(|item| item[operand].clone())));
        let (a, b, mut output, plain) = (a?, b?, c?, Op::NoTrans);
        let (a, b, c, alpha, beta) =
            (a.matrices()?, b.matrices()?, &mut output.matrices_mut()?, alpha.arg(), beta.arg());
        match routine {
            "gemm" => blas::gemm_group(&q, op, plain, alpha, &a, &b, beta, c),
            "syrk" => blas::syrk_group(&q, half.uplo, op, alpha, &a, beta, c),
            "omatadd" => blas::omatadd_group(&q, op, plain, alpha, &a, beta, &b, c),
            _ => blas::trsm_group(&q, Side::Left, half.uplo, op, blas::Diag::NonUnit, alpha, &a, c),
        }?;
        output.holds(rig, &Vec::from_iter(items.into_iter().map(|[.., want]| want)), 64)
    })
}

/// The items are parts of three buffers: runs of three orders, which come one after another, in turns or
/// shuffled. A batch plans by their borrows, so the copy after the call shows whether those cover them all.
fn items_at_equal_distances_may_come_in_any_order(target: &Target) -> Checked {
    const SLOT: usize = 25;
    Rig::<f32>::run(target, |rig| {
        let trials = pairs(
            &[[9, 0, 0], [130, 2, 40], [20, 20, 20]],
            &["by runs", "in turns", "shuffled", "reversed"],
        );
        rig.sweep("(the runs' lengths, the order)", trials, |rig, (lengths, order)| {
            let runs = lengths
                .into_iter()
                .zip([3, 5, 2])
                .flat_map(|(len, n)| (0..len).map(move |index| (index, n)));
            let (items, q) = (Vec::from_iter(runs), rig.q.clone());
            let values =
                Vec::from_iter((0..items.len() * SLOT).map(|_| f32::from(rig.rng.i8(-9..10))));
            let (a, two, mut c) =
                (q.upload(&values)?, q.filled(1, 2.0)?, q.zeros::<f32>(values.len())?);
            let mut places = Vec::from_iter(0..items.len());
            match order {
                "in turns" => places.sort_by_key(|&place| items[place].0),
                "shuffled" => rig.rng.shuffle(&mut places),
                "reversed" => places.reverse(),
                _ => {}
            }
            let mut copy = q.zeros::<f32>(SLOT)?;
            q.batch(|q| {
                let (mut rest, mut slots) = (c.view_mut(), Vec::new());
                for &(_, n) in &items {
                    let (slot, after) = rest.into_split_at(SLOT)?;
                    slots.push(Some(slot.into_matrix_with(MatrixShape::col_major(n, n))?));
                    rest = after;
                }
                let input = |place: usize, from: usize| {
                    a.slice(from * SLOT..)?
                        .into_matrix_with(MatrixShape::col_major(items[place].1, items[place].1))
                };
                let left = places
                    .iter()
                    .map(|&place| input(place, place))
                    .collect::<enq_core::Result<Vec<_>>>()?;
                let right = places
                    .iter()
                    .map(|&place| input(place, 0))
                    .collect::<enq_core::Result<Vec<_>>>()?;
                let mut outputs =
                    Vec::from_iter(places.iter().filter_map(|&place| slots[place].take()));
                blas::gemm_group(
                    q,
                    Op::NoTrans,
                    Op::NoTrans,
                    &two,
                    &left,
                    &right,
                    0.0,
                    &mut outputs,
                )?;
                Ok(q.copy(&c.slice(values.len() - SLOT..)?, &mut copy)?)
            })?;
            let want = |at: usize| {
                let (n, (first, within)) = (items[at / SLOT].1, (at / SLOT * SLOT, at % SLOT));
                let term =
                    |l: usize| values[first + within % n + l * n] * values[l + within / n * n];
                if within < n * n { 2.0 * (0..n).map(term).sum::<f32>() } else { 0.0 }
            };
            holds_each(&q, "c", &c, want)?;
            holds_each(&q, "the copy of the last item", &copy, |at| want(values.len() - SLOT + at))
        })
    })
}
