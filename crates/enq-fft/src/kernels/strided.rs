//! The kernels that walk any strides.

use bytemuck::{Pod, Zeroable};
use enq_core::view::{ErasedSpan, Write};
use enq_core::{Overwritten, Queue, Result, Value};
use enq_kernel::prelude::*;
use enq_kit::ElementType;
use enq_kit::kernel::{self, Ptr, ptr};

use super::{Scaling, with_type};
use crate::problem::{Dim, Dims, INPUT, OUTPUT, Problem};

const GROUP: usize = 256;
/// The most work-groups. They take the tiles in turn.
const GROUPS: usize = 1 << 23;
/// The elements that a work-item copies, so that it has several loads in flight.
const DEPTH: usize = 4;

/// A [`Dim`] in kernel code.
#[derive(Clone, Copy, KernelType, Pod, Zeroable)]
#[repr(C)]
struct Loop {
    len: u64,
    from: i64,
    to: i64,
}

impl From<Dim> for Loop {
    fn from(Dim { len, strides }: Dim) -> Self {
        Self { len: len as u64, from: strides[INPUT] as i64, to: strides[OUTPUT] as i64 }
    }
}

/// The innermost first. Those that `dims` lacks have the length 1.
fn loops<const N: usize>(mut dims: Dims) -> [Loop; N] {
    std::array::from_fn(|_| dims.pop().into())
}

/// A work-group copies tiles that have `1 << shift` elements along `first`, and the rest along `second`.
#[kernel(gpu_only, group_size = 256)]
fn fft_copy<T: ComplexField>(
    g: Group,
    input: Ptr<T>,
    y: Ptr<T>,
    scale: f64,
    inner: [Loop; 2],
    outer: [Loop; 6],
    tiles: [u64; 3],
    shift: u64,
) {
    let x = if ptr::is_null(input) { y } else { input };
    let ([first, second], [across, down, count]) = (inner, tiles);
    let (lane, rows) = (g.local_id(0) as u64, 256_u64 >> shift);
    for tile in (g.group_id(0) as u64..count).step_by(g.group_count(0)) {
        let i = ((tile % across) << shift) + (lane & ((1_u64 << shift) - 1));
        let j = tile / across % down * rows * DEPTH as u64 + (lane >> shift);
        let (mut from, mut to) = (i as i64 * first.from, i as i64 * first.to);
        let mut rest = tile / across / down;
        #[unroll]
        for axis in 0..6 {
            if rest > 0 {
                let own = outer[axis];
                let index = (rest % own.len) as i64;
                from += index * own.from;
                to += index * own.to;
                rest /= own.len;
            }
        }
        let mut values = [T::ZERO; DEPTH];
        #[unroll]
        for step in 0..DEPTH {
            let row = j + step as u64 * rows;
            if i < first.len && row < second.len {
                values[step] = x[from + row as i64 * second.from];
            }
        }
        #[unroll]
        for step in 0..DEPTH {
            let row = j + step as u64 * rows;
            if i < first.len && row < second.len {
                y[to + row as i64 * second.to] = values[step].scale(scale as T::Part);
            }
        }
    }
}

/// # Safety
/// - As for [`scale`](super::scale), with merged dimensions.
pub(super) unsafe fn launch(q: &Queue, scaling: Scaling<'_>) -> Result<()> {
    let Scaling { ty, mut dims, scale, input, output, overwrites } = scaling;
    let output = Overwritten::when(overwrites, output);
    let first = dims.pop();
    let step = |dim: &Dim| dim.strides[INPUT].unsigned_abs();
    // In a transposition the second axis of a tile is the input's innermost. The tile is then nearly
    // square, so that it uses whole sectors of memory on both sides.
    let crossed = (0..dims.len()).filter(|&index| (1..step(&first)).contains(&step(&dims[index])));
    let crossed = crossed.min_by_key(|&index| step(&dims[index]));
    crossed.inspect(|&index| dims[index..].rotate_left(1));
    let second = dims.pop();
    let widest = if crossed.is_some() { 16 } else { 32 };
    let widest = widest.max(GROUP / second.len.div_ceil(DEPTH).next_power_of_two());
    let width = first.len.next_power_of_two().min(widest);
    let (across, down) = (first.len.div_ceil(width), second.len.div_ceil(GROUP / width * DEPTH));
    let count = across * down * dims.positions();

    let loaded = with_type!(ty, T => kernel::load(q.device(), fft_copy::kernel::<T>()))?;
    let shape = (Value([first, second].map(Loop::from)), Value(loops::<6>(dims)));
    let tiling = (Value([across, down, count].map(|n| n as u64)), u64::from(width.ilog2()));
    // SAFETY: these are its parameters. It visits each position once, and the rest is the caller's promise.
    unsafe { loaded.launch(q, count.min(GROUPS), (input, output, scale, shape, tiling)) }
}

