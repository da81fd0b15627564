//! Random programs, which the build script writes both as kernel code and as plain Rust.
#![allow(warnings, clippy::all, reason = "nobody wrote the programs")]

use enq_core::Queue;
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use self::Shade::{None, dark};
use super::over;
use super::table::{compare, inputs, nothing_in};
use crate::Target;
use crate::check::Checked;

cases![random_programs_match_rust, randomly_written_programs_match_rust];

pub(super) fn kernels() -> Vec<Kernel> {
    [arithmetic::kernels(), syntax::kernels()].concat()
}

fn random_programs_match_rust(target: &Target) -> Checked {
    arithmetic::check(target)
}

fn randomly_written_programs_match_rust(target: &Target) -> Checked {
    syntax::check(target)
}

#[device_fn]
fn mix(log: u64, value: u64) -> u64 {
    (log.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
}

/// The bits of `value`, which are the same for every NaN.
#[device_fn]
fn bits(value: f64) -> u64 {
    if value.is_nan() { 1 } else { value.to_bits() }
}

// What the programs of varied syntax use. Several names are those of other things in the language.

type Wide = u64;
type wide = u64;
type Lanes = Vec2<u32>;

#[derive(Clone, Copy, PartialEq, KernelType)]
#[repr(C)]
struct Pair(u32, u32);

const ORIGIN: Pair = Pair(0, 0);

type Twin = Pair;

#[device_fn]
impl Pair {
    fn new(a: u32, b: u32) -> Self {
        Self(b, a + 1)
    }

    fn len(&self) -> u32 {
        self.0 * 3 + self.1
    }

    fn max(self) -> u32 {
        self.0.max(self.1) + 2
    }

    fn min(self, other: Self) -> Self {
        Self(other.0, self.0 ^ self.1)
    }

    fn dot(&self, other: &Self) -> u32 {
        self.0 * (other.0 + 5) + self.1
    }

    fn scale(&mut self, by: u32) {
        self.0 *= by + 2;
    }

    fn swap(&mut self, plus: u32) {
        *self = Self(self.1 + plus, self.0);
    }

    fn stir(&mut self, by: u32) {
        self.1 ^= by + 1;
    }
}

#[device_fn]
fn repeated(first: u32, mut f: impl FnMut(u32, u32) -> u32) -> u32 {
    let once = f(first, 0);
    f(once, first % 3)
}

#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Both {
    first: u32,
    second: Pair,
}

#[derive(Clone, Copy, KernelType)]
#[repr(u8)]
enum Shade {
    dark = 3,
    Dim,
    None,
    Bright,
}

#[device_fn]
fn shade(value: u32) -> Shade {
    [dark, Shade::Dim, None, Shade::Bright {}][value as usize % 4]
}

#[device_fn]
fn note(log: &mut u64, value: u32) -> u32 {
    *log = mix(*log, value as u64);
    value
}

#[device_fn]
fn update(a: u32, b: u32) -> (u32, u32) {
    (a + 10, b + 20)
}

#[device_fn]
fn total(values: &[u32]) -> u32 {
    let mut sum = 0;
    for i in 0..values.len() {
        sum = sum * 3 + values[i];
    }
    sum
}

#[device_fn]
fn fence(a: u32, b: u32) -> u32 {
    a * 5 + b
}

mod own {
    use enq_kernel::device_fn;

    #[device_fn]
    pub(super) fn min(a: u32, b: u32) -> u32 {
        a * 7 + b
    }

    #[device_fn]
    pub(super) fn new(a: u32, b: u32) -> u32 {
        a * 11 + b
    }
}

/// Each program is a module with the functions `kernel` and `plain`.
macro_rules! programs {
    ($kind:ident: $($pack:ident { $($name:ident { $($item:tt)* })* })*) => {
        mod $kind {
            use super::*;

            $($(mod $name { use super::*; $($item)* })*)*

            $(#[kernel] fn $pack(_g: Group, x: &[u64; 4], y: &mut [u64; [$(stringify!($name)),*].len()]) {
                *y = [$($name::kernel(*x)),*];
            })*

            pub(super) fn kernels() -> Vec<Kernel> {
                vec![$($pack::kernel()),*]
            }

            pub(super) fn check(target: &Target) -> Checked {
                let (q, inputs, mut report) = (target.queue()?, inputs::<u64>(), String::new());
                let x = q.upload(&inputs)?;
                $({
                    let mut y = q.zeros(inputs.len())?;
                    q.launch(over(inputs.len()), $pack(&x, &mut y))?;
                    let (rows, got) = ([$((stringify!($name), false)),*], q.download(&y)?.wait()?);
                    compare(&rows, &inputs, &got, |x| [$($name::plain(x)),*], &mut report);
                })*
                nothing_in(&report)
            }
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/programs.rs"));
