//! The steps on a device with host memory.

mod condition;
mod factor;
mod inspect;
mod orthogonal;
pub(crate) mod small;
pub(crate) mod spectra;
mod spectral;

use enq_core::op::{self, Host};
use enq_core::{Result, Value};
use enq_faer::Routines;
use enq_faer_spectral::Spectral;
use enq_kit::ElementType;
use enq_kit::host::fallible;
use num_complex::{Complex32, Complex64, ComplexFloat};
use rayon::prelude::*;

pub(crate) use self::factor::update;
use crate::host::{Entry, StridedMatrix};
use crate::step::{Args, Call, Encoder, Modes, RawArgs, Step};

/// An element type, with all of faer's routines.
pub(crate) trait Number:
    Entry + Send + Routines + Spectral<Magnitude = <Self as ComplexFloat>::Real>
{
}

impl<T: Entry + Send + Routines + Spectral<Magnitude = <T as ComplexFloat>::Real>> Number for T {}

type Real<T> = <T as ComplexFloat>::Real;

/// One step for one type, on one matrix of a batch.
pub(crate) type Code = fn(&Item);

/// One matrix's part of a running step. Only [`submit`] makes one, for the [`Code`] of its step and
/// type, and while the step's command has the operands. So that code may use each operand as the
/// type, and with the access, that the step has for it.
pub(crate) struct Item(Call);

#[inline(always)]
pub(crate) fn code(step: Step, ty: ElementType) -> Code {
    match ty {
        ElementType::F32 => code_for::<f32>(step),
        ElementType::F64 => code_for::<f64>(step),
        ElementType::C32 => code_for::<Complex32>(step),
        _ => code_for::<Complex64>(step),
    }
}

#[inline(always)]
fn code_for<T: Number>(step: Step) -> Code {
    match step {
        Step::Getrf => factor::getrf::<T>,
        Step::Getrs => factor::getrs::<T>,
        Step::Laswp => factor::laswp::<T>,
        Step::Potrf => factor::potrf::<T>,
        Step::Potrs => factor::potrs::<T>,
        Step::Geqrf => orthogonal::geqrf::<T>,
        Step::Orgqr => orthogonal::orgqr::<T>,
        Step::Ormqr => orthogonal::ormqr::<T>,
        Step::Potri => spectral::potri::<T>,
        Step::Sytrf | Step::Hetrf => factor::sytrf::<T>,
        Step::Sytrd => spectral::sytrd::<T>,
        Step::Gebrd => spectral::gebrd::<T>,
        Step::Syevd => spectral::syevd::<T>,
        Step::Gesvd => spectral::gesvd::<T>,
        Step::Scan => inspect::scan::<T>,
        Step::Conclude => inspect::conclude::<T>,
        Step::Norm => condition::norm::<T>,
        Step::Normalize => condition::normalize::<T>,
        Step::Equilibrate => condition::equilibrate::<T>,
        Step::Weigh => condition::weigh::<T>,
        Step::Estimate => condition::estimate::<T>,
        Step::Rearrange => rearrange::<T>,
        // The host's steps do their own scaling.
        Step::Rescale => |_| {},
        // These are only a vendor's.
        Step::Gesvdj | Step::Gesvdp | Step::GesvdIfPerturbed => |_| {},
    }
}

/// Enqueues `code`, which is that of the step and the type in `args`.
pub(crate) fn submit(encoder: Encoder<'_>, code: Code, args: Args<'_>) -> Result<()> {
    /// The address of a [`Code`].
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Address(Code);
    // SAFETY: a function pointer has no padding.
    unsafe impl enq_core::bytemuck::NoUninit for Address {}

    let call = op::Call::<Host, (Value<Address>, RawArgs)>::new(encoder.name, |cx| {
        let (Value(Address(code)), args) = cx.args();
        let call = Call::new(&args);
        Ok(cx.enqueue(move |_| {
            fallible::check_room::<u8>(working_bytes(&call))?;
            run(code, &call);
            Ok(())
        })?)
    });
    // SAFETY: the closure only enqueues host code, which touches only the command's operands.
    unsafe { op::submit(encoder.q, call.self_contained(), (Value(Address(code)), args)) }
}

/// About the most memory that a step takes for copies and workspace, for one matrix.
fn working_bytes(call: &Call) -> usize {
    /// The columns of three of the widest panels that a blocked factorization uses.
    const LINES: usize = 3 * 96;
    let job = &call.job;
    let [rows, cols] = [job.dims[0].rows, job.dims[0].cols].map(|size| size as usize);
    let (all, order) = (rows * cols, rows.min(cols));
    let has_vectors = |slot: usize| usize::from(!job.dims[slot].is_empty());
    let elements = match job.step {
        Step::Getrf | Step::Geqrf | Step::Orgqr | Step::Ormqr => {
            rows.max(cols) * LINES.min(3 * order)
        }
        Step::Sytrf | Step::Hetrf | Step::Sytrd | Step::Gebrd => 2 * all,
        Step::Potri => 4 * all,
        Step::Syevd => all * if job.modes.vectors { 5 } else { 2 },
        Step::Gesvd => 2 * all + (2 + 3 * (has_vectors(2) + has_vectors(3))) * order * order,
        _ => 0,
    };
    elements.saturating_mul(job.ty.size())
}

