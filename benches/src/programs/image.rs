//! A photograph's pipeline on three planes of 3840 × 2160 f32: its luminance, a separable blur of that, an
//! unsharp mask and a tone curve. Each temporary is a new buffer, and each frame is the next one's input.

use anyhow::Result;
use enq::prelude::*;

use super::{Program, pattern};

const FRAMES: u32 = 20;
const WIDTH: usize = 3840;
const HEIGHT: usize = 2160;
const PIXELS: usize = WIDTH * HEIGHT;
const SHARPNESS: f32 = 0.1;

#[kernel]
fn luminance(red: &f32, green: &f32, blue: &f32, gray: &mut f32) {
    *gray = 0.299 * *red + 0.587 * *green + 0.114 * *blue;
}

/// The binomial mean of five pixels of `image`, `stride` apart. The middle one is `own`, at `place` on
/// an axis of `len`. The edge repeats.
#[device_fn]
fn blurred(image: &[f32], own: u32, place: u32, len: u32, stride: u32) -> f32 {
    let (before, after) = (place, len - 1 - place);
    let near = image[own - before.min(1) * stride] + image[own + after.min(1) * stride];
    let far = image[own - before.min(2) * stride] + image[own + after.min(2) * stride];
    (6.0 * image[own] + 4.0 * near + far) * 0.0625
}

#[kernel]
fn blur_rows(item: Item, width: u32, image: &[f32], to: &mut f32) {
    *to = blurred(image, item.global_index() as u32, item.global_id(0) as u32, width, 1);
}

#[kernel]
fn blur_columns(item: Item, width: u32, height: u32, image: &[f32], to: &mut f32) {
    *to = blurred(image, item.global_index() as u32, item.global_id(1) as u32, height, width);
}

#[kernel]
fn sharpen(amount: f32, gray: &f32, soft: &f32, plane: &mut f32) {
    *plane += amount * (*gray - *soft);
}

#[kernel]
fn tone(plane: &mut f32) {
    let light = plane.clamp(0.0, 1.0);
    *plane = light * (1.1 - 0.2 * light);
}

pub(super) struct Pipeline {
    start: Buffer<f32>,
    planes: [Buffer<f32>; 3],
}

impl Pipeline {
    pub(super) fn new(q: &Queue) -> Result<Self> {
        let start = q.upload(&Vec::from_iter(pattern(3 * PIXELS).into_iter().map(|x| x + 0.5)))?;
        Ok(Self { start, planes: [q.zeros(PIXELS)?, q.zeros(PIXELS)?, q.zeros(PIXELS)?] })
    }

    fn frame(&mut self, q: &Queue) -> enq::Result<()> {
        let (mut gray, mut half_soft, mut soft) =
            (q.zeros(PIXELS)?, q.zeros(PIXELS)?, q.zeros(PIXELS)?);
        let ([red, green, blue], width, height) = (&self.planes, WIDTH as u32, HEIGHT as u32);
        q.launch(PIXELS, luminance(red, green, blue, &mut gray))?;
        q.launch([WIDTH, HEIGHT], blur_rows(width, &gray, &mut half_soft))?;
        q.launch([WIDTH, HEIGHT], blur_columns(width, height, &half_soft, &mut soft))?;
        self.planes.iter_mut().try_for_each(|plane| {
            q.launch(PIXELS, sharpen(SHARPNESS, &gray, &soft, plane))?;
            q.launch(PIXELS, tone(plane))
        })
    }
}

impl Program for Pipeline {
    fn reset(&mut self, q: &Queue) -> Result<()> {
        for (number, plane) in self.planes.iter_mut().enumerate() {
            q.copy(&self.start.slice(number * PIXELS..(number + 1) * PIXELS)?, plane)?;
        }
        Ok(())
    }

    fn run(&mut self, q: &Queue) -> Result<u32> {
        (0..FRAMES).try_for_each(|_| q.batch(|q| Ok(self.frame(q)?)))?;
        Ok(FRAMES)
    }

    fn output(&self, q: &Queue) -> Result<Vec<f64>> {
        let mut pixels = Vec::new();
        for plane in &self.planes {
            pixels.extend(q.download(plane)?.wait()?.into_iter().map(f64::from));
        }
        Ok(pixels)
    }
}
