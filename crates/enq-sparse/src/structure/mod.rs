//! Where a matrix has entries.

mod check;
mod index;
mod pattern;

use std::fmt;
use std::sync::Arc;

use enq_core::{AsView, Device, Queue, Result};
use enq_kit::host::fallible;
use enq_kit::rules::{Checker, Form};

use self::check::Check;
pub use self::index::{Base, Index};
pub(crate) use self::pattern::Lists;
use self::pattern::Pattern;
use crate::analysis::Cache;
use crate::{Kind, Scalar, SparseView};

/// Where a sparse matrix has entries, on one device. It is checked when it is made, and never changes.
///
/// Whatever it was made from, it is compressed rows from 0 in which each row's columns ascend, with no
/// repeats. Values are in that order. A clone shares the indices, and what routines have found out
/// about them.
#[derive(Clone)]
pub struct Structure(Arc<Shared>);

struct Shared {
    device: Device,
    cols: usize,
    pattern: Pattern,
    cache: Cache,
}

impl Structure {
    /// The most rows, columns or entries: 2³¹ − 2.
    pub const MAX_SIZE: usize = i32::MAX as usize - 1;

    /// From compressed rows, for a matrix of `size` rows and columns. Row `i` has the entries from
    /// `starts[i]` to just before `starts[i + 1]`, whose `columns` may be unsorted and may repeat.
    ///
    /// # Errors
    /// If an index is out of range or `starts` falls. The error names the first such element.
    pub fn from_csr<I: Index>(
        q: &Queue,
        size: [usize; 2],
        base: Base,
        starts: &[I],
        columns: &[I],
    ) -> Result<Self> {
        let check = Check::new("sparse::from_csr", size, columns.len(), base)?;
        let starts = check.starts(starts, size[0], columns.len())?;
        let items = check.indices("columns", columns, size[1])?;
        Self::new(q.device(), size[1], Pattern::from_csr(Lists { starts, items })?)
    }

    /// From coordinates, for a matrix of `size` rows and columns. They may be in any order, and may repeat.
    ///
    /// # Errors
    /// If an index is out of range. The error names the first such entry.
    pub fn from_coo<I: Index>(
        q: &Queue,
        size: [usize; 2],
        base: Base,
        rows: &[I],
        columns: &[I],
    ) -> Result<Self> {
        const NAME: &str = "sparse::from_coo";
        let check = Check::new(NAME, size, columns.len(), base)?;
        let (has, wanted) = ((columns.len(), "elements"), (rows.len(), "the elements of `rows`"));
        Checker::new(NAME, q.device(), Form::Single).agree("columns", has, wanted)?;
        let rows = check.indices("rows", rows, size[0])?;
        let columns = check.indices("columns", columns, size[1])?;
        Self::new(
            q.device(),
            size[1],
            Pattern::merging(Lists::grouping(&rows, size[0])?, &columns)?,
        )
    }

    /// From rows whose columns are known to ascend, and to be under `cols`.
    pub(crate) fn from_sorted(device: &Device, cols: usize, rows: Lists) -> Result<Self> {
        Self::new(device, cols, Pattern { rows, sources: None })
    }

    fn new(device: &Device, cols: usize, pattern: Pattern) -> Result<Self> {
        let cache = Cache::new(device, &pattern.rows)?;
        Ok(Self(Arc::new(Shared { device: device.clone(), cols, pattern, cache })))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.lists().len()
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.0.cols
    }

    /// The number of entries, with repeats counted once.
    pub fn entries(&self) -> usize {
        self.columns().len()
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The index of each row's first entry, and then the number of entries.
    pub fn starts(&self) -> &[u32] {
        &self.lists().starts
    }

    /// The column of each entry.
    pub fn columns(&self) -> &[u32] {
        &self.lists().items
    }

    /// The starts of the rows and the columns of the entries, counted from `base`.
    pub fn to_csr<I: Index>(&self, base: Base) -> Result<(Vec<I>, Vec<I>)> {
        Ok((exported(self.starts(), base)?, exported(self.columns(), base)?))
    }

    /// The rows and the columns of the entries, counted from `base`.
    pub fn to_coo<I: Index>(&self, base: Base) -> Result<(Vec<I>, Vec<I>)> {
        Ok((exported(&self.lists().owners()?, base)?, exported(self.columns(), base)?))
    }

    /// The general matrix that has these `values`, in the order of [`columns`](Self::columns).
    ///
    /// # Errors
    /// Unless there is one for each entry, on the structure's device.
    pub fn with_values<'a, T: Scalar>(
        &'a self,
        values: &'a impl AsView<T>,
    ) -> Result<SparseView<'a, T>> {
        let (values, check) =
            (values.view(), Checker::new("sparse::with_values", self.device(), Form::Single));
        let wanted = (self.entries(), "the entries of the structure");
        check.agree("values", (values.len(), "elements"), wanted)?;
        check.memory("values", &values)?;
        Ok(SparseView { structure: self, values, kind: Kind::General })
    }

    /// The columns of each row.
    pub(crate) fn lists(&self) -> &Lists {
        &self.0.pattern.rows
    }

    /// For each entry, those of the constructor's that it is the sum of, unless they are the same.
    pub(crate) fn sources(&self) -> Option<&Lists> {
        self.0.pattern.sources.as_ref()
    }

    pub(crate) fn cache(&self) -> &Cache {
        &self.0.cache
    }
}

fn exported<I: Index>(indices: &[u32], base: Base) -> Result<Vec<I>> {
    fallible::collect(indices.iter().map(|&index| I::narrowed(index + base as u32)))
}

impl fmt::Debug for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Structure")
            .field("rows", &self.rows())
            .field("cols", &self.cols())
            .field("entries", &self.entries())
            .finish_non_exhaustive()
    }
}
