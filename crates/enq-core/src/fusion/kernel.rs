//! A kernel that does the work of several commands.

use super::KernelRef;

/// Everything that decides the code of a fused step. It has no address, no exact size and no value of
/// a scalar, so equal steps share one compiled kernel.
///
/// The step's work-items are numbered in the order of each member's bound range, with the first axis
/// varying fastest. Work-item `i` of the step is work-item `i` of each [`Role::EachItem`] member.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FusedKernel {
    /// The commands, in the order in which they were submitted.
    pub members: Vec<Member>,
    /// The distinct arrays of own elements, numbered by first use.
    pub views: Vec<View>,
    /// About how many work-items the step has.
    pub size: SizeClass,
}

/// The ranges of sizes that get code of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum SizeClass {
    /// One work-item.
    Single,
    /// Too few to fill a device if each thread took several.
    Small,
    /// Under 2³¹.
    Large,
    /// Any more.
    Huge,
}

impl SizeClass {
    /// The class of `count` work-items, at least one.
    #[inline]
    pub fn of(count: usize) -> Self {
        match count {
            ..=1 => Self::Single,
            2..=0x4_0000 => Self::Small,
            0x4_0001..0x8000_0000 => Self::Large,
            _ => Self::Huge,
        }
    }
}

/// One command of a fused step.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// What it computes.
    pub body: Body,
    /// Where it runs.
    pub role: Role,
    /// The number of axes of its bound range: 1, 2 or 3. It is 3 if the axes have moved.
    pub axes: u8,
    /// The first member whose bound range is the same, with the same walk. That may be itself.
    pub same_range_as: u16,
    /// One for each of the body's parameters.
    pub arguments: Vec<Argument>,
}

/// What a member computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Body {
    /// A kernel over a plain range.
    Kernel(KernelRef),
    /// A fill, as if it were `fn(value: T, to: &mut T)` with raw parameters to match.
    Fill,
    /// A copy, as if it were `fn(from: &T, to: &mut T)`, likewise.
    Copy,
}

/// Where a member runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// Once for each work-item of the step.
    EachItem,
    /// Only where another member reads its output, at that index. It stores nothing. A command that
    /// must also be stored appears a second time, in this step or in another.
    Recomputed,
    /// It has one work-item, and every thread runs it first. One thread stores its outputs.
    Prologue,
    /// It has one work-item, and the thread that has the step's reductions runs it last.
    Epilogue,
}

/// Where a member's argument comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// It is what the launch passed. A scalar is the value.
    Passed,
    /// A scalar that is read from the address that the launch passed.
    DeviceScalar,
    /// Own elements: this one of [`FusedKernel::views`]. Members of one role that name the same view
    /// hand its value on in a register.
    Own(u16),
    /// A slice, a scalar or own elements that are not read from memory. They are the output
    /// `parameter` of the earlier `member`, which is recomputed, is a prologue, or is a reduction.
    Produced {
        /// The producer's number among the members.
        member: u16,
        /// The number of its parameter.
        parameter: u16,
    },
}

/// An array of own elements. Its address and strides are those that its first user passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct View {
    /// The size of an element. Members may see it as different types of that size.
    pub element_bytes: u32,
    /// Whether the element of work-item `i` lies `i` elements after the first.
    pub is_dense: bool,
    /// Whether the first element lies at a multiple of 16 bytes.
    pub is_aligned: bool,
    /// How its elements lie, if it is not dense.
    pub rows: Rows,
    /// Whether its last value is stored. If not, it is only read, or its store is dropped.
    pub is_stored: bool,
    /// Whether it may be loaded before the wait for the kernel ahead.
    pub loads_early: bool,
}

/// What the rows of own elements that are not dense allow. A row is the work-items along the first axis.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rows {
    /// Neither of the others holds, or the elements are dense.
    #[default]
    Any,
    /// Each row is dense, has a multiple of 16 elements, and starts a multiple of 16 bytes after the first.
    Padded,
    /// The elements are neighbours along the second axis, and not along the first.
    Crossed,
}
