//! How the outcome of each matrix gets from the steps to a [`Status`], and fills failed outputs with NaN.
//!
//! Each matrix has a verdict: 0 until something fails, and then the first failure. That is LAPACK's
//! positive `info`, or one of the codes below. The verdicts of a status are pinned memory, which
//! enq's own code writes directly. A vendor's function writes its `info` to device memory, and one
//! small kernel adds what the vendor overlooks and passes it on. So a status costs no copy and no
//! host task, and a batch can replay the vendor's call unchanged.

use enq_core::{AsViewMut, Buffer, MatrixShape, PinnedBuffer, Result, ViewMut};

use crate::step::{Encoder, Modes, Operand, Search, Step};
use crate::{NumericalError, Scalar, Status};

/// The verdict of NaN or an infinity.
pub(crate) const NOT_FINITE: i32 = i32::MIN;
pub(crate) const NO_CONVERGENCE: i32 = i32::MIN + 1;
pub(crate) const RANK_DEFICIENT: i32 = i32::MIN + 2;

/// What a positive verdict says.
#[derive(Clone, Copy)]
pub(crate) enum Meaning {
    Singular,
    NotPositiveDefinite,
    NoConvergence,
}

impl Meaning {
    /// The function that says what each verdict but 0 means.
    pub(crate) fn decoder(self) -> fn(i32) -> Option<NumericalError> {
        match self {
            Self::Singular => |code| decode(code, |pivot| NumericalError::Singular { pivot }),
            Self::NotPositiveDefinite => {
                |code| decode(code, |minor| NumericalError::NotPositiveDefinite { minor })
            }
            Self::NoConvergence => |code| decode(code, |_| NumericalError::NoConvergence),
        }
    }
}

/// Any other negative code is LAPACK's for a bad argument.
fn decode(code: i32, positive: fn(usize) -> NumericalError) -> Option<NumericalError> {
    match code {
        NOT_FINITE => Some(NumericalError::NotFinite),
        NO_CONVERGENCE => Some(NumericalError::NoConvergence),
        RANK_DEFICIENT => Some(NumericalError::RankDeficient),
        _ => usize::try_from(code).ok().map(positive),
    }
}

/// The verdict of each matrix of a batch, while its routine is being enqueued.
pub(crate) struct Report<'q, V = PinnedBuffer<i32>> {
    pub(crate) encoder: Encoder<'q>,
    count: usize,
    verdicts: V,
    /// Where a step writes its `info`, until that has been passed on.
    info: Option<Buffer<i32>>,
}

impl<'q> Report<'q> {
    /// For a routine that gives a status.
    pub(crate) fn new(encoder: Encoder<'q>, a: MatrixShape) -> Result<Self> {
        let count = a.batch_count();
        Ok(Self {
            encoder,
            count,
            verdicts: PinnedBuffer::zeros(encoder.q.device(), count)?,
            info: None,
        })
    }

    /// For steps that take no batch.
    pub(crate) fn item(&mut self, index: usize) -> Result<ItemReport<'_>> {
        let verdicts = self.verdicts.view_mut().into_slice(index..=index)?;
        Ok(Report { encoder: self.encoder, count: 1, verdicts, info: None })
    }

    pub(crate) fn finish(self, meaning: Meaning) -> Result<Status> {
        let Self { encoder, verdicts, .. } = self;
        Status::new(encoder.q, encoder.name, verdicts, meaning.decoder())
    }
}

/// The part of a report that is for one matrix.
pub(crate) type ItemReport<'r> = Report<'r, ViewMut<'r, i32>>;

impl<'q> Report<'q, Buffer<i32>> {
    /// For a routine with no status, whose outputs alone show a NaN or an infinity in `input`.
    pub(crate) fn of_input<T: Scalar>(
        encoder: Encoder<'q>,
        input: Operand<'_>,
        modes: Modes,
    ) -> Result<Self> {
        let count = input.dims.count as usize;
        let mut report = Self { encoder, count, verdicts: encoder.q.zeros(count)?, info: None };
        report.scan::<T>(input, modes).map(|()| report)
    }
}

impl<V: AsViewMut<i32>> Report<'_, V> {
    /// The verdicts, for enq's own code, which leaves nothing to [`conclude`](Self::conclude).
    pub(crate) fn verdicts(&mut self) -> Operand<'_> {
        Operand::from(self.verdicts.view_mut()).shared_by(self.count)
    }

    /// The buffer for the next step's `info`, which [`conclude`](Self::conclude) then reads. The step's
    /// matrices must not be empty, or it would not run.
    pub(crate) fn info(&mut self) -> Result<ViewMut<'_, i32>> {
        let info = match self.info.take() {
            Some(info) => info,
            // SAFETY: a step writes it before it is read, unless the queue has failed; and then the
            // status gives that failure without looking at what was passed on.
            None => unsafe { self.encoder.q.uninit(self.count) }?,
        };
        Ok(self.info.insert(info).view_mut())
    }

    /// Fails each matrix that has not failed yet, if the band of `values` has NaN or an infinity.
    pub(crate) fn scan<T: Scalar>(&mut self, values: Operand<'_>, modes: Modes) -> Result<()> {
        self.encoder.run::<T, 2>(Step::Scan, modes, [values, self.verdicts()])
    }

    /// Gives each matrix that has not failed yet its `info`, or else what the modes' [`Search`] finds
    /// with the help of `aid`. Fills the band of `output` with NaN for each matrix that has failed.
    pub(crate) fn conclude<T: Scalar>(
        &mut self,
        output: Operand<'_>,
        modes: Modes,
        aid: Operand<'_>,
    ) -> Result<()> {
        let (count, info) = (self.count, self.info.take());
        let info = info.as_ref().map(|info| Operand::from(enq_core::AsView::view(info)));
        let info = info.map_or_else(Operand::default, |info| info.shared_by(count));
        if [&output, &aid, &info].iter().all(|operand| operand.dims.is_empty()) {
            return Ok(());
        }
        self.encoder.submit::<T, 4>(Step::Conclude, modes, [output, aid, info, self.verdicts()])
    }

    /// Concludes for an `output` that was divided by `divisors`, a column for each matrix.
    pub(crate) fn conclude_division<T: Scalar>(
        &mut self,
        output: Operand<'_>,
        modes: Modes,
        divisors: Operand<'_>,
    ) -> Result<()> {
        self.conclude::<T>(output, Modes { search: Search::Divisors, ..modes }, divisors)
    }

    /// Fills all of `output` with NaN for each matrix that has failed, after taking in any `info`.
    pub(crate) fn fill_with_nan<T: Scalar>(&mut self, output: Operand<'_>) -> Result<()> {
        self.conclude::<T>(output, Modes::NONE, Operand::default())
    }
}
