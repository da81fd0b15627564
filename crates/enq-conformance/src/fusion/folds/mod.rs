//! Reductions and single tasks inside fused kernels give the bits that they give alone.

mod cg;

use enq_core::prelude::*;
use enq_core::{Layout, Result};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use self::cg::{an_iteration_of_conjugate_gradients_is_three_steps, csr_product, multiply_and_add};
use super::RUNS_TO_PLAN;
use crate::Target;
use crate::check::{Checked, each, holds, mentions, refused, same};
use crate::fixture::{documented_sum, terms};

cases![
    fused_sums_have_the_documented_order_at_any_length,
    fused_sums_have_the_documented_order_over_several_axes,
    single_tasks_run_at_the_end_of_the_reduction_before_them,
    single_tasks_run_at_the_start_of_their_readers,
    a_fault_in_a_fused_reduction_names_its_kernel_and_the_next_run_works,
    a_single_task_at_the_end_of_a_reduction_may_fault,
    an_iteration_of_conjugate_gradients_is_three_steps,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        triple::kernel(),
        sum_and_peak::kernel(),
        inner_product::kernel::<f32>(),
        inner_product::kernel::<f64>(),
        add_column::kernel(),
        add_multiple::kernel::<f32>(),
        add_multiple::kernel::<f64>(),
        divide_by::kernel(),
        quotient::kernel::<f32>(),
        quotient::kernel::<f64>(),
        highest_grade::kernel(),
        keep_at::kernel(),
        csr_product::kernel(),
        multiply_and_add::kernel(),
    ]
}

/// Calls `run`, which submits one batch, until that has run under a compiled plan that folds at least `least`
/// commands. Returns what the last call gave.
fn when_folded<R>(q: &Queue, least: u64, mut run: impl FnMut() -> Result<R>) -> Checked<R> {
    for runs_left in (0..=RUNS_TO_PLAN).rev() {
        let before = q.batch_report().rewrites.folded;
        let result = run()?;
        let folded = q.batch_report().rewrites.folded - before;
        if folded >= least || runs_left == 0 && !q.device().info().graphs {
            return Ok(result);
        }
        q.wait_for_compilation()?;
    }
    Err(format!("it did not fold {least} commands: {}", q.batch_report()).into())
}

/// The sum of the products of `x` and `y` in the order of the queue's device.
fn dot_by_loops(q: &Queue, x: &[f32], y: &[f32]) -> f32 {
    let products: Vec<_> = x.iter().zip(y).map(|(x, y)| x * y).collect();
    if products.is_empty() { 0.0 } else { documented_sum(&products, q.device().has_host_memory()) }
}

#[kernel]
fn triple(x: &f32, y: &mut f32) {
    *y = 3.0 * *x;
}

#[kernel]
fn sum_and_peak(it: Item, x: &f32, sum: Reducer<f32, Sum>, peak: Reducer<f32, ArgMax>) {
    sum.combine(*x);
    peak.combine((*x, it.global_index()));
}

#[kernel]
fn inner_product<T: Float>(x: &T, y: &T, sum: Reducer<T, Sum>) {
    sum.combine(*x * *y);
}

fn fused_sums_have_the_documented_order_at_any_length(target: &Target) -> Checked {
    let q = target.fusing_queue()?;
    // Of the long ones, the first has several work-items in some slots, and the second is not aligned.
    let short = [2, 255, 256, 257, 1025, 9000, 1, 0].map(|len| (len, 0));
    each(short.into_iter().chain([((1 << 19) + 4099, 0), ((1 << 18) + 1, 1)]), |(len, start)| {
        let all = terms(start + len)?;
        let (on_all, x) = (q.upload(&all)?, &all[start..]);
        let (on_x, mut on_y) = (on_all.slice(start..)?, q.zeros(len)?);
        let (mut sum, mut dot, mut peak) = (q.zeros(1)?, q.zeros(1)?, q.zeros(1)?);
        when_folded(&q, if len > 0 { 2 } else { 0 }, || {
            q.fill(&mut sum, f32::NAN).and(q.fill(&mut dot, f32::NAN)).and(q.fill(&mut peak, 7))?;
            q.batch(|q| {
                q.launch(len, triple(&on_x, &mut on_y))?;
                q.launch(len, sum_and_peak(&on_y, &mut sum, &mut peak))?;
                Ok(q.launch(len, inner_product::<f32>(&on_x, &on_y, &mut dot))?)
            })
        })?;
        let y: Vec<_> = x.iter().map(|x| 3.0 * x).collect();
        let highest = (0..len).rev().max_by(|&a, &b| y[a].total_cmp(&y[b]));
        holds(&q, &peak, &[highest.unwrap_or(usize::MAX)])?;
        holds(&q, &sum, &[dot_by_loops(&q, &y, &vec![1.0; len])])?;
        holds(&q, &dot, &[dot_by_loops(&q, x, &y)])?;
        holds(&q, &on_y, &y)
    })
}

