//! The tests' own reader and arithmetic, which share nothing with the program's.

use num_complex::Complex64;

/// The entries of a matrix; places count from 0.
pub(crate) struct Entries {
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) entries: Vec<(usize, usize, Complex64)>,
}

/// Reads a tidy Matrix Market file that is not Hermitian.
pub(crate) fn read(text: &str) -> Entries {
    let banner: Vec<_> = text.lines().next().unwrap().split(' ').collect();
    let mut lines = text.lines().filter(|line| !line.starts_with('%')).map(|line| {
        line.split_whitespace().map(|word| word.parse().unwrap()).collect::<Vec<f64>>()
    });
    let size = lines.next().unwrap();
    let (rows, cols) = (size[0] as usize, size[1] as usize);
    let mirror = match banner[4] {
        "general" => None,
        "symmetric" => Some(1.0),
        "skew-symmetric" => Some(-1.0),
        other => panic!("{other}"),
    };
    let all = (0..cols).flat_map(|j| (0..rows).map(move |i| (i, j)));
    let mut places = all.filter(|(i, j)| mirror.is_none() || i >= j);
    let mut entries = Vec::new();
    for line in lines {
        let ((i, j), parts) = match banner[2] {
            "array" => (places.next().unwrap(), &line[..]),
            _ => ((line[0] as usize - 1, line[1] as usize - 1), &line[2..]),
        };
        let value = Complex64::new(*parts.first().unwrap_or(&1.0), *parts.get(1).unwrap_or(&0.0));
        entries.push((i, j, value));
        entries.extend(mirror.filter(|_| i != j).map(|sign| (j, i, value * sign)));
    }
    Entries { rows, cols, entries }
}

impl Entries {
    /// The values, in the order of the file.
    pub(crate) fn values(&self) -> Vec<Complex64> {
        self.entries.iter().map(|&(_, _, value)| value).collect()
    }

    /// ‖b − A·x‖∞ / (‖A‖∞·‖x‖∞ + ‖b‖∞), for b = A·1.
    pub(crate) fn backward_error(&self, x: &[Complex64]) -> f64 {
        let largest_row_sum = |term: &dyn Fn(Complex64, usize) -> Complex64| {
            let mut sums = vec![Complex64::ZERO; self.rows];
            self.entries.iter().for_each(|&(i, j, value)| sums[i] += term(value, j));
            largest(&sums)
        };
        let a = largest_row_sum(&|value, _| value.norm().into());
        let b = largest_row_sum(&|value, _| value);
        largest_row_sum(&|value, j| value * (1.0 - x[j])) / (a * largest(x) + b)
    }
}

fn largest(values: &[Complex64]) -> f64 {
    assert!(values.iter().all(|value| value.is_finite()));
    values.iter().map(|value| value.norm()).fold(0.0, f64::max)
}
