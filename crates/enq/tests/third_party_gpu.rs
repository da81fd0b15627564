//! A GPU whose backend no operator has heard of gets every operator that is a portable kernel.
//!
//! The fake driver is such a backend. It compiles the kernels for the host, and runs them.

use enq::ErrorKind;
use enq::blas::Op::{NoTrans, Trans};
use enq::dnn::bnorm::{Backward, Forward};
use enq::eltwise::{Alg, Binary, Eltwise, PostOp, Provider, TensorLayout};
use enq::lapack::{Diag, Norm, Side, Uplo};
use enq::prelude::*;
use enq_fake::Dialect;
use enq_fake::rig::{check, check_compiling};

#[test]
fn elementwise_functions_run() {
    check_compiling("elementwise_functions_run", Dialect::Cuda, |rig| {
        let q = rig.queue()?;
        let (mut x, bias) = (q.upload(&[-4.0_f32, 0.0, 9.0])?, q.upload(&[10.0_f32])?);
        eltwise::forward_in_place(&q, Alg::Abs, &mut x)?;
        let after = [PostOp::binary(Binary::Add, &bias)];
        eltwise::forward_in_place(&q, Eltwise::new(Alg::Sqrt).post_ops(&after), &mut x)?;
        assert_eq!(q.download(&x)?.wait()?, [12.0, 10.0, 13.0]);
        Ok(())
    });
}

#[test]
fn batch_normalization_runs() {
    check_compiling("batch_normalization_runs", Dialect::Cuda, |rig| {
        let (q, layout) = (rig.queue()?, TensorLayout::row_major(&[2, 1, 2])?);
        let (x, mut y) = (q.upload(&[1.0_f32, 1.0, 5.0, 5.0])?, q.zeros(4)?);
        let (mut mean, mut variance) = (q.zeros(1)?, q.zeros(1)?);
        Forward::training(&layout, 0.0, &mut mean, &mut variance).run(&q, &x, &mut y)?;
        assert_eq!(q.download(&y)?.wait()?, [-1.0, -1.0, 1.0, 1.0]);

        let mut gradient = q.upload(&[2.0_f32, 0.0, 0.0, 0.0])?;
        Backward::new(&layout, 0.0, &mean, &variance).run_in_place(&q, &x, &mut gradient)?;
        assert_eq!(q.download(&gradient)?.wait()?, [0.5, -0.5, 0.0, 0.0]);
        Ok(())
    });
}

#[test]
fn the_linear_algebra_that_is_kernels_runs() {
    check_compiling("the_linear_algebra_that_is_kernels_runs", Dialect::Cuda, |rig| {
        let q = rig.queue()?;
        let (a, mut b) = (q.upload(&[1.0_f32, 2.0, -2.0, 4.0])?, q.zeros(4)?);
        blas::omatcopy(&q, Trans, 2.0, &a.matrix(2, 2)?, &mut b.matrix_mut(2, 2)?)?;
        blas::axpy(&q, 3.0, &a, &mut b)?;
        assert_eq!(q.download(&b)?.wait()?, [5.0, 2.0, -2.0, 20.0]);

        let mut norms = q.zeros(2)?;
        blas::nrm2(&q, &a, &mut norms.slice_mut(..1)?)?;
        lapack::lange(&q, Norm::One, &a.matrix(2, 2)?, &mut norms.slice_mut(1..)?)?;
        assert_eq!(q.download(&norms)?.wait()?, [5.0, 6.0]);

        let mut x = q.upload(&[-2.0_f32, 12.0])?;
        lapack::solve(&q, &a.matrix(2, 2)?, &mut x.matrix_mut(2, 1)?)?.wait()?;
        assert_eq!(q.download(&x)?.wait()?, [2.0, 2.0]);
        Ok(())
    });
}

#[test]
fn what_needs_a_vendors_library_is_refused_with_nothing_enqueued() {
    check(|rig| {
        let q = rig.queue()?;
        let (a, mut b, mut number) = (q.zeros::<f32>(200 * 200)?, q.zeros::<f32>(4)?, q.zeros(1)?);
        let mut large = q.zeros::<f32>(200 * 200)?;
        let (a, before) = (a.matrix(200, 200)?, q.stats().commands);
        let on_cudnn = Eltwise::new(Alg::Relu).provider(Provider::Cudnn);
        for outcome in [
            blas::trmm(
                &q,
                Side::Left,
                Uplo::Lower,
                NoTrans,
                Diag::Unit,
                1.0,
                &a,
                &mut large.matrix_mut(200, 200)?,
            ),
            lapack::getrf(&q, &mut large.matrix_mut(200, 200)?).map(drop),
            // Its own steps are kernels, but it also calls `trsm`.
            lapack::trcon(&q, Norm::One, Uplo::Upper, Diag::Unit, &a, &mut number),
            eltwise::forward_in_place(&q, on_cudnn, &mut b),
        ] {
            let error = outcome.unwrap_err();
            let is_refusal = matches!(error.kind(), ErrorKind::Unsupported { .. });
            assert!(is_refusal && error.to_string().contains("a CUDA device"), "{error}");
        }
        assert_eq!(q.stats().commands, before);
        Ok(())
    });
}
