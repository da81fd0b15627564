//! What faer's sparse factorizations return, on matrices whose answers are known by construction.

use enq_faer_sparse::{Analysis, Error, Matrix, Method};
use fastrand::Rng;

type Rows = Vec<Vec<f64>>;

fn analyse(a: &Rows, method: Method) -> Analysis {
    let rows = a.iter().map(|row| row.iter().copied().enumerate().filter(|entry| entry.1 != 0.0));
    Analysis::new(Matrix::from_rows(a[0].len(), rows), method).unwrap()
}

fn solve(a: &Rows, method: Method, b: &[f64]) -> Result<(Vec<f64>, f64), Error> {
    let mut x = vec![f64::NAN; a[0].len()];
    let condition = analyse(a, method).solve(b, &mut x, true)?;
    Ok((x, condition.unwrap()))
}

fn product(a: &Rows, x: &[f64]) -> Vec<f64> {
    a.iter().map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum()).collect()
}

fn transposed(a: &Rows) -> Rows {
    (0..a[0].len()).map(|col| a.iter().map(|row| row[col]).collect()).collect()
}

/// A matrix of full rank that is not wide. Its few values and repeated rows make many of its fronts
/// rank-deficient, which is where faer's dense QR skips columns.
fn tall(rng: &mut Rng, rows: usize, cols: usize) -> Rows {
    let mut a: Rows = vec![vec![0.0; cols]; rows];
    let per_row = *rng.choice(&[0, 1, 2, 3, 6, cols]).unwrap();
    for row in 0..rows {
        (0..rng.usize(..=per_row)).for_each(|_| a[row][rng.usize(..cols)] = 1.0);
        if row > 0 && rng.u8(..4) == 0 {
            a[row] = a[rng.usize(..row)].iter().map(|&value| value.min(1.0)).collect();
        }
        if row < cols {
            a[row][row] += a[row].iter().sum::<f64>() + 1.0;
        }
    }
    rng.shuffle(&mut a);
    a
}

fn gram(a: &Rows) -> Rows {
    let columns = transposed(a);
    columns.iter().map(|column| product(&columns, column)).collect()
}

#[track_caller]
fn check_close(found: &[f64], want: &[f64], what: impl std::fmt::Debug) {
    let size = want.iter().fold(1.0, |most: f64, x| most.max(x.abs()));
    let is_close = found.iter().zip(want).all(|(found, want)| (found - want).abs() < 1e-9 * size);
    assert!(is_close, "{what:?}: {found:?} is not {want:?}");
}

#[test]
fn each_method_solves_matrices_of_full_rank() {
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let (cols, more) = (*rng.choice(&[1, 2, 5, 17, 40, 70]).unwrap(), rng.usize(1..60));
        let (square, long) = (tall(rng, cols, cols), tall(rng, cols + more, cols));
        let x = Vec::from_iter((0..cols).map(|_| rng.f64() - 0.5));
        for (a, method) in
            [(&gram(&long), Method::Cholesky), (&square, Method::Lu), (&square, Method::Qr)]
        {
            check_close(&solve(a, method, &product(a, &x)).unwrap().0, &x, (seed, method));
        }
        // The solution of least squares meets the normal equations.
        let (wide, b) = (transposed(&long), Vec::from_iter(long.iter().map(|_| rng.f64())));
        let found = solve(&long, Method::Qr, &b).unwrap().0;
        check_close(&product(&wide, &product(&long, &found)), &product(&wide, &b), (seed, "tall"));
        // The solution of minimum norm is the one in the span of the rows.
        let least = product(&long, &x);
        let found = solve(&wide, Method::Qr, &product(&wide, &least)).unwrap().0;
        check_close(&found, &least, (seed, "wide"));
    }
}

#[test]
fn a_singular_matrix_has_a_bad_pivot_or_a_huge_condition() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let order = *rng.choice(&[3, 4, 9, 30, 60]).unwrap();
        let mut a = tall(rng, order, order);
        let factors = [0; 2].map(|_| f64::from(rng.i8(-3..=3)));
        a[2] = a[0].iter().zip(&a[1]).map(|(x, y)| factors[0] * x + factors[1] * y).collect();
        let a = if rng.bool() { transposed(&a) } else { a };
        for (a, method) in [(&gram(&a), Method::Cholesky), (&a, Method::Lu), (&a, Method::Qr)] {
            let outcome = solve(a, method, &product(a, &vec![1.0; order]));
            let condition = outcome.map_or(f64::INFINITY, |found| found.1);
            assert!(condition > 0.1 / f64::EPSILON, "{seed} {method:?}: {condition:e}");
        }
    }
}

#[test]
fn the_condition_and_the_bad_pivot_are_the_known_ones() {
    // The middle column of the inverse of this matrix of order 2m − 1 sums to m²/2.
    let mut a: Rows = (0..99_usize)
        .map(|i| (0..99).map(|j| [2.0, -1.0, 0.0][i.abs_diff(j).min(2)]).collect())
        .collect();
    for method in [Method::Cholesky, Method::Lu] {
        check_close(&[solve(&a, method, &[1.0; 99]).unwrap().1], &[4.0 * 1250.0], method);
    }
    a[40][40] = -1.0;
    assert_eq!(solve(&a, Method::Cholesky, &[1.0; 99]), Err(Error::BadPivot(40)));
    a.iter_mut().for_each(|row| row[7] = 0.0);
    for method in [Method::Lu, Method::Qr] {
        assert_eq!(solve(&a, method, &[1.0; 99]), Err(Error::BadPivot(7)));
    }
}

#[test]
fn a_dense_row_and_column_do_not_fill_the_factors() {
    const ORDER: usize = 20_000;
    // The first row is the largest in every column, so plain partial pivoting would start with it.
    let row = |row| match row {
        0 => Vec::from_iter((0..ORDER).map(|col| (col, 8.0))).into_iter(),
        _ => vec![(0, -1.0), (row, 2.0)].into_iter(),
    };
    let analysis =
        Analysis::new(Matrix::from_rows(ORDER, (0..ORDER).map(row)), Method::Lu).unwrap();
    assert!(analysis.cost().entries < 10.0 * ORDER as f64);
    let (mut b, mut x) = (vec![1.0; ORDER], vec![0.0; ORDER]);
    b[0] = 8.0 * ORDER as f64;
    analysis.solve(&b, &mut x, false).unwrap();
    check_close(&x, &vec![1.0; ORDER], "arrow");
}
