//! What a kernel's parameters are checked against, and where a work-item is.

use enq_core::Error;

use super::Definition;
use super::walk::Walk;

/// A launch, as its parameters are checked against it one by one.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub(crate) kernel: &'static Definition,
    /// The number of the parameter that is checked next.
    pub(crate) position: usize,
    /// The range, on the axes of `walk`.
    pub(crate) range: [usize; 3],
    pub(crate) walk: Walk,
    /// Whether own elements are neighbours along the first axis.
    pub(crate) dense: bool,
    /// Whether they start at multiples of 16 bytes.
    pub(crate) aligned: bool,
    pub(crate) local_bytes: usize,
}

/// A work-item on the CPU.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub(crate) item: crate::Item,
    pub(crate) group: Option<crate::Group>,
}

/// What a work-item of a plain range has beside its [`Position`], which is on the axes of the walk.
#[derive(Clone, Copy, Debug)]
pub struct InRow {
    /// Its position on the program's axes.
    pub(crate) item: crate::Item,
    /// The partial results of the next `Reducer`, and which of them it contributes to.
    pub(crate) totals: *mut u8,
    pub(crate) lane: usize,
}

impl Binding {
    #[cold]
    pub(super) fn refuse(&self, problem: String) -> Error {
        Error::invalid_argument(
            format!("launch of {}", self.kernel.name),
            *self.kernel.param_names.get(self.position).unwrap_or(&""),
            problem,
        )
    }
}

impl Position {
    #[inline(always)]
    pub(super) fn group(self) -> crate::Group {
        // The macro gives a `Group` or a `Local` only to a kernel that runs in groups.
        self.group.expect("a plain range has no groups")
    }
}
