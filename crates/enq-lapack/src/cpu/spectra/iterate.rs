//! The implicit QR iteration on several real tridiagonal or upper bidiagonal matrices at once.
//!
//! All matrices work on the same last row until each has split it off. Where a sweep is outside a matrix's own
//! block, that matrix's rotation is the identity.

use super::lanes::{Entry, Lanes, Mask, Real};
use crate::scalar::{SWEEPS_EACH, negligible};

/// The reduced matrices.
pub(super) struct Band<R, const W: usize> {
    pub(super) diagonal: Vec<Lanes<R, W>>,
    /// As many as on the diagonal. The last is zero.
    pub(super) beside: Vec<Lanes<R, W>>,
}

/// Column-major vectors, and their length. There are none if they are not wanted.
pub(super) type Vectors<'a, E> = (&'a mut [E], usize);

/// The last part of each band that has no negligible element beside the diagonal.
#[derive(Clone, Copy)]
struct Block<R: Real, const W: usize> {
    first: Lanes<R, W>,
    /// The least of `first`.
    start: usize,
    last: usize,
    /// Whether an element of its diagonal is negligible.
    has_zero: Mask<R, W>,
    /// The size of the largest element that is negligible.
    small: Lanes<R, W>,
}

impl<R: Real, const W: usize> Block<R, W> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn find(band: &Band<R, W>, last: usize, small: Lanes<R, W>) -> Self {
        let (mut is_joined, first) = (!Mask::NONE, Lanes::splat(last as f64));
        let has_zero = !band.diagonal[last].abs().exceeds(small);
        let mut block = Self { first, start: last, last, has_zero, small };
        for i in (0..last).rev() {
            is_joined = is_joined & band.beside[i].abs().exceeds(small);
            if !is_joined.any() {
                break;
            }
            (block.start, block.first) = (i, is_joined.select(Lanes::splat(i as f64), block.first));
            block.has_zero = block.has_zero | (is_joined & !band.diagonal[i].abs().exceeds(small));
        }
        block
    }

    /// Whether row `i` is in the block, and whether the row before it is too.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn has(&self, i: usize) -> [Mask<R, W>; 2] {
        let i = Lanes::splat(i as f64);
        [!self.first.exceeds(i), i.exceeds(self.first)]
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn flushed(&self, value: Lanes<R, W>) -> Lanes<R, W> {
        value.abs().exceeds(self.small).select(value, Lanes::splat(0.0))
    }
}

/// The cosine and the sine that turn `(f, g)` onto the first axis, in the lanes that are `on`.
#[cfg_attr(not(debug_assertions), inline(always))]
fn rotation<R: Real, const W: usize>(
    f: Lanes<R, W>,
    g: Lanes<R, W>,
    on: Mask<R, W>,
) -> [Lanes<R, W>; 2] {
    let (square, one) = (f * f + g * g, Lanes::splat(1.0));
    let on =
        on & square.exceeds(Lanes::splat(negligible(size_of::<R>()) * negligible(size_of::<R>())));
    let length = on.select(square, one).sqrt();
    [on.select(f, one) / length, on.select(g, Lanes::splat(0.0)) / length]
}

