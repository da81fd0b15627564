use enq_cpu::prelude::*;
use enq_kernel::prelude::*;

#[kernel]
fn add(x: &f32, y: &mut f32) {
    *y += *x;
}

#[kernel]
fn count(g: Group, total: Atomics<u32>) {
    total[g.group_id(0)].fetch_add(1, MemoryOrder::Relaxed);
}

fn wrong_element(q: &Queue, x: &Buffer<f64>, y: &mut Buffer<f32>) {
    let _ = q.launch(1, add(x, y));
}

fn reads_what_it_writes(q: &Queue, mut x: Buffer<f32>) {
    let _ = q.launch(1, add(&x, &mut x));
}

fn atomics_through_a_shared_borrow(q: &Queue, total: &Buffer<u32>) {
    let _ = q.launch(NdRange::new(1, 1), count(total));
}

fn groups_over_a_plain_range(q: &Queue, total: &mut Buffer<u32>) {
    let _ = q.single_task(count(total));
}

fn main() {}
