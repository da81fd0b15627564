//! Which kernels the CPU splits at their barriers, and that both forms compute what plain loops do.

use enq_cpu::Result;
use enq_cpu::prelude::*;
use enq_kernel::prelude::*;

const GROUPS: usize = 3;

/// A test of the kernel `$name`, which must be split or not as `$split` says. It also runs the kernel
/// through a caller, which is never split. `$expected` maps a group's input to its output.
macro_rules! case {
    ($name:ident, split: $split:literal, $expected:expr) => {
        mod $name {
            use super::*;

            #[kernel]
            fn caller(g: Group, x: &[u32], y: &mut u32) {
                subject::$name(g, x, y);
            }

            #[test]
            fn has_its_form_and_computes_what_plain_loops_do() -> Result<()> {
                assert_eq!([subject::$name::__IS_SPLIT, caller::__IS_SPLIT], [$split, false]);
                check($expected, |q, range, x, y| q.launch(range, subject::$name(x, y)))?;
                check($expected, |q, range, x, y| q.launch(range, caller(x, y)))
            }
        }
    };
}

fn check(
    expected: fn(&[u32]) -> Vec<u32>,
    launch: impl Fn(&Queue, NdRange, &Buffer<u32>, &mut Buffer<u32>) -> Result<()>,
) -> Result<()> {
    let q = Queue::new(&enq_cpu::device()?)?;
    for len in [1, 2, 37, 64] {
        let x: Vec<_> = (1..=(GROUPS * len) as u32).map(|i| i * i * 7919 % 1009).collect();
        let mut y = q.zeros(x.len())?;
        launch(&q, NdRange::groups(GROUPS, len), &q.upload(&x)?, &mut y)?;
        let expected: Vec<_> = x.chunks(len).flat_map(expected).collect();
        assert_eq!(q.download(&y)?.wait()?, expected, "groups of {len}");
    }
    Ok(())
}

fn per_item(x: &[u32], value: impl Fn(usize) -> u32) -> Vec<u32> {
    (0..x.len()).map(value).collect()
}

fn total(x: &[u32]) -> u32 {
    x.iter().sum()
}

/// The input of the work-item `by` places further on.
fn ahead(x: &[u32], own: usize, by: usize) -> u32 {
    x[(own + by) % x.len()]
}

mod subject {
    use enq_kernel::prelude::*;

    #[kernel]
    pub(crate) fn tree(g: Group, x: &[u32], y: &mut u32) {
        let (tile, own) = (g.local::<u32, 64>(), g.local_id(0));
        tile[own] = x[g.global_id(0)];
        let mut distance = 32;
        while distance > 0 {
            g.barrier();
            if own < distance {
                tile[own] += tile[own + distance];
            }
            distance /= 2;
        }
        g.barrier();
        *y = tile[0];
    }

