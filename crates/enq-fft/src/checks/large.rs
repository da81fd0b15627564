//! Sizes for which a direct DFT is too slow. The input is a sum of waves, whose transform is known.

use std::f64::consts::TAU;

use enq_conformance::operators::{Checked, all, ensure, sized, with_huge};
use enq_conformance::{Target, is_large, skip};
use enq_core::prelude::*;
use num_complex::Complex32;

use super::queue;
use super::reference::halved;
use crate::{Fft, Norm, Tensor, TensorLayout, TensorMut};

/// They reach all cores, wide tiles, a large prime, a line that the CPU splits, and on a GPU a loop of executions.
pub(super) fn waves(target: &Target) -> Checked {
    let q = queue(target)?;
    let (batch, prime) = sized(target, (35, 4099), (257, 100_003));
    let shapes: [(&[usize], &[usize]); 5] = [
        (&[prime], &[0]),
        (&[5, 1024, batch], &[1]),
        (&[batch, 40, 50], &[0, 1, 2]),
        (&[batch, 40, 27], &[2, 0]),
        (&[1025 * batch * 4, 2], &[0]),
    ];
    all(shapes.map(|(shape, axes)| {
        wave(&q, shape, axes)
            .map_err(|error| format!("{error}, along {axes:?} of {shape:?}").into())
    }))
}

/// Transforms a cosine that has another amplitude in each item of the batch, as real and as complex numbers.
fn wave(q: &Queue, shape: &[usize], axes: &[usize]) -> Checked {
    let frequency = |axis: usize| shape[axis] / 3;
    // The phase in turns, the amplitude, and whether the index is the wave's frequency or its mirror image.
    let at = |own: &[usize], mut rest: usize| {
        let (mut phase, mut amplitude, mut peaks) = (0.0, 1.0, [true; 2]);
        for (axis, &len) in own.iter().enumerate().rev() {
            let (index, whole) = (rest % len, shape[axis]);
            if axes.contains(&axis) {
                phase += (index * frequency(axis) % whole) as f64 / whole as f64;
                peaks[0] &= index == frequency(axis);
                peaks[1] &= index == whole - frequency(axis);
            } else {
                amplitude += index as f64 / len as f64;
            }
            rest /= len;
        }
        (phase, amplitude, peaks)
    };
    let (whole, half) =
        (TensorLayout::row_major(shape)?, TensorLayout::row_major(&halved(shape, axes))?);
    let cosine = |place| {
        let (phase, amplitude, _) = at(shape, place);
        (2.0 * amplitude * (TAU * phase + 1.0).cos()) as f32
    };
    let signal = Vec::from_iter((0..whole.len()).map(cosine));
    let is_spectrum = |got: &Buffer<Complex32>, own: &TensorLayout| -> Checked {
        for (place, got) in q.download(got)?.wait()?.into_iter().enumerate() {
            let want = match at(own.dims(), place) {
                (_, amplitude, [true, _]) => Complex32::from_polar(amplitude as f32, 1.0),
                (_, amplitude, [_, true]) => Complex32::from_polar(amplitude as f32, -1.0),
                _ => Complex32::ZERO,
            };
            ensure!((got - want).l1_norm() < 1e-4, "frequency {place} is {got}, not {want}");
        }
        Ok(())
    };

    let fft = Fft::along(axes).norm(Norm::Forward);
    let mut complex = q.upload(&Vec::from_iter(signal.iter().map(Complex32::from)))?;
    fft.forward_in_place(q, &mut TensorMut::new(&mut complex, &whole)?)?;
    is_spectrum(&complex, &whole)?;
    let mut again = q.zeros::<Complex32>(whole.len())?;
    fft.inverse(q, &Tensor::new(&complex, &whole)?, &mut TensorMut::new(&mut again, &whole)?)?;
    let again = q.download(&again)?.wait()?;
    let is_signal = again.iter().zip(&signal).all(|(got, want)| (got - want).l1_norm() < 1e-3);
    ensure!(is_signal, "the complex inverse did not return");
    let (x, mut spectrum, mut back) =
        (q.upload(&signal)?, q.zeros(half.len())?, q.zeros(whole.len())?);
    fft.forward_real(q, &Tensor::new(&x, &whole)?, &mut TensorMut::new(&mut spectrum, &half)?)?;
    fft.inverse_real(q, &Tensor::new(&spectrum, &half)?, &mut TensorMut::new(&mut back, &whole)?)?;
    is_spectrum(&spectrum, &half)?;
    let back = q.download(&back)?.wait()?;
    ensure!(
        back.iter().zip(signal).all(|(got, want)| (got - want).abs() < 1e-3),
        "it did not return"
    );
    Ok(())
}

/// A batch of more than 2³¹ complex numbers, whose first and last lines are impulses.
pub(super) fn past_32_bits(target: &Target) -> Checked {
    const LEN: usize = 64;
    const LINES: usize = (1 << 25) + 3;
    queue(target)?;
    if target.device().has_host_memory() && !is_large()? {
        return Err(skip("it writes 16 GiB of the host's memory, so it needs ENQ_CHECK_LARGE=1"));
    }
    let case = |q: &Queue, x: &mut Buffer<f32>| -> Checked {
        q.fill(x, 0.0)?;
        let mut x = x.cast_mut::<Complex32>()?;
        let lines = [(0, 1.0), (LINES - 2, 0.0), (LINES - 1, 3.0)];
        for (line, height) in lines {
            q.write(
                &mut x.slice_mut(line * LEN..=line * LEN)?,
                &[Complex32::from(height * LEN as f32)],
            )?;
        }
        let layout = TensorLayout::row_major(&[LINES, LEN])?;
        Fft::last(1).inverse_in_place(q, &mut TensorMut::new(&mut x, &layout)?)?;
        for (line, height) in lines {
            let got = q.download(&x.slice(line * LEN..(line + 1) * LEN)?)?.wait()?;
            ensure!(got.iter().all(|got| (got - height).norm() < 1e-5), "line {line} is {got:?}");
        }
        Ok(())
    };
    // SAFETY: the case fills the buffer first.
    unsafe { with_huge(target, 2 * LEN * LINES, case) }
}
