//! What the planner may know about a generated kernel.

use std::any::Any;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// What is true of every launch of one kernel, in any of its forms.
pub struct KernelFacts {
    /// The name in errors and in reports.
    pub name: &'static str,
    /// What it is launched over.
    pub shape: Shape,
    /// The parameters of its body, in order. A launch passes its range before them, unless the kernel
    /// is [`Shape::Unchecked`].
    pub parameters: Vec<Parameter>,
    /// What a work-item can find out about its position.
    pub position_use: PositionUse,
    /// Whether a work-item can report a fault.
    pub can_fault: bool,
    /// Whether it has a loop that ends the work-item after a fault.
    pub may_spin: bool,
    /// Whether an unchecked kernel can load the memory of its launch's first access before it waits for the
    /// kernel ahead.
    pub loads_early: bool,
    /// An estimate of the instructions of one work-item.
    pub cost: u32,
    /// What the [`Fuser`](super::Fuser) needs to write the kernel's code.
    pub code: Box<dyn Any + Send + Sync>,
}

/// A kernel's facts. A device has one for each kernel, so these compare by address.
#[derive(Clone)]
pub struct KernelRef(pub Arc<KernelFacts>);

/// What a kernel is launched over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// A plain range, whose work-items may be mapped to threads in any way.
    Range,
    /// Work-groups.
    Groups,
    /// Work-groups that follow addresses. Only the launch's borrows say what they touch.
    Unchecked,
}

/// What a kernel can find out about its work-items' positions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PositionUse {
    /// Nothing.
    Nothing,
    /// Only `global_index`, which merging axes does not change.
    Index,
    /// Its coordinates, or the sizes of the axes.
    Axes,
}

/// The type of the elements of an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ElementType {
    /// Its size.
    pub bytes: u32,
    /// A number that is equal exactly for equal types.
    pub id: u32,
}

/// Whether a work-item stores its own element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stores {
    /// It has `&T`.
    Never,
    /// It may read the old value, or leave it.
    Maybe,
    /// It stores the whole element on every path, before any read.
    Always,
}

/// A parameter of a kernel's body. Each variant lists the *raw parameters* that a launch passes for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// An `Item` or the `Group`. Nothing is passed.
    Position,
    /// A scalar: an address that may be null, and a value of this type.
    Scalar(ElementType),
    /// Own elements: the address of the first, and three strides in elements.
    Own(ElementType, Stores),
    /// A `&[T]`: an address and a length.
    Slice {
        /// The type of its elements.
        element: ElementType,
        /// About how many elements a work-item reads. It is `None` if the kernel does more with the
        /// slice than index it and take its length, so that its producer cannot be recomputed.
        reads: Option<u32>,
    },
    /// A `Reducer`: the address of its result.
    Reduction {
        /// The type of the result.
        output: ElementType,
        /// The size of a partial result.
        total_bytes: u32,
    },
    /// Anything else, with the size of each raw parameter. If it leads to memory, the launch's
    /// borrows say which, and any element of that may be touched.
    Other(Vec<u32>),
}

impl Parameter {
    /// The size of each of its raw parameters.
    pub fn raw_sizes(&self) -> Vec<u32> {
        match self {
            Self::Position => Vec::new(),
            Self::Scalar(element) => vec![8, element.bytes],
            Self::Own(..) => vec![8, 24],
            Self::Slice { .. } => vec![8, 8],
            Self::Reduction { .. } => vec![8],
            Self::Other(sizes) => sizes.clone(),
        }
    }
}

impl KernelFacts {
    /// The size of each raw parameter that a launch passes after the header.
    pub(crate) fn raw_sizes(&self) -> impl Iterator<Item = u32> {
        let range = (self.shape != Shape::Unchecked).then_some(32);
        range.into_iter().chain(self.parameters.iter().flat_map(Parameter::raw_sizes))
    }

    /// A fault is reported under the command's number, and a reduction's tickets include it. A graph
    /// with no such kernel needs no patch to tell it the numbers of a new run.
    pub(crate) fn needs_command_number(&self) -> bool {
        self.can_fault || self.may_spin || self.reduces()
    }

    pub(crate) fn reduces(&self) -> bool {
        self.parameters.iter().any(|own| matches!(own, Parameter::Reduction { .. }))
    }
}

impl std::ops::Deref for KernelRef {
    type Target = KernelFacts;

    fn deref(&self) -> &KernelFacts {
        &self.0
    }
}

impl PartialEq for KernelRef {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for KernelRef {}

impl Hash for KernelRef {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl fmt::Debug for KernelRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}
