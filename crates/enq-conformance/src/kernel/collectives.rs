//! Reductions, scans, votes and shuffles, in groups of awkward shapes.

use std::any::type_name;
use std::fmt::Debug;

use enq_core::{Buffer, Element, Queue};
use enq_kernel::prelude::*;
use enq_kernel::{BitAnd, BitOr, BitXor, Combine, Kernel, Product};
use fastrand::Rng;

use super::sub_group_size;
use crate::Target;
use crate::check::{Checked, each, ensure};

cases![
    reductions_scans_and_shuffles_of_integers_are_right,
    reductions_scans_and_shuffles_of_floats_are_right,
    bitwise_collectives_and_votes_are_right,
    collectives_take_vectors_and_complex_numbers,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![
        collect::kernel::<u8>(),
        collect::kernel::<i16>(),
        collect::kernel::<u32>(),
        collect::kernel::<i64>(),
        collect::kernel::<f16>(),
        collect::kernel::<f32>(),
        collect::kernel::<f64>(),
        vote::kernel(),
        whole::kernel::<Vec3<f16>, Max>(),
        whole::kernel::<Complex<f64>, Product>(),
        whole_resumed::kernel::<Vec3<i64>>(),
    ]
}

/// A work-item's view of its work-group's inputs.
struct WorkItem<'a, T> {
    inputs: &'a [[T; 2]],
    own: usize,
    lanes: usize,
}

impl<T: Copy> WorkItem<'_, T> {
    /// The inputs of its sub-group, and its lane.
    fn sub_group(&self) -> (&[[T; 2]], usize) {
        (
            self.inputs.chunks(self.lanes).nth(self.own / self.lanes).unwrap_or_default(),
            self.own % self.lanes,
        )
    }

    /// What `six` should give for the input numbered `input`.
    fn six(&self, input: usize, identity: T, combine: impl Fn(T, T) -> T) -> [T; 6] {
        let fold = |values: &[[T; 2]]| {
            values.iter().fold(identity, |all, value| combine(all, value[input]))
        };
        let three =
            |(values, own): (&[[T; 2]], usize)| [values, &values[..=own], &values[..own]].map(fold);
        let ([a, b, c], [d, e, f]) = (three((self.inputs, self.own)), three(self.sub_group()));
        [a, b, c, d, e, f]
    }
}

