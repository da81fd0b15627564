//! Reductions as parameters: their values, their order, and what they refuse.

use bytemuck::{Pod, Zeroable};
use enq_core::Layout;
use enq_core::prelude::*;
use enq_kernel::prelude::*;
use enq_kernel::{BitXor, Kernel};

use super::faults::{BAD_INDEX, ZERO_DIVISOR, faulted};
use crate::Target;
use crate::check::{Checked, each, ensure, first_seed, holds, mentions, refused, same};
use crate::fixture::{documented_sum, terms};

cases![
    several_reductions_overwrite_their_results_at_any_length,
    a_nan_reaches_every_result_and_ties_go_to_the_lowest_index,
    a_sum_has_the_documented_order_whatever_the_layout,
    a_sum_has_the_same_bits_on_every_path,
    long_sums_and_sums_of_16_bit_floats_are_accurate,
    a_work_item_may_contribute_often_to_an_operation_of_its_own,
    a_last_step_turns_the_total_into_the_result_and_may_fault,
    a_result_of_another_length_is_refused,
    a_reduction_works_after_a_fault_has_ended_another,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        summarise::kernel(),
        add_up::kernel::<f32>(),
        add_up::kernel::<f16>(),
        survey::kernel(),
        search::kernel(),
        average::kernel(),
    ]
}

#[kernel]
fn summarise(
    it: Item,
    x: &f32,
    sum: Reducer<f64, Sum>,
    least: Reducer<f32, Min>,
    greatest: Reducer<f32, Max>,
    lowest: Reducer<f32, ArgMin>,
    highest: Reducer<f32, ArgMax>,
) {
    sum.combine(*x as f64);
    least.combine(x);
    greatest.combine(x);
    lowest.combine((*x, it.global_index()));
    highest.combine((*x, it.global_index()));
}

/// What `summarise` gives, as text, in which a NaN equals a NaN and −0 differs from 0.
fn summary(q: &Queue, x: &[f32]) -> Checked<String> {
    let (mut sum, mut values, mut places) = (q.filled(1, 7.0)?, q.filled(2, 7.0)?, q.filled(2, 7)?);
    let ((mut least, mut greatest), (mut lowest, mut highest)) =
        (values.split_at_mut(1)?, places.split_at_mut(1)?);
    q.launch(
        x.len(),
        summarise(&q.upload(x)?, &mut sum, &mut least, &mut greatest, &mut lowest, &mut highest),
    )?;
    let (values, places) = (q.download(&values)?.wait()?, q.download(&places)?.wait()?);
    Ok(format!("{:?}", (q.download(&sum)?.wait()?[0], values, places)))
}

fn summary_by_loops(x: &[f32]) -> String {
    let (sum, nan) =
        (x.iter().fold(0.0, |sum, &x| sum + f64::from(x)), x.iter().position(|x| x.is_nan()));
    let least = x.iter().copied().min_by(f32::total_cmp).unwrap_or(f32::INFINITY);
    let greatest = x.iter().copied().max_by(f32::total_cmp).unwrap_or(f32::NEG_INFINITY);
    let place = |value| nan.or(x.iter().position(|&x| x == value)).unwrap_or(usize::MAX);
    let values = [least, greatest].map(|value| if nan.is_some() { f32::NAN } else { value });
    format!("{:?}", (sum, values, [least, greatest].map(place)))
}

fn several_reductions_overwrite_their_results_at_any_length(target: &Target) -> Checked {
    let (q, mut rng) = (target.queue()?, fastrand::Rng::with_seed(first_seed()?));
    let wide = q.device().info().compute_units as usize * 2048 + 3;
    each([0, 1, 2, 33, 255, 256, 257, 1025, 9000, wide], |len| {
        // Whole numbers have an exact sum in any order, and so few of them give ties.
        let x: Vec<_> = (0..len).map(|_| f32::from(rng.i16(-300..300))).collect();
        same(summary(&q, &x)?, summary_by_loops(&x))
    })
}

fn a_nan_reaches_every_result_and_ties_go_to_the_lowest_index(target: &Target) -> Checked {
    const NAN: f32 = f32::NAN;
    let q = target.queue()?;
    let samples: [(f32, &[(usize, f32)]); 7] = [
        (1.0, &[]),
        (1.0, &[(0, NAN)]),
        (1.0, &[(699, -NAN), (3, f32::INFINITY)]),
        (1.0, &[(130, NAN), (129, NAN), (513, NAN)]),
        (f32::INFINITY, &[]),
        (f32::NEG_INFINITY, &[]),
        (0.0, &[(300, -0.0)]),
    ];
    each(samples, |(usual, others)| {
        let mut x = vec![usual; 700];
        others.iter().for_each(|&(index, value)| x[index] = value);
        same(summary(&q, &x)?, summary_by_loops(&x))
    })
}

#[kernel]
fn add_up<T: Float>(x: &T, total: Reducer<T, Sum>) {
    total.combine(*x);
}

