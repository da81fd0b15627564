//! Launches in which a work-group, or a few, take each item of a batch or of a group.
//!
//! Their kernels learn all sizes as they run. So the items may differ, and no new size compiles anything.

use enq_core::bytemuck::{self, NoUninit};
use enq_core::{Result, Value};
use enq_kernel::prelude::*;
use enq_kit::kernel::Ptr;

use super::blocks::BLOCK;
use super::combine::{Formula, PER_ITEM};
use super::operands::{Coefficient, Matrix, Place, Shape, at};
use super::{GROUP, Kernel};
use crate::encoder::Encoder;
use crate::problem::items::Entry;
use crate::problem::operations::PRODUCT;
use crate::problem::{Operation, Problem, SMALL};

/// Past so many work-groups, a launch shares its items no further: the shares that a small item leaves idle
/// would cost more than they gain on a large one.
const ENOUGH_GROUPS: usize = 1 << 14;

/// The operands of all items.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Items {
    pub(super) alpha: Coefficient,
    pub(super) beta: Coefficient,
    pub(super) a: Matrix,
    pub(super) b: Matrix,
    pub(super) c: Matrix,
    /// That of `c`.
    pub(super) shape: Shape,
    /// The columns of `a`.
    depth: usize,
    /// The work-groups that share an item.
    pub(super) shares: usize,
    /// The address of an [`Entry`] for each item, which overrides the above; or 0.
    table: u64,
    /// 1 if the entries have no `b`, because it is the transpose of `a`.
    mirrors_a: u32,
    /// 1 if they have none because it is `c`.
    b_is_c: u32,
}

const _: () = assert!(size_of::<Items>() == 6 * 40 + 32);

// SAFETY: its size is the sum of its fields', none of which has padding.
unsafe impl NoUninit for Items {}

/// The operands of one item.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
pub(super) struct Member {
    pub(super) a: Matrix,
    pub(super) b: Matrix,
    pub(super) c: Matrix,
    pub(super) shape: Shape,
    pub(super) depth: usize,
}

impl Items {
    fn of(p: &Problem) -> Self {
        Self {
            alpha: p.alpha.coefficient().0,
            beta: p.beta.coefficient().0,
            a: p.a.elements().0,
            b: p.b.elements().0,
            c: p.c.elements().0,
            shape: p.c.shape().0,
            depth: p.a.cols,
            shares: 1,
            table: 0,
            mirrors_a: 0,
            b_is_c: 0,
        }
    }
}

impl Encoder<'_> {
    /// A batch of products of floats with sizes under 2³⁰, or of solves with small triangles.
    pub(super) fn launch_items(&mut self, p: &Problem) -> Result<()> {
        let shares = shares(p.operation, p.c.rows, p.c.cols);
        self.launch_over(p, Items { shares, ..Items::of(p) }, &[])
    }

    /// The items of a group, each of which [suits a table](Problem::suits_a_table).
    pub(crate) fn launch_entries(&mut self, model: &Problem, entries: &[Entry]) -> Result<()> {
        let (mirrors_a, b_is_c) =
            (model.operation == Operation::Syrk, model.operation == Operation::Axpy);
        let p = if b_is_c { Problem { b: model.c, ..*model } } else { model.as_product() };
        let sizes =
            entries.iter().map(|entry| (entry.form.rows as usize, entry.form.cols as usize));
        let most = sizes.map(|(rows, cols)| shares(p.operation, rows, cols)).max().unwrap_or(1);
        let mut items =
            Items { mirrors_a: mirrors_a.into(), b_is_c: b_is_c.into(), ..Items::of(&p) };
        items.shares = most.clamp(1, ENOUGH_GROUPS.div_ceil(entries.len()));
        items.shape.count = entries.len();
        self.launch_over(&p, items, entries)
    }

    fn launch_over(&mut self, p: &Problem, mut items: Items, entries: &[Entry]) -> Result<()> {
        let kernel = self.load(match p.operation {
            Operation::Trsm | Operation::Trsv => Kernel::SolveItems(p.c.ty),
            operation if operation.has(PRODUCT) => Kernel::ProductBlocks([p.a.ty, p.c.ty]),
            _ => Kernel::CombineItems(p.c.ty),
        })?;
        if !entries.is_empty() {
            items.table = self.upload(bytemuck::cast_slice(entries))? as u64;
        }
        let (groups, items) = (items.shape.count * items.shares, Value(items));
        // SAFETY: these are each kernel's parameters. It keeps to each item's matrices, and an element of
        // an output is one work-group's.
        unsafe {
            match p.operation {
                Operation::Trsm | Operation::Trsv => {
                    self.launch(kernel, groups, (Value(p.a.triangle_code()), items))
                }
                operation if operation.has(PRODUCT) => self.launch(kernel, groups, items),
                _ => self.launch(kernel, groups, (Value(Formula::of(p)), items)),
            }
        }
    }
}

/// The most work-groups that an output of these sizes can keep busy.
#[inline]
fn shares(operation: Operation, rows: usize, cols: usize) -> usize {
    match operation {
        Operation::Trsm | Operation::Trsv => cols.div_ceil(SMALL),
        _ if operation.has(PRODUCT) => rows.div_ceil(BLOCK) * cols.div_ceil(BLOCK),
        _ => (rows * cols).div_ceil(PER_ITEM * GROUP),
    }
}

/// The item `index`, whose inputs are `I`s and whose output is `O`s.
#[device_fn]
pub(super) fn member<I: KernelType, O: KernelType>(items: &Items, index: usize) -> Member {
    let mut member =
        Member { a: items.a, b: items.b, c: items.c, shape: items.shape, depth: items.depth };
    if items.table == 0 {
        let first = Place { row: 0, col: 0, item: index };
        member.a.address = at::<I>(&items.a, first).address;
        member.b.address = at::<I>(&items.b, first).address;
        member.c.address = at::<O>(&items.c, first).address;
    } else {
        let entry = Ptr::<Entry>::new(items.table)[index];
        member.a = placed(items.a, &entry, 0);
        member.b = if items.mirrors_a != 0 {
            flipped(member.a)
        } else if items.b_is_c != 0 {
            placed(items.b, &entry, 2)
        } else {
            placed(items.b, &entry, 1)
        };
        member.c = placed(items.c, &entry, 2);
        member.shape.rows = entry.form.rows as usize;
        member.shape.cols = entry.form.cols as usize;
        member.depth = entry.form.depth as usize;
    }
    member.a.is_listed = false;
    member.b.is_listed = false;
    member.c.is_listed = false;
    member.shape.count = 1;
    member
}

/// `x`, with the address and the strides that `entry` has for the operand `index`.
#[device_fn]
fn placed(mut x: Matrix, entry: &Entry, index: usize) -> Matrix {
    x.address = entry.addresses[index];
    x.across = entry.form.strides[index][0] as i64;
    x.down = entry.form.strides[index][1] as i64;
    x.is_row_major = false;
    if (entry.form.row_major >> index) & 1 != 0 { flipped(x) } else { x }
}

/// The transpose.
#[device_fn]
fn flipped(x: Matrix) -> Matrix {
    let mut flipped = x;
    flipped.down = x.across;
    flipped.across = x.down;
    flipped.is_row_major = !x.is_row_major;
    flipped
}

/// The transpose of a formula that goes element by element over full matrices.
#[device_fn]
pub(super) fn transposed(item: Member) -> Member {
    let mut shape = item.shape;
    shape.rows = item.shape.cols;
    shape.cols = item.shape.rows;
    Member { a: flipped(item.a), b: flipped(item.b), c: flipped(item.c), shape, depth: item.depth }
}