/// Launches two work-groups of each shape, and compares what each work-item gets.
fn check<T: Element + PartialEq + Debug, const N: usize>(
    q: &Queue,
    kernel: Kernel,
    mut input: impl FnMut(&mut Rng) -> [T; 2],
    launch: impl Fn(NdRange, &Buffer<[T; 2]>, &mut Buffer<[[T; 6]; N]>) -> enq_core::Result<()>,
    expected: impl Fn(&WorkItem<'_, T>) -> [[T; 6]; N],
) -> Checked {
    let (lanes, largest) = (sub_group_size(q)?, kernel.info(q.device())?.max_group_size as usize);
    let shapes = [
        [1, 1, 1],
        [5, 1, 1],
        [32, 1, 1],
        [33, 1, 1],
        [7, 9, 1],
        [4, 5, 5],
        [128, 1, 1],
        [largest, 1, 1],
    ];
    each(shapes.map(|size| (type_name::<T>(), size)), |(_, size)| {
        let (len, mut rng) = (size.iter().product::<usize>(), Rng::with_seed(size[0] as u64));
        let inputs: Vec<_> = (0..2 * len).map(|_| input(&mut rng)).collect();
        let mut y = q.zeros(2 * len)?;
        launch(NdRange::groups([1, 1, 2], size), &q.upload(&inputs)?, &mut y)?;
        // The reference takes quadratic time, so the middle of a large group is only sampled.
        let sampled = |(i, _): &(usize, _)| i % len < 130 || i % len + 40 > len || i % 61 == 0;
        for (i, got) in q.download(&y)?.wait()?.into_iter().enumerate().filter(sampled) {
            let expected = expected(&WorkItem {
                inputs: &inputs[i / len * len..][..len],
                own: i % len,
                lanes,
            });
            ensure!(got == expected, "work-item {i} got {got:?}, not {expected:?}");
        }
        Ok(())
    })
}

#[device_fn]
fn six<T: Number, C: Combine<T>>(g: Group, value: T, how: C) -> [T; 6] {
    [
        g.reduce(value, how),
        g.inclusive_scan(value, how),
        g.exclusive_scan(value, how),
        g.sub_group_reduce(value, how),
        g.sub_group_inclusive_scan(value, how),
        g.sub_group_exclusive_scan(value, how),
    ]
}

#[kernel]
fn collect<T: Real>(g: Group, x: &[T; 2], y: &mut [[T; 6]; 6]) {
    let [value, factor] = *x;
    y[0] = six(g, value, Sum);
    y[1] = six(g, factor, Product);
    y[2] = six(g, value, Min);
    y[3] = six(g, value, Max);
    for i in 0..2 {
        let (near, far) = (3 + 28 * i, 1 + (i << 32));
        y[4][i] = g.broadcast(value, 40 * far);
        y[4][2 + i] = g.sub_group_broadcast(value, 4 * far);
        y[4][4 + i] = g.shuffle(value, g.lane() * 7 % 40 * far);
        y[5][i] = g.shuffle_up(value, near * far);
        y[5][2 + i] = g.shuffle_down(value, near);
        y[5][4 + i] = g.shuffle_xor(value, near);
    }
}

/// `limits` are zero, one, the greatest and the least.
fn check_numbers<T: Real + Debug>(
    q: &Queue,
    input: impl FnMut(&mut Rng) -> [T; 2],
    limits: [T; 4],
    add: fn(T, T) -> T,
    mul: fn(T, T) -> T,
) -> Checked {
    let expected = |item: &WorkItem<'_, T>| {
        let ((lanes, lane), all, huge) = (item.sub_group(), item.inputs, 1 + (1 << 32));
        let or_last = |values: &[[T; 2]], from: usize| values[from.min(values.len() - 1)][0];
        let or_own = |from: usize| lanes.get(from).unwrap_or(&lanes[lane])[0];
        let picked = lane * 7 % 40;
        [
            item.six(0, limits[0], add),
            item.six(1, limits[1], mul),
            item.six(0, limits[2], |a, b| if b < a { b } else { a }),
            item.six(0, limits[3], |a, b| if b > a { b } else { a }),
            [
                or_last(all, 40),
                or_last(all, huge),
                or_last(lanes, 4),
                or_last(lanes, huge),
                or_own(picked),
                or_own(picked * huge),
            ],
            [lane.wrapping_sub(3), lane, lane + 3, lane + 31, lane ^ 3, lane ^ 31].map(or_own),
        ]
    };
    check(
        q,
        collect::kernel::<T>(),
        input,
        |range, x, y| q.launch(range, collect::<T>(x, y)),
        expected,
    )
}

fn reductions_scans_and_shuffles_of_integers_are_right(target: &Target) -> Checked {
    let q = target.queue()?;
    macro_rules! integers {
        ($($ty:ident)*) => {$(
            check_numbers(&q, |rng| [rng.$ty(..), rng.$ty(..) | 1], [0, 1, $ty::MAX, $ty::MIN], $ty::wrapping_add, $ty::wrapping_mul)?;
        )*};
    }
    integers!(u8 i16 u32 i64);
    Ok(())
}

fn reductions_scans_and_shuffles_of_floats_are_right(target: &Target) -> Checked {
    let q = target.queue()?;
    // Small integers, so that no order of the operations rounds.
    macro_rules! floats {
        ($($ty:ident $from:path),*) => {$(
            let input = |rng: &mut Rng| [rng.i8(-9..=9), rng.i8(0..2) * 2 - 1].map($ty::from);
            check_numbers(&q, input, [0.0, 1.0, f32::INFINITY, f32::NEG_INFINITY].map($from), |a, b| a + b, |a, b| a * b)?;
        )*};
    }
    floats!(f16 f16::from_f32, f32 f32::from, f64 f64::from);
    Ok(())
}

/// The CPU splits this kernel.
#[kernel]
fn whole<T: Number, C: Combine<T> + Operation>(g: Group, x: &[T; 2], y: &mut [[T; 6]; 2]) {
    let (value, other) = (x[0], x[1]);
    let all = g.reduce(value, C::ITSELF);
    let up_to = g.inclusive_scan(value, C::ITSELF);
    let before = g.exclusive_scan(value, C::ITSELF);
    let near = g.sub_group_reduce(value, C::ITSELF);
    let near_up_to = g.sub_group_inclusive_scan(value, C::ITSELF);
    let near_before = g.sub_group_exclusive_scan(value, C::ITSELF);
    let first = g.broadcast(other, 0);
    let neighbour = g.shuffle_xor(other, 1);
    *y = [[all, up_to, before, near, near_up_to, near_before], moved(first, neighbour)];
}

