//! What closures and methods cannot do with barriers, and what they cannot hide from the proof of uniformity.

use enq_kernel::prelude::*;

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Counter(u32);

#[device_fn]
impl Counter {
    fn add(&mut self, more: u32) {
        self.0 += more;
    }

    fn scale(&mut self, by: u32) {
        self.0 *= by;
    }

    fn wait(&self, g: Group) {
        g.barrier();
    }

    fn wait_for_all(&self, g: Group) {
        g.root_barrier();
    }

    fn countdown(&self, n: u32) -> u32 {
        if n == 0 { self.0 } else { self.countdown(n - 1) }
    }
}

#[kernel]
fn barrier_in_a_closure(g: Group) {
    let wait = || g.barrier();
    wait();
}

#[kernel]
fn changed_by_a_closure(g: Group) {
    let mut rounds = 1;
    let mut more = || rounds += 1;
    if g.local_id(0) == 0 {
        more();
    }
    for _ in 0..rounds {
        g.barrier();
    }
}

#[kernel]
fn result_of_a_closure(g: Group) {
    let is_first = || g.local_id(0) == 0;
    if is_first() {
        g.barrier();
    }
}

#[kernel]
fn changed_by_a_method(g: Group) {
    let mut rounds = Counter(1);
    rounds.add(g.local_id(0) as u32);
    for _ in 0..rounds.0 {
        g.barrier();
    }
}

#[kernel]
fn changed_by_a_method_with_a_name_of_the_language(g: Group) {
    let mut rounds = Counter(1);
    rounds.scale(g.local_id(0) as u32);
    for _ in 0..rounds.0 {
        g.barrier();
    }
}

#[kernel]
fn method_with_a_barrier_in_a_branch(g: Group) {
    if g.local_id(0) == 0 {
        Counter(0).wait(g);
    }
}

#[kernel]
fn jump_out_of_a_closure(y: &mut u32) {
    loop {
        *y = (|| break)();
    }
}

#[device_fn]
fn escaping(by: u32) -> impl Fn(u32) -> u32 {
    move |x| x + by
}

fn main() {}
