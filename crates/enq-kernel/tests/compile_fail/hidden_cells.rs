//! A barrier may depend on shapes and on what is only read, but not on cells, wherever they hide.

use enq_kernel::prelude::*;

#[derive(Clone, Copy, KernelParam)]
struct Work<'a> {
    counts: &'a [u32],
    out: Cells<u32>,
}

type Output = Cells<u32>;

#[device_fn]
fn first(work: Work<'_>) -> u32 {
    work.out[0]
}

#[device_fn]
fn wait(g: Group, #[uniform] times: u32, _other: u32) {
    for _ in 0..times {
        g.barrier();
    }
}

#[kernel(gpu_only)]
fn accepted(g: Group, work: Work<'_>, a: MatrixSlice<u32>, c: MatrixCells<u32>) {
    work.out[g.global_id(0)] = 1;
    c[[0, 0]] = work.out[0];
    wait(g, work.counts[g.group_id(0)] + a[[0, 0]], work.out[0]);
    for _ in 0..work.out.len() + c.rows() + c.row(0).len() {
        g.barrier();
    }
}

#[kernel(gpu_only)]
fn in_a_field(g: Group, work: Work<'_>) {
    let out = work.out;
    if out[0] > work.counts[0] {
        g.barrier();
    }
}

#[kernel(gpu_only)]
fn in_a_matrix(g: Group, c: MatrixCells<u32>) {
    wait(g, c.row(0)[0], 0);
}

#[kernel(gpu_only)]
fn behind_an_alias(g: Group, pair: (u32, Output)) {
    while pair.1[pair.0] == 0 {
        g.barrier();
    }
}

#[kernel(gpu_only)]
fn through_a_call(g: Group, work: Work<'_>) {
    if first(work) > 0 {
        g.barrier();
    }
}

#[device_fn]
fn through_a_bound<R: Readable<u32>>(g: Group, #[uniform] x: R) {
    if x[0] > 0 {
        g.barrier();
    }
}

fn main() {}
