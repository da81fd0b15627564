//! The rows of `enq::fft`. The transforms are forward, out of place and in `f32`.

mod spectral_step;

use std::f64::consts::TAU;
use std::rc::Rc;

use anyhow::{Result, ensure};
use enq::Queue;
use enq::fft::{Complex, Fft, Tensor, TensorLayout, TensorMut};
use enq::prelude::*;
use enq_programs::bench::{MICROS, MILLIS};

use super::{Bench, Row};
use crate::contender::{Output, Runtime, on_array};
use crate::harness::{Contender, Contest};
use crate::random;
use crate::raw::{cufft, scipy};

pub(super) const SOURCE: &str = include_str!("baselines.cu");

#[derive(Clone, Copy)]
struct Problem {
    shape: &'static [usize],
    /// The last dimensions, which are transformed.
    rank: usize,
    is_real: bool,
}

pub(super) fn rows() -> Vec<Row> {
    let problem = |shape, rank, is_real| Problem { shape, rank, is_real };
    let on_gpu = [
        ("fft/1d-batch", problem(&[8192, 1024], 1, false)),
        ("fft/3d-256", problem(&[256; 3], 3, false)),
        ("fft/real-2d", problem(&[4096; 2], 2, true)),
    ];
    let on_cpu = [
        ("cpu/fft-1d-batch", problem(&[2048, 1024], 1, false)),
        ("cpu/fft-3d-128", problem(&[128; 3], 3, false)),
        ("cpu/fft-real-2d", problem(&[2048; 2], 2, true)),
    ];
    let on_gpu =
        on_gpu.map(|(name, own)| Row::cuda(name, MICROS, "cuFFT", move |bench| own.on_gpu(bench)));
    let on_cpu = on_cpu.map(|(name, own)| {
        Row::new(name, MILLIS, "scipy.fft on as many cores", move |bench| own.on_cpu(bench))
            .unless(scipy::lacks)
    });
    on_gpu.into_iter().chain(spectral_step::rows()).chain(on_cpu).collect()
}

impl Problem {
    fn on_gpu(self, bench: &Bench) -> Result<Contest> {
        let (x, spoiled, check) = self.data();
        let (stream, (batch, lens)) =
            (bench.stream()?, self.shape.split_at(self.shape.len() - self.rank));
        let plan = cufft::Plan::new(&stream, lens, batch.iter().product(), self.is_real)?;
        let on_stream = stream.upload(&x)?;
        // SAFETY: both arrays are of this stream, and have the plan's sizes.
        let raw = on_array(&stream, &spoiled, move |_, y| unsafe {
            plan.run(&on_stream, y, cufft::FORWARD)
        })?;
        Ok(Contest::new(40, self.enq(&bench.queue()?, &x, &spoiled)?, raw, check))
    }

    fn on_cpu(self, bench: &Bench) -> Result<Contest> {
        let (x, spoiled, check) = self.data();
        let (function, ty) = if self.is_real { ("rfftn", "f4") } else { ("fftn", "c8") };
        let shape = Vec::from_iter(self.shape.iter().map(usize::to_string)).join("x");
        let peer = scipy::Peer::start(&[function, ty, &shape, &self.rank.to_string()], &x)?;
        Ok(Contest::new(4, self.enq(&bench.cpu_queue()?, &x, &spoiled)?, peer, check))
    }

    fn enq(
        self,
        q: &Queue,
        x: &[f32],
        spoiled: &Rc<[f32]>,
    ) -> Result<impl Contender<Output = Output<f32>> + use<>> {
        let (x, fft) = (q.upload(x)?, Fft::last(self.rank));
        let (from, to) =
            (TensorLayout::row_major(self.shape)?, TensorLayout::row_major(&self.spectrum())?);
        on_array(q, spoiled, move |q, y| {
            let y = &mut TensorMut::<Complex<f32>>::from_view(y.cast_mut()?, &to)?;
            match self.is_real {
                true => Ok(fft.forward_real(q, &Tensor::new(&x, &from)?, y)?),
                false => Ok(fft.forward(q, &Tensor::from_view(x.cast()?, &from)?, y)?),
            }
        })
    }

    fn spectrum(self) -> Vec<usize> {
        let mut shape = self.shape.to_vec();
        shape.last_mut().into_iter().filter(|_| self.is_real).for_each(|len| *len = *len / 2 + 1);
        shape
    }

    /// The input, an output of NaNs, and the check. The input is an outer product of random vectors, so
    /// its transform is the outer product of their direct DFTs.
    #[allow(clippy::type_complexity, reason = "an alias cannot name the closure")]
    fn data(self) -> (Vec<f32>, Rc<[f32]>, impl Fn(&Output<f32>) -> Result<()> + use<>) {
        let (mut input, mut output) = (vec![Complex::<f64>::ONE], vec![Complex::<f64>::ONE]);
        let outer = |product: &[Complex<f64>], factor: &[Complex<f64>]| {
            Vec::from_iter(product.iter().flat_map(|a| factor.iter().map(move |b| a * b)))
        };
        for (axis, (&len, kept)) in self.shape.iter().zip(self.spectrum()).enumerate() {
            let parts = random::f64s(&format!("axis {axis}"), 2 * len);
            let number =
                |parts: &[f64]| Complex::new(parts[0], if self.is_real { 0.0 } else { parts[1] });
            let factor = Vec::from_iter(parts.chunks(2).map(number));
            let is_transformed = axis + self.rank >= self.shape.len();
            input = outer(&input, &factor);
            output =
                outer(&output, &if is_transformed { dft(&factor, -1.0) } else { factor }[..kept]);
        }
        let parts = if self.is_real { 1 } else { 2 };
        let x =
            input.iter().flat_map(|x| [x.re as f32, x.im as f32].into_iter().take(parts)).collect();
        (x, vec![f32::NAN; 2 * output.len()].into(), move |got: &Output<f32>| {
            close(&got.array, &output, 1e-5)
        })
    }
}

fn dft(x: &[Complex<f64>], sign: f64) -> Vec<Complex<f64>> {
    let len = x.len();
    let roots = Vec::from_iter((0..len).map(|k| Complex::cis(sign * TAU * k as f64 / len as f64)));
    (0..len).map(|k| (0..len).map(|j| x[j] * roots[j * k % len]).sum()).collect()
}

fn close(got: &[f32], want: &[Complex<f64>], tolerance: f64) -> Result<()> {
    ensure!(got.len() == 2 * want.len(), "there are {} numbers, not {}", got.len(), 2 * want.len());
    crate::check::close(got, enq::bytemuck::cast_slice(want), tolerance)
}
