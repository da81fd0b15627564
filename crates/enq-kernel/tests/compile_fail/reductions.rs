use enq_kernel::prelude::*;

#[kernel]
fn in_groups(_g: Group, total: Reducer<f32, Sum>) {
    total.combine(1.0);
}

#[kernel]
fn without_an_operation(total: Reducer<f32>) {
    total.combine(1.0);
}

#[kernel]
fn with_two_arguments(it: Item, x: &f32, best: Reducer<f32, ArgMax>) {
    best.combine(*x, it.global_index());
}

#[reduction]
fn without_an_identity(a: u32, b: u32) -> u32 {
    a ^ b
}

#[reduction(identity = 0)]
fn of_one_value(a: u32) -> u32 {
    a
}

fn main() {}
