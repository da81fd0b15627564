//! What a vendor's library may do with a plan's description, for the fake driver. It lets the trials
//! reach the choice of layouts, and the kernels, on a machine with no GPU.

use enq_core::{Args, BoxError, Queue, Result};
use enq_kit::Vendor;
use num_complex::Complex64;

use super::reference::{halved, indices, transform};
use crate::problem::{Call, INPUT, Kind, OUTPUT, Precision, Side};
use crate::vendor::layout::{Description, Executions};
use crate::vendor::{Operands, submit_with};

/// Runs `call` on the fake driver, with the layouts of the vendor that it imitates.
pub(super) fn submit(q: &Queue, call: Option<Call<'_>>) -> Result<()> {
    assert!(super::is_fake(q));
    // Of the fake devices, the one that imitates NVIDIA's has tensor cores.
    let vendor = if q.device().info().tensor_cores { Vendor::Nvidia } else { Vendor::Amd };
    call.map_or(Ok(()), |call| submit_with(q, vendor, call, execute))
}

/// # Safety
/// - As for [`Execute`](crate::vendor::Execute), and the device is the fake, whose memory is the host's.
unsafe fn execute(
    q: &Queue,
    _: &'static str,
    Executions { description, repeats, sign }: Executions,
    operands: Operands<'_>,
) -> Result<()> {
    q.wait()?;
    let (kept, spent, output) = operands.raw();
    let Description { kind, precision, rank, lens, batch, sides, .. } = description;
    let kind = if kind == Kind::Forward && sign > 0 { Kind::Inverse } else { kind };
    let input = kept.map(|x| x.as_ptr().cast_mut()).or(spent.map(|x| x.as_mut_ptr()));
    let starts = [input.unwrap_or(output.as_mut_ptr()), output.as_mut_ptr()];
    let shape = [batch].into_iter().chain(lens).take(1 + rank as usize);
    let (shape, axes) =
        (Vec::from_iter(shape.map(|len| len as usize)), Vec::from_iter(1..=rank as usize));
    let bytes = if precision == Precision::Double { 8 } else { 4 };

    for repeat in 0..repeats.len as isize {
        // The addresses of the parts of each element of a side.
        let elements = |side: Side| {
            let (own, parts) = (sides[side], if kind.is_real_on(side) { 1 } else { 2 });
            let shape =
                if kind.is_real() && parts == 2 { halved(&shape, &axes) } else { shape.clone() };
            let start = starts[side].wrapping_offset(repeat * repeats.strides[side]);
            let element = |index: Vec<usize>| {
                let within =
                    index[1..].iter().zip(own.lens).fold(0, |at, (&i, len)| at * len + i as i64);
                let place = (index[0] as i64 * own.distance + within * own.stride) as usize;
                Vec::from_iter(
                    (0..parts).map(|part| start.wrapping_add((place * parts + part) * bytes)),
                )
            };
            Vec::from_iter(indices(&shape).map(element))
        };
        // SAFETY: the caller's promise, and the queue is idle.
        let read = |at: &*mut u8| unsafe {
            if bytes == 8 { *at.cast::<f64>() } else { f64::from(*at.cast::<f32>()) }
        };
        // SAFETY: the same.
        let write = |at: *mut u8, value: f64| unsafe {
            if bytes == 8 { *at.cast::<f64>() = value } else { *at.cast::<f32>() = value as f32 }
        };
        let value =
            |parts: &Vec<_>| Complex64::new(read(&parts[0]), parts.get(1).map_or(0.0, read));
        let result =
            transform(kind, &shape, &axes, &Vec::from_iter(elements(INPUT).iter().map(value)));
        if kind == Kind::RealInverse {
            if result.iter().any(|value| value.im.abs() > 1e-9) {
                return Err(
                    BoxError::from("the library was given no real signal's spectrum").into()
                );
            }
            elements(INPUT).into_iter().flatten().for_each(|at| write(at, f64::NAN));
        }
        for (parts, value) in elements(OUTPUT).into_iter().zip(result) {
            parts.into_iter().zip([value.re, value.im]).for_each(|(at, part)| write(at, part));
        }
    }
    Ok(())
}