/// The `unsafe` block keeps the CPU from splitting this one.
#[kernel]
fn whole_resumed<T: Number>(g: Group, x: &[T; 2], y: &mut [[T; 6]; 2]) {
    // SAFETY: every work-item reaches them.
    let (first, neighbour) = unsafe { (g.broadcast(x[1], 0), g.shuffle_xor(x[1], 1)) };
    *y = [six(g, x[0], Sum), moved(first, neighbour)];
}

#[device_fn]
fn moved<T: Number>(first: T, neighbour: T) -> [T; 6] {
    [first, neighbour, T::ZERO, T::ZERO, T::ZERO, T::ZERO]
}

trait Operation {
    const ITSELF: Self;
}

impl Operation for Max {
    const ITSELF: Self = Self;
}

impl Operation for Product {
    const ITSELF: Self = Self;
}

fn collectives_take_vectors_and_complex_numbers(target: &Target) -> Checked {
    fn expected<T: Number>(
        identity: T,
        combine: fn(T, T) -> T,
    ) -> impl Fn(&WorkItem<'_, T>) -> [[T; 6]; 2] {
        move |item| {
            let (lanes, lane) = item.sub_group();
            let neighbour = lanes.get(lane ^ 1).unwrap_or(&lanes[lane])[1];
            [item.six(0, identity, combine), moved(item.inputs[0][1], neighbour)]
        }
    }
    let q = target.queue()?;
    let halves = |rng: &mut Rng| Vec3::from_array([(); 3].map(|()| f16::from(rng.i8(..))));
    check(
        &q,
        whole::kernel::<Vec3<f16>, Max>(),
        |rng| [halves(rng), halves(rng)],
        |range, x, y| q.launch(range, whole::<_, Max>(x, y)),
        expected(Vec3::splat(f16::NEG_INFINITY), |a, b| {
            Vec3::from_array([0, 1, 2].map(|i| a[i].max(b[i])))
        }),
    )?;
    // Powers of i, so that no order of the products rounds.
    check(
        &q,
        whole::kernel::<Complex<f64>, Product>(),
        |rng| [Complex::<f64>::I.powu(rng.u32(0..4)), Complex::new(rng.f64(), rng.f64())],
        |range, x, y| q.launch(range, whole::<_, Product>(x, y)),
        expected(Complex::ONE, |a, b| a * b),
    )?;
    check(
        &q,
        whole_resumed::kernel::<Vec3<i64>>(),
        |rng| [(); 2].map(|()| Vec3::from_array([(); 3].map(|()| i64::from(rng.i32(..))))),
        |range, x, y| q.launch(range, whole_resumed(x, y)),
        expected(Vec3::splat(0), |a, b| Vec3::from_array(std::array::from_fn(|i| a[i] + b[i]))),
    )
}

#[kernel]
fn vote(g: Group, x: &[u64; 2], y: &mut [[u64; 6]; 4]) {
    let [sparse, any] = *x;
    y[0] = six(g, !sparse, BitAnd);
    y[1] = six(g, sparse, BitOr);
    y[2] = six(g, any, BitXor);
    let rare = sparse & 1 == 1;
    y[3] = [
        g.any(rare) as u64,
        g.all(!rare) as u64,
        g.sub_group_any(rare) as u64,
        g.sub_group_all(!rare) as u64,
        g.ballot(any & 1 == 1),
        g.ballot(true),
    ];
}

fn bitwise_collectives_and_votes_are_right(target: &Target) -> Checked {
    let q = target.queue()?;
    let expected = |item: &WorkItem<'_, u64>| {
        let (either, lanes) = (item.six(0, 0, |a, b| a | b), item.sub_group().0);
        let ballot =
            |bit: fn(u64) -> u64| lanes.iter().rfold(0, |all, lane| all << 1 | bit(lane[1]));
        let (in_group, in_sub_group) = (either[0] & 1, either[3] & 1);
        [
            item.six(0, !0, |all, value| all & !value),
            either,
            item.six(1, 0, |a, b| a ^ b),
            [
                in_group,
                1 - in_group,
                in_sub_group,
                1 - in_sub_group,
                ballot(|any| any & 1),
                ballot(|_| 1),
            ],
        ]
    };
    let input = |rng: &mut Rng| [1 << rng.u32(..64), rng.u64(..)];
    check(&q, vote::kernel(), input, |range, x, y| q.launch(range, vote(x, y)), expected)
}
