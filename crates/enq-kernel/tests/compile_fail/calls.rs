use enq_kernel::prelude::*;

#[device_fn]
fn rounds(g: Group, #[uniform] count: usize) {
    for _ in 0..count {
        g.barrier();
    }
}

#[kernel]
fn called_in_a_branch(g: Group) {
    if g.sub_group_id() == 0 {
        rounds(g, 1);
    }
}

#[kernel]
fn varying_argument(g: Group) {
    rounds(g, g.local_id(0));
}

fn main() {}