#[kernel]
fn add_column(it: Item, x: &f32, y: &mut f32, sum: Reducer<f32, Sum>) {
    *y = *x + it.global_id(1) as f32;
    sum.combine(*y);
}

fn fused_sums_have_the_documented_order_over_several_axes(target: &Target) -> Checked {
    let q = target.fusing_queue()?;
    each([[3, 2], [37, 19], [7, 1301]], |range @ [rows, cols]| {
        let (len, x) = (rows * cols, terms(rows * cols)?);
        let by_rows = q.upload(&Vec::from_iter((0..len).map(|i| x[i / cols + i % cols * rows])))?;
        let on_x = by_rows.matrix_with(MatrixShape::new(rows, cols, Layout::RowMajor))?;
        let (mut on_y, mut sum, mut dot) = (q.zeros(len)?, q.zeros(1)?, q.zeros(1)?);
        when_folded(&q, 1, || {
            q.fill(&mut sum, f32::NAN).and(q.fill(&mut dot, f32::NAN))?;
            q.batch(|q| {
                q.launch(range, add_column(&on_x, &mut on_y, &mut sum))?;
                Ok(q.launch(len, inner_product::<f32>(&on_y, &on_y, &mut dot))?)
            })
        })?;
        let y: Vec<_> = (0..len).map(|i| x[i] + (i / rows) as f32).collect();
        holds(&q, &sum, &[dot_by_loops(&q, &y, &vec![1.0; len])])?;
        holds(&q, &dot, &[dot_by_loops(&q, &y, &y)])
    })
}

#[kernel]
fn add_multiple<T: Float>(factor: T, sign: T, x: &T, y: &mut T) {
    *y += sign * factor * *x;
}

#[kernel]
fn divide_by(divisor: f32, x: &mut f32) {
    *x /= divisor;
}

#[kernel]
fn quotient<T: Float>(a: T, b: &T, result: &mut T) {
    *result = a / *b;
}

fn single_tasks_run_at_the_end_of_the_reduction_before_them(target: &Target) -> Checked {
    let q = target.fusing_queue()?;
    each([100, 3000], |len| {
        let x = terms(len)?;
        let on_x = q.upload(&x)?;
        let (on_y, factor, mean) = when_folded(&q, 4, || {
            let (mut on_y, mut factor, mut mean) = (q.upload(&x)?, q.upload(&[0.3])?, q.zeros(1)?);
            let (mut ratio, target) = (q.zeros(1)?, q.upload(&[7.0])?);
            // The tasks change the result where it is, and then the factor that every work-item has read.
            q.batch(|q| {
                q.launch(len, add_multiple::<f32>(&factor, 1.0, &on_x, &mut on_y))?;
                q.launch(len, inner_product::<f32>(&on_x, &on_y, &mut mean))?;
                q.single_task(divide_by(len as f32, &mut mean))?;
                q.single_task(quotient::<f32>(&mean, &target, &mut ratio))?;
                Ok(q.single_task(divide_by(&ratio, &mut factor))?)
            })?;
            Ok((on_y, factor, mean))
        })?;
        let y: Vec<_> = x.iter().map(|x| x + 0.3 * x).collect();
        let expected = dot_by_loops(&q, &x, &y) / len as f32;
        holds(&q, &mean, &[expected])?;
        holds(&q, &factor, &[0.3 / (expected / 7.0)])?;
        holds(&q, &on_y, &y)
    })
}

