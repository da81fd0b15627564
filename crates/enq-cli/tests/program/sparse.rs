//! `enq solve` on files that it keeps sparse, and its iterative methods.

use std::fmt::Write;

use num_complex::Complex64;
use serde_json::Value;

use crate::{Folder, Run, host, targets};

type Entries = Vec<(usize, usize, Complex64)>;

/// A folder whose `a.mtx` has these entries, which count from 0.
fn with_matrix((rows, cols): (usize, usize), entries: &Entries) -> Folder {
    let is_complex = entries.iter().any(|entry| entry.2.im != 0.0);
    let field = if is_complex { "complex" } else { "real" };
    let mut text = format!("coordinate {field} general|{rows} {cols} {}", entries.len());
    for (row, col, value) in entries {
        write!(text, "|{} {} {:e}", row + 1, col + 1, value.re).unwrap();
        is_complex.then(|| write!(text, " {:e}", value.im).unwrap());
    }
    let folder = Folder::new();
    folder.matrix("a.mtx", &text);
    folder
}

/// The Laplacian of a square grid with free edges, plus `shift` on its diagonal. Each link is
/// `below` in the lower triangle and `above` in the upper.
fn grid(side: usize, shift: f64, below: Complex64, above: Complex64) -> Entries {
    let of_point = |i: usize| {
        let earlier = [(!i.is_multiple_of(side)).then(|| i - 1), i.checked_sub(side)];
        let one = Complex64::ONE;
        let links = earlier.into_iter().flatten();
        let links =
            links.flat_map(move |j| [(i, j, -below), (j, i, -above), (i, i, one), (j, j, one)]);
        links.chain([(i, i, shift.into())])
    };
    (0..side * side).flat_map(of_point).collect()
}

/// Solves for the default right side, and checks that the solution is all ones to `within`.
#[track_caller]
fn solve(folder: &Folder, options: &str, within: f64) -> Value {
    let report = folder.run(&format!("solve a.mtx --out x.mtx --json {options}")).json();
    let x = host::read(&folder.read("x.mtx")).values();
    assert!(x.iter().all(|x| (x - 1.0).norm() < within), "{options}: {report}");
    report
}

#[test]
fn a_sparse_file_is_factored_as_one() {
    let (one, turn) = (Complex64::ONE, Complex64::cis(0.3));
    let cases = [
        (grid(24, 0.1, one, one), "cholesky"),
        (grid(24, 0.1, turn, turn.conj()), "cholesky"),
        (grid(24, -1.1, one, one), "lu"),
        (grid(24, 0.1, turn, 0.5 * turn), "lu"),
    ];
    for ((entries, method), target) in cases.iter().zip(targets().iter().cycle()) {
        let report = solve(&with_matrix((576, 576), entries), target, 1e-10);
        assert_eq!([&report["method"], &report["storage"]], [method, "sparse"], "{report}");
        assert!(
            report["condition"].as_f64().unwrap() > 10.0 && report["singularity_checked"] == true
        );
    }
}

#[test]
fn a_sparse_matrix_that_is_not_square_gets_least_squares_or_least_norm() {
    // Each unknown is measured twice, as 1·x and as i·x.
    let tall =
        Vec::from_iter((0..800).map(|row| (row, row / 2, Complex64::I.powu(row as u32 % 2))));
    let wide = Vec::from_iter((0..800).map(|col| (col / 2, col, Complex64::ONE)));
    for (shape, entries) in [((800, 400), tall), ((400, 800), wide)] {
        let report = solve(&with_matrix(shape, &entries), "", 1e-12);
        assert_eq!([&report["method"], &report["storage"]], ["qr", "sparse"]);
    }
}

#[test]
fn a_singular_sparse_matrix_exits_1_unless_it_is_only_badly_scaled() {
    let one = Complex64::ONE;
    let free = with_matrix((576, 576), &grid(24, 0.0, one, one));
    for method in ["auto", "qr"] {
        free.run(&format!("solve a.mtx --method {method}")).fails(1, "singular");
    }
    let mut entries = grid(24, 1.0, one, 0.5 * one);
    entries.iter_mut().for_each(|(row, _, value)| *value *= 1e30_f64.powi(*row as i32 % 3));
    let report = solve(&with_matrix((576, 576), &entries), "--compare", 1e-10);
    assert!(report["scaled"] == true && report["storage"] == "sparse", "{report}");
    entries.retain(|entry| entry.1 != 41);
    with_matrix((576, 576), &entries).run("solve a.mtx").fails(1, "pivot 42 of LU is zero");
}

