//! Which of enq's own kernels computes a product, and whether it is faster than a vendor's routine.
//!
//! Both follow from types, sizes and strides alone, so equal calls give equal bits on every path. The
//! kernels gain by starting sooner in a chain, so the limits keep to what takes a few microseconds.
//! The exception is a matrix of 16-bit floats whose rows are read at the memory's speed.

use enq_kit::{ElementType, Implementations};

use super::{Operand, Operation, Problem, Storage};

/// The work-items of a work-group.
pub(crate) const GROUP: usize = 256;
/// The side of the square of `C` that a work-group of [`Algorithm::Tiles`] takes.
pub(crate) const TILE: usize = 16;
/// The terms of each sum that it takes at once.
pub(crate) const TILE_DEPTH: usize = 64;
/// The bytes of a *pack*, which is what one load reads.
pub(crate) const PACK_BYTES: usize = 16;
/// The packs of `A` that a work-item of [`Algorithm::Rows`] loads at once.
pub(crate) const ROW_PACKS: usize = 4;
/// The same for [`Algorithm::Columns`].
pub(crate) const COLUMN_PACKS: usize = 8;
/// The most packs of a column that a work-group of [`Algorithm::Columns`] takes.
pub(crate) const WIDEST_STRIP: usize = 8;
/// The columns of `B` that one work-item takes, if there are several and they are 16-bit floats.
pub(crate) const SHARED_COLUMNS: usize = 4;
/// The most columns of a *thin* product.
const THIN: usize = 8;
/// The most work-groups of a launch.
const MOST_GROUPS: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    /// Squares of `C`, through local memory.
    Tiles,
    /// A thin product, in which `A` is read along its rows.
    Rows,
    /// A thin product, in which `A` is read along its columns.
    Columns,
}

/// How a kernel computes `C ← alpha·A·B + beta·C`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Method {
    pub(crate) algorithm: Algorithm,
    /// Whether the kernel is given `Cᵀ = Bᵀ·Aᵀ`. The other fields describe what it is given.
    pub(crate) is_transposed: bool,
    /// The work-items that take neighbouring packs of `A`: a power of two.
    pub(crate) team: usize,
    /// The columns of `C` that a work-group takes.
    pub(crate) width: usize,
    /// The work-groups down `C`, and across it.
    pub(crate) groups: [usize; 2],
    /// Whether the sizes and the strides let the kernel load whole packs.
    pub(crate) has_packs: bool,
    /// Whether it is expected to beat a vendor's routine.
    pub(crate) is_preferred: bool,
}

impl Problem {
    /// The kinds of code that it has.
    #[inline(always)]
    pub(crate) fn implementations(&self) -> Implementations {
        // The vendors' products of 16-bit floats take no reversed vector.
        if self.a.ty.size() == 2 && self.b.ld.min(self.c.ld) < 0 {
            Implementations::NONE.host().kernel()
        } else {
            self.operation.implementations()
        }
    }

    /// Whether it is a dense product that enq's kernels have the types for.
    #[inline(always)]
    pub(crate) fn is_product_of_floats(&self) -> bool {
        match self.operation {
            Operation::Gemm | Operation::Gemv => self.a.storage == Storage::Dense,
            Operation::Mixed => self.a.ty.size() == 2 && self.alpha.ty == ElementType::F32,
            _ => false,
        }
    }

    /// The kernel that is expected to beat a vendor's routine, if there is one and there are terms to add.
    #[inline]
    pub(crate) fn preferred_method(&self) -> Option<Method> {
        self.method(true).filter(|_| !self.c.is_empty() && self.a.cols > 0)
    }

    /// `None` unless it is one dense product of floats, which a kernel can index with 32 bits.
    #[inline]
    pub(crate) fn method(&self, must_be_preferred: bool) -> Option<Method> {
        let Self { a, b, c, .. } = self;
        let is_plain = c.count == 1 && !c.listed && c.is_full();
        if !(self.is_product_of_floats() && is_plain) || (c.rows | c.cols | a.cols) >> 30 != 0 {
            return None;
        }
        let usable = |method: &Method| {
            (method.is_preferred || !must_be_preferred)
                && method.groups[0].saturating_mul(method.groups[1]) <= MOST_GROUPS
        };
        let tiles = || a.ty.is_classic().then(|| Method::tiles(c, a.cols)).filter(usable);
        let thin = || {
            let is_thin = c.rows.min(c.cols) <= THIN && !a.ty.is_complex();
            let (a, b) = if c.rows < c.cols { (b.t(), a.t()) } else { (*a, *b) };
            is_thin.then(|| Method::thin(a, b, c.rows < c.cols)).filter(usable)
        };
        if c.rows.min(c.cols) == 1 { thin().or_else(tiles) } else { tiles().or_else(thin) }
    }
}

