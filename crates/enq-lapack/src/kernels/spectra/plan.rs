//! Which problems the kernels take, and how many lanes each matrix gets.

use enq_core::DeviceInfo;
use enq_core::bytemuck::{NoUninit, cast};
use enq_kernel::Kernel;
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::tiles::{self, Lanes, Operand, Specialization};

use super::reflectors::small_reduction;
use super::registers::MOST_IN_REGISTERS;
use super::team::{LANES, MOST_EACH};
use super::{BAND_COLUMNS, small_eigen, small_svd};
use crate::Uplo;
use crate::step::{Job, Step};

/// The sizes and layouts of one matrix's problem, and the size of its team.
#[derive(Clone, Copy, Debug, KernelType)]
#[repr(C)]
pub(super) struct Plan {
    /// The lanes of a team.
    pub(super) lanes: u32,
    /// The teams of a sub-group.
    pub(super) teams: u32,
    /// The rows or columns that a lane works on at once.
    pub(super) each: u32,
    /// At least as many as `cols`.
    pub(super) rows: u32,
    pub(super) cols: u32,
    /// The number of eigenvectors or left singular vectors that are wanted.
    pub(super) left: u32,
    /// The number of right singular vectors that are wanted.
    pub(super) right: u32,
    /// [`ALL`], [`TAILS`], [`HEADS`] or [`REVERSED`].
    pub(super) stored: u32,
    /// 1 if the matrix is row-major, and else 0. The next two say the same of the vectors.
    pub(super) by_rows: u32,
    pub(super) left_by_rows: u32,
    pub(super) right_by_rows: u32,
}

// SAFETY: numbers of one size.
unsafe impl NoUninit for Plan {}

/// Every element of the matrix is stored.
pub(super) const ALL: u32 = 0;
/// The matrix is Hermitian. Each line, which is a column or a row, is stored from the diagonal on.
pub(super) const TAILS: u32 = 1;
/// Each line is stored up to the diagonal.
pub(super) const HEADS: u32 = 2;
/// The same, and the rows and columns are taken in reverse.
pub(super) const REVERSED: u32 = 3;

/// The fields at the start of a plan that every form of a kernel is compiled for.
const ALWAYS_CONSTANT: usize = 3;
/// Longer sums would lose digits, since a lane adds their terms one by one.
const MOST_ROWS: u32 = 2048;

/// The plan that the kernel was compiled for, or else the `given` one with the team that it was compiled for.
#[device_fn]
pub(super) fn specialized(given: Plan) -> Plan {
    let [
        lanes,
        teams,
        each,
        rows,
        cols,
        left,
        right,
        stored,
        by_rows,
        left_by_rows,
        right_by_rows,
        ..,
    ] = tiles::numbers();
    if rows == 0 {
        let mut plan = given;
        plan.lanes = lanes;
        plan.teams = teams;
        plan.each = each;
        return plan;
    }
    Plan {
        lanes,
        teams,
        each,
        rows,
        cols,
        left,
        right,
        stored,
        by_rows,
        left_by_rows,
        right_by_rows,
    }
}

/// One launch of a kernel.
pub(crate) struct Launch {
    pub(super) kernel: Kernel,
    pub(super) plan: Plan,
    pub(super) groups: usize,
    /// Whether the kernel is compiled for the whole plan. A few matrices would not repay that.
    is_exact: bool,
    element_bytes: usize,
    local_bytes: usize,
}

impl Launch {
    /// `None` unless a kernel takes `job`, and is the quickest way. Its operands are the matrices, which are not
    /// empty or wide, their values, the left vectors, the transposes of `Vᴴ`, and the verdicts. A reduction
    /// has just the first.
    pub(crate) fn new(device: &DeviceInfo, job: &Job) -> Option<Self> {
        let ([a, _, left, right, _], is_eigen) =
            (job.dims, matches!(job.step, Step::Syevd | Step::Sytrd));
        let [rows, cols] = [a.rows, a.cols].map(|size| size as u32);
        let (count, units) = (a.count as usize, device.compute_units.max(1) as usize);
        if rows > MOST_ROWS || !is_quickest(job) {
            return None;
        }
        let has_tails = (job.modes.uplo == Uplo::Lower) == (a.down == 1);
        let [by_rows, left_by_rows, right_by_rows] =
            [a, left, right].map(|dims| u32::from(dims.down != 1));
        let [left, right] = [left.cols, right.cols].map(|size| size as u32);
        let columns = if is_eigen { cols + 1 } else { cols.max(left) };
        let elements = (rows | 1) * columns + (cols | 1) * (right + BAND_COLUMNS);
        let (element_bytes, room) = (job.ty.size(), device.launch_limits?.local_bytes as usize);
        let bytes_each = elements as usize * element_bytes;

        let is_exact = count > 4 * units;
        let lanes =
            if is_exact { lanes_for(rows as usize, bytes_each, count / units) } else { LANES };
        let each = (rows as usize).div_ceil(lanes).min(MOST_EACH);
        let [lanes, teams, each] = [lanes, LANES / lanes, each].map(|size| size as u32);
        let stored = match job.step {
            Step::Gesvd | Step::Gebrd => ALL,
            _ if has_tails => TAILS,
            Step::Sytrd => REVERSED,
            _ => HEADS,
        };
        // Sizes that round to the same local memory share a form.
        let needed = (bytes_each * teams as usize).next_multiple_of(BLOCK);
        let rounded = if is_exact { needed } else { needed.next_multiple_of(16 << 10) };
        let groups = count.div_ceil(teams as usize);
        (needed <= room && groups <= 1 << 23).then(|| Self {
            kernel: kernel(job, is_exact && rows as usize <= MOST_IN_REGISTERS),
            plan: Plan {
                lanes,
                teams,
                each,
                rows,
                cols,
                left,
                right,
                stored,
                by_rows,
                left_by_rows,
                right_by_rows,
            },
            groups,
            is_exact,
            element_bytes,
            local_bytes: rounded.min(room),
        })
    }