/// Replaces each of `count` elements with the mean of itself and the conjugate of its mirror image. The
/// two `mirrored` axes run backwards from 0 in that image. One work-item does both of a pair.
#[kernel(gpu_only, group_size = 256)]
fn fft_symmetrize<T: Float>(
    g: Group,
    x: Ptr<Complex<T>>,
    mirrored: [Loop; 2],
    others: [Loop; 8],
    count: u64,
) {
    for position in (g.global_id(0) as u64..count).step_by(g.global_size(0)) {
        let (mut rest, mut at, mut image) = (position, 0_i64, 0_i64);
        #[unroll]
        for axis in 0..2 {
            let own = mirrored[axis];
            let index = rest % own.len;
            at += index as i64 * own.from;
            image += if index == 0 { 0 } else { (own.len - index) as i64 * own.from };
            rest /= own.len;
        }
        let mut base = 0_i64;
        #[unroll]
        for axis in 0..8 {
            if rest > 0 {
                let own = others[axis];
                base += (rest % own.len) as i64 * own.from;
                rest /= own.len;
            }
        }
        if at == image {
            x[base + at] = Complex::new(x[base + at].re, T::ZERO);
        } else if at < image {
            let mean = x[base + at].scale(0.5 as T) + x[base + image].conj().scale(0.5 as T);
            x[base + at] = mean;
            x[base + image] = mean.conj();
        }
    }
}

/// Drops the part of a real inverse's input that no real signal has. The vendors' results are undefined
/// if there is one. It can only lie in the first frequency of the last axis, and in the highest of an
/// even length, whose mirror images are in the same plane.
///
/// # Safety
/// - The queue's device is a GPU, and `x` holds the input of `problem`, whose positions are distinct.
pub(crate) unsafe fn symmetrize(
    q: &Queue,
    problem: &Problem,
    x: ErasedSpan<'_, u8, Write>,
) -> Result<()> {
    let (mut mirrored, mut others) = (problem.axes, problem.batch);
    let Dim { len, strides } = mirrored.pop();
    others.extend([Dim { len: 2 - len % 2, strides: strides.map(|by| by * (len / 2) as isize) }]);
    let count = mirrored.positions() * others.positions();
    let kernel = match problem.element_type(INPUT) {
        ElementType::C32 => fft_symmetrize::kernel::<f32>(),
        _ => fft_symmetrize::kernel::<f64>(),
    };
    let args = (x, Value(loops::<2>(mirrored)), Value(loops::<8>(others)), count as u64);
    // SAFETY: these are its parameters, and each pair of elements is one work-item's.
    unsafe { kernel::load(q.device(), kernel)?.launch(q, count.div_ceil(GROUP).min(GROUPS), args) }
}

#[cfg(test)]
mod tests {
    use std::ffi::CString;

    use super::*;

    /// The checks run these kernels on NVIDIA's GPUs, but on none of AMD's.
    #[test]
    fn hiprtc_compiles_the_kernels() {
        if !enq_fake::stand_in::finds_rocm() {
            return;
        }
        for kernel in [fft_copy::kernel::<Complex<f32>>(), fft_symmetrize::kernel::<f64>()] {
            let source = CString::new(kernel::source(kernel).unwrap().text).unwrap();
            enq_hip::compiler::compile(&source, &[], "gfx942").unwrap();
        }
    }
}
