//! Parts, matrices and structs of slices give no way to write what is read, or to outlive it.

use enq_cpu::prelude::*;
use enq_kernel::prelude::*;

#[derive(Clone, Copy, KernelParam)]
struct Pair<'a> {
    from: &'a [u32],
    to: Cells<u32>,
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct NotPlain<'a> {
    from: &'a [u32],
}

#[kernel(gpu_only)]
fn copy(pair: Pair<'_>) {
    pair.to[0] = pair.from[0];
}

#[kernel(gpu_only)]
fn with_local(_g: Group, pair: (Local<u32>, u32)) {
    pair.0[0] = pair.1;
}

#[kernel(gpu_only)]
fn writes_a_slice(x: &[u32], y: &mut u32) {
    *y = (&mut x[1..])[0];
}

#[kernel(gpu_only)]
fn too_few_axes(a: MatrixSlice<u32>, y: &mut u32) {
    *y = a[0];
}

#[kernel(gpu_only)]
fn outlives_its_array(y: &mut u32) {
    let part = {
        let list = [*y, 2];
        &list[1..]
    };
    *y = part[0];
}

#[kernel(gpu_only)]
fn changes_under_a_part(y: &mut u32) {
    let mut list = [*y, 2];
    let part = &list[1..];
    list[1] = 3;
    *y = part[0];
}

fn reads_what_it_writes(q: &Queue, mut x: Buffer<u32>) {
    let _ = q.single_task(copy(PairArgs { from: &x, to: &mut x }));
}

fn writes_through_a_shared_borrow(q: &Queue, x: Buffer<u32>) {
    let _ = q.single_task(copy(PairArgs { from: &x, to: &x }));
}

fn sizes_local_memory_in_a_tuple() {
    let _ = with_local((4_usize, 1));
}

fn main() {}