fn run(code: Code, call: &Call) {
    let [rows, cols] = [call.job.dims[0].rows, call.job.dims[0].cols].map(|size| size as usize);
    let other = call.job.dims[1..].iter().map(|dims| dims.rows.min(dims.cols) as usize).max();
    let depth = match call.job.step {
        Step::Rearrange | Step::Laswp | Step::Scan | Step::Norm => 1,
        Step::Normalize | Step::Equilibrate => 1,
        Step::Conclude | Step::Weigh | Step::Estimate => 0,
        Step::Getrs | Step::Potrs | Step::Ormqr => other.unwrap_or(1),
        _ => rows.min(cols),
    };
    let (count, one) = (call.count(), |index| code(&Item(call.item(index))));
    let is_large = |depth: usize| enq_faer::is_worth_sharing(rows, cols, depth);
    // On the pool, faer divides a matrix's work. Whether it does must not depend on the batch.
    if count > 1 && is_large(depth.saturating_mul(count as usize)) {
        enq_cpu::on_compute_pool(|| (0..count).into_par_iter().for_each(one));
    } else if is_large(depth) {
        enq_cpu::on_compute_pool(|| one(0));
    } else {
        (0..count).for_each(one);
    }
}

impl Item {
    fn modes(&self) -> Modes {
        self.0.job.modes
    }

    fn operand<T: Copy>(&self, slot: usize) -> StridedMatrix<T> {
        // SAFETY: see the type.
        unsafe { StridedMatrix::new(self.0.addresses[slot], self.0.job.dims[slot]) }
    }

    /// A view that the step writes. Each is taken once.
    #[allow(clippy::mut_from_ref, reason = "the operand is not part of `self`")]
    fn slice<T>(&self, slot: usize) -> &mut [T] {
        let (address, len) = (self.0.addresses[slot], self.0.job.dims[slot].rows as usize);
        if len == 0 {
            return &mut [];
        }
        // SAFETY: see the type.
        unsafe { std::slice::from_raw_parts_mut(address.cast(), len) }
    }

    fn pivots(&self, slot: usize) -> &[i32] {
        let (address, len) = (self.0.addresses[slot], self.0.job.dims[slot].rows as usize);
        // SAFETY: see the type.
        unsafe { std::slice::from_raw_parts(address.cast(), len) }
    }

    fn set_info(&self, slot: usize, info: usize) {
        self.operand(slot).set(0, 0, info as i32);
    }

    /// An operand of one element, unless it is absent.
    fn single<T: Copy>(&self, slot: usize) -> Option<T> {
        (!self.0.job.dims[slot].is_empty()).then(|| self.operand(slot).get(0, 0))
    }

    /// Sets the verdict in `slot`, unless that is absent or has failed already.
    fn fail(&self, slot: usize, verdict: i32) {
        if self.single(slot) == Some(0_i32) {
            self.operand(slot).set(0, 0, verdict);
        }
    }
}

fn rearrange<T: Number>(item: &Item) {
    /// The side of the squares in which a transposition stays in the cache.
    const TILE: usize = 32;
    let (to, from, modes) = (item.operand::<T>(0), item.operand::<T>(1), item.modes());
    let is_plain = !modes.conjugate && !modes.hermitian && modes.band == Modes::NONE.band;
    if is_plain && !from.origin.is_null() && (from.down, to.down) == (1, 1) {
        for j in 0..to.cols as isize {
            // SAFETY: each is a column with no gaps, of operands of one shape that do not overlap.
            unsafe {
                from.origin
                    .offset(j * from.across)
                    .copy_to_nonoverlapping(to.origin.offset(j * to.across), to.rows)
            }
        }
        return;
    }
    let [least, greatest] = modes.band();
    let read = |i, j| if modes.conjugate { from.get(i, j).conj() } else { from.get(i, j) };
    let value = |i, j| match (from.origin.is_null(), modes.hermitian) {
        (true, _) if i == j => T::one(),
        (true, _) => T::zero(),
        (_, true) if i == j => read(i, j).re().into(),
        (_, true) if i < j => read(j, i).conj(),
        _ => read(i, j),
    };
    let tiles = |len: usize| (0..len).step_by(TILE).map(move |start| start..len.min(start + TILE));
    for (rows, cols) in tiles(to.cols).flat_map(|j| tiles(to.rows).map(move |i| (i, j.clone()))) {
        for j in cols {
            let inside = |&i: &usize| (least..=greatest).contains(&(i as i64 - j as i64));
            rows.clone().filter(inside).for_each(|i| to.set(i, j, value(i, j)));
        }
    }
}