fn sum_of<T: Float>(
    q: &Queue,
    range: [usize; 3],
    x: &impl enq_kernel::AsElements<T>,
) -> Checked<T> {
    let mut total = q.filled(1, T::NAN)?;
    q.launch(range, add_up::<T>(x, &mut total))?;
    Ok(q.download(&total)?.wait()?[0])
}

/// How many times more work suits the device than suits a small one.
fn scale(q: &Queue) -> usize {
    if q.device().has_host_memory() {
        1
    } else {
        (q.device().info().compute_units as usize).div_ceil(8)
    }
}

fn a_sum_has_the_documented_order_whatever_the_layout(target: &Target) -> Checked {
    let q = target.queue()?;
    // The last has several work-items in each of a GPU's slots, and a last pack that is not whole.
    each([[3, 1], [37, 19], [7, 1301], [1031, (2049 * scale(&q)) | 1]], |[rows, cols]| {
        let (len, line) = (rows * cols, [rows * cols, 1, 1]);
        let x = terms(len)?;
        let expected = documented_sum(&x, q.device().has_host_memory()).to_bits();
        let shifted = q.upload(&[&[0.0], &x[..]].concat())?;
        let by_rows: Vec<_> = (0..len).map(|i| x[i / cols + i % cols * rows]).collect();
        let (dense, by_rows) = (q.upload(&x)?, q.upload(&by_rows)?);
        let by_rows = by_rows.matrix_with(MatrixShape::new(rows, cols, Layout::RowMajor))?;
        let sums = [
            sum_of(&q, line, &dense)?,
            sum_of(&q, line, &shifted.slice(1..)?)?,
            sum_of(&q, [rows, cols, 1], &by_rows)?,
        ];
        same(sums.map(f32::to_bits), [expected; 3])
    })
}

fn a_sum_has_the_same_bits_on_every_path(target: &Target) -> Checked {
    let x = terms(3000)?;
    each(target.queue_on_each_path()?, |(_, q)| {
        let (on_x, mut totals) = (q.upload(&x)?, q.zeros(4)?);
        // A batch replays with other grids, and a larger reduction replaces its scratch memory.
        each([3000, 2999, 700, 3000], |len| {
            q.batch(|q| {
                for i in 0..4 {
                    q.launch(
                        len - i,
                        add_up::<f32>(&on_x.slice(i..len)?, &mut totals.slice_mut(i..=i)?),
                    )?;
                }
                Ok(())
            })?;
            same(summary(&q, &[1.0; 300])?, summary_by_loops(&[1.0; 300]))?;
            holds(
                &q,
                &totals,
                &[0, 1, 2, 3].map(|i| documented_sum(&x[i..len], q.device().has_host_memory())),
            )
        })
    })
}

fn long_sums_and_sums_of_16_bit_floats_are_accurate(target: &Target) -> Checked {
    let q = target.queue()?;
    let len = scale(&q) << 20;
    // One chain of additions would be wrong by a hundredth.
    let sum = f64::from(sum_of(&q, [len, 1, 1], &q.filled(len, 0.1_f32)?)?);
    let error = (sum / (f64::from(0.1_f32) * len as f64) - 1.0).abs();
    let is_accurate = error < 1e-6;
    ensure!(is_accurate, "the sum is {sum}, with a relative error of {error}");

    // In `f16`, the partial sums would overflow.
    let halves: Vec<_> =
        [60_000.0, -60_000.0, 32.0].into_iter().flat_map(|x| [f16::from_f32(x); 1000]).collect();
    same(sum_of(&q, [3000, 1, 1], &q.upload(&halves)?)?, f16::from_f32(32_000.0))
}

#[derive(Clone, Copy, Debug, KernelType, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Bounds {
    low: [u16; 3],
    high: [u16; 3],
}

#[reduction(identity = Bounds { low: [u16::MAX; 3], high: [0; 3] })]
fn enclose(a: Bounds, b: Bounds) -> Bounds {
    let mut both = a;
    for axis in 0..3 {
        both.low[axis] = a.low[axis].min(b.low[axis]);
        both.high[axis] = a.high[axis].max(b.high[axis]);
    }
    both
}

#[reduction(identity = T::ZERO)]
fn common_divisor<T: Int>(mut a: T, mut b: T) -> T {
    while b != T::ZERO {
        let rest = a % b;
        a = b;
        b = rest;
    }
    a
}

#[device_fn]
fn multiply_by_odd_numbers(count: u32, product: Reducer<u32, Product>) {
    for i in 0..count {
        product.combine(2 * i + 3);
    }
}

