//! Batch normalization of a large tensor: beside a copy on a GPU, and beside oneDNN on the CPU.

use anyhow::{Context, Result, bail};
use enq::Queue;
use enq::eltwise::Provider;

use super::{Bench, COPY, MICROS, Row};
use crate::contender::Site;
use crate::dnn::{Job, Problem, Script, Tally};
use crate::harness::{Contender, Contest};
use crate::raw::{Array, Stream};
use crate::{check, random};

const CALLS: u32 = 10;
/// Each with its benchdnn options, and its passes over the tensor.
const PASSES: [(&str, &str, usize); 2] =
    [("inference", "--dir=FWD_I --flags=GCH", 2), ("training", "--dir=FWD_D --flags=CH", 3)];
const LAYOUTS: [&str; 3] = ["nchw", "nhwc", "nChw16c"];

pub(super) fn rows() -> Vec<Row> {
    let mut rows = Vec::new();
    for (pass, options, passes) in PASSES {
        let against = if passes == 2 { COPY } else { "a device copy of three passes' bytes" };
        // A layer of ResNet-50, of 392 MiB in either type.
        for (dt, batch) in [("f32", 128), ("f16", 256)] {
            rows.extend(LAYOUTS.map(|tag| {
                let words =
                    format!("--bnorm {options} --dt={dt} --tag={tag} mb{batch}ic256ih56eps1e-5");
                let name = format!("bnorm/{pass}/{dt}-{tag}");
                Row::cuda(&name, MICROS, against, move |bench| against_copy(bench, &words, passes))
            }));
        }
    }
    rows
}

fn problem(words: &str) -> Result<Problem> {
    Ok(Script::parse(words.split(' '))?.problems.pop().context("there is no problem")?.0)
}

fn against_copy(bench: &Bench, words: &str, passes: usize) -> Result<Contest> {
    let (problem, stream) = (problem(words)?, bench.stream()?);
    let bytes = problem.sizes.iter().product::<usize>() * problem.dt.size();
    // The copy reads half of the bytes, and writes half.
    let values = random::u32s("copied", passes * bytes / 2 / size_of::<u32>());
    let copy = Copier { from: stream.upload(&values)?, to: stream.allocate(values.len())?, stream };
    let copied = move |got: &Vec<u32>| check::equal(got, &values);
    Ok(Contest::unlike(CALLS, (Enq::new(bench.queue()?, &problem)?, agrees), (copy, copied)))
}

/// A problem as `enq-bench dnn` runs it, and checks it.
struct Enq {
    job: Box<dyn Job>,
    q: Queue,
}

impl Enq {
    fn new(q: Queue, problem: &Problem) -> Result<Self> {
        let storage = problem.storage_on(q.device()).context("the device has too little memory")?;
        Ok(Self { job: problem.job(&q, &storage, Provider::Enq)?, q })
    }
}

impl Contender for Enq {
    type Output = Tally;

    fn reset(&mut self) -> Result<()> {
        Ok(self.job.spoil(&self.q).and_then(|()| self.q.wait())?)
    }

    fn call(&mut self) -> Result<()> {
        Ok(self.job.call(&self.q)?)
    }

    fn wait(&mut self) -> Result<()> {
        Ok(self.q.wait()?)
    }

    fn output(&mut self) -> Result<Tally> {
        self.job.check(&self.q)
    }
}

fn agrees(tally: &Tally) -> Result<()> {
    tally.first.iter().try_for_each(|error| bail!("{error}"))
}

struct Copier {
    from: Array<u32>,
    to: Array<u32>,
    stream: Stream,
}

impl Contender for Copier {
    type Output = Vec<u32>;

    fn reset(&mut self) -> Result<()> {
        self.stream.clear(&mut self.to).and_then(|()| self.stream.wait())
    }

    fn call(&mut self) -> Result<()> {
        self.stream.copy(&self.from, &mut self.to)
    }

    fn wait(&mut self) -> Result<()> {
        self.stream.wait()
    }

    fn output(&mut self) -> Result<Vec<u32>> {
        self.stream.download(&self.to)
    }
}
