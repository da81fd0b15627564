//! The square matrices of the sparse rows.

use std::path::PathBuf;

use anyhow::{Context, Result};
use enq_programs::market::Reader;

/// A family of matrices, and a size.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// The 5-point stencil on a square of this side.
    Stencil2d(usize),
    /// The 7-point stencil on a cube of this side.
    Stencil3d(usize),
    /// Trilinear elements on a cube of this side, with this many unknowns at each node.
    Elements(usize, usize),
    /// The 9-point stencil on a square of this side.
    NinePoint(usize),
    /// So many rows of 1 to 15 entries, drawn from a band, as in an unstructured mesh.
    Ragged(usize),
    /// So many rows, whose lengths follow a power law, with columns drawn at random.
    PowerLaw(usize),
    /// So many rows of one entry, but for four that are full.
    FewRows(usize),
    /// A public file, in the folder `sparse` of `ENQ_TEST_DATA`.
    File(&'static str),
}

/// Compressed rows, whose columns ascend.
pub(super) struct Csr {
    pub(super) starts: Vec<u32>,
    pub(super) columns: Vec<u32>,
    pub(super) values: Vec<f64>,
}

fn folder() -> Option<PathBuf> {
    Some(PathBuf::from(std::env::var_os("ENQ_TEST_DATA")?).join("sparse"))
}

/// Why the public files cannot be read, if they cannot.
pub(super) fn lacks_files() -> Option<String> {
    let why = "no data: set ENQ_TEST_DATA to a folder whose `sparse` has the public matrices";
    (!folder().is_some_and(|folder| folder.is_dir())).then(|| why.into())
}

impl Kind {
    pub(super) fn build(self) -> Result<Csr> {
        let mut rng = fastrand::Rng::with_seed(1);
        Ok(match self {
            Self::Stencil2d(side) => grid([side, side, 1], 1, 1),
            Self::Stencil3d(side) => grid([side; 3], 1, 1),
            Self::Elements(side, unknowns) => grid([side; 3], 3, unknowns),
            Self::NinePoint(side) => grid([side, side, 1], 2, 1),
            Self::Ragged(n) => Csr::from_rows(n, |row, columns| {
                let (len, band) = (rng.usize(..15), row.saturating_sub(500)..n.min(row + 500));
                columns
                    .extend((0..len).map(|_| rng.usize(band.clone()) as u32).chain([row as u32]));
            }),
            Self::PowerLaw(n) => Csr::from_rows(n, |row, columns| {
                // A Pareto tail with the exponent 1.2: half of the rows have 3 entries or fewer.
                let len = (2.0 / (1.0 - rng.f64()).powf(1.0 / 1.2)) as usize;
                columns
                    .extend((1..len.min(n / 2)).map(|_| rng.u32(..n as u32)).chain([row as u32]));
            }),
            Self::FewRows(n) => Csr::from_rows(n, |row, columns| match (row + 1) % (n / 4) {
                0 => columns.extend(0..n as u32),
                _ => columns.push(row as u32),
            }),
            Self::File(name) => {
                let path =
                    folder().context("ENQ_TEST_DATA is not set")?.join(format!("{name}.mtx.gz"));
                let file = Reader::open(&path)?.read_sparse::<f64>()?;
                let (starts, columns) = (file.starts().into(), file.columns().into());
                Csr { starts, columns, values: file.values().into() }
            }
        })
    }
}

/// Each node of a grid is coupled with those that differ by 1 on up to so many `axes`.
fn grid(sides: [usize; 3], axes: usize, unknowns: usize) -> Csr {
    let steps = (0..27).map(|step: isize| [step % 3 - 1, step / 3 % 3 - 1, step / 9 - 1]);
    let steps: Vec<_> = steps
        .filter(|step| step.iter().filter(|&&by| by != 0).count() <= axes)
        .filter(|step| sides[2] > 1 || step[2] == 0)
        .collect();
    let [width, height, depth] = sides;
    Csr::from_rows(width * height * depth * unknowns, |row, columns| {
        let node = row / unknowns;
        let at = [node % width, node / width % height, node / width / height];
        for step in &steps {
            let [x, y, z] = [0, 1, 2].map(|axis| at[axis].wrapping_add_signed(step[axis]));
            if x < width && y < height && z < depth {
                let first = ((z * height + y) * width + x) * unknowns;
                columns.extend(first as u32..(first + unknowns) as u32);
            }
        }
    })
}

impl Csr {
    /// `fill` gives each row's columns. The diagonal outweighs the rest of its row.
    fn from_rows(order: usize, mut fill: impl FnMut(usize, &mut Vec<u32>)) -> Self {
        let mut all = Self { starts: vec![0], columns: Vec::new(), values: Vec::new() };
        let (mut columns, mut rng) = (Vec::new(), fastrand::Rng::with_seed(2));
        for row in 0..order {
            columns.clear();
            fill(row, &mut columns);
            columns.sort_unstable();
            columns.dedup();
            let weight = 1.0 / columns.len() as f64;
            let value =
                |&column: &u32| if column as usize == row { 1.0 } else { -weight * rng.f64() };
            all.values.extend(columns.iter().map(value));
            all.columns.extend_from_slice(&columns);
            all.starts.push(all.columns.len() as u32);
        }
        all
    }

    pub(super) fn order(&self) -> usize {
        self.starts.len() - 1
    }

    /// The column and the value of each entry.
    #[inline]
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let entries = self.starts[row] as usize..self.starts[row + 1] as usize;
        let columns = self.columns[entries.clone()].iter().map(|&column| column as usize);
        columns.zip(self.values[entries].iter().copied())
    }

    /// The largest sum of the magnitudes in a row.
    pub(super) fn norm(&self) -> f64 {
        let sums = (0..self.order()).map(|row| self.row(row).map(|(_, value)| value.abs()).sum());
        sums.fold(0.0, f64::max)
    }

    pub(super) fn lower_triangle(&self) -> Self {
        let mut lower = Self { starts: vec![0], columns: Vec::new(), values: Vec::new() };
        for row in 0..self.order() {
            for (column, value) in self.row(row).filter(|&(column, _)| column <= row) {
                lower.columns.push(column as u32);
                lower.values.push(value);
            }
            lower.starts.push(lower.columns.len() as u32);
        }
        lower
    }
}
