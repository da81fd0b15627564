//! Atomic operations: what each returns alone, and that no update is lost under contention.

use std::fmt::Debug;

use enq_core::Queue;
use enq_kernel::MemoryOrder::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use enq_kernel::prelude::*;
use enq_kernel::{Atomic, AtomicType, Kernel};

use crate::Target;
use crate::check::{Checked, each, holds, noise, same};

cases![
    each_atomic_gives_the_old_value_in_every_order_and_scope,
    an_atomic_minimum_or_maximum_orders_any_floats_and_ignores_nan,
    no_atomic_update_is_lost,
    atomic_sums_keep_subnormal_numbers,
    the_last_group_to_arrive_sees_what_the_others_released,
];

macro_rules! for_each_type {
    ($then:ident) => {
        $then!(i32 u32 i64 u64 f32 f64)
    };
}

pub(super) fn kernels() -> Vec<Kernel> {
    macro_rules! list {
        ($($ty:ty)*) => { vec![$(alone::kernel::<$ty>(), crowd::kernel::<$ty>()),*] };
    }
    let others = vec![
        bitwise::kernel::<i32>(),
        bitwise::kernel::<u64>(),
        last_one_sums::kernel(),
        trickle::kernel(),
        extremes::kernel(),
    ];
    [for_each_type!(list), others].concat()
}

const ORDERS: [MemoryOrder; 5] = [Relaxed, Acquire, Release, AcqRel, SeqCst];
const SCOPES: [MemoryScope; 3] = [MemoryScope::WorkGroup, MemoryScope::Device, MemoryScope::System];
/// A work-item for each order, scope and kind of memory.
const VARIANTS: usize = 5 * 3 * 3;

#[device_fn]
fn own_atomic<T: AtomicType>(g: Group, atomics: Atomics<T>, cells: Cells<T>) -> Atomic<T> {
    let (i, local) = (g.local_id(0), g.local::<T, VARIANTS>());
    let atomic = match i / 15 {
        0 => atomics[i],
        1 => cells.atomic(i),
        _ => local.atomic(i),
    };
    atomic.scoped(SCOPES[i / 5 % 3])
}

#[kernel]
fn alone<T: AtomicType>(
    g: Group,
    x: [T; 3],
    atomics: Atomics<T>,
    cells: Cells<T>,
    y: &mut [T; 12],
) {
    let (atomic, order) = (own_atomic(g, atomics, cells), ORDERS[g.local_id(0) % 5]);
    let [low, middle, high] = x;
    let first = atomic.load(order);
    atomic.store(middle, order);
    fence(order, SCOPES[g.local_id(0) % 3]);
    *y = [
        first,
        atomic.fetch_max(low, order),
        atomic.fetch_min(high, order),
        atomic.fetch_min(low, order),
        atomic.fetch_max(high, order),
        atomic.compare_and_swap(low, middle, order),
        atomic.compare_and_swap(high, low, order),
        atomic.swap(high, order),
        atomic.fetch_add(middle, order),
        atomic.fetch_sub(high, order),
        atomic.fetch_sub(middle, order),
        atomic.load(order),
    ];
}

#[kernel]
fn extremes(it: Item, x: &f64, kept: Atomics<f64>) {
    kept[2 * it.global_index()].fetch_min(*x, Relaxed);
    kept[2 * it.global_index() + 1].fetch_max(*x, Relaxed);
}

fn an_atomic_minimum_or_maximum_orders_any_floats_and_ignores_nan(target: &Target) -> Checked {
    let values = [5e-324, 1.5, 2.0, f64::INFINITY, f64::NAN].map(|x| [x, -x]).concat();
    let pairs = Vec::from_iter(values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))));
    let q = target.queue()?;
    let mut kept = q.upload(&Vec::from_iter(pairs.iter().flat_map(|&(old, _)| [old; 2])))?;
    let x = q.upload(&Vec::from_iter(pairs.iter().map(|&(_, new)| new)))?;
    q.launch(pairs.len(), extremes(&x, &mut kept))?;
    let number = |x: f64| Some(x).filter(|x| !x.is_nan());
    let want = pairs.iter().flat_map(|&(old, new)| [old.min(new), old.max(new)]);
    let got = q.download(&kept)?.wait()?;
    same(Vec::from_iter(got.into_iter().map(number)), Vec::from_iter(want.map(number)))
}

#[kernel]
fn bitwise<T: AtomicType + Int>(
    g: Group,
    x: [T; 3],
    atomics: Atomics<T>,
    cells: Cells<T>,
    y: &mut [T; 4],
) {
    let (atomic, order) = (own_atomic(g, atomics, cells), ORDERS[g.local_id(0) % 5]);
    *y = [
        atomic.fetch_or(x[0], order),
        atomic.fetch_xor(x[1], order),
        atomic.fetch_and(x[2], order),
        atomic.load(order),
    ];
}