/// Random columns fill in whatever their order. The diagonal dominates, so iterating is easy.
#[test]
fn a_factor_that_fills_in_is_made_dense_or_left_for_an_iterative_method() {
    let mut rng = fastrand::Rng::with_seed(23);
    for (order, method, storage) in [(600, "lu", "dense"), (12_000, "bicgstab", "sparse")] {
        let mut entries = Vec::from_iter((0..order).map(|at| (at, at, 20.0.into())));
        entries.extend((0..7 * order).map(|at| (at / 7, rng.usize(..order), rng.f64().into())));
        let report = solve(&with_matrix((order, order), &entries), "", 1e-7);
        assert_eq!([&report["method"], &report["storage"]], [method, storage], "{report}");
        assert!(report["reason"].as_str().unwrap().contains("predicted"), "{report}");
        assert_eq!(report.get("condition") == Some(&Value::Null), method == "bicgstab");
    }
}

#[test]
fn each_iterative_method_takes_each_preconditioner_and_a_tolerance() {
    let one = Complex64::ONE;
    let folder = with_matrix((64, 64), &grid(8, 0.5, one, one));
    folder.matrix("b.mtx", "coordinate real general|64 1 1|3 1 1");
    let run = |options: &str| folder.run(&format!("solve a.mtx --rhs b.mtx {options}"));
    for method in ["cg", "bicgstab", "gmres"] {
        let iterations = |options: &str, tolerance: f64| {
            let report = run(&format!("--json --method {method} {options}")).json();
            assert!(report["residual"].as_f64().unwrap() <= tolerance, "{report}");
            report["iterations"].as_u64().unwrap()
        };
        let plain = iterations("--preconditioner none", 1e-10);
        for kind in ["block-jacobi", "ic0", "ilu0"] {
            assert!(
                iterations(&format!("--preconditioner {kind}"), 1e-10) < plain,
                "{method} {kind}"
            );
        }
        assert!(iterations("--tolerance 1e-3", 1e-3) < plain / 2, "{method}");
    }
    assert!(run("--method gmres").text().contains("singularity was not checked"));
    run("--method gmres --tolerance 1e-30").fails(1, "GMRES stagnated");
    for bad in ["0", "-1e-3", "1", "nan"] {
        run(&format!("--tolerance={bad}")).fails(2, "above 0 and below 1");
    }
    folder.matrix("a.mtx", "array real general|2 2|0|1|-1|0");
    folder.run("solve a.mtx --method bicgstab").fails(1, "BiCGSTAB broke down");
    folder.run("solve a.mtx --method gmres --preconditioner ilu0").fails(1, "its pivot 1 is zero");
}

/// The errors allowed are some ten times those of SciPy's `splu`, and the counts are those of its `cg`.
#[test]
fn the_public_sparse_matrices_solve_as_they_do_in_scipy() {
    const FILES: [(&str, &str, f64, Option<f64>); 6] = [
        ("1138_bus", "cholesky", 1e-10, Some(995.0)),
        ("Trefethen_2000", "cholesky", 1e-12, Some(10.0)),
        ("bcsstk13", "cholesky", 1e-6, Some(1425.0)),
        ("adder_dcop_05", "lu", 6e-7, None),
        ("watt_2", "lu", 3e-13, None),
        ("bayer10", "lu", 4e-6, None),
    ];
    let Some(data) = std::env::var_os("ENQ_TEST_DATA") else {
        let test = "the_public_sparse_matrices_solve_as_they_do_in_scipy";
        return println!("skipped: {test}: no data: ENQ_TEST_DATA is not set");
    };
    for (name, method, within, iterations) in FILES {
        let (file, folder) =
            (std::path::Path::new(&data).join(format!("sparse/{name}.mtx.gz")), Folder::new());
        let run = |line| Run::of(folder.command(line).arg(&file)).json();
        let report = run("solve --json --out x.mtx");
        let x = host::read(&folder.read("x.mtx")).values();
        let error = x.iter().map(|x| (x - 1.0).norm()).fold(0.0, f64::max);
        assert!(report["method"] == method && error < within, "{name}: {error:e} {report}");
        // The third would take several seconds unoptimised.
        if let Some(known) =
            iterations.filter(|&it| it < 1000.0 || enq_conformance::is_large().unwrap())
        {
            let ratio = run("solve --json --method cg")["iterations"].as_f64().unwrap() / known;
            assert!((0.9..=1.1).contains(&ratio), "{name}: {ratio}");
        }
    }
}
