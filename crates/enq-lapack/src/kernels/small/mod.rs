//! The kernels for small matrices. Each does a whole routine in local memory.
//!
//! A *team* of 1 to 128 work-items takes each matrix. Its loops are not unrolled, so that the kernel compiles
//! quickly. Only [`registers`] unrolls them, for the smallest matrices of the commonest routines.

mod cholesky;
mod frame;
mod least_squares;
mod lines;
mod lu;
pub(crate) mod panels;
mod qr;
mod registers;
mod team;
mod triangular;

use enq_core::{Borrowed, Device, Provider, Queue, Result, Value};
use enq_kernel::Kernel;
use enq_kit::kernel::LoadedKernel;
use enq_kit::kernel::tiles::{self, Lanes, Specialization, Strides};

use self::frame::Operands;
use crate::compose::rank_tolerance;
use crate::small::task::{A, B, C, Memory, PIVOTS, Routine, SLOTS, Task};
use crate::step::Operand;

/// The work-items of a group of teams.
const GROUP: usize = 128;
/// The most rows and columns that any tile has.
const LONGEST: usize = 1024;
/// With no more local memory than this for each group, enough groups run at once to hide its latency.
const GROUP_BYTES: usize = 36 << 10;
/// A group has too few work-items for a matrix of a batch that needs more local memory than this.
const MOST_BYTES: usize = 140 << 10;
/// The same for a single matrix, on which a vendor's library can use the whole device, and for Cholesky factors,
/// whose batched function is quick.
const MOST_BYTES_ALONE: usize = 68 << 10;
/// The same where the vendor has no batched function, and its loop would be long.
const MOST_BYTES_BEFORE_LOOP: usize = 200 << 10;
/// The most matrices for which no kernel is compiled for their sizes. All their groups run at once.
const FEW: usize = 256;
/// The local memory of a kernel for so few is a multiple of this, so that a batch can merge their launches.
const GRAIN: usize = 16 << 10;
/// The most matrices, for which a group each is a grid that every GPU runs.
const MOST_GROUPS: usize = 1 << 23;

/// Whether the task runs as one of these kernels.
pub(crate) fn takes(q: &Queue, task: &Task) -> bool {
    let Some(limits) = q.device().info().launch_limits else { return false };
    let longest = [A, B, C].into_iter().flat_map(|slot| task.sizes(slot)).max().unwrap_or(0);
    if q.provider() != Provider::Enq || longest > LONGEST {
        return false;
    }
    let [rows, cols] = task.sizes(A);
    let is_qr = matches!(
        task.routine,
        Routine::Geqrf | Routine::Orgqr | Routine::Ormqr | Routine::LeastSquares
    );
    let most = match task.count() {
        _ if task.routine == Routine::Potrf => MOST_BYTES_ALONE,
        1 => MOST_BYTES_ALONE,
        16.. if is_qr || rows != cols => MOST_BYTES_BEFORE_LOOP,
        _ => MOST_BYTES,
    };
    // The last turn of each tile's load may pass its end, and a reduction has memory of its own.
    let spare =
        if task.count() <= FEW { GRAIN } else { 6 * (GROUP * 16 + longest * task.ty.size()) };
    let slots = GROUP / lanes(task);
    slots * bytes_of_one(task) <= most.min((limits.local_bytes as usize).saturating_sub(spare))
        && task.count().div_ceil(slots.min(registers::GROUP)) <= MOST_GROUPS
}

/// At least the local memory for one matrix of the task, with its padding and its scratch.
fn bytes_of_one(task: &Task) -> usize {
    let lines: usize =
        [A, B, C].iter().map(|&slot| task.sizes(slot).into_iter().max().unwrap_or(0)).sum();
    let scratch = if task.routine == Routine::LeastSquares { 6 * task.sizes(A)[1] } else { 0 };
    (task.elements() + lines + scratch) * task.ty.size() + 4 * task.sizes(A)[0]
}

/// The work-items of a team. Fewer waste less of their turns, but leave a device idle if the matrices are few,
/// or fill its local memory.
fn lanes(task: &Task) -> usize {
    let for_latency = match task.count() {
        ..=FEW => return GROUP,
        count if count < 2048 => 32,
        count if count < 16_384 => 16,
        _ => 1,
    };
    let (for_memory, useful) =
        ((GROUP * bytes_of_one(task)).div_ceil(GROUP_BYTES), task.elements().div_ceil(4));
    for_memory.max(for_latency.min(useful)).next_power_of_two().min(GROUP)
}

/// A task's kernel, ready on its device.
pub(crate) struct Launch {
    kernel: LoadedKernel,
    operands: Operands,
    slots: usize,
}

impl Launch {
    /// For a task that [`takes`] has accepted, whose operands are at `addresses`.
    pub(crate) fn new(device: &Device, task: &Task, addresses: [u64; SLOTS]) -> Result<Self> {
        let (kernel, specialization, slots) = specialize(task, addresses);
        let mut local_bytes = 0_usize;
        // This is how a kernel with no tiles lays out its local memory.
        let blocks = tiles_of(task, addresses).map(
            |tiles::Operand { element_bytes, rows, cols, .. }| {
                let start = local_bytes / element_bytes;
                local_bytes =
                    (local_bytes + (rows | 1) * cols * element_bytes).next_multiple_of(16);
                [rows, cols, start].map(|number| number as i32)
            },
        );
        let local_bytes = if task.count() <= FEW { local_bytes.next_multiple_of(GRAIN) } else { 0 };
        let kernel = specialization.load(device, kernel)?.with_local_bytes(local_bytes as u32);
        let (strides, count) =
            ([A, B, C, PIVOTS].map(|slot| strides(task, slot)), task.count() as i64);
        let tolerance = rank_tolerance(task.sizes(A)[0], task.ty);
        Ok(Self {
            kernel,
            operands: Operands { addresses, strides, count, blocks, tolerance },
            slots,
        })
    }

