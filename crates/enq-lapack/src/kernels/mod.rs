//! Launching the kernels of the `.cu` files beside this one.
//!
//! They are C++, not `#[kernel]`s, because they index across the gaps of a matrix, and backwards.

#[cfg(all(test, feature = "cuda", feature = "hip"))]
mod tests;

use enq_core::{Buffer, LaunchDims, MatrixShape, Result, Value};
use enq_kit::kernel::Source;
use enq_kit::kernel::source_kernel::{self as kernel, LoadedKernel, SourceKernel};
use enq_kit::{ElementType, Route};

use crate::Uplo;
use crate::step::{Args, Dims, Encoder, Operand, Search, Step};

/// The largest order that [`cholesky`], [`potrs`] and [`lu`] take.
const SMALL_ORDER: usize = 32;

/// The most groups of a scan, where each thread that finds a flaw reads a verdict across the bus, and
/// of a rescaling, whose groups mostly have nothing to do.
const SCAN_GROUPS: i64 = 2048;

/// A kernel's name, and the threads of its groups.
#[derive(Clone, Copy)]
struct Kernel {
    number: usize,
    name: &'static str,
    threads: u32,
}

const REARRANGE: Kernel = Kernel { number: 0, name: "rearrange", threads: 256 };
const ADDRESSES: Kernel = Kernel { number: 1, name: "addresses", threads: 256 };
const SCAN: Kernel = Kernel { number: 2, name: "scan", threads: 256 };
const CONCLUDE: Kernel = Kernel { number: 3, name: "conclude", threads: 256 };
const CHOLESKY: Kernel = Kernel { number: 4, name: "cholesky", threads: 32 };
const LU: Kernel = Kernel { number: 5, name: "lu", threads: 32 };
const RESCALE: Kernel = Kernel { number: 6, name: "rescale", threads: 256 };
const POTRS: Kernel = Kernel { number: 7, name: "potrs", threads: 32 };
const NORM: Kernel = Kernel { number: 8, name: "largest_sum", threads: 256 };
const NORMALIZE: Kernel = Kernel { number: 9, name: "normalize", threads: 256 };
const ESTIMATE: Kernel = Kernel { number: 10, name: "estimate", threads: 256 };
const WEIGH: Kernel = Kernel { number: 11, name: "weigh", threads: 256 };
const BATCHED_QR: Kernel = Kernel { number: 12, name: "batched_qr", threads: 64 };
const REPEAT_LU: Kernel = Kernel { number: 13, name: "repeat_lu", threads: 256 };
const REFLECT: Kernel = Kernel { number: 14, name: "reflect", threads: 256 };
const SYMMETRIZE: Kernel = Kernel { number: 15, name: "symmetrize", threads: 256 };
const EQUILIBRATE: Kernel = Kernel { number: 16, name: "equilibrate", threads: 256 };
#[cfg(all(test, feature = "cuda", feature = "hip"))]
const ALL: [Kernel; 17] = [
    REARRANGE,
    ADDRESSES,
    SCAN,
    CONCLUDE,
    CHOLESKY,
    LU,
    RESCALE,
    POTRS,
    NORM,
    NORMALIZE,
    ESTIMATE,
    BATCHED_QR,
    REPEAT_LU,
    WEIGH,
    REFLECT,
    SYMMETRIZE,
    EQUILIBRATE,
];

/// Fails if the device cannot compile kernels.
pub(crate) fn require(encoder: Encoder<'_>) -> Result<()> {
    ADDRESSES.load(encoder, ElementType::F32).map(drop)
}

/// Enqueues a step that is a kernel, whatever its operands are.
pub(crate) fn submit(encoder: Encoder<'_>, args: Args<'_>) -> Result<()> {
    match args.0.0.step {
        Step::Rearrange => rearrange(encoder, args),
        Step::Rescale => rescale(encoder, args),
        Step::Scan => scan(encoder, args),
        Step::Conclude => conclude(encoder, args),
        Step::Norm => norm(encoder, args),
        Step::Normalize => normalize(encoder, args),
        Step::Equilibrate => equilibrate(encoder, args),
        Step::Weigh => weigh(encoder, args),
        Step::Estimate => estimate(encoder, args),
        _ => Err(Route::Kernel.not_built(encoder.name, encoder.q.device())),
    }
}

