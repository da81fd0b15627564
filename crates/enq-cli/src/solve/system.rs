//! Reads the system to solve from files, or makes the built-in one, after checking that it fits in
//! memory.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use enq::Device;

use enq_programs::dense::{Dense, Value};
use enq_programs::market::Reader;

use super::stored::Stored;

/// A matrix of up to this many elements is factored sooner as a dense one, however few are not zero.
const SMALL: u64 = 512 * 512;
/// So is one of whose elements more than one in this many are listed.
const SPARSE: u64 = 8;
/// The order of the built-in matrix.
const BUILT_IN_ORDER: usize = 256;
/// The most elements in a matrix that the LAPACK routines take on a GPU.
const GPU_ELEMENTS: u128 = i32::MAX as u128;

/// A·X = B.
pub(super) struct System<T> {
    pub(super) a: Stored<T>,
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
        let (shape, entries) = (self.shape(), self.sparse_entries());
        if let Some(a) = &self.a {
            check_room::<T>(device, shape, entries, 1).with_context(|| a.place())?;
        }
        if let Some(b) = &self.b {
            check_room::<T>(device, shape, entries, b.shape().1).with_context(|| b.place())?;
        }
        let a = match self.a {
            Some(a) if entries.is_some() => Stored::Sparse(a.read_sparse()?),
            a => Stored::Dense(a.map_or_else(lehmer, Reader::read)?),
        };
        let b = self.b.map_or_else(|| row_sums(&a).context(self.name), Reader::read)?;
        Ok(System { a, b })
    }

    /// The most entries of A, if it is to be kept sparse.
    fn sparse_entries(&self) -> Option<u64> {
        let elements = self.shape().0 as u64 * self.shape().1 as u64;
        let entries = self.a.as_ref()?.most_entries();
        entries.filter(|&entries| elements > SMALL && entries <= elements / SPARSE)
    }

    fn shape(&self) -> (usize, usize) {
        self.a.as_ref().map_or((BUILT_IN_ORDER, BUILT_IN_ORDER), Reader::shape)
    }
}

/// The host's memory in bytes. In a build with no CPU backend, only the allocator can refuse.
pub(super) fn host_memory() -> u128 {
    enq::device("cpu").map_or(u128::MAX, |host| host.info().memory_bytes as u128)
}

/// Fails if a solve would not fit in memory. The host and the device each hold up to four matrices
/// that are shaped like B or X. They also hold a dense A and its factors, or else the `entries` of a
/// sparse A twice, with their indices, and a few vectors. The device needs an eighth more, for
/// workspace and for the pool's rounding.
pub(super) fn check_room<T>(
    device: &Device,
    (rows, cols): (usize, usize),
    entries: Option<u64>,
    nrhs: usize,
) -> Result<()> {
    let [rows, cols, nrhs, size] = [rows, cols, nrhs, size_of::<T>()].map(|size| size as u128);
    let (kind, elements, for_a) = match entries.map(u128::from) {
        Some(entries) => ("sparse", entries, 2 * entries * (size + 4) + 8 * rows.max(cols) * size),
        None => ("dense", rows * cols, 2 * rows * cols * size),
    };
    let on_host = for_a + 4 * rows.max(cols) * nrhs * size;
    let on_device = on_host + on_host / 8;
    let check = |place: &Device, needed: u128| {
        let memory = place.info().memory_bytes as u128;
        ensure!(
            needed <= memory,
            "a {rows} x {cols} matrix with {} is too large for {}: it is solved as a {kind} one, \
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
        elements.max(rows.max(cols) * nrhs) <= GPU_ELEMENTS,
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
fn row_sums<T: Value>(a: &Stored<T>) -> Result<Dense<T>> {
    let mut sums = vec![T::real(0.0); a.shape().0];
    a.for_each(|row, _, value| sums[row] = sums[row] + value);
    ensure!(
        sums.iter().all(|sum| sum.is_finite()),
        "the default right-hand side, the sums of the rows, overflows; give one with --rhs"
    );
    Ok(Dense::from_columns(sums.len(), sums))
}