    #[kernel]
    pub(crate) fn jumps(g: Group, x: &[u32], y: &mut u32) {
        let (tile, own) = (g.local::<u32, 64>(), g.local_id(0));
        let (mut small, mut large, mut last) = (0, [0; 100], 0);
        tile[own] = x[g.global_id(0)];
        'outer: for i in (1..=9).rev().step_by(2) {
            if i == 7 {
                continue;
            }
            for j in 0..4 {
                g.barrier();
                if j == 2 {
                    continue 'outer;
                } else if i == 3 {
                    break 'outer;
                }
                small += tile[(own + i + j) % g.group_len()];
                last = i;
                large[own + j] += small + last as u32;
            }
        }
        *y = small + large[own] + 2 * large[own + 1] + last as u32;
    }

    macro_rules! with_two_variables_called_own {
        ($own:ident) => {
            #[kernel]
            pub(crate) fn names(g: Group, x: &[u32], y: &mut u32) {
                const STEP: u32 = 5;
                let $own = g.local_id(0) as u32;
                let own = x[g.global_id(0)];
                let next = $own + STEP;
                let $own = 1000;
                let (own, next) = (next, own);
                g.barrier();
                {
                    let own = 2 * next;
                    g.barrier();
                    *y = own;
                }
                *y += own + $own;
            }
        };
    }

    with_two_variables_called_own!(own);

    /// Only the first region shows that `narrow` is a `u8`, and so wraps.
    #[kernel]
    pub(crate) fn types(g: Group, x: &[u32], y: &mut u32) {
        let narrow = 200 + (100 << g.local_id(0) % 2);
        let [first, _] = [x[g.global_id(0)] as u8 & narrow, 0];
        g.barrier();
        *y = narrow as u32 + first as u32;
    }

    /// Only the branch's value, which is not used, shows that `narrow` is a `u8`.
    #[kernel]
    pub(crate) fn branch_type(g: Group, x: &[u32], y: &mut u32) {
        let (narrow, byte) = (200, x[0] as u8);
        if byte > 0 {
            g.barrier();
            narrow
        } else {
            byte
        };
        *y = (narrow + 100) as u32;
    }

    #[kernel]
    pub(crate) fn collectives(g: Group, x: &[u32], y: &mut u32) {
        let mut own = x[g.global_id(0)];
        *y = g.exclusive_scan(own, Sum) + 3 * g.inclusive_scan(own, Max);
        *y += g.reduce(g.broadcast(own, 5) + own, Sum);
        *y += g.reduce(own as f32 / 7.0, Sum).to_bits() % 1024;
        while g.any(own > 9) {
            own /= 2;
            *y += 1;
        }
        if !g.all(own > 3) {
            *y += 100;
        }
    }

    /// The division would fault, if it were made for work-items that have returned.
    #[kernel]
    pub(crate) fn returns(g: Group, x: &[u32], y: &mut u32) {
        let (own, others) = (x[g.global_id(0)], g.group_len() as u32 - 1);
        g.barrier();
        if g.local_id(0) == 0 {
            return;
        }
        let share = 1000 / others;
        *y = own + share;
    }

    /// The division runs once for the group, and only if a work-item is left to reach it.
    #[kernel]
    pub(crate) fn all_return(g: Group, x: &[u32], y: &mut u32) {
        let (mut share, others) = (1000, g.group_len() as u32 - 1);
        g.barrier();
        *y = x[g.global_id(0)];
        if g.local_id(0) == 0 {
            return;
        }
        share /= others;
        *y += share;
    }

    #[device_fn]
    fn add(to: &mut u32, value: u32) {
        *to += value;
    }

    /// Each variable starts the same for all work-items, and only `common` stays so.
    #[kernel]
    pub(crate) fn diverging(g: Group, x: &[u32], y: &mut u32) {
        let (mut branch, mut call, mut pair, mut common, mut copy) = (0, 0, (0, 0), 0, 0);
        for _ in 0..3 {
            let before = common + g.local_id(0) as u32;
            copy += branch;
            common += 1;
            g.barrier();
            if g.local_id(0) % 2 == 1 {
                branch += 1;
            }
            add(&mut call, x[g.global_id(0)]);
            let (ref mut first, _) = pair;
            *first += before;
        }
        *y = branch + call + pair.0 + common + copy;
    }

    /// Operands are read in the order of the source, on both sides of a collective.
    #[kernel]
    pub(crate) fn order(g: Group, x: &[u32], y: &mut u32) {
        let (mut own, mut from) = (x[g.global_id(0)], 0);
        own += g.reduce(
            {
                own += 1;
                own
            },
            Max,
        ) + own;
        let (a, b) = (
            own,
            g.broadcast(
                {
                    own *= 2;
                    own
                },
                {
                    from += 1;
                    from
                },
            ),
        );
        *y = a + b + own + from as u32;
    }

    #[kernel]
    pub(crate) fn large(g: Group, x: &[u32], y: &mut u32) {
        let mut a = [x[g.global_id(0)]; 500_000];
        g.barrier();
        a[g.local_id(0)] += 1;
        let b = a;
        g.barrier();
        a[g.local_id(0)] += b[g.local_id(0)];
        g.barrier();
        *y = a[g.local_id(0)] + b[499_999];
    }

    #[kernel]
    pub(crate) fn handles(g: Group, x: &[u32], y: &mut u32) {
        let (a, b) = (g.local::<u32, 64>(), g.local::<u32, 64>());
        let (mut from, mut to) = (a, b);
        let slot = a.atomic(g.local_id(0));
        g.barrier();
        slot.fetch_add(x[g.global_id(0)], MemoryOrder::Relaxed);
        for _ in 0..3 {
            g.barrier();
            to[g.local_id(0)] = from[(g.local_id(0) + 1) % g.group_len()];
            let old = from;
            from = to;
            to = old;
        }
        g.barrier();
        *y = from[g.local_id(0)];
    }

    #[kernel]
    pub(crate) fn reference(g: Group, x: &[u32], y: &mut u32) {
        let mut own = x[g.global_id(0)];
        let alias = &mut own;
        g.barrier();
        *alias += 1;
        *y = own;
    }

    #[kernel]
    pub(crate) fn late_value(g: Group, x: &[u32], y: &mut u32) {
        let own;
        g.barrier();
        own = x[g.global_id(0)];
        *y = own;
    }

    #[kernel]
    pub(crate) fn sub_groups(g: Group, x: &[u32], y: &mut u32) {
        *y = g.sub_group_reduce(x[g.global_id(0)], Sum);
    }

    /// Each work-item draws two tickets in a row, as long as nothing comes between its two draws.
    #[kernel]
    pub(crate) fn tickets(g: Group, _x: &[u32], y: &mut u32) {
        let counter = g.local::<u32, 1>();
        let first = counter.atomic(0).fetch_add(1, MemoryOrder::Relaxed);
        for _ in 0..1 {
            *y = counter.atomic(0).fetch_add(1, MemoryOrder::Relaxed) - first;
            g.barrier();
        }
    }
}

