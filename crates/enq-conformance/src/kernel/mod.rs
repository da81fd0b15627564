//! The promises of `#[kernel]` functions and their launches, one function to a case.
//!
//! A kernel that only computes takes a `Group` that it does not use, because it then has one form
//! to compile instead of three. The cases on ranges cover the other forms.

#[macro_use]
mod table;
#[macro_use]
mod twice;

mod arrays;
mod atomics;
mod bundles;
mod chains;
mod closures;
mod collectives;
mod complex;
mod control;
mod data;
mod faults;
mod generated;
mod groups;
mod halves;
mod limits;
mod maths;
mod matrices;
mod messages;
mod methods;
mod names;
mod operators;
mod outputs;
mod parts;
mod ranges;
mod reductions;
mod shapes;
mod spins;
mod strided;
mod transfers;
mod vectors;

use enq_core::{Queue, Result};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;

pub(crate) use self::ranges::add;
use crate::Case;
use crate::area::run_with_kernels as run;

const AREA: &str = "kernel/";

pub(crate) const CASES: &[&[Case]] = &[
    operators::CASES,
    maths::CASES,
    vectors::CASES,
    halves::CASES,
    complex::CASES,
    control::CASES,
    names::CASES,
    closures::CASES,
    methods::CASES,
    data::CASES,
    arrays::CASES,
    parts::CASES,
    strided::CASES,
    bundles::CASES,
    generated::CASES,
    outputs::CASES,
    ranges::CASES,
    shapes::CASES,
    reductions::CASES,
    groups::CASES,
    collectives::CASES,
    matrices::CASES,
    atomics::CASES,
    limits::CASES,
    faults::CASES,
    messages::CASES,
    spins::CASES,
    chains::CASES,
    transfers::CASES,
];

pub(crate) fn kernels() -> Vec<Kernel> {
    [
        operators::kernels(),
        maths::kernels(),
        vectors::kernels(),
        halves::kernels(),
        complex::kernels(),
        control::kernels(),
        names::kernels(),
        closures::kernels(),
        methods::kernels(),
        data::kernels(),
        arrays::kernels(),
        parts::kernels(),
        strided::kernels(),
        bundles::kernels(),
        generated::kernels(),
        ranges::kernels(),
        shapes::kernels(),
        reductions::kernels(),
        groups::kernels(),
        collectives::kernels(),
        matrices::kernels(),
        atomics::kernels(),
        limits::kernels(),
        faults::kernels(),
        messages::kernels(),
        spins::kernels(),
        chains::kernels(),
        vec![mark_groups::kernel(), lanes::kernel()],
    ]
    .concat()
}

/// A work-item for each of `len` inputs, which is a multiple of 64.
fn over(len: usize) -> NdRange {
    NdRange::new(len, 64)
}

/// The two ways to launch.
#[derive(Clone, Copy, Debug)]
enum Way {
    Directly,
    InCommandGroup,
}

impl Way {
    const BOTH: [Self; 2] = [Self::Directly, Self::InCommandGroup];

    fn submit(self, q: &Queue, launch: impl FnOnce(&Queue) -> Result<()>) -> Result<()> {
        match self {
            Self::Directly => launch(q),
            Self::InCommandGroup => q.submit(|group| launch(group)),
        }
    }
}

/// Counts the work-groups from `first` on, and sums the indices of their first work-items.
#[kernel]
fn mark_groups(g: Group, first: usize, counts: Atomics<usize>) {
    if g.local_index() == 0 && g.group_index() >= first {
        counts[0].fetch_add(1, MemoryOrder::Relaxed);
        counts[1].fetch_add(g.global_index(), MemoryOrder::Relaxed);
    }
}

#[kernel]
fn lanes(g: Group, size: &mut usize) {
    *size = g.sub_group_size();
}

pub(crate) fn sub_group_size(q: &Queue) -> Result<usize> {
    let mut size = q.zeros(1)?;
    q.launch(NdRange::new(1, 1), lanes(&mut size))?;
    Ok(q.download(&size)?.wait()?[0])
}
