//! Launching the kernels of `kernels.cu`.
//!
//! They are C++, not `#[kernel]`s, because they index across the gaps of a matrix, and backwards.

use std::any::TypeId;

use enq_core::generated::{self, Loaded};
use enq_core::{Buffer, LaunchDims, Result, Value, ViewMut};

use crate::Uplo;
use crate::report::Flaws;
use crate::step::{Args, Dims, Operand, Site, Type};

/// The largest order that [`cholesky`] and [`lu`] take.
pub(super) const SMALL_ORDER: usize = 32;

/// An address that is absent.
const NULL: usize = 0;

/// A kernel's name, and the threads of its groups.
#[derive(Clone, Copy)]
pub(super) struct Kernel {
    number: usize,
    pub(super) name: &'static str,
    threads: u32,
}

const REARRANGE: Kernel = Kernel { number: 0, name: "rearrange", threads: 256 };
const ADDRESSES: Kernel = Kernel { number: 1, name: "addresses", threads: 256 };
const PASS_ON: Kernel = Kernel { number: 2, name: "pass_on", threads: 256 };
const INSPECT: Kernel = Kernel { number: 3, name: "inspect", threads: 128 };
const CHOLESKY: Kernel = Kernel { number: 4, name: "cholesky", threads: 32 };
const LU: Kernel = Kernel { number: 5, name: "lu", threads: 32 };
const RESCALE: Kernel = Kernel { number: 6, name: "rescale", threads: 256 };
#[cfg(all(test, feature = "cuda"))]
pub(super) const ALL: [Kernel; 7] = [REARRANGE, ADDRESSES, PASS_ON, INSPECT, CHOLESKY, LU, RESCALE];

/// Fails if the device cannot compile kernels.
pub(super) fn require(site: Site<'_>) -> Result<()> {
    PASS_ON.load(site, Type::S).map(drop)
}

pub(super) fn rearrange(
    site: Site<'_>,
    (Value(job), [_, from, ..], [to, ..]): Args<'_>,
) -> Result<()> {
    let ([t, f, ..], [least, greatest]) = (job.dims, job.modes.band());
    let args = (to, Value(t), from, Value(f), i32::from(job.modes.conjugate), least, greatest);
    // SAFETY: these are its parameters, and it keeps to the elements of both operands.
    unsafe { REARRANGE.launch(site, job.ty, REARRANGE.covering(t.rows * t.cols * t.count), args) }
}

pub(super) fn rescale(site: Site<'_>, (Value(job), _, [a, exponents, ..]): Args<'_>) -> Result<()> {
    let (d, modes) = (job.dims[0], [i32::from(job.modes.by_column), job.modes.direction as i32]);
    let args = (a, Value(d), job.modes.band(), exponents, modes);
    // SAFETY: these are its parameters, and it keeps to the elements of both operands.
    unsafe { RESCALE.launch(site, job.ty, RESCALE.covering(d.rows * d.cols * d.count), args) }
}

pub(super) fn find_zero(
    site: Site<'_>,
    (Value(job), [values, ..], [_, result, ..]): Args<'_>,
) -> Result<()> {
    let args = (result, NULL, values, Value(job.dims[0]), 0_i32, NULL);
    // SAFETY: these are its parameters, and `result` has an element for each matrix.
    unsafe { INSPECT.launch(site, job.ty, job.dims[0].count, args) }
}

/// Copies each `info` to `result`. In place of a 0 goes the position of the first flaw, if any.
pub(crate) fn pass_on(
    site: Site<'_>,
    info: &Buffer<i32>,
    flaws: Option<Flaws<'_>>,
    result: ViewMut<'_, i32>,
) -> Result<()> {
    let count = info.len() as i64;
    let Some(Flaws { ty, values, pivots }) = flaws else {
        // SAFETY: these are its parameters, and `result` is as long as `info`.
        return unsafe {
            PASS_ON.launch(site, Type::S, PASS_ON.covering(count), (result, info, count))
        };
    };
    let args = (result, info, values.read, Value(values.dims), i32::from(pivots.is_none()), pivots);
    // SAFETY: as above; `values` has as many items, and any `pivots` one for each of its elements.
    unsafe { INSPECT.launch(site, ty, count, args) }
}

/// Writes the address of each item of two batches, given as an address and a stride in bytes.
pub(super) fn addresses(
    site: Site<'_>,
    to: &mut Buffer<i64>,
    batches: [[i64; 2]; 2],
) -> Result<()> {
    let count = to.len() as i64 / 2;
    // SAFETY: these are its parameters, and it only writes `to`.
    unsafe { ADDRESSES.launch(site, Type::S, ADDRESSES.covering(count), (to, count, batches)) }
}

/// `potrf` for small matrices, which leaves the other triangle alone and finds NaN.
pub(crate) fn cholesky(
    site: Site<'_>,
    ty: Type,
    uplo: Uplo,
    a: Operand<'_>,
    result: ViewMut<'_, i32>,
) -> Result<()> {
    // A = Uᴴ·U is Aᵀ = L·Lᴴ with L = Uᵀ.
    let transposed = Dims { down: a.dims.across, across: a.dims.down, ..a.dims };
    let dims = if uplo == Uplo::Lower { a.dims } else { transposed };
    // SAFETY: these are its parameters; the matrices are square, and of an order that it takes.
    unsafe { CHOLESKY.launch(site, ty, dims.count, (a.written, Value(dims), result)) }
}

/// `getrf` for small square matrices.
pub(crate) fn lu(
    site: Site<'_>,
    ty: Type,
    a: Operand<'_>,
    pivots: &mut Buffer<i32>,
    result: ViewMut<'_, i32>,
) -> Result<()> {
    // SAFETY: these are its parameters; the matrices are square, and of an order that it takes.
    // Each row gets an exchange with itself or a later one, whatever the elements are.
    unsafe { LU.launch(site, ty, a.dims.count, (a.written, Value(a.dims), pivots, result)) }
}

impl Kernel {
    pub(super) fn source(self, ty: Type) -> String {
        let (real, parts) = match ty {
            Type::S => ("float", 1),
            Type::D => ("double", 1),
            Type::C => ("float", 2),
            Type::Z => ("double", 2),
        };
        let (name, text) = (self.name.to_uppercase(), include_str!("kernels.cu"));
        format!("#define REAL {real}\n#define PARTS {parts}\n#define {name}\n{text}")
    }

    fn load(self, site: Site<'_>, ty: Type) -> Result<Loaded> {
        let (device, key) =
            (site.q.device(), (TypeId::of::<Self>(), self.number * 4 + ty as usize));
        // SAFETY: each takes the header, never faults, and first waits for the kernel ahead of it.
        let load =
            || unsafe { generated::load_quiet(device, &self.source(ty), self.name, "lapack") };
        generated::cached(device, key, &load).copied()
    }

    /// The groups that have a thread for each of `count` indices.
    fn covering(self, count: i64) -> i64 {
        (count + i64::from(self.threads) - 1) / i64::from(self.threads)
    }

    /// # Safety
    /// - As for [`generated::launch`].
    unsafe fn launch(
        self,
        site: Site<'_>,
        ty: Type,
        groups: i64,
        args: impl enq_core::Args,
    ) -> Result<()> {
        // Within every GPU's limit. A group takes further indices if there are more.
        let dims = LaunchDims::linear(groups.min(1 << 20) as u32, self.threads);
        // SAFETY: the caller's promise.
        unsafe { generated::launch(site.q, self.load(site, ty)?, dims, false, args) }
    }
}