/// Whether [`cholesky`] factors these matrices, and not the vendor.
pub(crate) fn has_own_cholesky(encoder: Encoder<'_>, a: MatrixShape) -> bool {
    let has_work = a.rows().saturating_mul(a.batch_count()) > 1;
    has_work && a.rows() <= SMALL_ORDER && !encoder.q.device().has_host_memory()
}

/// The same for [`lu`]. A single matrix would not repay its compilation.
pub(crate) fn has_own_lu(encoder: Encoder<'_>, a: MatrixShape) -> bool {
    a.batch_count() > 1 && a.rows() == a.cols() && has_own_cholesky(encoder, a)
}

/// Whether [`potrs`] solves for `b`. It checks the factor's diagonal as it goes, where the
/// vendor's function would need a further kernel, which a small solve would feel.
pub(crate) fn has_own_potrs(encoder: Encoder<'_>, b: MatrixShape) -> bool {
    b.batch_count() == 1 && b.cols() <= SMALL_ORDER && has_own_cholesky(encoder, b)
}

fn rearrange(encoder: Encoder<'_>, (Value(job), [_, from, ..], [to, ..]): Args<'_>) -> Result<()> {
    let ([t, f, ..], [least, greatest]) = (job.dims, job.modes.band());
    let modes = [job.modes.conjugate, job.modes.hermitian].map(i32::from);
    let args = (to, Value(t), from, Value(f), modes, least, greatest);
    // SAFETY: these are its parameters, and it keeps to the elements of both operands.
    unsafe {
        REARRANGE.launch(encoder, job.ty, REARRANGE.covering(t.rows * t.cols * t.count), args)
    }
}

fn rescale(encoder: Encoder<'_>, (Value(job), _, [a, notes, ..]): Args<'_>) -> Result<()> {
    let (d, modes) = (job.dims[0], [job.modes.by_column.into(), job.modes.direction as i32]);
    let args = (a, Value(d), job.modes.band(), notes, modes);
    let groups = RESCALE.covering(d.rows * d.cols * d.count).min(SCAN_GROUPS);
    // SAFETY: these are its parameters, and it keeps to the elements of both operands.
    unsafe { RESCALE.launch(encoder, job.ty, groups, args) }
}

fn scan(
    encoder: Encoder<'_>,
    (Value(job), [values, ..], [_, verdicts, ..]): Args<'_>,
) -> Result<()> {
    let d = job.dims[0];
    let modes = [job.modes.hermitian, job.modes.search == Search::Convergence].map(i32::from);
    let args = (values, Value(d), job.modes.band(), modes, verdicts);
    let groups = SCAN.covering(d.rows * d.cols * d.count).min(SCAN_GROUPS);
    // SAFETY: these are its parameters, and there is a verdict for each matrix.
    unsafe { SCAN.launch(encoder, job.ty, groups, args) }
}

fn conclude(
    encoder: Encoder<'_>,
    (Value(job), [_, aid, info, ..], [output, _, _, verdicts, _]): Args<'_>,
) -> Result<()> {
    let ([o, divisors, ..], modes) = (job.dims, job.modes);
    let searched = match modes.search {
        Search::Divisors => divisors,
        Search::Roots | Search::Blocks => o.diagonal(),
        Search::Nothing | Search::Convergence => Default::default(),
    };
    let rules = [modes.search as i32, modes.keeps_singular.into()];
    let args = (output, Value(o), modes.band(), aid, Value(searched), rules, info, verdicts);
    // SAFETY: these are its parameters. An operand that it reads or writes is present, and is a
    // batch of the output's count, with a pivot for each row of a search for blocks.
    unsafe { CONCLUDE.launch(encoder, job.ty, o.count, args) }
}

fn norm(encoder: Encoder<'_>, (Value(job), [a, ..], [_, value, ..]): Args<'_>) -> Result<()> {
    let (d, modes) = (job.dims[0], [job.modes.hermitian, job.modes.unit].map(i32::from));
    // SAFETY: these are its parameters, `value` has an element, and a Hermitian matrix is square.
    unsafe { NORM.launch(encoder, job.ty, d.cols, (a, Value(d), job.modes.band(), modes, value)) }
}

fn normalize(
    encoder: Encoder<'_>,
    (Value(job), [_, measured, ..], [a, ..]): Args<'_>,
) -> Result<()> {
    let (d, m) = (job.dims[0], job.dims[usize::from(measured.is_some())]);
    let args = (a, Value(d), job.modes.band(), measured, Value(m));
    // SAFETY: these are its parameters, and the two matrices have equally many columns.
    unsafe { NORMALIZE.launch(encoder, job.ty, d.cols, args) }
}

