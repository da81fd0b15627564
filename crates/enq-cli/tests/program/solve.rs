//! `enq solve`, on systems whose solutions are known.

use num_complex::Complex64;
use serde_json::Value;

use crate::{Folder, PATHS, host, targets};

/// Solves by each of `methods`, everywhere, and returns the last report.
#[track_caller]
fn check<T: Copy + Into<Complex64>>(a: &str, b: &str, methods: &[&str], x: &[T]) -> Value {
    let folder = Folder::new();
    folder.matrix("a.mtx", a).matrix("b.mtx", b);
    let mut report = Value::Null;
    for target in targets() {
        for method in methods {
            let line =
                format!("solve a.mtx --rhs b.mtx --out x.mtx --json --method {method} {target}");
            report = folder.run(&line).json();
            let found = host::read(&folder.read("x.mtx"));
            assert_eq!([&report["cols"], &report["right_hand_sides"]], [found.rows, found.cols]);
            let found = found.values();
            let close = found.iter().zip(x).all(|(found, &x)| (found - x.into()).norm() < 1e-12);
            assert!(close && found.len() == x.len(), "{line}: {found:?}");
            assert!(*method == "auto" || report["method"] == *method);
        }
    }
    report
}

#[track_caller]
fn check_refused(a: &str, options: &str, cause: &str) {
    for target in targets() {
        let line = format!("solve a.mtx {options} {target}");
        Folder::new().matrix("a.mtx", a).run(&line).fails(1, cause);
    }
}

const EVERY_METHOD: [&str; 4] = ["cholesky", "lu", "qr", "auto"];

#[test]
fn every_method_solves_several_right_hand_sides() {
    let (a, b) = ("array real general|2 2|4|1|1|3", "array real general|2 3|6|7|0|0|-3|2");
    let report = check(a, b, &EVERY_METHOD, &[1.0, 2.0, 0.0, 0.0, -1.0, 1.0]);
    assert_eq!(report["method"], "cholesky");
}

#[test]
fn a_complex_matrix_or_right_hand_side_gives_a_complex_solution() {
    let c = Complex64::new;
    let hermitian = "array complex hermitian|2 2|2 0|0 1|1 0";
    check(hermitian, "array real general|2 1|1|2", &EVERY_METHOD, &[c(1.0, 2.0), c(4.0, -1.0)]);
    let (real, b) = ("array real general|2 2|0|2|4|0", "array complex general|2 1|4 8|2 -2");
    check(real, b, &["auto"], &[c(1.0, -1.0), c(1.0, 2.0)]);
    // Symmetric is not Hermitian.
    let symmetric = "array complex symmetric|2 2|2 0|0 1|1 0";
    let report = check(symmetric, "array complex general|2 1|2 1|1 1", &["auto"], &[1.0, 1.0]);
    assert_eq!(report["method"], "lu");
}

#[test]
fn an_indefinite_matrix_falls_back_from_cholesky_to_lu() {
    let (a, b) = ("array real symmetric|2 2|1|2|1", "array real general|2 1|5|4");
    let report = check(a, b, &["auto"], &[1.0, 2.0]);
    assert_eq!([&report["rejected"][0]["method"], &report["method"]], ["cholesky", "lu"]);
    check_refused(a, "--method cholesky", "not positive definite: pivot 2 ");
}

#[test]
fn a_tall_system_gets_its_least_squares_solution() {
    // The line that best fits (0, 6), (1, 0) and (2, 0) leaves the residual (1, −2, 1).
    let (a, b) = ("array real general|3 2|1|1|1|0|1|2", "array real general|3 1|6|0|0");
    let report = check(a, b, &["auto"], &[5.0, -3.0]);
    let expected = 6_f64.sqrt() / ((8.0 * 34_f64).sqrt() + 6.0);
    assert!((report["backward_error"].as_f64().unwrap() - expected).abs() < 1e-14);
    assert!(report["least_squares_error"].as_f64().unwrap() < 1e-14);

    let (a, b) = ("array complex general|2 1|1 0|0 1", "array real general|2 1|2|4");
    check(a, b, &["auto"], &[Complex64::new(1.0, -2.0)]);
}