case!(tree, split: true, |x| vec![total(x); x.len()]);
case!(jumps, split: true, |x| per_item(x, |own| {
    let (mut small, mut large) = (0, [0; 2]);
    for (i, j) in [(9, 0), (9, 1), (5, 0), (5, 1)] {
        small += ahead(x, own, i + j);
        large[j] += small + i as u32;
    }
    small + large[0] + 2 * large[1] + 5
}));
case!(names, split: true, |x| per_item(x, |own| 2 * x[own] + own as u32 + 1005));
case!(types, split: true, |x| per_item(x, |own| {
    let narrow = [44, 144][own % 2];
    narrow + (x[own] & narrow)
}));
case!(branch_type, split: false, |x| vec![44; x.len()]);
case!(collectives, split: true, |x| {
    let greatest = |x: &[u32]| x.iter().copied().max().unwrap_or(0);
    let rounds = (0..).find(|rounds| greatest(x) >> rounds <= 9).unwrap_or(0);
    let partial = |first| x.iter().skip(first).step_by(16).map(|&own| own as f32 / 7.0).sum::<f32>();
    let common = x[5.min(x.len() - 1)] * x.len() as u32
        + total(x)
        + (0..16).map(partial).sum::<f32>().to_bits() % 1024
        + rounds
        + if x.iter().all(|own| own >> rounds > 3) { 0 } else { 100 };
    per_item(x, |own| total(&x[..own]) + 3 * greatest(&x[..=own]) + common)
});
case!(returns, split: true, |x| per_item(x, |own| match own {
    0 => 0,
    _ => x[own] + 1000 / (x.len() as u32 - 1),
}));
case!(all_return, split: true, |x| per_item(x, |own| match own {
    0 => x[0],
    _ => x[own] + 1000 / (x.len() as u32 - 1),
}));
case!(diverging, split: true, |x| per_item(x, |own| {
    6 * (own as u32 % 2) + 3 * x[own] + 3 * own as u32 + 6
}));
case!(order, split: true, |x| {
    let greatest = x.iter().copied().max().unwrap_or(0) + 1;
    let a = |own: usize| 2 * (x[own] + 1) + greatest;
    per_item(x, |own| 3 * a(own) + 2 * a(1.min(x.len() - 1)) + 1)
});
case!(large, split: true, |x| per_item(x, |own| 3 * x[own] + 2));
case!(handles, split: true, |x| per_item(x, |own| ahead(x, own, 3)));
case!(reference, split: false, |x| per_item(x, |own| x[own] + 1));
case!(late_value, split: false, <[u32]>::to_vec);
case!(sub_groups, split: true, |x| x.chunks(32).flat_map(|x| vec![total(x); x.len()]).collect());
case!(tickets, split: false, |x| vec![1; x.len()]);

/// Reverses each square of the range. Outside the shape of `x`, it reads zeros.
#[kernel(group_size = [4, 2])]
fn reverse<T: Real>(g: Group, tile: Local<T>, x: Option<&T>, y: &mut T) {
    let own = if let Some(x) = x { *x } else { T::ZERO };
    g.barrier();
    tile[g.local_index()] = own;
    g.barrier();
    *y = tile[(1 - g.local_id(1)) * 4 + 3 - g.local_id(0)];
}