    /// The matrices of a work-group, which share a summary.
    pub(crate) fn slots(&self) -> usize {
        self.slots
    }

    /// See [`frame::finish`] for the `verdicts` and the `summaries`, of which either may be absent.
    pub(crate) fn enqueue(
        &self,
        q: &Queue,
        memory: &Memory<'_>,
        verdicts: Operand<'_>,
        summaries: Operand<'_>,
    ) -> Result<()> {
        let groups = (self.operands.count as usize).div_ceil(self.slots);
        let borrows = (Borrowed(&memory.read), Borrowed(&memory.written));
        let args = (Value(self.operands), verdicts.written, summaries.written, borrows);
        // SAFETY: these are its parameters, and the borrows cover the operands that its tiles were made for.
        unsafe { self.kernel.launch(q, groups, args) }
    }
}

fn strides(task: &Task, slot: usize) -> Strides {
    let dims = task.dims[slot];
    Strides { down: dims.down, across: dims.across, batch: dims.stride }
}

/// What each tile of the task stands for. One that the task does not need has no columns.
fn tiles_of(task: &Task, addresses: [u64; SLOTS]) -> [tiles::Operand; SLOTS + 1] {
    let [a, b, c, mut pivots] = [A, B, C, PIVOTS].map(|slot| {
        let ([rows, cols], strides, address) =
            (task.sizes(slot), strides(task, slot), addresses[slot] as usize);
        let element_bytes = if slot == PIVOTS { size_of::<i32>() } else { task.ty.size() };
        tiles::Operand { element_bytes, rows, cols, count: task.count(), strides, address }
    });
    let is_least_squares = task.routine == Routine::LeastSquares;
    if is_least_squares
        || matches!(task.routine, Routine::Solve | Routine::Inverse) && !registers::takes(task)
    {
        pivots = tiles::Operand::scratch(size_of::<i32>(), a.cols, 1);
    }
    let columns = if is_least_squares { least_squares::SCRATCH_COLUMNS } else { 0 };
    [a, b, c, pivots, tiles::Operand::scratch(task.ty.size(), a.cols, columns)]
}

/// The task's kernel, its constants, and the matrices of each work-group.
pub(super) fn specialize(task: &Task, addresses: [u64; SLOTS]) -> (Kernel, Specialization, usize) {
    let (is_sized, in_registers) = (task.count() > FEW, registers::takes(task));
    let (group, lanes) = if in_registers { (registers::GROUP, 1) } else { (GROUP, lanes(task)) };
    let flags = if task.ty.is_complex() { task.flags } else { task.flags & !frame::CONJUGATIONS };
    let style = match (task.routine, task.sizes(A)[1], task.sizes(B)[1]) {
        (Routine::Orgqr | Routine::Ormqr, ..) | (.., 0) => 0,
        (Routine::LeastSquares, n, k) => {
            let compact = if is_sized && !task.ty.is_complex() { 0 } else { frame::COMPACT };
            // The test of the rank solves for two columns.
            compact | triangular::sharing(lanes, n, k.max(2))
        }
        (_, n, k) => triangular::sharing(lanes, n, k),
    };
    let numbers = frame::numbers(lanes, flags | style, task.routine.transfers(), is_sized);
    let mut specialization = Specialization::new(group, group / lanes, numbers);
    let spread = if in_registers { Lanes::Rows(1) } else { Lanes::Both(lanes) };
    for (slot, operand) in tiles_of(task, addresses).iter().enumerate().filter(|_| is_sized) {
        if in_registers && slot == B && task.routine == Routine::Inverse {
            // A work-item has read its matrix before it writes the inverse in its place.
            specialization.rewind();
        }
        if operand.cols > 0 {
            specialization.add_tile(slot, operand, spread);
        }
    }
    (kernel(task, in_registers), specialization, group / lanes)
}

fn kernel(task: &Task, in_registers: bool) -> Kernel {
    use self::cholesky::{small_potrf, small_potrs};
    use self::least_squares::small_least_squares;
    use self::lu::{small_getrf, small_getrs};
    use self::qr::{small_geqrf, small_ormqr};
    use self::registers::{tiny_getrf, tiny_potrf};
    use self::triangular::small_trtrs;
    let ty = task.ty;
    match task.routine {
        Routine::Potrf if in_registers => instance!(tiny_potrf, ty),
        _ if in_registers => instance!(tiny_getrf, ty),
        Routine::Getrf => instance!(small_getrf, ty),
        Routine::Getrs | Routine::Getri | Routine::Solve | Routine::Inverse => {
            instance!(small_getrs, ty)
        }
        Routine::Potrf => instance!(small_potrf, ty),
        Routine::Potrs | Routine::Potri => instance!(small_potrs, ty),
        Routine::Trtrs => instance!(small_trtrs, ty),
        Routine::Geqrf => instance!(small_geqrf, ty),
        Routine::Orgqr | Routine::Ormqr => instance!(small_ormqr, ty),
        Routine::LeastSquares => instance!(small_least_squares, ty),
    }
}
