//! Whole programs, written as one would first write them. `peers.py` has the same ones for JAX and
//! PyTorch, and runs these through `enq-bench program`, so that all sides take turns.

mod adamw;
mod image;
pub(crate) mod shallow_water;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, bail};
use clap::{Args, ValueEnum};
use enq::Queue;
use enq_programs::Options;
use serde_json::json;

use self::shallow_water::{LARGE, SMALL, Solve};

/// Only every so manyth number of an output is printed. It is a prime, so that they come from all columns.
const SAMPLE_STRIDE: usize = 101;

trait Program {
    /// Restores the inputs.
    fn reset(&mut self, q: &Queue) -> Result<()>;

    /// Submits all of it, and returns the number of its steps.
    fn run(&mut self, q: &Queue) -> Result<u32>;

    fn output(&self, q: &Queue) -> Result<Vec<f64>>;
}

#[derive(Clone, Copy, ValueEnum)]
enum Name {
    ShallowWaterSmall,
    ShallowWaterLarge,
    Adamw,
    Image,
}

/// Run a whole program for peers.py. A line `run` of the input gets its seconds a step, and a line
/// `output` a sample of its results
#[derive(Args)]
pub(crate) struct Serve {
    name: Name,
    #[command(flatten)]
    options: Options,
}

impl Serve {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let q = &self.options.queue()?;
        let mut program: Box<dyn Program> = match self.name {
            Name::ShallowWaterSmall => Box::new(Solve::new(q, SMALL, 150.0)?),
            Name::ShallowWaterLarge => Box::new(Solve::new(q, LARGE, 2.0)?),
            Name::Adamw => Box::new(adamw::AdamW::new(q)?),
            Name::Image => Box::new(image::Pipeline::new(q)?),
        };
        for line in std::io::stdin().lines() {
            let answer = match line?.as_str() {
                "run" => json!(seconds_a_step(q, &mut *program)?),
                "output" => program.output(q)?.into_iter().step_by(SAMPLE_STRIDE).collect(),
                other => bail!("the input has the line {other:?}, and not `run` or `output`"),
            };
            println!("{answer}");
        }
        eprintln!("{}", q.batch_report());
        Ok(ExitCode::SUCCESS)
    }
}

fn seconds_a_step(q: &Queue, program: &mut dyn Program) -> Result<f64> {
    program.reset(q)?;
    q.wait_for_compilation()?;
    q.wait()?;
    let start = Instant::now();
    let steps = program.run(q)?;
    q.wait()?;
    Ok(start.elapsed().as_secs_f64() / f64::from(steps))
}

/// Scattered numbers between -0.5 and 0.5, which `peers.py` can compute too.
fn pattern(len: usize) -> Vec<f32> {
    (0..len).map(|i| (i * 7919 % 1021) as f32 / 1024.0 - 0.5).collect()
}