#[test]
fn a_wide_system_gets_its_solution_of_least_norm() {
    let (a, b) = ("array real general|2 3|1|0|1|1|0|1", "array real general|2 2|3|3|3|0");
    check(a, b, &["auto"], &[1.0, 2.0, 1.0, 2.0, 1.0, -1.0]);
    let (a, b) = ("array complex general|1 2|1 0|0 1", "array real general|1 1|2");
    check(a, b, &["auto"], &[Complex64::new(1.0, 0.0), Complex64::new(0.0, -1.0)]);
}

#[test]
fn a_matrix_is_not_singular_for_its_scale() {
    let (a, b) = ("array real general|2 2|1e20|1|1e20|2", "array real general|2 1|2e20|3");
    check(a, b, &["lu"], &[1.0, 1.0]);
    let (a, b) = ("array real symmetric|2 2|1e100|0|1e-100", "array real general|2 1|1e100|1e-100");
    check(a, b, &EVERY_METHOD, &[1.0, 1.0]);
}

#[test]
fn a_singular_matrix_exits_1_and_names_the_pivot() {
    let exact = "coordinate real general|3 3 3|1 1 1|3 3 1|1 2 1";
    check_refused(exact, "", "a.mtx: the matrix is singular: pivot 2 of LU is zero");
    check_refused("coordinate real general|2 2 0", "", "pivot 1 of LU is zero");
    // Rounding leaves these a last pivot that is tiny, or zero.
    let rounded = "array real general|3 3|0.1|0.4|0.7|0.2|0.5|0.8|0.3|0.6|0.9";
    check_refused(rounded, "", "pivot 3 of LU");
    check_refused(rounded, "--method qr", "pivot 3 of QR");
    let laplacian = "array real symmetric|3 3|0.3|-0.1|-0.2|0.8|-0.7|0.9";
    check_refused(laplacian, "", "pivot 3 of LU");
    check_refused(laplacian, "--method cholesky", "pivot 3 of Cholesky");
    check_refused("array real general|3 2|0.1|0.2|0.7|0.3|0.6|2.1", "", "pivot 2 of QR");
    check_refused("array real general|2 3|0.1|0.3|0.2|0.6|0.7|2.1", "", "rank-deficient");
}

#[test]
fn a_method_that_does_not_fit_the_matrix_is_refused() {
    let unsymmetric = "array real general|2 2|4|1|2|4";
    check_refused(unsymmetric, "--method cholesky", "not symmetric, as Cholesky needs");
    for method in ["--method lu", "--method cholesky"] {
        check_refused("array real general|2 1|1|2", method, "needs a square one");
    }
}

#[test]
fn a_solution_that_overflows_is_an_error() {
    let folder = Folder::new();
    folder.matrix("a.mtx", "array real general|1 1|1e-100");
    folder.matrix("b.mtx", "array real general|1 1|1e300");
    folder.run("solve a.mtx --rhs b.mtx").fails(1, "overflows");
    check_refused("array real general|2 2|1e308|0|1e308|1", "", "--rhs");
}

#[test]
fn where_lu_is_unstable_qr_takes_over() {
    // Wilkinson's matrix: with partial pivoting, its last column doubles at every step.
    let n = 80;
    let entry = |i, j| match i {
        _ if j == n - 1 => 1.0 + 1.0 / f64::from(i + 3),
        _ if i == j => 1.0,
        _ if i > j => -0.9,
        _ => 0.0,
    };
    let values: String = (0..n * n).map(|k| format!("|{}", entry(k % n, k / n))).collect();
    let a = format!("array real general|{n} {n}{values}");
    check_refused(&a, "--method lu", "use --method qr");

    let folder = Folder::new();
    let report = folder.matrix("a.mtx", &a).run("solve a.mtx --json --out x.mtx").json();
    assert_eq!([&report["rejected"][0]["method"], &report["method"]], ["lu", "qr"]);
    assert!(host::read(&folder.read("x.mtx")).values().iter().all(|x| (x - 1.0).norm() < 1e-12));
}

#[test]
fn bad_input_names_its_file_and_line() {
    let folder = Folder::new();
    folder.matrix("a.mtx", "array real general|1 1|2");
    folder.matrix("nan.mtx", "array real general|1 1|% note|nan");
    folder.matrix("long.mtx", "array real general|2 1|1|1");
    folder.run("solve a.mtx --rhs nan.mtx --json").fails(1, "nan.mtx: line 4: ");
    folder.run("solve a.mtx --rhs long.mtx").fails(1, "long.mtx: line 2: the right-hand side");
    folder.run("solve absent.mtx").fails(1, "cannot open absent.mtx");
}

