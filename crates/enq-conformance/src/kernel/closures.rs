//! Closures, and device functions as arguments, mean what they do in Rust.

use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::faults::{BAD_INDEX, ZERO_DIVISOR, faulted};
use crate::Target;
use crate::check::{Checked, holds};

cases![
    closures_capture_and_return_as_in_rust,
    one_kernel_is_launched_with_several_functions,
    closures_work_between_barriers,
    a_fault_in_a_closure_or_in_a_function_argument_is_reported,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![samples::kernel(), rotate::kernel(), stray::kernel()]
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Point {
    x: u32,
    y: u32,
}

#[expect(non_upper_case_globals, reason = "it is spelt as a function is")]
const seven: u32 = 7;

twice! {
    helpers {
        fn triple(x: u32) -> u32 {
            x * 3
        }
        fn first(values: &[u32]) -> u32 {
            values[0]
        }
        fn twice(f: impl Fn(u32) -> u32, x: u32) -> u32 {
            f(f(x))
        }
        fn fold(n: u32, mut f: impl FnMut(u32)) -> u32 {
            for i in 0..n {
                f(i);
            }
            n
        }
        fn borrowing(f: &mut impl FnMut() -> u32, g: &impl Fn(&[u32]) -> u32) -> u32 {
            g(&[f(), 1]) * 10 + f()
        }
        fn on_point(f: impl FnOnce(&mut Point, (u32, u32)), x: u32) -> u32 {
            let mut point = Point { x, y: 1 };
            f(&mut point, (2, 3));
            point.x * 100 + point.y
        }
        fn passing_on(f: impl Fn(u32) -> u32, x: u32) -> u32 {
            twice(&f, x) + twice(|y| f(y) + 1, x)
        }
    }

    fn by_reference(a, b) {
        let table = [a, b, 3, 4, 5, 6, 7, 8];
        let at = |i| table[i % 8] + a;
        let scaled = |x: u32, by| -> u32 { x * by };
        scaled(at(1), 2) + at(b as usize) + (|| b)()
    }

    fn by_mutable_reference(a, b) {
        let (mut sum, mut list) = (a, [0; 4]);
        let mut add = |x: u32| {
            sum += x;
            list[x as usize % 4] += sum;
        };
        add(b);
        add(a);
        fold(b, |i| sum += i * i) + sum + list[1] * 1000
    }

    fn moved(a, b) {
        let mut count = a;
        let mut next = move || {
            count += 1;
            count
        };
        count += b;
        next();
        // A copy of the closure has a count of its own.
        let mut other = next;
        other();
        fold(3, move |i| count += i);
        next() * 10_000 + other() * 100 + count
    }

    fn references_are_captured_by_their_referents(a, b) {
        let (mut p, mut q) = (a, b);
        let (mut read, mut written) = (&a, &mut p);
        let get = || *read;
        let mut set = |x| *written += x;
        read = &b;
        written = &mut q;
        set(100);
        *written += get();
        let mut choice = &a;
        let mut choose = || choice = &b;
        choose();
        p * 1000 + q + *read + *choice * 7
    }

    fn fields_are_captured_apart(a, b) {
        let mut point = Point { x: a, y: b };
        let mut step = || point.x += 2;
        point.y += 1;
        step();
        point.y *= 2;
        step();
        point.x * 100 + point.y
    }

    fn returning(a, b) {
        let root = |x: u32| {
            for i in 0..x {
                if i * i > x {
                    return i;
                }
            }
            99
        };
        let mut total = 0;
        for i in 0..3 {
            total = total * 100 + root(a + i * b);
        }
        total
    }

    fn nested(a, b) {
        let mut calls = 0;
        let mut outer = |x: u32| {
            let mut inner = |y| {
                calls += 1;
                x * y + a
            };
            inner(b) + inner(2)
        };
        let mut pair = (|| outer(3), 5);
        pair.0() + pair.1 + calls
    }

    fn patterns_and_inferred_parameters(a, b) {
        let swap = |(p, q): (u32, u32), _, &r: &u32| q * 16 + p + r;
        let moved = on_point(|point, (p, q)| point.y += point.x * p + q, a);
        swap((a, b), 1.5, &b) + moved * 1000 + on_point(|Point { x, .. }, _| *x += b, a)
    }

    fn as_arguments(a, b) {
        let mut n = a;
        let mut next = || {
            n += 1;
            n
        };
        let borrowed = borrowing(&mut next, &|values| values[0] + values[1] + b) + borrowing(&mut || 2, &first);
        let f = triple;
        twice(triple, a) + passing_on(|x| x + b, a) * 100 + borrowed * 10_000 + f(b) + triple(seven)
    }

    fn a_move_copies_before_later_arguments(a, b) {
        let mut n = a;
        twice(move |x| x + n, {
            n += b;
            n
        })
    }
}

fn closures_capture_and_return_as_in_rust(target: &Target) -> Checked {
    check_samples(target)
}

#[kernel]
fn map<T: Number, U: Number, F>(_g: Group, f: F, x: &T, y: &mut U)
where
    F: Fn(T) -> U,
{
    *y = f(*x);
}

#[device_fn]
fn unrolled<const N: usize>(mut f: impl FnMut(usize)) {
    #[unroll]
    for i in 0..N {
        f(i);
    }
}

#[kernel]
fn stencil(it: Item, weigh: impl Fn(&[i32; 3]) -> i32, x: &[i32], y: &mut i32) {
    let mut window = [0; 3];
    unrolled::<3>(|i| window[i] = x[it.global_id(0) + i]);
    *y = weigh(&window);
}

#[device_fn]
fn square<T: Number>(x: T) -> T {
    x * x
}

#[device_fn]
fn reciprocal(x: i32) -> i32 {
    60 / x
}

#[device_fn]
fn curvature(window: &[i32; 3]) -> i32 {
    window[0] - 2 * window[1] + window[2]
}

fn one_kernel_is_launched_with_several_functions(target: &Target) -> Checked {
    let (q, range) = (target.queue()?, NdRange::new(4, 2));
    let (x, mut y) = (q.upload(&[1, -2, 3, 5])?, q.zeros(4)?);
    q.launch(range, map(square::function(), &x, &mut y))?;
    holds(&q, &y, &[1, 4, 9, 25])?;
    q.launch(range, map(reciprocal::function(), &x, &mut y))?;
    holds(&q, &y, &[60, -30, 20, 12])?;
    let mut z = q.zeros(2)?;
    q.launch(2, stencil(curvature::function(), &x, &mut z))?;
    holds(&q, &z, &[8, -3])
}

/// Combines `own` with the value of the next work-item.
#[device_fn]
fn with_next<const N: usize>(g: Group, own: u32, combine: impl Fn(u32, u32) -> u32) -> u32 {
    let tile = g.local::<u32, N>();
    tile[g.local_id(0)] = own;
    g.barrier();
    combine(own, tile[(g.local_id(0) + 1) % N])
}

#[device_fn]
fn append(high: u32, low: u32) -> u32 {
    high * 1000 + low
}

#[kernel]
fn join<F: Fn(u32, u32) -> u32>(g: Group, combine: F, y: &mut u32) {
    *y = with_next::<4>(g, *y, combine);
}

/// Closures that are made and used between two barriers, and one that lives across them.
#[kernel]
fn rotate(g: Group, y: &mut u32) {
    let tile = g.local::<u32, 4>();
    let mut own = *y;
    let neighbour = |by: usize| tile[(g.local_id(0) + by) % 4];
    tile[g.local_id(0)] = own;
    g.barrier();
    unrolled::<2>(|i| own = own * 10 + neighbour(i + 1));
    g.barrier();
    unrolled::<2>(move |i| own += i as u32 + 1);
    *y = own;
}

fn closures_work_between_barriers(target: &Target) -> Checked {
    let q = target.queue()?;
    let mut y = q.upload(&[1, 2, 3, 4, 5, 6, 7, 8])?;
    q.launch(NdRange::new(8, 4), rotate(&mut y))?;
    holds(&q, &y, &[123, 234, 341, 412, 567, 678, 785, 856])?;
    q.launch(NdRange::new(8, 4), join(append::function(), &mut y))?;
    holds(&q, &y, &[123_234, 234_341, 341_412, 412_123, 567_678, 678_785, 785_856, 856_567])
}

#[kernel]
fn stray(_g: Group, start: usize, x: &[i32], y: &mut i32) {
    let search = |mut i: usize| {
        while x[i] != 5 {
            i += 1;
        }
        i
    };
    *y = search(start) as i32;
}

fn a_fault_in_a_closure_or_in_a_function_argument_is_reported(target: &Target) -> Checked {
    let (q, range) = (target.queue()?, NdRange::new(2, 2));
    let (x, mut y) = (q.upload(&[5, 0])?, q.zeros(2)?);
    q.launch(range, stray(1, &x, &mut y))?;
    faulted(&q, "stray", BAD_INDEX)?;
    q.launch(range, map(reciprocal::function(), &x, &mut q.zeros(2)?))?;
    faulted(&q, "map", ZERO_DIVISOR)
}