fn equilibrate(
    encoder: Encoder<'_>,
    (Value(job), [_, sizes, ..], [a, ..]): Args<'_>,
) -> Result<()> {
    let (d, modes) = (job.dims[0], [job.modes.hermitian.into(), job.modes.direction as i32]);
    let args = (a, Value(d), sizes, job.dims[1].down, modes);
    // SAFETY: these are its parameters. The matrix is square, and there is a size for each row.
    unsafe { EQUILIBRATE.launch(encoder, job.ty, EQUILIBRATE.covering(d.rows * d.cols), args) }
}

fn weigh(
    encoder: Encoder<'_>,
    (Value(job), [_, below, ..], [r, _, errors, ..]): Args<'_>,
) -> Result<()> {
    let args = (r, job.dims[0].rows, below, Value(job.dims[1]), errors, job.modes.tolerance);
    // SAFETY: these are its parameters. `r` is square with no gaps, and of the order of the columns of
    // `below` and the elements of `errors`.
    unsafe { WEIGH.launch(encoder, job.ty, 1, args) }
}

fn estimate(
    encoder: Encoder<'_>,
    (Value(job), [_, _, a_norm, ..], [x, rcond, _, verdict, _]): Args<'_>,
) -> Result<()> {
    let modes = [job.modes.phase as i32, job.modes.is_last.into()];
    let args = (x, job.dims[0].rows, modes, job.modes.tolerance, rcond, a_norm, verdict);
    // SAFETY: these are its parameters. `x` has at least two columns and no gaps, and each other
    // operand that is present has an element.
    unsafe { ESTIMATE.launch(encoder, job.ty, 1, args) }
}

/// Writes the address of each item of two batches, given as an address and a stride in bytes.
pub(crate) fn addresses(
    encoder: Encoder<'_>,
    to: &mut Buffer<i64>,
    batches: [[i64; 2]; 2],
) -> Result<()> {
    let count = to.len() as i64 / 2;
    // SAFETY: these are its parameters, and it only writes `to`.
    unsafe {
        ADDRESSES.launch(encoder, ElementType::F32, ADDRESSES.covering(count), (to, count, batches))
    }
}

/// `potrf` for small matrices, which leaves the other triangle alone and finds NaN.
pub(crate) fn cholesky(
    encoder: Encoder<'_>,
    ty: ElementType,
    uplo: Uplo,
    a: Operand<'_>,
    verdicts: Operand<'_>,
) -> Result<()> {
    // A = Uᴴ·U is Aᵀ = L·Lᴴ with L = Uᵀ.
    let dims = if uplo == Uplo::Lower { a.dims } else { transposed(a.dims) };
    // SAFETY: these are its parameters; the matrices are square, and of an order that it takes.
    unsafe { CHOLESKY.launch(encoder, ty, dims.count, (a.written, Value(dims), verdicts.written)) }
}

/// `potrs` for one small matrix.
pub(crate) fn potrs(
    encoder: Encoder<'_>,
    ty: ElementType,
    uplo: Uplo,
    factor: Operand<'_>,
    b: Operand<'_>,
) -> Result<()> {
    // A = Uᴴ·U is A = L·Lᴴ with L = Uᴴ.
    let is_upper = uplo == Uplo::Upper;
    let dims = if is_upper { transposed(factor.dims) } else { factor.dims };
    let args = (factor.read, Value(dims), i32::from(is_upper), b.written, Value(b.dims));
    // SAFETY: these are its parameters; the factor is square, of an order that it takes and `b` has.
    unsafe { POTRS.launch(encoder, ty, b.dims.cols, args) }
}

/// `getrf` for small square matrices.
pub(crate) fn lu(
    encoder: Encoder<'_>,
    ty: ElementType,
    a: Operand<'_>,
    pivots: Operand<'_>,
    verdicts: Operand<'_>,
) -> Result<()> {
    let args = (a.written, Value(a.dims), pivots.written, verdicts.written);
    // SAFETY: these are its parameters; the matrices are square, and of an order that it takes.
    // Each row gets an exchange with itself or a later one, whatever the elements are.
    unsafe { LU.launch(encoder, ty, a.dims.count, args) }
}

