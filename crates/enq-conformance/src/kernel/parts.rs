//! A range takes the part of a slice that it takes in Rust, and is a fault where Rust would panic.

use enq_kernel::Kernel;
use enq_kernel::MemoryOrder::Relaxed;
use enq_kernel::prelude::*;

use super::faults::{BAD_INDEX, faulted};
use crate::Target;
use crate::check::{Checked, each, holds, mentions, refused};

cases![
    ranges_of_every_kind_of_memory_agree_with_those_of_slices,
    a_bad_range_names_its_end_and_its_part_has_its_own_bounds,
];

pub(super) fn kernels() -> Vec<Kernel> {
    vec![cut::kernel()]
}

const VALUES: [u32; 5] = [3, 1, 4, 5, 9];
const KINDS: u32 = 12;

/// The elements as decimal digits, after a 7.
#[device_fn]
fn digits<R: Readable<u32>>(x: R) -> u32 {
    let (front, back) = (&x[..x.len() / 2], &x[x.len() / 2..]);
    let mut number = 7;
    for i in 0..front.len() {
        number = 10 * number + front[i];
    }
    for i in 0..back.len() {
        number = 10 * number + back[i];
    }
    number
}

#[device_fn]
fn last(x: &[u32]) -> u32 {
    if let [.., last] = x { *last } else { 0 }
}

#[kernel]
fn cut(
    g: Group,
    kind: u32,
    a: i64,
    b: i64,
    x: &[u32],
    y: Cells<u32>,
    z: Atomics<u32>,
    out: &mut u32,
) {
    let (tile, list) = (g.local::<u32, 5>(), VALUES);
    for i in 0..5 {
        tile[i] = x[i];
    }
    let rest = &x[1..];
    g.barrier();
    *out = match kind {
        0 => digits(&x[a..b]),
        1 => digits(&x[a..]),
        2 => digits(&x[..b]),
        3 => digits(&x[a..=b]),
        4 => digits(&x[..=b as i8]),
        5 => digits(&y[a as usize..b as u32]),
        6 => digits(&tile[a..b]),
        7 => digits(&list[a..b]),
        8 => last(&VALUES[..][a..b]),
        9 => digits(&rest[a..b]),
        10 => {
            let part = &mut y[a..b];
            for i in 0..part.len() {
                part[i] += 10;
            }
            part.len() as u32
        }
        11 => {
            let part = &z[a..b];
            if part.is_empty() { 0 } else { part[0].fetch_add(10, Relaxed) }
        }
        _ => {
            let part = &x[a..4];
            part[b]
        }
    };
}

/// What `cut` gives and leaves in its two buffers; `None` if Rust would panic.
fn expected(kind: u32, a: i64, b: i64) -> Option<(u32, [u32; 5], [u32; 5])> {
    let (a, b) = (a as usize, b as usize);
    let part = match kind {
        1 => VALUES.get(a..),
        2 => VALUES.get(..b),
        3 => VALUES.get(a..=b),
        4 => VALUES.get(..=b),
        9 => VALUES[1..].get(a..b),
        _ => VALUES.get(a..b),
    }?;
    let (mut y, mut z) = (VALUES, VALUES);
    let out = match kind {
        8 => part.last().copied().unwrap_or(0),
        10 => y[a..b].iter_mut().map(|value| *value += 10).count() as u32,
        11 => z[a..b].first_mut().map_or(0, |first| std::mem::replace(first, *first + 10)),
        _ => part.iter().fold(7, |number, digit| 10 * number + digit),
    };
    Some((out, y, z))
}

fn ranges_of_every_kind_of_memory_agree_with_those_of_slices(target: &Target) -> Checked {
    let q = target.queue()?;
    let x = q.upload(&VALUES)?;
    let ends =
        [(0, 5), (1, 3), (2, 2), (5, 5), (0, 0), (3, 2), (4, 2), (2, 6), (6, 6), (-1, 2), (1, -1)];
    each((0..KINDS).flat_map(|kind| ends.map(|ends| (kind, ends))), |(kind, (a, b))| {
        let (mut y, mut z, mut out) = (q.upload(&VALUES)?, q.upload(&VALUES)?, q.zeros(1)?);
        q.launch(NdRange::new(1, 1), cut(kind, a, b, &x, &mut y, &mut z, &mut out))?;
        let (number, in_y, in_z) = match expected(kind, a, b) {
            Some(expected) => expected,
            None => {
                faulted(&q, "cut", BAD_INDEX)?;
                q.accept((&mut y, &mut z, &mut out))?;
                // The part is empty.
                (if matches!(kind, 8 | 10 | 11) { 0 } else { 7 }, VALUES, VALUES)
            }
        };
        holds(&q, &out, &[number])?;
        holds(&q, &y, &in_y).and_then(|()| holds(&q, &z, &in_z))
    })
}

fn a_bad_range_names_its_end_and_its_part_has_its_own_bounds(target: &Target) -> Checked {
    let q = target.queue()?;
    let x = q.upload(&VALUES)?;
    let cases = [
        (0, 2, 8, "index 8 was out of bounds for `x`, whose length is 5"),
        (1, 6, 0, "index 6 was out of bounds for `x`, whose length is 5"),
        (3, 0, 5, "index 5 was out of bounds for `x`, whose length is 5"),
        (10, 0, -2, "index -2 was out of bounds for `y`, whose length is 5"),
        (
            KINDS,
            1,
            3,
            "index 3 was out of bounds for `part` (a part of the argument `x`), whose length is 3",
        ),
    ];
    each(cases, |(kind, a, b, message)| {
        let (mut y, mut z, mut out) = (q.zeros(5)?, q.zeros(5)?, q.zeros(1)?);
        q.launch(NdRange::new(1, 1), cut(kind, a, b, &x, &mut y, &mut z, &mut out))?;
        let error = refused!(q.wait(), KernelFault);
        q.take_error();
        mentions(&error, message).and_then(|()| mentions(&error, file!()))
    })
}