/// How far Wilkinson's shift is below the last element of a symmetric 2 × 2 matrix, whose first element is
/// `gap` above that.
#[cfg_attr(not(debug_assertions), inline(always))]
fn shift_below<R: Real, const W: usize>(gap: Lanes<R, W>, beside: Lanes<R, W>) -> Lanes<R, W> {
    let (half, square) = (gap * Lanes::splat(0.5), beside * beside);
    let below = square / (half + (half * half + square).sqrt().signed_as(half));
    square.exceeds(Lanes::splat(0.0)).select(below, square)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn rotate<R: Real, const W: usize, E: Entry<R, W>>(
    vectors: &mut Vectors<'_, E>,
    j: usize,
    [c, s]: [Lanes<R, W>; 2],
) {
    let rows = vectors.1;
    let Some(pair) = vectors.0.get_mut(j * rows..(j + 2) * rows) else { return };
    let (first, second) = pair.split_at_mut(rows);
    for (x, y) in first.iter_mut().zip(second) {
        (*x, *y) = (x.scale(c) + y.scale(s), y.scale(c) - x.scale(s));
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn sweep_tridiagonal<R: Real, const W: usize, E: Entry<R, W>>(
    Band { diagonal: d, beside: e }: &mut Band<R, W>,
    vectors: &mut Vectors<'_, E>,
    block: &Block<R, W>,
) {
    let (last, corner) = (block.last, d[block.last]);
    let below = shift_below(d[last - 1] - corner, e[last - 1]);
    // Row `i` has `(p, q)` from its diagonal on, and the row before it has `(x, y)` in those columns.
    let (mut p, mut q) = (d[block.start], e[block.start]);
    let (mut x, mut y) = (e[block.start.saturating_sub(1)], Lanes::splat(0.0));
    for i in block.start..last {
        let [on, continues] = block.has(i);
        let [c, s] = rotation(continues.select(x, p - corner + below), continues.select(y, q), on);
        rotate(vectors, i, [c, s]);
        if i > block.start {
            e[i - 1] = continues.select(c * x + s * y, x);
        }
        let h = s * (d[i + 1] - p) + (q + q) * c;
        d[i] = p + s * h;
        (p, q, x, y) = (d[i + 1] - s * h, c * e[i + 1], c * h - q, s * e[i + 1]);
    }
    (d[last], e[last - 1]) = (p, x);
}

/// If a diagonal has a zero, this is Demmel and Kahan's sweep with no shift, which moves the zero to the end
/// and splits it off.
#[cfg_attr(not(debug_assertions), inline(always))]
fn sweep_bidiagonal<R: Real, const W: usize, E: Entry<R, W>>(
    Band { diagonal: d, beside: e }: &mut Band<R, W>,
    [left, right]: &mut [Vectors<'_, E>; 2],
    block: &Block<R, W>,
) {
    let (last, zero) = (block.last, Lanes::splat(0.0));
    let (before, corner, joint) = (d[last - 1], d[last], e[last - 1]);
    let above = block.has(last - 1)[1].select(e[last.saturating_sub(2)], zero);
    let gap = (before - corner) * (before + corner) + (above - joint) * (above + joint);
    let rest = shift_below(gap, before * joint) - joint * joint;
    // These are as in a tridiagonal sweep. With no shift, `(p, q)` are a multiple of `unshifted`.
    let (mut p, mut q, mut x, mut y, mut unshifted) =
        (d[block.start], e[block.start], zero, zero, [zero; 2]);
    for i in block.start..last {
        let [on, continues] = block.has(i);
        p = (on & !continues).select(block.flushed(p), p);
        let shifted =
            [continues.select(x, (p - corner) * (p + corner) + rest), continues.select(y, p * q)];
        let f = block.has_zero.select(continues.select(unshifted[0], p), shifted[0]);
        let g = block.has_zero.select(continues.select(unshifted[1], q), shifted[1]);
        let [c, s] = rotation(f, g, on);
        rotate(right, i, [c, s]);
        if i > block.start {
            e[i - 1] = continues.select(c * x + s * y, x);
        }
        let next = on.select(block.flushed(d[i + 1]), d[i + 1]);
        let (top, bulge, next) = (c * p + s * q, s * next, c * next);
        let beside = (block.has_zero & on).select(zero, c * q - s * p);
        let [c, s] = rotation(top, bulge, on);
        rotate(left, i, [c, s]);
        d[i] = c * top + s * bulge;
        (p, q, x, y) = (c * next - s * beside, c * e[i + 1], c * beside + s * next, s * e[i + 1]);
        unshifted = [next, e[i + 1]];
    }
    (d[last], e[last - 1]) = (p, x);
}

/// Makes the bands diagonal, rotates the vectors with them, and says which have not converged.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn diagonalize<R: Real, const W: usize, E: Entry<R, W>>(
    band: &mut Band<R, W>,
    is_bidiagonal: bool,
    mut vectors: [Vectors<'_, E>; 2],
) -> Mask<R, W> {
    let (mut norm, mut stuck) = (Lanes::splat(0.0), Mask::NONE);
    for (d, e) in band.diagonal.iter().zip(&band.beside) {
        norm = norm.max(d.abs() + e.abs());
    }
    let small = norm * Lanes([R::epsilon(); W]) * Lanes::splat(0.5);
    let mut sweeps_left = SWEEPS_EACH as usize * band.diagonal.len();
    for last in (1..band.diagonal.len()).rev() {
        while sweeps_left > 0 && band.beside[last - 1].abs().exceeds(small).any() {
            let block = Block::find(band, last, small);
            if is_bidiagonal {
                sweep_bidiagonal(band, &mut vectors, &block);
            } else {
                sweep_tridiagonal(band, &mut vectors[0], &block);
            }
            sweeps_left -= 1;
        }
        stuck = stuck | band.beside[last - 1].abs().exceeds(small);
    }
    stuck
}
