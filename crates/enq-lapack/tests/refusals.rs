//! Refusals that the cases of `enq check`, which have one working device, cannot reach.

use enq_core::prelude::*;
use enq_core::{ErrorKind, Result};
use enq_lapack::{self as lapack, Uplo};

#[test]
fn a_factorization_that_is_refused_enqueues_none_of_its_outputs() -> Result<()> {
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut foreign = Queue::new(&Device::from_backend(enq_cpu::backend())?)?.filled(1, 1.0_f32)?;
    let lu = lapack::getrf(&q, &mut foreign.matrix_mut(1, 1)?).map(drop);
    let cholesky = lapack::potrf(&q, Uplo::Lower, &mut foreign.matrix_mut(1, 1)?).map(drop);
    for error in [lu.unwrap_err(), cholesky.unwrap_err()] {
        assert!(matches!(error.kind(), ErrorKind::WrongDevice { .. }), "{error}");
    }
    assert_eq!(q.stats().commands, 0);
    Ok(())
}

#[test]
fn a_backend_works_exactly_if_its_feature_is_on() -> Result<()> {
    let q = Queue::new(&enq_cpu::device()?)?;
    let mut a = q.filled(1, 4.0_f64)?;
    let outcome = lapack::potrf(&q, Uplo::Lower, &mut a.matrix_mut(1, 1)?);
    if cfg!(feature = "cpu") {
        outcome?.wait()?;
        assert_eq!(q.download(&a)?.wait()?, [2.0]);
    } else {
        let error = outcome.unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Unsupported { .. }), "{error}");
    }
    Ok(())
}

#[test]
#[cfg(feature = "cpu")]
fn a_group_runs_on_the_very_arguments_that_were_checked() -> Result<()> {
    /// Other pivots at each look.
    struct Fickle([lapack::Pivots; 2], std::cell::Cell<usize>);

    impl AsRef<lapack::Pivots> for Fickle {
        fn as_ref(&self) -> &lapack::Pivots {
            &self.0[self.1.replace(1)]
        }
    }

    let q = Queue::new(&enq_cpu::device()?)?;
    let (a, mut b) = (q.upload(&[1.0, 0.0, 0.0, 1.0])?, q.upload(&[3.0_f64, 4.0])?);
    let pivots =
        [lapack::Pivots::new(&q, &[1, 2], 2)?, lapack::Pivots::new(&q, &[1 << 30; 2], 1 << 30)?];
    let (a, pivots) = ([a.matrix(2, 2)?], [Fickle(pivots, 0.into())]);
    lapack::getrs_group(&q, &[lapack::Op::NoTrans], &a, &pivots, &mut [b.matrix_mut(2, 1)?])?;
    assert_eq!(q.download(&b)?.wait()?, [3.0, 4.0]);
    Ok(())
}
