//! Random programs, which the build script writes both as kernel code and as plain Rust.
#![allow(unused, clippy::all, reason = "nobody wrote the programs")]

use enq_core::Queue;
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

use super::over;
use super::table::{compare, inputs, nothing_in};
use crate::Target;
use crate::check::Checked;

cases![random_programs_match_rust];

#[device_fn]
fn mix(log: u64, value: u64) -> u64 {
    (log.rotate_left(23) ^ value).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
}

/// The same for every NaN.
#[device_fn]
fn bits(value: f64) -> u64 {
    if value.is_nan() { 1 } else { value.to_bits() }
}

macro_rules! programs {
    ($($pack:ident { $($name:ident($x:ident) $kernel:block $plain:block)* })*) => {
        $(mod $pack {
            use super::*;

            $(#[device_fn] fn $name($x: [u64; 4]) -> u64 $kernel)*

            const LEN: usize = [$(stringify!($name)),*].len();

            #[kernel]
            pub(super) fn $pack(_g: Group, x: &[u64; 4], y: &mut [u64; LEN]) {
                *y = [$($name(*x)),*];
            }

            pub(super) fn check(q: &Queue, inputs: &[[u64; 4]], report: &mut String) -> Checked {
                $(fn $name($x: [u64; 4]) -> u64 $plain)*
                let (x, mut y) = (q.upload(inputs)?, q.zeros(inputs.len())?);
                q.launch(over(inputs.len()), $pack(&x, &mut y))?;
                let (rows, got) = ([$((stringify!($name), false)),*], q.download(&y)?.wait()?);
                compare(&rows, inputs, &got, |x| [$($name(x)),*], report);
                Ok(())
            }
        })*

        pub(super) fn kernels() -> Vec<Kernel> {
            vec![$($pack::$pack::kernel()),*]
        }

        fn random_programs_match_rust(target: &Target) -> Checked {
            let (q, inputs, mut report) = (target.queue()?, inputs::<u64>(), String::new());
            $($pack::check(&q, &inputs, &mut report)?;)*
            nothing_in(&report)
        }
    };
}

include!(concat!(env!("OUT_DIR"), "/programs.rs"));
