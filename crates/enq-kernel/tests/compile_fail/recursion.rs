use enq_kernel::prelude::*;

#[device_fn]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[device_fn]
fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[device_fn]
fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

fn main() {}
