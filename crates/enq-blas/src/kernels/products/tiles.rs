//! Small products, a square of `C` to a work-group.

use enq_kernel::prelude::*;
use enq_kernel::{VecN, Width};
use enq_kit::kernel::{Ptr, ptr, wait_for_inputs};

use super::output::{output_of, update_of, updated};
use super::{Lines, Product, place_of_group};
use crate::kernels::operands::Field;
use crate::problem::method::{GROUP, PACK_BYTES, TILE, TILE_DEPTH};

/// The elements of each operand that a work-item brings to local memory at once.
const SHARE: usize = TILE * TILE_DEPTH / GROUP;

/// The packs of local memory for elements of so many bytes: [`TILE`] lines of each operand. Each line has
/// a spare pack, against bank conflicts.
pub(super) const fn packs(bytes: usize) -> usize {
    2 * TILE * (TILE_DEPTH * bytes / PACK_BYTES + 1)
}

/// A work-item's share of one operand's tile. Neighbouring work-items take neighbours in memory.
#[derive(Clone, Copy, KernelType)]
#[repr(C)]
struct Share {
    /// The address of the first element, and the distance to each next one.
    address: u64,
    step: i64,
    /// The first element's line in the tile and its place on that, and how much each grows.
    line: u32,
    place: u32,
    next_line: u32,
    next_place: u32,
    /// The tile's lines that the operand has.
    lines: u32,
}

#[device_fn]
fn share_of<T: Field>(x: &Lines, first_line: u32, own: u32) -> Share {
    let (side, depth, group) = (TILE as u32, TILE_DEPTH as u32, GROUP as u32);
    let (line, place, next_line, next_place) = if x.step == 1 {
        (own / depth, own % depth, group / depth, 0)
    } else {
        (own % side, own / side, 0, group / side)
    };
    let distance = (first_line + line) as i64 * x.apart + place as i64 * x.step;
    Share {
        address: ptr::offset(Ptr::<T>::new(x.address), distance).address,
        step: next_line as i64 * x.apart + next_place as i64 * x.step,
        line,
        place,
        next_line,
        next_place,
        lines: x.count - first_line,
    }
}

/// The share of the tile that lies `distance` elements on, and whose lines have `left` more elements.
/// What the operand lacks is zeros.
#[device_fn]
fn load<T: Field>(share: &Share, distance: i64, left: u32) -> [T; SHARE] {
    let (first, mut values) = (Ptr::<T>::new(share.address), [T::ZERO; SHARE]);
    #[unroll]
    for i in 0..SHARE as u32 {
        if (share.line + i * share.next_line < share.lines)
            & (share.place + i * share.next_place < left)
        {
            values[i] = first[distance + i as i64 * share.step];
        }
    }
    values
}

/// Puts a share into the lines of `tiles` from `top` on, which are `pitch` packs apart.
#[device_fn]
fn put<T: Field, W: Width>(
    tiles: Local<VecN<T::Part, W>>,
    top: u32,
    pitch: u32,
    share: &Share,
    values: [T; SHARE],
) {
    let (lanes, parts) = const { (W::LANES as u32, 1 + T::IS_COMPLEX as u32) };
    let (pack, lane) = (share.place * parts / lanes, share.place * parts % lanes);
    let first = (top + share.line) * pitch + pack;
    let step = share.next_line * pitch + share.next_place * parts / lanes;
    #[unroll]
    for i in 0..SHARE as u32 {
        tiles[first + i * step][lane] = values[i].re();
        if const { T::IS_COMPLEX } {
            tiles[first + i * step][lane + 1] = values[i].im();
        }
    }
}

/// The sum of products, from the sums of each lane's. For complex numbers, `straight` has the products of
/// like parts, and `crossed` has those of each part of `A` with the other part of `B`.
#[device_fn]
fn total<T: Field, W: Width>(
    p: &Product,
    straight: VecN<T::Part, W>,
    crossed: VecN<T::Part, W>,
) -> T {
    if !const { T::IS_COMPLEX } {
        return T::from_real(straight.sum());
    }
    let (one, mut re, mut im) = (1.0 as T::Part, 0.0 as T::Part, 0.0 as T::Part);
    let of_a = if p.a.is_conjugate { -one } else { one };
    let of_b = if p.b.is_conjugate { -one } else { one };
    #[unroll]
    for pair in 0..const { W::LANES / 2 } {
        re += straight[2 * pair] - of_a * of_b * straight[2 * pair + 1];
        im += of_b * crossed[2 * pair] + of_a * crossed[2 * pair + 1];
    }
    T::from_parts(re, im)
}

/// A work-item takes one element. A pack has `W` parts of `T`s, and `PACKS` is [`packs`] for that type.
#[kernel(gpu_only, group_size = GROUP)]
pub(super) fn blas_product_tiles<T: Field, W: Width, const PACKS: usize>(g: Group, p: Product) {
    let tiles = g.local::<VecN<T::Part, W>, PACKS>();
    let (side, depth, pitch) =
        (TILE as u32, TILE_DEPTH as u32, const { (PACKS / 2 / TILE) as u32 });
    let ((down, across), own) = (place_of_group(g, &p), g.local_id(0) as u32);
    let (of_a, of_b) =
        (share_of::<T>(&p.a, down * side, own), share_of::<T>(&p.b, across * side, own));
    // Local memory serves wide loads twice as fast if pairs of neighbours read the same pack.
    let (row, col) = (own / 2 % side, own / (2 * side) * 2 + own % 2);
    let output = output_of::<T>(&p, down * side + row, across * side + col);
    wait_for_inputs(output.address ^ of_a.address ^ of_b.address ^ (of_a.step ^ of_b.step) as u64);

    let (mut a, mut b) = (load::<T>(&of_a, 0, p.depth), load::<T>(&of_b, 0, p.depth));
    let update = update_of::<T>(&p, output);
    let zeros = VecN::<T::Part, W>::splat(0.0 as T::Part);
    let (mut straight, mut crossed, mut done) = (zeros, zeros, 0_u32);
    #[unroll(1)]
    loop {
        put::<T, W>(tiles, 0, pitch, &of_a, a);
        put::<T, W>(tiles, side, pitch, &of_b, b);
        g.barrier();
        let quarters = (p.depth - done).min(depth).div_ceil(depth / 4);
        done += depth;
        if done < p.depth {
            a = load::<T>(&of_a, done as i64 * p.a.step, p.depth - done);
            b = load::<T>(&of_b, done as i64 * p.b.step, p.depth - done);
        }
        #[unroll(1)]
        for quarter in 0..quarters {
            #[unroll]
            for i in 0..const { (PACKS / 2 / TILE / 4) as u32 } {
                let pack = quarter * (pitch / 4) + i;
                let (x, y) = (tiles[row * pitch + pack], tiles[(side + col) * pitch + pack]);
                straight = x.mul_add(y, straight);
                if const { T::IS_COMPLEX } {
                    #[unroll]
                    for lane in 0..const { W::LANES } {
                        crossed[lane] = x[lane].mul_add(y[lane ^ 1], crossed[lane]);
                    }
                }
            }
        }
        if done >= p.depth {
            break;
        }
        g.barrier();
    }
    if output.exists {
        let element = Ptr::<T>::new(output.address);
        element[0] = updated(update, total::<T, W>(&p, straight, crossed));
    }
}
