//! Indices that are checked once for a region. Its loop then has a copy with no checks for them.

use super::work_items::Selection;
use super::{Turn, WorkItems};
use crate::types::ops::{Int, cast};

/// No product of a length below this and a group's size overflows.
const LONGEST: u64 = 1 << 48;

/// An index that is affine in the work-item's position, in the wrapping arithmetic of its type.
pub struct Affine<F> {
    len: usize,
    index: F,
}

impl<R: Copy> WorkItems<'_, R> {
    /// `index` has no effect, and leads into something with `len` elements.
    #[inline(always)]
    pub fn affine<I: Int, F: Fn(&Turn) -> I>(&self, len: usize, index: F) -> Affine<F> {
        Affine { len, index }
    }

    /// Whether the index is sure to be in bounds for every selected work-item.
    ///
    /// The differences between neighbours give a function that does not wrap, and equals the index modulo
    /// the size of its type. Where that function's values fit the type, the two are equal.
    #[inline(always)]
    pub fn is_in_bounds<I: Int>(
        &self,
        Selection { start: [x, y, z, _], end }: Selection,
        Affine { len, index }: &Affine<impl Fn(&Turn) -> I>,
    ) -> bool {
        let limit = (*len as u64).min(cast(I::MAX)).min(LONGEST);
        let origin: u64 = cast(index(&self.turn([x, y, z])));
        let (mut holds, mut least, mut greatest) = (origin < limit, origin as i64, origin as i64);
        // A loop over the axes might not be unrolled, and constant indices would then not fold.
        macro_rules! along {
            ($axis:literal, $start:ident, $neighbour:expr) => {
                let steps = end[$axis].saturating_sub($start + 1) as i64;
                let neighbour: u64 = cast(index(&self.turn($neighbour)));
                let reach = (neighbour.wrapping_sub(origin) as i64).wrapping_mul(steps);
                holds &= steps == 0 || neighbour < limit;
                least = least.wrapping_add(reach.min(0));
                greatest = greatest.wrapping_add(reach.max(0));
            };
        }
        along!(0, x, [x + 1, y, z]);
        along!(1, y, [x, y + 1, z]);
        along!(2, z, [x, y, z + 1]);
        holds & (least >= 0) & ((greatest as u64) < limit)
    }
}
