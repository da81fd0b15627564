//! Eigenvalue and singular value problems that are small enough to be one command of enq's own, which never waits.

use enq_core::{Result, ViewMut};
use enq_kit::ElementType;

use crate::Scalar;
use crate::report::Report;
use crate::step::{Dims, Encoder, Job, Modes, Operand, Step};

/// The kernel for `Sytrd` or `Gebrd` of one matrix that is not wide, if there is one.
#[cfg(feature = "gpu")]
pub(super) fn reduction(
    encoder: Encoder<'_>,
    (step, modes): (Step, Modes),
    ty: ElementType,
    a: Dims,
) -> Option<crate::kernels::spectra::Launch> {
    let a = Dims { down: 1, ..a };
    match (!encoder.is_host())
        .then(|| Small::of(encoder, (step, modes), ty, [a, Dims::default(), Dims::default()]))??
        .code
    {
        Code::Kernel(launch) => Some(launch),
        #[cfg(feature = "cpu")]
        Code::Host => None,
    }
}

/// A problem that the device's own code takes.
pub(super) struct Small {
    step: Step,
    modes: Modes,
    a: Dims,
    code: Code,
}

enum Code {
    #[cfg(feature = "cpu")]
    Host,
    #[cfg(feature = "gpu")]
    Kernel(crate::kernels::spectra::Launch),
}

impl Small {
    /// `step` is `Syevd` or `Gesvd`. The dimensions are those of the matrices, which are not wide, of the
    /// eigenvectors or `U`, and of the transposes of `Vᴴ`. Vectors that are not wanted have none.
    pub(super) fn of(
        encoder: Encoder<'_>,
        (step, modes): (Step, Modes),
        ty: ElementType,
        [a, left, right]: [Dims; 3],
    ) -> Option<Self> {
        let dims = [a, Dims::default(), left, right];
        let operands = &mut dims.into_iter().map(|dims| Operand { dims, ..Operand::default() });
        let job = Job::args(step, ty, modes, operands).0.0;
        let code = match encoder.is_host() {
            _ if a.is_empty() => None,
            #[cfg(feature = "cpu")]
            true => crate::cpu::spectra::takes(&job).then_some(Code::Host),
            #[cfg(feature = "gpu")]
            false if encoder.q.provider() == enq_kit::Provider::Enq => {
                crate::kernels::spectra::Launch::new(encoder.q.device().info(), &job)
                    .map(Code::Kernel)
            }
            _ => None,
        };
        code.map(|code| Self { step, modes, a, code })
    }

    /// If `a` is absent, the eigenvectors replace the matrices.
    pub(super) fn enqueue<T: Scalar>(
        self,
        report: &mut Report<'_>,
        a: Operand<'_>,
        values: ViewMut<'_, T::Real>,
        [left, right]: [Operand<'_>; 2],
    ) -> Result<()> {
        let (encoder, values) =
            (report.encoder, Operand::from(values).shared_by(self.a.count as usize));
        let operands = [Operand { dims: self.a, ..a }, values, left, right, report.verdicts()];
        let args = Job::args(self.step, T::TYPE, self.modes, &mut operands.into_iter());
        match self.code {
            #[cfg(feature = "cpu")]
            Code::Host => crate::cpu::spectra::submit(encoder, args),
            #[cfg(feature = "gpu")]
            Code::Kernel(launch) => crate::kernels::spectra::submit(encoder, launch, args),
        }
    }
}
