//! Everyday mistakes. Each function has one, and gives one error.

use enq_kernel::prelude::*;

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Point {
    x: f32,
}

impl Point {
    fn plain(&self) -> f32 {
        self.x
    }

    fn origin() -> Self {
        Self { x: 0.0 }
    }
}

#[device_fn]
impl Point {
    fn scaled(&self, by: f32) -> f32 {
        self.x * by
    }
}

#[device_fn]
fn sum(a: f32, b: f32) -> f32 {
    a + b
}

#[device_fn]
fn apply(f: impl Fn(f32) -> f32) -> f32 {
    f(1.0)
}

fn plain(x: f32) -> f32 {
    x
}

#[kernel]
fn assigns_another_type(n: u32, y: &mut f32) {
    *y = n;
}

#[kernel]
fn adds_two_types(n: u32, y: &mut f32) {
    *y += n;
}

#[kernel]
fn declares_another_type(g: Group, y: &mut u32) {
    let own: u32 = g.local_id(0);
    g.barrier();
    *y = own;
}

#[kernel]
fn branches_on_a_number(n: u32, y: &mut f32) {
    if n {
        *y = 1.0;
    }
}

#[device_fn]
fn returns_nothing(x: f32) -> f32 {
    x * 2.0;
}

#[kernel]
fn misspells_a_variable(factor: f32, y: &mut f32) {
    *y *= factr;
}

#[kernel]
fn misspells_an_argument(factor: f32, y: &mut f32) {
    *y = sum(factr, factor);
}

#[kernel]
fn misspells_a_field(y: &mut f32) {
    let point = Point { x: 1.0 };
    *y = point.z;
}

#[kernel]
fn misspells_a_function(y: &mut f32) {
    *y = summ(*y, 1.0);
}

#[kernel]
fn forgets_an_argument(y: &mut f32) {
    *y = sum(*y);
}

#[kernel]
fn passes_another_type(n: u32, y: &mut f32) {
    *y = sum(*y, n);
}

#[kernel]
fn forgets_an_argument_of_a_method(y: &mut f32) {
    let point = Point { x: 1.0 };
    *y = point.scaled();
}

#[kernel]
fn calls_a_plain_function(y: &mut f32) {
    *y = plain(*y);
}

#[kernel]
fn passes_a_plain_function(y: &mut f32) {
    *y = apply(plain);
}

#[kernel]
fn calls_a_plain_method(y: &mut f32) {
    let point = Point { x: 1.0 };
    *y = point.plain();
}

#[kernel]
fn calls_a_plain_associated_function(y: &mut f32) {
    *y = Point::origin().x;
}

#[kernel]
fn takes_the_root_of_an_integer(y: &mut u32) {
    *y = y.sqrt();
}

#[kernel]
fn indexes_with_a_float(x: &[f32], y: &mut f32) {
    *y = x[*y];
}

#[kernel]
fn forgets_mut(y: &mut f32) {
    let total = 0.0;
    total += *y;
    *y = total;
}

#[kernel]
fn returns_another_type_from_a_closure(n: u32, y: &mut f32) {
    *y = apply(|_| n);
}

#[kernel]
fn forgets_pod(points: &[Point], point: &Point, y: &mut f32) {
    *y = points[0].x + point.x;
}

#[kernel]
fn map(f: impl Fn(f32) -> f32, y: &mut f32) {
    *y = f(*y);
}

fn launches_with_a_closure(y: &mut enq_cpu::Buffer<f32>) {
    let _ = map(|x: f32| x, y);
}

fn launches_with_another_scalar(y: &mut enq_cpu::Buffer<f32>) {
    let _ = assigns_another_type(1.5, y);
}

fn main() {}
