//! The items of a group, which differ in their addresses, sizes and layouts.

use enq_core::bytemuck::{Pod, Zeroable};

use super::operations::PRODUCT;
use super::{Operand, Problem};

/// What tells one item of a group from the others. A GPU reads a table of these.
#[derive(Clone, Copy)]
#[cfg_attr(feature = "gpu", derive(enq_kernel::KernelType))]
#[repr(C)]
pub(crate) struct Entry {
    /// Those of `a`, `b` and `c`.
    pub(crate) addresses: [u64; 3],
    pub(crate) form: Form,
}

/// All of an [`Entry`] but its addresses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "gpu", derive(enq_kernel::KernelType))]
#[repr(C)]
pub(crate) struct Form {
    /// The sizes of `c`.
    pub(crate) rows: u32,
    pub(crate) cols: u32,
    /// The columns of `a`.
    pub(crate) depth: u32,
    /// A bit for each operand that is row-major.
    pub(crate) row_major: u32,
    /// Each operand's `ld` and `step`.
    pub(crate) strides: [[i32; 2]; 3],
}

const _: () = assert!(size_of::<Entry>() == 3 * 8 + 4 * 4 + 6 * 4);

// SAFETY: it is integers, and its size is the sum of theirs.
unsafe impl Zeroable for Entry {}
// SAFETY: as above.
unsafe impl Pod for Entry {}

impl Entry {
    /// `None` if a size or a stride needs over 30 bits.
    #[inline(always)]
    pub(crate) fn of(p: &Problem) -> Option<Self> {
        let Problem { a, b, c, .. } = p;
        let reach = |x: &Operand| x.ld.unsigned_abs() | x.step.unsigned_abs();
        let strides = |x: &Operand| [x.ld as i32, x.step as i32];
        let form = Form {
            rows: c.rows as u32,
            cols: c.cols as u32,
            depth: a.cols as u32,
            row_major: u32::from(a.row_major)
                | u32::from(b.row_major) << 1
                | u32::from(c.row_major) << 2,
            strides: [strides(a), strides(b), strides(c)],
        };
        let fits = (c.rows | c.cols | a.cols | reach(a) | reach(b) | reach(c)) >> 30 == 0;
        fits.then_some(Self {
            addresses: [a.address as u64, b.address as u64, c.address as u64],
            form,
        })
    }

    /// The problem that it was made of. `model` is that of any item of its group.
    pub(crate) fn problem(&self, model: &Problem) -> Problem {
        let Form { rows, cols, depth, row_major, strides } = self.form;
        let inner = if model.operation.has(PRODUCT) { depth } else { rows };
        let (mut problem, sizes) = (*model, [[rows, depth], [inner, cols], [rows, cols]]);
        for (index, x) in
            problem.operands_mut().into_iter().enumerate().filter(|(_, x)| !x.is_absent())
        {
            [x.rows, x.cols] = sizes[index].map(|size| size as usize);
            [x.ld, x.step] = strides[index].map(|stride| stride as isize);
            (x.address, x.row_major) =
                (self.addresses[index] as usize, row_major >> index & 1 != 0);
        }
        problem
    }
}
