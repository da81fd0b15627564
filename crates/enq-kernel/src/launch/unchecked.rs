//! The source of a kernel for the kit's `unsafe` launch.

use enq_core::fusion::KernelRef;
use enq_core::{Error, Result};

use super::Kernel;
use crate::emit::{self, ParamForm};

/// The C++ of a kernel without its checks, and what a launch of it needs.
#[derive(Debug)]
pub struct UncheckedSource {
    /// The name of the entry point.
    pub entry: String,
    /// The C++.
    pub text: String,
    /// The work-items of a work-group on each axis.
    pub group_size: [usize; 3],
    /// The bytes of its `g.local()` arrays.
    pub local_bytes: usize,
    /// What the planner of batches may know about it.
    pub facts: KernelRef,
}

/// What tells `kernel` from every other.
#[inline(always)]
pub fn key(kernel: &Kernel) -> std::any::TypeId {
    kernel.key
}

/// The source of `kernel` without its checks. It takes the launch's header, and then its values.
pub fn unchecked_source(kernel: &Kernel) -> Result<UncheckedSource> {
    let is_passed = |form: &ParamForm| matches!(form, ParamForm::Group | ParamForm::Scalar);
    let Some(size) = kernel.group_size().filter(|_| kernel.params().iter().all(is_passed)) else {
        let problem = format!(
            "{} cannot be launched unchecked. Give it a `Group` and a `group_size`, and take only values and `Ptr`s",
            kernel.name()
        );
        return Err(Error::invalid_argument("kernel::load", "kernel", problem));
    };
    let program = kernel.trace().without_checks();
    Ok(UncheckedSource {
        entry: emit::entry_name(kernel.name()),
        text: kernel.emit(&program, emit::Form::Groups)?,
        group_size: size.sizes(),
        local_bytes: program.local_bytes,
        facts: kernel.code(program).into_facts(kernel.name()),
    })
}
