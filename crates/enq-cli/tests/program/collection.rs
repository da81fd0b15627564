//! The public matrices in `ENQ_TEST_DATA/matrices`.

use crate::{Folder, host, targets};

/// Those of full rank, with the method that suits each.
const FULL_RANK: [(&str, &str); 12] = [
    ("LFAT5", "cholesky"),
    ("lund_a", "cholesky"),
    ("494_bus", "cholesky"),
    ("tumorAntiAngiogenesis_2", "lu"),
    ("full_symmetric", "lu"),
    ("pores_1", "lu"),
    ("west0067", "lu"),
    ("west0479", "lu"),
    ("young1c", "lu"),
    ("plskz362", "lu"),
    ("ash219", "qr"),
    ("lp_share1b", "qr"),
];

/// A folder with that matrix as `a.mtx`, if there is data.
fn fetch(test: &str, name: &str) -> Option<Folder> {
    let Some(data) = std::env::var_os("ENQ_TEST_DATA") else {
        println!("skipped: {test}: no data: ENQ_TEST_DATA is not set");
        return None;
    };
    let (file, folder) =
        (std::path::Path::new(&data).join(format!("matrices/{name}.mtx")), Folder::new());
    let bytes = std::fs::read(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    std::fs::write(folder.path("a.mtx"), bytes).unwrap();
    Some(folder)
}

#[test]
fn every_matrix_of_full_rank_solves_to_1e_13() {
    for (name, method) in FULL_RANK {
        let Some(folder) = fetch("every_matrix_of_full_rank_solves_to_1e_13", name) else { return };
        let a = host::read(&folder.read("a.mtx"));
        for target in targets() {
            let report = folder.run(&format!("solve a.mtx --out x.mtx --json {target}")).json();
            assert_eq!(report["method"], method, "{name} {target}");
            assert_eq!([&report["rows"], &report["cols"]], [a.rows, a.cols], "{name}");
            let reported = report["backward_error"].as_f64().unwrap();
            let checked = a.backward_error(&host::read(&folder.read("x.mtx")).values());
            assert!(reported < 1e-13 && checked < 1e-13, "{name} {target}: {reported} {checked}");
        }
    }
}

#[test]
fn real_matrices_fail_at_the_pivot_that_lapack_names() {
    let cases = [
        ("Ragusa16", "auto", "singular: pivot 1 of LU is zero"),
        ("Ragusa16", "qr", "singular: pivot 1 of QR is zero"),
        ("tumorAntiAngiogenesis_2", "cholesky", "not positive definite: pivot 7 "),
        ("full_symmetric", "cholesky", "not positive definite: pivot 2 "),
    ];
    for (name, method, cause) in cases {
        let test = "real_matrices_fail_at_the_pivot_that_lapack_names";
        let Some(folder) = fetch(test, name) else { return };
        for target in targets() {
            folder.run(&format!("solve a.mtx --method {method} {target}")).fails(1, cause);
        }
    }
}
