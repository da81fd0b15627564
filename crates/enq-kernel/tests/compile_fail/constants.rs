//! What only rustc's evaluation of constants finds.

use enq_kernel::prelude::*;

/// A fault ends its loop, and only some work-items may have had one.
#[device_fn]
fn first_zero(x: &[u32]) -> u32 {
    let mut at = 0;
    while x[at] != 0 {
        at += 1;
    }
    at
}

#[kernel]
fn barriers_by_a_search(g: Group, x: &[u32]) {
    for _ in 0..first_zero(x) {
        g.barrier();
    }
}

#[derive(Clone, Copy, KernelType)]
#[repr(u32, align(8))]
enum Padded {
    Only,
}

fn main() {}