    pub(super) fn specialization(&self) -> Specialization {
        let mut numbers: [u32; size_of::<Plan>() / 4] = cast(self.plan);
        if !self.is_exact {
            numbers[ALWAYS_CONSTANT..].fill(0);
        }
        let mut specialization = Specialization::new(LANES, 1, numbers);
        // The teams lay their own tiles out in this one.
        let (bytes, blocks) = (self.element_bytes, self.local_bytes / BLOCK);
        specialization.add_tile(
            0,
            &Operand::scratch(bytes, BLOCK / bytes, blocks),
            Lanes::Rows(LANES),
        );
        specialization
    }

    #[cfg(all(test, feature = "cuda", feature = "hip"))]
    pub(crate) fn source(&self) -> enq_core::Result<enq_kit::kernel::Source> {
        self.specialization().source(self.kernel)
    }
}

/// Local memory is asked for in multiples of this many bytes.
const BLOCK: usize = 256;

/// The lanes of a team. Every lane repeats the work on the band, so the fewest are best, as long as a compute
/// unit gets enough sub-groups to hide their latencies.
fn lanes_for(rows: usize, bytes_each: usize, matrices_for_each_unit: usize) -> usize {
    let is_too_few = |lanes: usize| {
        let leaves_idle = lanes < rows && matrices_for_each_unit * lanes / LANES < 8;
        lanes * MOST_EACH < rows || bytes_each * (LANES / lanes) > 20 << 10 || leaves_idle
    };
    (0..LANES.ilog2()).map(|bits| 1 << bits).find(|&lanes| !is_too_few(lanes)).unwrap_or(LANES)
}

fn kernel(job: &Job, fits_registers: bool) -> Kernel {
    match job.ty {
        _ if job.step == Step::Gesvd => instance!(small_svd, job.ty),
        _ if job.step != Step::Syevd => instance!(small_reduction, job.ty),
        ElementType::F32 if fits_registers => small_eigen::kernel::<f32, true>(),
        ElementType::F64 if fits_registers => small_eigen::kernel::<f64, true>(),
        ElementType::F32 => small_eigen::kernel::<f32, false>(),
        ElementType::F64 => small_eigen::kernel::<f64, false>(),
        ElementType::C32 => small_eigen::kernel::<Complex<f32>, false>(),
        _ => small_eigen::kernel::<Complex<f64>, false>(),
    }
}

/// Whether one sub-group for each matrix beats a vendor's library, which gives the matrices the whole device.
/// The limits and the microseconds were measured on an H100.
fn is_quickest(job: &Job) -> bool {
    let [a, _, left, right, _] = job.dims;
    let (is_f32, count) = (job.ty == ElementType::F32, a.count);
    match job.step {
        Step::Syevd if count >= 400 => return a.rows <= 80,
        Step::Syevd => return a.rows <= if is_f32 { 64 } else { 52 },
        Step::Sytrd => return a.rows <= 128,
        Step::Gebrd => return a.rows * a.cols <= 2500 && a.rows <= 512,
        _ => {}
    }
    let has_vectors = left.cols + right.cols > 0;
    let for_each_element = if is_f32 { 0.28 } else { 0.45 } * if has_vectors { 1.0 } else { 0.6 };
    let own = for_each_element * (a.rows * (a.cols + left.cols / 16)) as f64;
    let vendor = if has_vectors { 600 + 28 * a.cols } else { 250 + a.cols * a.cols / 8 };
    a.rows <= 32 || own <= vendor as f64 * count.min(100) as f64
}
