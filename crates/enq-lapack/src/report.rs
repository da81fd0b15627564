//! How `info` gets from a step to a [`Status`].
//!
//! Host code writes it straight to the status's pinned memory. A vendor's function writes it to
//! device memory, and one small kernel checks what the vendor overlooks and passes it on. So a
//! status costs no copy and no host task, and a batch can replay the vendor's call unchanged.

use enq_core::{AsViewMut, Buffer, Matrix, MatrixShape, PinnedBuffer, Result, View, ViewMut};

use crate::status::Reported;
use crate::step::{Modes, Operand, Site, Step, Type};
use crate::{Scalar, Status};

/// What a positive `info` says.
#[derive(Clone, Copy)]
pub(crate) enum Meaning {
    Singular,
    NotPositiveDefinite,
    NoConvergence,
    /// Up to `order`, no convergence. Above it, a minor of `B`.
    Generalized {
        order: usize,
    },
}

/// The `info` of each matrix of a batch, while its routine is being enqueued.
pub(crate) struct Report<'q> {
    site: Site<'q>,
    /// Zeros until something writes them.
    result: PinnedBuffer<i32>,
    /// Where a vendor writes, until that has been passed on.
    on_device: Option<Buffer<i32>>,
}

impl<'q> Report<'q> {
    pub(crate) fn new(site: Site<'q>, a: MatrixShape) -> Result<Self> {
        let result = PinnedBuffer::zeros(site.q.device(), a.batch_count())?;
        let is_written = a.rows().min(a.cols()).min(a.batch_count()) > 0;
        // SAFETY: a step writes it before it is read, unless the queue has failed; and then the
        // status gives that failure without looking at what was passed on.
        let allocate = || unsafe { site.q.uninit(a.batch_count()) };
        let on_device = (is_written && !site.q.device().has_host_memory()).then(allocate);
        Ok(Self { site, result, on_device: on_device.transpose()? })
    }

    /// One that has the first zero on the diagonal of each matrix of `a`.
    pub(crate) fn of_zeros<T: Scalar>(site: Site<'q>, a: Matrix<'_, T>) -> Result<Self> {
        let count = a.shape().batch_count();
        let mut result = PinnedBuffer::zeros(site.q.device(), count)?;
        let operands =
            [Operand::from(a).diagonal(), Operand::from(result.view_mut()).shared_by(count)];
        site.run::<T, 2>(Step::FindZero, Modes::NONE, operands)?;
        Ok(Self { site, result, on_device: None })
    }

    /// The operand that a step writes.
    pub(crate) fn info(&mut self) -> Operand<'_> {
        let count = self.result.len();
        let info = self.on_device.as_mut().map_or(self.result.view_mut(), Buffer::view_mut);
        Operand::from(info).shared_by(count)
    }

    /// The status's own memory, for our own code to write instead.
    pub(crate) fn result(&mut self) -> ViewMut<'_, i32> {
        self.on_device = None;
        self.result.view_mut()
    }

    /// Has NaN in `values` count as a failure at its position. Host code sees to that itself.
    pub(crate) fn add_nan<T: Scalar>(&mut self, values: Operand<'_>) -> Result<()> {
        self.pass_on(Some(Flaws { ty: Type::of::<T>(), values, pivots: None }))
    }

    /// The same for a zero that is a block of its own in `sytrf`'s output. cuSOLVER overlooks one
    /// in the last column that it factors.
    pub(crate) fn add_zero_block<T: Scalar>(
        &mut self,
        a: Matrix<'_, T>,
        pivots: View<'_, i32>,
    ) -> Result<()> {
        let values = Operand::from(a).diagonal();
        self.pass_on(Some(Flaws { ty: Type::of::<T>(), values, pivots: Some(pivots) }))
    }

    pub(crate) fn finish(mut self, meaning: Meaning) -> Result<Status> {
        self.pass_on(None)?;
        let Self { site, result, .. } = self;
        Ok(Status::new(Reported {
            name: site.name,
            event: site.q.event()?,
            infos: result,
            meaning,
        }))
    }

    #[cfg_attr(not(any(feature = "cuda", feature = "hip")), allow(unused_variables))]
    fn pass_on(&mut self, flaws: Option<Flaws<'_>>) -> Result<()> {
        match self.on_device.take() {
            #[cfg(any(feature = "cuda", feature = "hip"))]
            Some(info) => {
                crate::gpu::kernels::pass_on(self.site, &info, flaws, self.result.view_mut())
            }
            _ => Ok(()),
        }
    }
}

/// What a vendor may overlook among `values`: NaN, or with `pivots`, a zero where they are positive.
#[cfg_attr(not(any(feature = "cuda", feature = "hip")), allow(dead_code))]
pub(crate) struct Flaws<'a> {
    pub(crate) ty: Type,
    pub(crate) values: Operand<'a>,
    pub(crate) pivots: Option<View<'a, i32>>,
}
