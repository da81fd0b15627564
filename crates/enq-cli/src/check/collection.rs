//! LAPACK's factorizations on matrices from applications, which are sparse and badly scaled. The case
//! is here, and not in `enq-lapack`, because this program has the reader of their files.

use std::path::Path;
use std::{env, fs};

use enq_conformance::operators::{Checked, all, ensure};
use enq_conformance::{Case, Target, skip};
use num_complex::Complex64;

use enq_programs::market::Reader;

pub(super) const CASE: Case = Case::new("lapack/the-test-data-is-reconstructed", check_each_file);

/// The matrices that are known to be positive definite.
const DEFINITE: [&str; 3] = ["494_bus", "LFAT5", "lund_a"];

fn check_each_file(target: &Target) -> Checked {
    let data =
        env::var_os("ENQ_TEST_DATA").ok_or_else(|| skip("no data: ENQ_TEST_DATA is not set"))?;
    let folder = Path::new(&data).join("matrices");
    let entries =
        fs::read_dir(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut files = entries.map(|entry| Ok(entry?.path())).collect::<Checked<Vec<_>>>()?;
    files.retain(|file| file.extension() == Some("mtx".as_ref()));
    files.sort();
    ensure!(!files.is_empty(), "{} has no .mtx file", folder.display());
    all(files.iter().step_by(enq_conformance::one_in()?).map(|file| {
        check_file(target, file).map_err(|error| format!("{}: {error}", file.display()).into())
    }))
}

fn check_file(target: &Target, file: &Path) -> Checked {
    let reader = Reader::open(file)?;
    let (shape, matrix) = (reader.shape(), reader.read::<Complex64>()?);
    let is_definite = DEFINITE.iter().any(|&name| file.file_stem() == Some(name.as_ref()));
    enq_lapack::checks::check_matrix(target, shape, matrix.values(), is_definite)
}