#[kernel]
fn survey(
    it: Item,
    x: &mut u32,
    bounds: Reducer<Bounds, enclose>,
    divisor: Reducer<u32, common_divisor>,
    product: Reducer<u32, Product>,
    parity: Reducer<u8, BitXor>,
) {
    let id = [it.global_id(0) as u16, it.global_id(1) as u16, it.global_id(2) as u16];
    if *x % 97 == 0 {
        bounds.combine(Bounds { low: id, high: id });
    }
    divisor.combine(*x * 12);
    multiply_by_odd_numbers(*x % 4, product);
    parity.combine(*x as u8);
    *x += it.global_index() as u32;
}

fn a_work_item_may_contribute_often_to_an_operation_of_its_own(target: &Target) -> Checked {
    let (q, mut rng) = (target.queue()?, fastrand::Rng::with_seed(first_seed()?));
    let wide = q.device().info().compute_units as usize * 2048 + 1;
    each(
        [[5, 0, 2], [1, 1, 1], [1, 300, 1], [13, 11, 7], [wide, 1, 1]],
        |range @ [width, height, depth]| {
            let x: Vec<_> = (0..width * height * depth).map(|_| 5 * rng.u32(1..1000)).collect();
            let mut on_x = q.upload(&x)?;
            let (mut bounds, mut divisor, mut product, mut parity) =
                (q.zeros(1)?, q.zeros(1)?, q.zeros(1)?, q.zeros(1)?);
            q.launch(
                range,
                survey(&mut on_x, &mut bounds, &mut divisor, &mut product, &mut parity),
            )?;

            let marked = (0..x.len()).filter(|&i| x[i] % 97 == 0);
            let ids: Vec<_> = marked
                .map(|i| [i % width, i / width % height, i / width / height].map(|id| id as u16))
                .collect();
            let low = [0, 1, 2].map(|axis| ids.iter().map(|id| id[axis]).min().unwrap_or(u16::MAX));
            let high = [0, 1, 2].map(|axis| ids.iter().map(|id| id[axis]).max().unwrap_or(0));
            holds(&q, &bounds, &[Bounds { low, high }])?;
            let mut divisors = (1..=x.first().map_or(0, |x| x * 12)).rev();
            holds(
                &q,
                &divisor,
                &[divisors.find(|own| x.iter().all(|x| x * 12 % own == 0)).unwrap_or(0)],
            )?;
            let factors = x.iter().map(|x| [1, 3, 15, 105][*x as usize % 4]);
            holds(&q, &product, &[factors.fold(1, u32::wrapping_mul)])?;
            holds(&q, &parity, &[x.iter().fold(0, |all, &x| all ^ x as u8)])?;
            holds(&q, &on_x, &x.iter().zip(0..).map(|(x, i)| x + i).collect::<Vec<_>>())
        },
    )
}

fn a_result_of_another_length_is_refused(target: &Target) -> Checked {
    let q = target.queue()?;
    each([0, 2], |len| {
        let launched = q.launch(4, add_up::<f32>(&q.zeros(4)?, &mut q.zeros(len)?));
        let error = refused!(launched, InvalidArgument);
        mentions(&error, "total").and_then(|()| mentions(&error, &format!("it has {len} elements")))
    })
}

/// Counts the steps to the next nonzero element. Without one, only the fault ends the loop.
#[kernel]
fn search(it: Item, x: &[u8], steps: Reducer<u32, Sum>) {
    let mut i = it.global_index();
    while x[i] == 0 {
        steps.combine(1);
        i += 1;
    }
}

fn a_reduction_works_after_a_fault_has_ended_another(target: &Target) -> Checked {
    let (q, mut x) = (target.queue()?, vec![1; 1500]);
    x[1000..].fill(0);
    let (mut on_x, mut steps) = (q.upload(&x)?, q.zeros(1)?);
    q.launch(1500, search(&on_x, &mut steps))?;
    faulted(&q, "search", BAD_INDEX)?;
    q.fill(&mut on_x.slice_mut(1499..)?, 1)?;
    q.launch(1500, search(&on_x, &mut steps))?;
    holds(&q, &steps, &[499 * 500 / 2])
}

#[device_fn]
fn add_pairs<T: Int>(a: [T; 2], b: [T; 2]) -> [T; 2] {
    [a[0] + b[0], a[1] + b[1]]
}

#[reduction(identity = [0; 2], merge = add_pairs::<u64>)]
fn quotient(total: [u64; 2]) -> u8 {
    (total[0] / total[1]) as u8
}

/// The mean of the elements that are not 0.
#[kernel]
fn average(x: &u8, mean: Reducer<u8, quotient>) {
    mean.combine([*x as u64, (*x != 0) as u64]);
}

fn a_last_step_turns_the_total_into_the_result_and_may_fault(target: &Target) -> Checked {
    let q = target.queue()?;
    let mut mean = q.zeros(1)?;
    q.launch(900, average(&q.upload(&[200, 0, 251].repeat(300))?, &mut mean))?;
    holds(&q, &mean, &[225])?;
    q.launch(900, average(&q.zeros(900)?, &mut mean))?;
    faulted(&q, "average", ZERO_DIVISOR)
}
