use enq_kernel::prelude::*;

#[kernel]
fn two_kinds_of_number(a: f32, b: f64, y: &mut f32) {
    *y = a * b;
}

#[kernel]
fn a_number_of_another_type(a: f64, y: &mut Vec4<f32>) {
    *y *= a;
}

#[kernel]
fn two_widths(a: Vec3<f32>, y: &mut Vec4<f32>) {
    *y = *y + a;
}

#[kernel]
fn an_order_of_vectors(a: Vec4<f32>, y: &mut u32) {
    *y = (a < a) as u32;
}

#[kernel]
fn a_cast_of_a_vector(a: Vec4<u32>, y: &mut Vec4<f32>) {
    *y = a as Vec4<f32>;
}

#[kernel]
fn a_root_of_integers(y: &mut Vec4<u32>) {
    *y = y.sqrt();
}

#[kernel]
fn five_lanes(y: &mut Vec4<u32>) {
    y[0] = y.swizzle([0, 1, 2, 3, 0]).sum();
}

fn main() {}
