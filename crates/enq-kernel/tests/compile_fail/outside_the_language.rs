use enq_kernel::prelude::*;

#[device_fn]
fn pointer(f: fn(f32) -> f32) -> f32 {
    f(1.0)
}

#[kernel]
fn printing(x: &f32) {
    println!("{x}");
}

#[kernel]
fn iterator(x: &[f32], y: &mut f32) {
    for v in x.iter() {
        *y += v;
    }
}

#[kernel]
fn method(x: &mut f32) {
    *x = x.to_degrees();
}

#[kernel]
fn shared_output(x: &mut [f32]) {
    x[0] = 1.0;
}

#[kernel]
fn writes_to_a_slice(x: &[f32]) {
    x[0] = 1.0;
}

#[kernel]
fn returning(x: &f32) -> f32 {
    *x
}

#[kernel]
fn stored_range(x: &[f32], y: &mut f32) {
    let rest = 1..;
}

#[kernel]
fn local_without_a_group(tile: Local<f32>) {
    tile[0] = 1.0;
}

#[derive(Clone, Copy, KernelType)]
struct Unlaid {
    x: f32,
}

fn main() {}
