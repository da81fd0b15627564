//! For each condition of a rewrite, a program that meets it and one that does not.

mod fold;
mod fuse;
mod recompute;
mod spread;

use super::sketch::{
    Arg, Array, CPU, F32, F64, Sketch, Traits, U32, Work, named, read, slice, update, write,
};
use super::{check, outline};
use crate::batch::plan::program::Kind;
use crate::batch::plan::{Plan, Step, Unit, plan};
use crate::fusion::{NotFused, Shape};

const N: usize = 4;

/// Checks the plan of a program with four buffers of `2 * N` elements, four of `N`, and four of one.
#[track_caller]
fn expect(
    expected: &str,
    build: impl FnOnce(&mut Sketch, [Array; 4], [Array; 4], [Array; 4]),
) -> Plan {
    let mut s = Sketch::new();
    let (long, arrays, scalars) = (s.buffers(2 * N), s.buffers(N), s.buffers(1));
    build(&mut s, long, arrays, scalars);
    let plan = check(&s);
    assert_eq!(outline(&plan), expected);
    plan
}

fn faulting(name: &'static str) -> Traits {
    Traits { can_fault: true, ..named(name) }
}

fn spinning(name: &'static str) -> Traits {
    Traits { may_spin: true, ..named(name) }
}
