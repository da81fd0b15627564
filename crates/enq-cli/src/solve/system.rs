//! Reads the system to solve from files, or makes the built-in one, after checking that it fits in
//! memory.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use enq::Device;

use enq_programs::dense::{Dense, Value};
use enq_programs::market::Reader;

/// The order of the built-in matrix.
const BUILT_IN_ORDER: usize = 256;
/// The most elements in a matrix that the LAPACK routines take on a GPU.
const GPU_ELEMENTS: u128 = i32::MAX as u128;

/// A·X = B.
pub(super) struct System<T> {
    pub(super) a: Dense<T>,
    pub(super) b: Dense<T>,
}

/// A system of which only the sizes have been read.
pub(super) struct Sources {
    /// What to call the matrix.
    pub(super) name: String,
    a: Option<Reader>,
    b: Option<Reader>,
}

impl Sources {
    pub(super) fn open(a: Option<&Path>, b: Option<&Path>) -> Result<Self> {
        let sources = Self {
            name: a.map_or("built-in (Lehmer)".into(), |path| path.display().to_string()),
            a: a.map(Reader::open).transpose()?,
            b: b.map(Reader::open).transpose()?,
        };
        if let Some(b) = &sources.b {
            let ((rows, cols), (needed, _)) = (b.shape(), sources.shape());
            ensure!(
                rows == needed,
                "{}: the right-hand side is {rows} x {cols}, but needs the {needed} rows of {}",
                b.place(),
                sources.name
            );
        }
        Ok(sources)
    }

    pub(super) fn is_complex(&self) -> bool {
        self.a.iter().chain(&self.b).any(Reader::is_complex)
    }

    /// Reads the entries, unless the solve would not fit on `device` or on the host.
    pub(super) fn read<T: Value>(self, device: &Device) -> Result<System<T>> {
        if let Some(a) = &self.a {
            check_room::<T>(device, self.shape(), 1).with_context(|| a.place())?;
        }
        if let Some(b) = &self.b {
            check_room::<T>(device, self.shape(), b.shape().1).with_context(|| b.place())?;
        }
        let a = self.a.map_or_else(lehmer, Reader::read)?;
        let b = self.b.map_or_else(|| row_sums(&a).context(self.name), Reader::read)?;
        Ok(System { a, b })
    }

    fn shape(&self) -> (usize, usize) {
        self.a.as_ref().map_or((BUILT_IN_ORDER, BUILT_IN_ORDER), Reader::shape)
    }
}

/// Fails if a solve would not fit in memory. The host and the device each hold A, its factors, and
/// up to four matrices that are shaped like B or X. The device needs an eighth more, for workspace
/// and for the pool's rounding.
fn check_room<T>(device: &Device, (rows, cols): (usize, usize), nrhs: usize) -> Result<()> {
    let [rows, cols, nrhs] = [rows, cols, nrhs].map(|size| size as u128);
    let on_host = (2 * rows * cols + 4 * rows.max(cols) * nrhs) * size_of::<T>() as u128;
    let on_device = on_host + on_host / 8;
    let check = |place: &Device, needed: u128| {
        let memory = place.info().memory_bytes as u128;
        ensure!(
            needed <= memory,
            "a {rows} x {cols} matrix with {} is too large for {}: it is solved as a dense one, \
             which needs {} of memory, and there are {}",
            enq_programs::count(nrhs as u64, "right-hand side", "right-hand sides"),
            place.id(),
            enq_programs::bytes(needed),
            enq_programs::bytes(memory),
        );
        Ok(())
    };
    if device.has_host_memory() {
        return check(device, on_host + on_device);
    }
    check(device, on_device)?;
    ensure!(
        (rows * cols).max(rows.max(cols) * nrhs) <= GPU_ELEMENTS,
        "the system is too large for {}: on a GPU, no matrix may have more than {GPU_ELEMENTS} elements",
        device.id()
    );
    // In a build with no CPU backend, only the allocator can refuse.
    enq::device("cpu").map_or(Ok(()), |host| check(&host, on_host))
}

/// min(i, j) / max(i, j): dense and positive definite, so that every method applies.
fn lehmer<T: Value>() -> Result<Dense<T>> {
    Dense::from_fn(BUILT_IN_ORDER, BUILT_IN_ORDER, |i, j| {
        T::real((i.min(j) + 1) as f64 / (i.max(j) + 1) as f64)
    })
}

/// The default right-hand side: A times a vector of ones.
fn row_sums<T: Value>(a: &Dense<T>) -> Result<Dense<T>> {
    let mut sums = vec![T::real(0.0); a.rows()];
    for col in 0..a.cols() {
        sums.iter_mut().zip(a.column(col)).for_each(|(sum, &value)| *sum = *sum + value);
    }
    ensure!(
        sums.iter().all(|sum| sum.is_finite()),
        "the default right-hand side, the sums of the rows, overflows; give one with --rhs"
    );
    Ok(Dense::from_columns(a.rows(), sums))
}
