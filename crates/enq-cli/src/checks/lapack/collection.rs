//! The factorizations on matrices from applications, which are sparse and badly scaled.

use std::path::PathBuf;
use std::{env, fs};

use enq::blas::Complex64;
use enq::lapack::{NumericalError, Op, Uplo};
use enq_conformance::{Case, Target, skip};

use super::indefinite::check_factored;
use super::linear::{check_getrf, check_potrf};
use super::orthogonal::check_geqrf;
use super::spectral::{check_gesvd, check_syevd};
use crate::checks::dense::{Dense, Number};
use crate::checks::rig::{Rig, all};
use crate::checks::{Checked, ensure, list};
use crate::market::Reader;

pub(super) const CASES: &[Case] =
    list!("lapack", for_each_type:; once: the_test_data_is_reconstructed);

/// Those that are known to be positive definite.
const DEFINITE: [&str; 3] = ["494_bus", "LFAT5", "lund_a"];

fn the_test_data_is_reconstructed(target: &Target) -> Checked {
    if env::var_os("ENQ_TEST_DATA").is_none() {
        return Err(skip("no data: ENQ_TEST_DATA is not set"));
    }
    all([Rig::<f64>::run(target, each_file), Rig::<Complex64>::run(target, each_file)])
}

/// Takes the files whose field is that of `T`.
fn each_file<T: Number>(rig: &mut Rig<T>) -> Checked {
    let folder = PathBuf::from(env::var_os("ENQ_TEST_DATA").unwrap_or_default()).join("matrices");
    let entries =
        fs::read_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Checked<Vec<_>>>()?;
    paths.retain(|path| path.extension() == Some("mtx".as_ref()));
    paths.sort();
    ensure!(!paths.is_empty(), "{} has no .mtx file", folder.display());
    rig.sweep("file", paths, |rig, path| {
        let reader = Reader::open(&path)?;
        if reader.is_complex() != T::IS_COMPLEX {
            return Ok(());
        }
        let (rows, cols) = reader.shape();
        let a = Dense { rows, cols, values: reader.read::<Complex64>()?.values().to_vec() };
        // The tolerances are for elements of about 1.
        let largest = a.largest();
        let is_definite = DEFINITE.iter().any(|&name| path.file_stem() == Some(name.as_ref()));
        reconstruct(rig, &a.map(|_, _, value| value / largest), is_definite)
    })
}

fn reconstruct<T: Number>(rig: &mut Rig<T>, a: &Dense, is_definite: bool) -> Checked {
    let may_be_singular = |status: enq::lapack::Status| match status.wait() {
        Err(error) if error.downcast_ref::<NumericalError>().is_none() => Err(error.into()),
        _ => Ok(()),
    };
    check_getrf(rig, a).and_then(may_be_singular)?;
    check_geqrf(rig, a)?;
    check_gesvd(rig, a)?;
    let equals = |op| a.rows == a.cols && a.op(op).values == a.values;
    if equals(Op::Trans) {
        check_factored(rig, (Uplo::Upper, false), a).and_then(may_be_singular)?;
    }
    if equals(Op::ConjTrans) {
        check_syevd(rig, Uplo::Lower, a)?;
    }
    if is_definite { check_potrf(rig, Uplo::Lower, a) } else { Ok(()) }
}
