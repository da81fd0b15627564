//! QR factors, and products with their reflectors.

use super::block::Block;
use super::pack::{Pack, Part, Reals, vectorized};

/// `C ← (I − tau·v·vᴴ)·C`, where `v` is 1 in the row `head`, and below that is the column `head` of `qr` or its
/// conjugate.
fn reflect<R: Part, const PARTS: usize>(
    (qr, is_conjugated): (Block<'_, R, PARTS>, bool),
    head: usize,
    tau: Pack<R, PARTS>,
    c: Block<'_, R, PARTS>,
) {
    vectorized(
        #[inline(always)]
        || {
            for j in 0..c.cols {
                let mut sum = c.get(head, j);
                for i in head + 1..c.rows {
                    sum = sum + qr.get(i, head).conj_if(!is_conjugated) * c.get(i, j);
                }
                let weight = tau * sum;
                c.set(head, j, c.get(head, j) - weight);
                for i in head + 1..c.rows {
                    c.set(i, j, c.get(i, j) - weight * qr.get(i, head).conj_if(is_conjugated));
                }
            }
        },
    );
}

/// Turns column `j` into a reflector and an element of `R`, and gives its `tau`.
fn make_reflector<R: Part, const PARTS: usize>(a: Block<'_, R, PARTS>, j: usize) -> Pack<R, PARTS> {
    vectorized(
        #[inline(always)]
        || {
            let (head, mut tail) = (a.get(j, j), Reals::splat(0.0));
            for i in j + 1..a.rows {
                tail = tail.max(a.get(i, j).largest_part());
            }
            let is_done = |lane| tail.get(lane).is_zero() & head.im(lane).is_zero();
            // The column is divided by its largest part first, so that no square overflows or underflows.
            let size = Reals::splat(1.0).where_else(is_done, tail.max(head.largest_part()));
            let scaled = head.unscale(size);
            let mut squares = scaled.norm_sqr();
            for i in j + 1..a.rows {
                a.set(i, j, a.get(i, j).unscale(size));
                squares = squares + a.get(i, j).norm_sqr();
            }
            let length =
                Reals::from_fn(|_, lane| -squares.get(lane).sqrt().copysign(head.get(lane)));
            // The signs differ, so its modulus is at least 1.
            let difference = scaled - Pack::from_real(length);
            let factor = Pack::splat(0.0)
                .where_else(is_done, difference.conj_if(true).unscale(difference.norm_sqr()));
            for i in j + 1..a.rows {
                a.set(i, j, a.get(i, j) * factor);
            }
            a.set(j, j, head.where_else(is_done, Pack::from_real(length * size)));
            Pack::splat(0.0).where_else(is_done, -difference.unscale(length))
        },
    )
}

/// `geqrf`.
pub(super) fn qr<R: Part, const PARTS: usize>(a: Block<'_, R, PARTS>, taus: Block<'_, R, PARTS>) {
    for j in 0..a.rows.min(a.cols) {
        let tau = make_reflector(a, j);
        taus.set(j, 0, tau);
        reflect((a, false), j, tau.conj_if(true), a.right(j + 1));
    }
}

/// How reflectors are applied.
#[derive(Clone, Copy)]
pub(super) struct Product {
    /// Whether the first is applied first.
    pub(super) is_forward: bool,
    pub(super) conjugates_vectors: bool,
    pub(super) conjugates_taus: bool,
    /// Whether the matrix starts as the identity, so that the last reflectors leave its first columns alone.
    pub(super) is_identity: bool,
}

/// Multiplies `c` by a reflector for each row of `taus`.
pub(super) fn apply<R: Part, const PARTS: usize>(
    qr: Block<'_, R, PARTS>,
    taus: Block<'_, R, PARTS>,
    how: Product,
    c: Block<'_, R, PARTS>,
) {
    for turn in 0..taus.rows {
        let head = if how.is_forward { turn } else { taus.rows - 1 - turn };
        let tau = taus.get(head, 0).conj_if(how.conjugates_taus);
        reflect(
            (qr, how.conjugates_vectors),
            head,
            tau,
            c.right(if how.is_identity { head } else { 0 }),
        );
    }
}