#[test]
fn a_generic_kernel_with_optional_elements_is_split_on_two_axes() -> Result<()> {
    const { assert!(reverse::__IS_SPLIT) };
    let q = Queue::new(&enq_cpu::device()?)?;
    let (x, mut y) = (q.upload(&[1, 2, 3, 4, 5, 6_i16])?, q.zeros(16)?);
    q.launch(NdRange::new([8, 2], [4, 2]), reverse(8, &x, &mut y))?;
    assert_eq!(q.download(&y)?.wait()?, [0, 0, 0, 0, 0, 0, 0, 0, 4, 3, 2, 1, 0, 0, 6, 5]);
    Ok(())
}

/// The work-item `stray` searches past the end of `x`, for ever. The others count themselves.
#[kernel]
fn search(g: Group, stray: usize, x: &[u32], y: Cells<u32>) {
    let mut at = 0;
    while g.global_id(0) == stray && x[at] != 9 {
        at += 1;
    }
    g.barrier();
    y[g.global_id(0)] = g.reduce(1, Sum);
}

/// The whole group searches, with a barrier in each step.
#[kernel]
fn search_together(g: Group, x: &[u32], y: &mut u32) {
    let mut at = 0;
    while x[at] != 9 {
        at += 1;
        g.barrier();
        *y += 1;
    }
}

#[test]
fn a_fault_ends_loops_and_barriers_do_not_wait_for_stopped_work_items() -> Result<()> {
    assert_eq!([search::__IS_SPLIT, search_together::__IS_SPLIT], [true; 2]);
    let q = Queue::with_options(&enq_cpu::device()?, QueueOptions::new().synchronous(false))?;
    let (x, range) = (q.upload(&[2, 5])?, NdRange::groups(GROUPS, 4));
    let mut y = q.zeros(GROUPS * 4)?;
    q.launch(range, search(1_usize, &x, &mut y))?;
    assert_eq!(q.wait().unwrap_err().command(), Some("search"));
    assert!(q.take_error().is_some());
    q.accept(&mut y)?;
    assert_eq!(q.download(&y)?.wait()?, [3, 0, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4]);

    q.launch(range, search_together(&x, &mut y))?;
    assert_eq!(q.wait().unwrap_err().command(), Some("search_together"));
    assert!(q.take_error().is_some());
    Ok(())
}

#[kernel]
fn positions(g: Group, y: &mut u32) {
    let place = g.local_id(0) + 10 * g.local_id(1) + 100 * g.local_id(2) + 1000 * g.group_id(2);
    let before = g.exclusive_scan(1, Sum);
    *y = place as u32 + 10_000 * before;
}

#[test]
fn work_items_take_turns_in_order_on_three_axes() -> Result<()> {
    const { assert!(positions::__IS_SPLIT) };
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut y = q.zeros(4 * 3 * 8)?;
    q.launch(NdRange::new([4, 3, 8], [2, 3, 4]), positions(&mut y))?;
    let expected = (0..96).map(|i| {
        let (x, y, z) = (i % 2, i / 4 % 3, i / 12 % 4);
        x + 10 * y + 100 * z + 1000 * (i / 48) + 10_000 * (x + 2 * y + 6 * z)
    });
    assert_eq!(q.download(&y)?.wait()?, expected.collect::<Vec<u32>>());
    Ok(())
}

macro_rules! with_a_region_for_each {
    ($($index:literal)*) => {
        #[kernel]
        fn many_regions(g: Group, table: [u32; 960], a: u32, b: u32, c: u32, y: &mut u32) {
            $(*y += table[$index] + a + b + c; g.barrier(); *y += 1; g.barrier();)*
        }
    };
}

with_a_region_for_each!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
);

#[test]
fn a_large_parameter_takes_no_stack_for_each_region() -> Result<()> {
    const { assert!(many_regions::__IS_SPLIT) };
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut y = q.zeros(8)?;
    q.launch(NdRange::groups(4, 2), many_regions([1_u32; 960], 0_u32, 0_u32, 0_u32, &mut y))?;
    assert_eq!(q.download(&y)?.wait()?, [128; 8]);
    Ok(())
}