fn single_tasks_run_at_the_start_of_their_readers(target: &Target) -> Checked {
    let (q, len) = (target.fusing_queue()?, 1500);
    let x = terms(len)?;
    let (on_x, three, seven) = (q.upload(&x)?, q.upload(&[3.0])?, q.upload(&[7.0])?);
    each([false, true], |reduces| {
        let (on_y, first, second, dot) = when_folded(&q, 2, || {
            let (mut on_y, mut first, mut second) = (q.upload(&x)?, q.zeros(1)?, q.zeros(1)?);
            let mut dot = q.zeros(1)?;
            q.batch(|q| {
                q.single_task(quotient::<f32>(2.0, &three, &mut first))?;
                q.single_task(quotient::<f32>(&seven, &first, &mut second))?;
                q.launch(len, add_multiple::<f32>(&second, &first, &on_x, &mut on_y))?;
                if reduces {
                    q.launch(len, inner_product::<f32>(&on_x, &on_y, &mut dot))?;
                }
                Ok(())
            })?;
            Ok((on_y, first, second, dot))
        })?;
        let (a, b) = (2.0 / 3.0, 7.0 / (2.0_f32 / 3.0));
        let y: Vec<_> = x.iter().map(|x| x + a * b * x).collect();
        holds(&q, &first, &[a]).and(holds(&q, &second, &[b])).and(holds(&q, &on_y, &y))?;
        holds(&q, &dot, &[if reduces { dot_by_loops(&q, &x, &y) } else { 0.0 }])
    })
}

const GRADE_LINE: u32 = line!();

#[reduction(identity = 0)]
fn higher_grade(a: u32, b: u32) -> u32 {
    // Only two work-items together can make a bad index.
    let grades = [0, 1, 2, 3, 4];
    grades[a | b]
}

#[kernel]
fn highest_grade(x: &f32, grade: Reducer<u32, higher_grade>) {
    grade.combine(*x as u32);
}

fn a_fault_in_a_fused_reduction_names_its_kernel_and_the_next_run_works(
    target: &Target,
) -> Checked {
    let (q, len) = (target.fusing_queue()?, 700);
    let (mut on_y, mut dot, mut grade) = (q.zeros(len)?, q.zeros(1)?, q.zeros(1)?);
    // The last work-item's grade is 4, and the first's is 3 if `first` is 1.
    each([0.0, 1.0, 0.0], |first| {
        let mut x = vec![0.0; len];
        (x[0], x[len - 1]) = (first, 1.5);
        let on_x = q.upload(&x)?;
        when_folded(&q, 2, || {
            if q.wait().is_err() {
                q.take_error();
            }
            q.batch(|q| {
                q.launch(len, triple(&on_x, &mut on_y))?;
                q.launch(len, inner_product::<f32>(&on_x, &on_y, &mut dot))?;
                Ok(q.launch(len, highest_grade(&on_y, &mut grade))?)
            })
        })?;
        if first == 0.0 {
            holds(&q, &grade, &[4])?;
        } else {
            let error = refused!(q.wait(), KernelFault);
            same(error.command(), Some("highest_grade"))?;
            mentions(&error, "the index 7 was out of bounds for `grades`, whose length is 5")?;
            mentions(&error, &format!("{}:{}", file!(), GRADE_LINE + 6))?;
            q.take_error();
        }
        holds(&q, &dot, &[3.0 * first + 6.75])
    })
}

#[kernel]
fn keep_at(index: usize, value: f32, history: Cells<f32>) {
    history[index] = value;
}

fn a_single_task_at_the_end_of_a_reduction_may_fault(target: &Target) -> Checked {
    let (q, x) = (target.fusing_queue()?, terms(700)?);
    let (on_x, mut dot, mut history) = (q.upload(&x)?, q.zeros(1)?, q.zeros(2)?);
    let expected = dot_by_loops(&q, &x, &x);
    let mut run = |index| {
        q.fill(&mut dot, f32::NAN).and(q.fill(&mut history, 0.0))?;
        q.batch(|q| {
            q.launch(x.len(), inner_product::<f32>(&on_x, &on_x, &mut dot))?;
            Ok(q.single_task(keep_at(index, &dot, &mut history))?)
        })?;
        q.download(&history)?.wait()
    };
    same(when_folded(&q, 1, || run(1))?, vec![0.0, expected])?;
    let error = refused!(run(2), KernelFault);
    same(error.command(), Some("keep_at"))?;
    mentions(error, "the index 2 was out of bounds for `history`, whose length is 2")?;
    q.take_error();
    holds(&q, &dot, &[expected])
}