fn each_atomic_gives_the_old_value_in_every_order_and_scope(target: &Target) -> Checked {
    /// `sum` is that of the last two.
    fn check<T: AtomicType + Debug>(q: &Queue, x @ [low, middle, high]: [T; 3], sum: T) -> Checked {
        let (mut atomics, mut cells, mut y) =
            (q.zeros(VARIANTS)?, q.zeros(VARIANTS)?, q.zeros(VARIANTS)?);
        q.launch(NdRange::groups(1, VARIANTS), alone::<T>(x, &mut atomics, &mut cells, &mut y))?;
        let zero = T::zeroed();
        holds(
            q,
            &y,
            &[[zero, middle, middle, middle, low, high, high, low, high, sum, middle, zero];
                VARIANTS],
        )
    }
    let (q, range) = (target.queue()?, NdRange::groups(1, VARIANTS));
    check(&q, [-5, 3, i32::MAX], i32::MIN + 2)?;
    check(&q, [2, 3, u32::MAX], 2)?;
    check(&q, [-5 << 40, 3 << 33, i64::MAX], i64::MIN + (3 << 33) - 1)?;
    check(&q, [u32::MAX.into(), 3 << 33, u64::MAX], (3 << 33) - 1)?;
    check(&q, [-7.5_f32, -2.25, 100.0], 97.75)?;
    check(&q, [f64::NEG_INFINITY, -0.5, 1e12], 1e12 - 0.5)?;

    macro_rules! bitwise {
        ($($ty:ty)*) => {$(
            let x @ [a, b, c] = noise::<[$ty; 3]>(1, 1)[0];
            let (mut atomics, mut cells, mut y) = (q.zeros(VARIANTS)?, q.zeros(VARIANTS)?, q.zeros(VARIANTS)?);
            q.launch(range, bitwise::<$ty>(x, &mut atomics, &mut cells, &mut y))?;
            holds(&q, &y, &[[0, a, a ^ b, (a ^ b) & c]; VARIANTS])?;
        )*};
    }
    bitwise!(i32 u64);
    Ok(())
}

#[kernel]
fn crowd<T: AtomicType>(g: Group, totals: Atomics<T>) {
    let (i, local) = (g.global_id(0), g.local::<T, 1>());
    totals[0].fetch_add(3 as T, Relaxed);
    totals[0].fetch_sub(T::ONE, Relaxed);
    totals[1].fetch_max(i as T, Relaxed);
    totals[2].fetch_min((g.global_size(0) - i) as T, Relaxed);
    // Every value that is swapped out is added to a total, so none that was swapped in can be lost
    // unnoticed.
    totals[3].fetch_add(totals[4].swap(T::ONE, Relaxed), Relaxed);
    local.atomic(0).fetch_add(T::ONE, Relaxed);
    g.barrier();
    if g.local_id(0) == 0 {
        let mut seen = totals[5].load(Relaxed);
        loop {
            let found = totals[5].compare_and_swap(seen, seen + local[0], Relaxed);
            if found == seen {
                break;
            }
            seen = found;
        }
    }
}

fn no_atomic_update_is_lost(target: &Target) -> Checked {
    let (q, len) = (target.queue()?, 20_000);
    macro_rules! check {
        ($($ty:ty)*) => {$(
            let mut totals = q.upload(&[0, 0, len, 0, 0, 0].map(|value| value as $ty))?;
            q.launch(NdRange::new(len, 100), crowd::<$ty>(&mut totals))?;
            holds(&q, &totals, &[2 * len, len - 1, 1, len - 1, 1, len].map(|value| value as $ty))?;
        )*};
    }
    for_each_type!(check);
    Ok(())
}

#[kernel]
fn last_one_sums(
    g: Group,
    value: u32,
    parts: Cells<u32>,
    arrived: Atomics<usize>,
    sum: Atomics<u32>,
) {
    parts[g.global_id(0)] = value;
    g.barrier();
    let last = g.local_id(0) == 0 && arrived[0].fetch_add(1, AcqRel) + 1 == g.group_count(0);
    if g.any(last) {
        g.barrier();
        let mut own = 0;
        for i in (g.local_id(0)..parts.len()).step_by(g.group_len()) {
            own += parts[i];
        }
        sum[0].fetch_add(own, Relaxed);
    }
}

fn the_last_group_to_arrive_sees_what_the_others_released(target: &Target) -> Checked {
    let (q, len) = (target.queue()?, target.sized(64 * 20, 64 * 5000));
    let mut parts = q.zeros(len)?;
    each(1..20_u32, |value| {
        let (mut arrived, mut sum) = (q.zeros(1)?, q.zeros(1)?);
        q.launch(NdRange::new(len, 64), last_one_sums(value, &mut parts, &mut arrived, &mut sum))?;
        same(q.download(&sum)?.wait()?[0], value * len as u32)
    })
}

#[kernel]
fn trickle(_g: Group, least: f32, sums: Atomics<f32>) {
    sums[0].fetch_add(least, Relaxed);
    sums[1].fetch_sub(least, SeqCst);
    sums[2].fetch_add(0.0, Relaxed);
}

fn atomic_sums_keep_subnormal_numbers(target: &Target) -> Checked {
    let q = target.queue()?;
    let mut sums = q.upload(&[0, 1000, 7].map(f32::from_bits))?;
    q.launch(NdRange::new(256, 64), trickle(f32::from_bits(1), &mut sums))?;
    holds(&q, &sums, &[256, 744, 7].map(f32::from_bits))
}
