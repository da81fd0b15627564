//! The 2-D Poisson system of the rows of conjugate gradients.

use std::rc::Rc;

use crate::random;

/// A matrix in compressed rows, and a right side.
pub(crate) struct System {
    pub(crate) starts: Vec<u32>,
    pub(crate) columns: Vec<u32>,
    pub(crate) values: Vec<f64>,
    pub(crate) b: Rc<[f64]>,
}

impl System {
    pub(crate) fn poisson(side: usize) -> Self {
        let (n, mut starts, mut columns, mut values) = (side * side, vec![0], vec![], vec![]);
        for row in 0..n {
            let (left, right) = (row % side > 0, (row + 1) % side > 0);
            let around = [
                row.checked_sub(side),
                left.then(|| row - 1),
                Some(row),
                right.then_some(row + 1),
                Some(row + side),
            ];
            for column in around.into_iter().flatten().filter(|&column| column < n) {
                columns.push(column as u32);
                values.push(if column == row { 4.0 } else { -1.0 });
            }
            starts.push(columns.len() as u32);
        }
        Self { starts, columns, values, b: random::f64s("b", n) }
    }

    /// The result of so many iterations of conjugate gradients from zero.
    pub(crate) fn iterate_on_host(&self, iterations: u32) -> Vec<f64> {
        let dot = |x: &[f64], y: &[f64]| x.iter().zip(y).map(|(x, y)| x * y).sum::<f64>();
        let (mut x, mut r, mut p) = (vec![0.0; self.b.len()], self.b.to_vec(), self.b.to_vec());
        for _ in 0..iterations {
            let term = |at: u32| self.values[at as usize] * p[self.columns[at as usize] as usize];
            let rows = self.starts.windows(2).map(|ends| (ends[0]..ends[1]).map(term).sum());
            let (product, squares) = (rows.collect::<Vec<f64>>(), dot(&r, &r));
            let step = squares / dot(&p, &product);
            x.iter_mut().zip(&p).for_each(|(x, p)| *x += step * p);
            r.iter_mut().zip(product).for_each(|(r, product)| *r -= step * product);
            let turn = dot(&r, &r) / squares;
            p.iter_mut().zip(&r).for_each(|(p, r)| *p = r + turn * *p);
        }
        x
    }
}
