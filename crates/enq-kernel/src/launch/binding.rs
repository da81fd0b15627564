//! What a kernel's parameters are checked against, and where a work-item is.

use enq_core::Error;

use super::Definition;

/// A launch, as its parameters are checked against it one by one.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub(crate) kernel: &'static Definition,
    /// The number of the parameter that is checked next.
    pub(crate) position: usize,
    pub(crate) range: [usize; 3],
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