/// `geqrf` for a batch of many small matrices.
pub(crate) fn batched_qr(
    encoder: Encoder<'_>,
    (Value(job), _, [a, tau, ..]): Args<'_>,
) -> Result<()> {
    // SAFETY: these are its parameters, and the matrices are column-major and small enough.
    unsafe { BATCHED_QR.launch(encoder, job.ty, job.dims[0].count, (a, Value(job.dims[0]), tau)) }
}

/// Factors again each square matrix that a vendor's batched `getrf` has failed. The operands are that
/// step's, and `originals` is a packed copy of what it was given.
pub(crate) fn repeat_lu(
    encoder: Encoder<'_>,
    ty: ElementType,
    [a, pivots, info]: [Operand<'_>; 3],
    originals: Operand<'_>,
) -> Result<()> {
    let args = (a.written, Value(a.dims), originals.read, pivots.written, info.written);
    // SAFETY: these are its parameters. Each row gets an exchange with itself or a later one.
    unsafe { REPEAT_LU.launch(encoder, ty, a.dims.count, args) }
}

/// Makes one reflector of `sytrd` from the stored part of a `column`, which includes the diagonal's
/// element. `v` has the length of the rest. The others have one element; but `e` and `tau` none if `v` is empty.
pub(crate) fn reflect(
    encoder: Encoder<'_>,
    ty: ElementType,
    uplo: Uplo,
    [column, v, d, e, tau]: [Operand<'_>; 5],
) -> Result<()> {
    let (len, is_upper) = (v.dims.rows, i32::from(uplo == Uplo::Upper));
    let args = (column.written, len, is_upper, [v, d, e, tau].map(|operand| operand.written));
    // SAFETY: these are its parameters, and it keeps to the lengths above.
    unsafe { REFLECT.launch(encoder, ty, 1, args) }
}

/// Turns `w = A·v` into the second vector of the update that applies the reflector of `v` and `tau`
/// to both sides of `A`.
pub(crate) fn symmetrize(
    encoder: Encoder<'_>,
    ty: ElementType,
    [w, v, tau]: [Operand<'_>; 3],
) -> Result<()> {
    // SAFETY: these are its parameters. The vectors are equally long, and `tau` has an element.
    unsafe { SYMMETRIZE.launch(encoder, ty, 1, (w.written, w.dims.rows, v.read, tau.read)) }
}

/// The transpose of a square matrix.
fn transposed(dims: Dims) -> Dims {
    Dims { down: dims.across, across: dims.down, ..dims }
}

/// A kernel for one of the four classic types.
struct Instance(Kernel, ElementType);

// SAFETY: each kernel takes the header, which it ignores, and first waits for the kernel ahead of it.
unsafe impl SourceKernel for Instance {
    fn variant(&self) -> usize {
        self.0.number * ElementType::CLASSIC.len() + self.1 as usize
    }

    fn source(&self) -> Source {
        let Self(kernel, ty) = self;
        let real = if ty.real() == ElementType::F32 { "float" } else { "double" };
        let parts = if ty.is_complex() { 2 } else { 1 };
        let (name, text) = (
            kernel.name.to_uppercase(),
            concat!(
                include_str!("kernels.cu"),
                include_str!("reflector.cu"),
                include_str!("batched.cu"),
                include_str!("condition.cu"),
                include_str!("tridiagonal.cu")
            ),
        );
        let text = format!("#define REAL {real}\n#define PARTS {parts}\n#define {name}\n{text}");
        Source { name: "lapack", entry: kernel.name.into(), text }
    }
}

impl Kernel {
    fn load(self, encoder: Encoder<'_>, ty: ElementType) -> Result<LoadedKernel> {
        kernel::load(encoder.q.device(), &Instance(self, ty))
    }

    /// The groups that have a thread for each of `count` indices.
    fn covering(self, count: i64) -> i64 {
        (count + i64::from(self.threads) - 1) / i64::from(self.threads)
    }

    /// # Safety
    /// - As for [`LoadedKernel::launch`].
    unsafe fn launch(
        self,
        encoder: Encoder<'_>,
        ty: ElementType,
        groups: i64,
        args: impl enq_core::Args,
    ) -> Result<()> {
        // `load` checks that the device runs such a grid. A group takes further indices if there are more.
        let dims = LaunchDims::linear(groups.min(1 << 20) as u32, self.threads);
        // SAFETY: the caller's promise.
        unsafe { self.load(encoder, ty)?.launch(encoder.q, dims, args) }
    }
}
