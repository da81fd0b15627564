//! Calls that Rust resolves to something other than the `#[device_fn]` method of that name.

use enq_kernel::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, KernelType)]
#[repr(C)]
struct Rank(u32);

#[device_fn]
impl Rank {
    fn min(&self, _other: Self) -> Self {
        *self
    }

    fn scale(&mut self, by: u32) -> u32 {
        self.0 *= by;
        self.0
    }
}

/// Rust finds `Ord::min` first, since that takes `self`.
#[kernel]
fn a_trait_comes_first(y: &mut u32) {
    *y = Rank(*y).min(Rank(1)).0;
}

#[kernel]
fn changes_under_a_name_of_the_language(y: &mut u32) {
    let mut rank = Rank(*y);
    *y = rank.scale(2) + rank.0;
}

#[kernel]
fn changes_what_a_closure_has_borrowed(y: &mut u32) {
    let mut rank = Rank(*y);
    let get = || rank.0;
    rank.scale(2);
    *y = get();
}

#[device_fn]
trait Weighed: KernelType {
    fn weight(&self) -> u32 {
        1
    }
}

impl Weighed for Rank {
    fn weight(&self) -> u32 {
        2
    }
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Hidden(u32);

impl Hidden {
    fn weight(&self) -> u32 {
        3
    }
}

#[device_fn]
impl Weighed for Hidden {
    fn weight(&self) -> u32 {
        4
    }
}

fn main() {}