#[test]
fn a_system_that_is_too_large_is_refused_at_its_size_line() {
    for huge in [
        "array real general|50000000 50000000",
        "coordinate real general|50000000 50000000 9000000000000",
    ] {
        check_refused(
            &format!("{huge}|never read"),
            "",
            "a.mtx: line 2: a 50000000 x 50000000 matrix with 1 right-hand side is too large",
        );
    }
    let folder = Folder::new();
    folder.matrix("a.mtx", "coordinate real general|100000 1 1|never read");
    folder.matrix("b.mtx", "coordinate real general|100000 2000000000 0");
    folder.run("solve a.mtx --rhs b.mtx").fails(1, "b.mtx: line 2: ");
}

#[test]
fn the_built_in_matrix_solves_and_every_path_is_timed() {
    let folder = Folder::new();
    let report = folder.run("solve --compare --json --path host-task --out x.mtx").json();
    assert_eq!([&report["device"], &report["path"]], ["cpu", "host-task"]);
    assert!(report["backward_error"].as_f64().unwrap() < 1e-13);
    assert!(host::read(&folder.read("x.mtx")).values().iter().all(|x| (x - 1.0).norm() < 1e-9));
    let timings = report["compare"].as_array().unwrap();
    assert_eq!(timings.iter().map(|timing| &timing["path"]).collect::<Vec<_>>(), PATHS);
    assert!(timings.iter().all(|timing| timing["seconds"].as_f64().unwrap() > 0.0));
}

/// These need kernels, which the Level Zero stub lacks.
fn targets_with_kernels() -> impl Iterator<Item = String> {
    targets().into_iter().filter(|target| !target.contains("level-zero"))
}

#[test]
fn conjugate_gradients_solve_real_and_hermitian_systems_of_any_scale() {
    let i = Complex64::I;
    let systems = [
        (
            "array real general|2 2|4|1|1|3",
            "array real general|2 3|6|7|0|0|-3|2",
            [1.0, 2.0, 0.0, 0.0, -1.0, 1.0].map(Complex64::from).to_vec(),
        ),
        (
            "array real general|2 2|4e-170|1e-170|1e-170|3e-170",
            "array real general|2 1|6e-170|7e-170",
            vec![1.0.into(), 2.0.into()],
        ),
        (
            "array complex general|2 2|2 0|0 -1|0 1|3 0",
            "array complex general|2 1|1 0|0 2",
            vec![1.0.into(), i],
        ),
    ];
    for (target, (a, b, x)) in targets_with_kernels()
        .flat_map(|target| systems.iter().map(move |system| (target.clone(), system)))
    {
        let folder = Folder::new();
        let line =
            format!("solve a.mtx --rhs b.mtx --out x.mtx --json --compare --method cg {target}");
        let report = folder.matrix("a.mtx", a).matrix("b.mtx", b).run(&line).json();
        assert!(
            report["method"] == "cg" && (1..=4).contains(&report["iterations"].as_u64().unwrap()),
            "{report}"
        );
        let found = host::read(&folder.read("x.mtx")).values();
        assert!(
            found.len() == x.len()
                && found.iter().zip(x).all(|(found, x)| (found - x).norm() < 1e-12),
            "{line}: {found:?}"
        );
    }
}

#[test]
fn conjugate_gradients_say_why_they_give_up() {
    let cases = [
        ("array real general|2 2|1|0|0|-2", "", "not positive definite: iteration 1 of CG"),
        ("array real general|2 2|4|1|2|3", "", "not symmetric, as CG needs"),
        (
            "array real general|2 2|4|1|1|3",
            "--max-iterations 1",
            "did not converge: after 1 iteration the",
        ),
    ];
    for target in targets_with_kernels() {
        for (a, options, cause) in cases {
            let line = format!("solve a.mtx --method cg {options} {target}");
            Folder::new().matrix("a.mtx", a).run(&line).fails(1, cause);
        }
    }
    #[cfg(feature = "level-zero")]
    Folder::new()
        .matrix("a.mtx", cases[0].0)
        .run("solve a.mtx --method cg --device level-zero")
        .fails(1, "kernel");
}
