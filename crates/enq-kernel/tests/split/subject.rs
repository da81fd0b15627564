//! Kernels that map a group's input `x` to each work-item's output `y`.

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

#[device_fn]
fn input(g: Group, x: &[u32]) -> u32 {
    x[g.global_id(0)]
}

/// A work-item with an even value leaves early, after the last collective.
#[device_fn]
fn share<T: Int>(g: Group, mut value: T, #[uniform] rounds: u32) -> T {
    let tile = g.local::<T, 64>();
    for _ in 0..rounds {
        tile[g.local_index()] += value;
        g.barrier();
        value = tile[(g.local_index() + 1) % g.group_len()];
        g.barrier();
    }
    if value & T::ONE == T::ZERO {
        return T::ONE;
    }
    value
}

#[device_fn]
fn nested(g: Group, x: &[u32]) -> [u32; 2] {
    let mut large = [input(g, x); 500_000];
    large[7] = share(g, large[9], 1);
    g.barrier();
    [0, large[7] + large[499_999]]
}

#[kernel]
pub(crate) fn calls(g: Group, x: &[u32], y: &mut u32) {
    *y = nested(g, x)[1];
    if g.local_id(0) % 2 == 1 {
        *y += input(g, x);
    }
}

#[device_fn]
fn draw(counter: Local<u32>) -> u32 {
    counter.atomic(0).fetch_add(1, MemoryOrder::Relaxed)
}

#[kernel]
pub(crate) fn tickets_in_calls(g: Group, _x: &[u32], y: &mut u32) {
    let counter = g.local::<u32, 1>();
    let first = draw(counter);
    for _ in 0..1 {
        *y = draw(counter) - first;
        g.barrier();
    }
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Tally {
    sum: u32,
}

#[device_fn]
impl Tally {
    fn add(&mut self, value: u32) {
        self.sum += value;
    }
}

/// A closure's parameter is no variable of the group's, and a `move` closure changes its own copy.
#[kernel]
pub(crate) fn closures(g: Group, x: &[u32], y: &mut u32) {
    let (mut tally, mut count, first) = (Tally { sum: 0 }, 0, g.global_id(0) - g.local_id(0));
    tally.add(x[g.global_id(0)]);
    g.barrier();
    let at = |i: usize| x[first + i];
    let mut bump = || count += 1;
    bump();
    tally.add(at(0));
    g.barrier();
    let mut next = move || {
        count += 10;
        count
    };
    *y = tally.sum + next() + count;
}

#[kernel]
pub(crate) fn closure_across(g: Group, x: &[u32], y: &mut u32) {
    let own = x[g.global_id(0)];
    let plus = |more: u32| own + more;
    g.barrier();
    *y = plus(1);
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

#[kernel]
pub(crate) fn part_across(g: Group, x: &[u32], y: &mut u32) {
    let part = &x[g.global_id(0)..];
    g.barrier();
    *y = part[0];
}