impl Method {
    #[inline]
    fn tiles(c: &Operand, depth: usize) -> Self {
        let stored = c.t_if(c.row_major && c.cols > 1);
        let groups = [stored.rows.div_ceil(TILE), stored.cols.div_ceil(TILE)];
        // A work-group's time grows with the words that it passes through local memory.
        let turns = depth.div_ceil(TILE_DEPTH) * (c.ty.size() / 4);
        let work = turns.saturating_mul(groups[0]).saturating_mul(groups[1]);
        Self {
            algorithm: Algorithm::Tiles,
            is_transposed: stored.row_major != c.row_major,
            team: 1,
            width: TILE,
            groups,
            has_packs: false,
            is_preferred: turns <= 4 && work <= 256,
        }
    }

    /// For `a` times a `b` of few columns.
    #[inline]
    fn thin(a: Operand, b: Operand, is_transposed: bool) -> Self {
        let (size, (down, across)) = (a.ty.size(), a.strides());
        let per_pack = PACK_BYTES / size;
        let is_whole = |len: isize| len.unsigned_abs() & (per_pack - 1) == 0;
        let width = if size == 2 && b.cols > 1 { SHARED_COLUMNS } else { 1 };
        let passes = b.cols.div_ceil(width);
        // Each pass reads all of `a`, and a shared one computes for about as long as it reads.
        let weight = size * passes * if width > 1 { 2 } else { 1 };
        let traffic = a.rows.saturating_mul(a.cols).saturating_mul(weight);
        // A vendor's tensor cores take several columns for the price of one, unless the sums are long.
        let most = if width > 1 { (a.cols * 6400).clamp(4 << 20, 20 << 20) } else { 20 << 20 };
        let (algorithm, team, rows, has_packs, is_preferred);
        if down == 1 && across != 1 {
            has_packs = is_whole(a.rows as isize) && is_whole(across);
            // Narrow strips give each multiprocessor one, and wide ones read whole cache lines.
            team = 1 << (a.rows / (128 * per_pack)).clamp(2, WIDEST_STRIP).ilog2();
            let at_once = GROUP / team * if has_packs { COLUMN_PACKS } else { 1 };
            (algorithm, rows) = (Algorithm::Columns, team * per_pack);
            is_preferred = a.cols <= 3 * at_once
                && traffic <= if has_packs && a.cols >= 128 { most } else { 1 << 19 };
        } else {
            let (b_down, b_across) = b.strides();
            has_packs = (across, b_down) == (1, 1)
                && is_whole(a.cols as isize)
                && (a.rows == 1 || is_whole(down))
                && (b.cols == 1 || is_whole(b_across));
            let (packs, each) = (a.cols.div_ceil(per_pack), if has_packs { ROW_PACKS } else { 1 });
            team = packs.div_ceil(each).next_power_of_two().clamp(SHARED_COLUMNS, GROUP);
            let is_long = has_packs && packs >= 32;
            let streams = is_long && size == 2 && b.cols == 1 && a.rows >= 512;
            (algorithm, rows) = (Algorithm::Rows, GROUP / team);
            is_preferred = streams
                || (packs <= 2 * each * team && traffic <= if is_long { most } else { 1 << 20 });
        }
        let groups = [a.rows.div_ceil(rows), passes];
        Self { algorithm, is_transposed, team, width, groups, has_packs, is_preferred }
    }
}

#[cfg(test)]
mod tests {
    use ElementType::{C64, F16, F32, F64};

    use super::Algorithm::{Columns, Rows, Tiles};
    use super::*;
    use crate::problem::Factor;

    #[test]
    fn kernels_are_preferred_for_small_and_thin_products_only() {
        // The type, `[m, n, k]`, and whether `A` is row-major.
        let samples = [
            (F32, [64, 64, 64], false, Some(Tiles)),
            (C64, [64, 1, 64], true, Some(Tiles)),
            (F64, [500, 1, 500], false, Some(Columns)),
            (F16, [50_257, 1, 768], true, Some(Rows)),
            (F16, [768, 8, 3072], true, Some(Rows)),
            (F16, [1, 2304, 768], true, Some(Rows)),
            (F16, [256, 1, 1024], false, Some(Columns)),
            (F32, [512, 512, 512], false, None),
            (F32, [16, 16, 100_000], true, None),
            (F32, [1, 1, 1_000_000], true, None),
            (F32, [8192, 1, 8192], true, None),
            (F16, [3072, 8, 768], true, None),
            (F32, [352, 352, 64], false, None),
            (F16, [64, 9, 64], true, None),
            (F16, [50_257, 1, 767], true, None),
        ];
        for (ty, [m, n, k], row_major, expected) in samples {
            let matrix = |rows, cols| Operand::dense(ty, 256, rows, cols);
            let operation = if ty == F16 { Operation::Mixed } else { Operation::Gemm };
            let a = if row_major { matrix(k, m).t() } else { matrix(m, k) };
            let (alpha, b, c) = (Factor::zero(F32), matrix(k, n), matrix(m, n));
            let method = Problem { alpha, a, b, c, ..operation.blank() }.preferred_method();
            assert_eq!(method.map(|method| method.algorithm), expected, "{ty:?} {m}×{n}×{k}");
        }
    }
}
