//! The eltwise problems of oneDNN's GPU list that it gives to cuDNN: enq's kernels, beside cuDNN as
//! the fastest possible host task.

use std::ops::Range;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};
use cudarc::driver::sys::CUdeviceptr;
use enq::eltwise::{Eltwise, TensorLayout, TensorMut};
use enq::prelude::*;

use super::{Bench, MICROS, Row};
use crate::contender::Site;
use crate::dnn::{Dt, Function, Operation, Problem, Reference, Script, submit, with_type};
use crate::harness::{Contender, Contest};
use crate::raw::cudnn::Activation;
use crate::raw::{Array, Stream, call};

const CALLS: u32 = 200;
/// Each array repeats this many random values. A check reads as many at each end.
const PERIOD: usize = 4096;
/// The three arrays of a side.
const ARGUMENT: usize = 0;
const GRADIENT: usize = 1;
const OUTPUT: usize = 2;

pub(super) fn rows() -> Vec<Row> {
    vec![Row::cuda("eltwise/benchdnn", MICROS, "cuDNN and a stream sync", set_up)]
}

fn set_up(bench: &Bench) -> Result<Contest> {
    let script = Script::parse(["--eltwise", "--batch=test_eltwise_gpu"])?;
    let problems = script.problems.into_iter().map(|(problem, _)| problem);
    let mut cases: Vec<_> =
        problems.filter(Problem::goes_to_cudnn).map(Case::new).collect::<Result<_>>()?;
    cases.sort_by_key(|case| case.problem.dt as u8);
    let bytes = cases.iter().map(Case::bytes).max().context("cuDNN takes none of the problems")?;

    let (q, stream, cases) = (bench.queue()?, bench.stream()?, Rc::<[_]>::from(cases));
    let enq = Enq { arrays: [q.zeros(bytes)?, q.zeros(bytes)?, q.zeros(bytes)?], q };
    let arrays = [stream.allocate(bytes)?, stream.allocate(bytes)?, stream.allocate(bytes)?];
    let raw = Raw { activation: Activation::new(&stream)?, arrays, stream };
    let (enq, raw) = (Turns::new(enq, &cases), Turns::new(raw, &cases));
    Ok(Contest::new(CALLS, enq, raw, Sample::check).over_problems(cases.len()))
}

#[derive(Clone)]
struct Case {
    problem: Problem,
    function: Function,
    op: Eltwise<'static>,
    layout: TensorLayout,
    reference: Reference,
}

impl Case {
    fn new(problem: Problem) -> Result<Self> {
        let Operation::Eltwise(function) = problem.operation else {
            return Err(anyhow!("{problem} is no eltwise"));
        };
        let (op, layout) = (Eltwise::new(function.in_enq()?), problem.tag.layout(&problem.sizes)?);
        Ok(Self { function, op, layout, reference: Reference::new(&problem, function), problem })
    }

    fn bytes(&self) -> usize {
        self.layout.len() * self.problem.dt.size()
    }

    /// One period of an array, at the start of a round.
    fn values(&self, array: usize) -> Vec<u8> {
        let (dt, mut bytes) = (self.problem.dt, vec![0; PERIOD * self.problem.dt.size()]);
        for (place, element) in bytes.chunks_mut(dt.size()).enumerate() {
            let value = match array {
                OUTPUT if !self.problem.inplace => 99.0,
                GRADIENT => self.reference.gradient(place),
                _ => argument(dt, place),
            };
            dt.encode(value, element);
        }
        bytes
    }
}

/// Between -4 and 4, and the same for every function.
fn argument(dt: Dt, place: usize) -> f64 {
    dt.round(4.0 * crate::dnn::uniform(0, place % PERIOD))
}

/// What the two sides do in their own ways. Ranges are in bytes.
trait Side {
    fn write(&mut self, array: usize, bytes: &[u8]) -> Result<()>;
    /// Copies the start of the array to `to`, which lies behind it.
    fn repeat(&mut self, array: usize, to: Range<usize>) -> Result<()>;
    fn read(&self, range: Range<usize>) -> Result<Vec<u8>>;
    fn prepare(&mut self, _case: &Case) -> Result<()> {
        Ok(())
    }
    fn call(&mut self, case: &Case) -> Result<()>;
    fn wait(&self) -> Result<()>;
}

/// A side that takes the next case at each reset.
struct Turns<S> {
    side: S,
    cases: Rc<[Case]>,
    taken: usize,
    /// Of the warm-up call: in place, later calls have other inputs.
    sample: Option<Sample>,
}

impl<S: Side> Turns<S> {
    fn new(side: S, cases: &Rc<[Case]>) -> Self {
        Self { side, cases: cases.clone(), taken: 0, sample: None }
    }

    fn fill(side: &mut S, case: &Case, array: usize, bytes: usize) -> Result<()> {
        let values = case.values(array);
        let mut filled = values.len().min(bytes);
        side.write(array, &values[..filled])?;
        while filled < bytes {
            side.repeat(array, filled..bytes.min(2 * filled))?;
            filled *= 2;
        }
        Ok(())
    }
}

impl<S: Side> Contender for Turns<S> {
    type Output = Sample;

    fn reset(&mut self) -> Result<()> {
        let (side, (done, left)) = (&mut self.side, self.cases.split_at(self.taken));
        let (case, dt) = (&left[0], left[0].problem.dt);
        self.taken += 1;
        if done.last().is_none_or(|last| last.problem.dt != dt) {
            let alike = left.iter().filter(|later| later.problem.dt == dt);
            let bytes = alike.map(Case::bytes).max().unwrap_or(0);
            Self::fill(side, case, ARGUMENT, bytes)?;
            Self::fill(side, case, GRADIENT, bytes)?;
        }
        Self::fill(side, case, OUTPUT, case.bytes())?;
        side.prepare(case)
            .and_then(|()| side.call(case))
            .with_context(|| case.problem.to_string())?;
        let (len, mut ends) = (case.layout.len(), Vec::new());
        for places in [0..len.min(PERIOD), len.saturating_sub(PERIOD).max(PERIOD).min(len)..len] {
            ends.push((places.start, side.read(places.start * dt.size()..places.end * dt.size())?));
        }
        self.sample = Some(Sample { case: case.clone(), ends });
        side.wait()
    }

    fn call(&mut self) -> Result<()> {
        self.side.call(&self.cases[self.taken - 1])
    }

    fn wait(&mut self) -> Result<()> {
        self.side.wait()
    }

    fn output(&mut self) -> Result<Sample> {
        self.sample.take().context("no case has run")
    }
}

/// Both ends of an output, each with its first place.
struct Sample {
    case: Case,
    ends: Vec<(usize, Vec<u8>)>,
}

impl Sample {
    fn check(&self) -> Result<()> {
        let Case { problem, reference, .. } = &self.case;
        for (first, bytes) in &self.ends {
            for (place, got) in (*first..).zip(bytes.chunks(problem.dt.size())) {
                let (s, dy) = (argument(problem.dt, place), reference.gradient(place % PERIOD));
                let got = problem.dt.decode(got);
                let judged = reference.judge(s, dy, &Default::default(), got);
                judged
                    .map_err(|want| anyhow!("{problem}: element {place} is {got}, not {want}"))?;
            }
        }
        Ok(())
    }
}

struct Enq {
    q: Queue,
    arrays: [Buffer<u8>; 3],
}

impl Side for Enq {
    fn write(&mut self, array: usize, bytes: &[u8]) -> Result<()> {
        Ok(self.q.write(&mut self.arrays[array].slice_mut(..bytes.len())?, bytes)?)
    }

    fn repeat(&mut self, array: usize, to: Range<usize>) -> Result<()> {
        let (start, rest) = self.arrays[array].split_at_mut(to.start)?;
        Ok(self.q.copy(&start.slice(..to.len())?, &mut rest.into_slice(..to.len())?)?)
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<u8>> {
        Ok(self.q.download(&self.arrays[OUTPUT].slice(range)?)?.wait()?)
    }

    fn call(&mut self, case: &Case) -> Result<()> {
        let ([x, dy, out], Problem { dt, dir, inplace, .. }) = (&mut self.arrays, &case.problem);
        let (bytes, backward) = (case.bytes(), dir.is_backward());
        with_type!(*dt, T => {
            let (x, dy) = (x.slice(..bytes)?.into_cast::<T>()?, dy.slice(..bytes)?.into_cast()?);
            let out = &mut TensorMut::from_view(out.slice_mut(..bytes)?.into_cast()?, &case.layout)?;
            Ok(submit(&self.q, case.op, backward, [(!inplace).then_some(x), backward.then_some(dy)], out)?)
        })
    }

    fn wait(&self) -> Result<()> {
        Ok(self.q.wait()?)
    }
}

struct Raw {
    activation: Activation,
    arrays: [Array<u8>; 3],
    stream: Stream,
}

impl Raw {
    fn address(&self, array: usize, range: &Range<usize>) -> Result<CUdeviceptr> {
        ensure!(range.end <= self.arrays[array].len(), "{range:?} lies outside the array");
        Ok(self.arrays[array].ptr().wrapping_add(range.start) as CUdeviceptr)
    }

    /// Copies on the default stream, which the side's own stream neither waits for nor holds up.
    fn copy(&self, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        self.stream.wait().and_then(|()| copy())?;
        // SAFETY: the default stream always exists.
        unsafe { call!(driver::cuStreamSynchronize(std::ptr::null_mut())) }
    }
}

impl Side for Raw {
    fn write(&mut self, array: usize, bytes: &[u8]) -> Result<()> {
        let to = self.address(array, &(0..bytes.len()))?;
        // SAFETY: both sides have that many bytes.
        self.copy(|| unsafe {
            call!(driver::cuMemcpyHtoD_v2(to, bytes.as_ptr().cast(), bytes.len()))
        })
    }

    fn repeat(&mut self, array: usize, range: Range<usize>) -> Result<()> {
        let (from, to) = (self.address(array, &(0..range.len()))?, self.address(array, &range)?);
        // SAFETY: both ranges lie in the array, one behind the other.
        self.copy(|| unsafe { call!(driver::cuMemcpyDtoD_v2(to, from, range.len())) })
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let (from, mut bytes) = (self.address(OUTPUT, &range)?, vec![0; range.len()]);
        // SAFETY: both sides have that many bytes.
        self.copy(|| unsafe {
            call!(driver::cuMemcpyDtoH_v2(bytes.as_mut_ptr().cast(), from, range.len()))
        })?;
        Ok(bytes)
    }

    fn prepare(&mut self, case: &Case) -> Result<()> {
        self.activation.set(case.function, case.problem.dt, case.layout.len())
    }

    fn call(&mut self, case: &Case) -> Result<()> {
        let [x, dy, out] =
            self.arrays.each_ref().map(|array| array.ptr().cast::<std::ffi::c_void>());
        let (x, dy) = (
            if case.problem.inplace { out } else { x },
            case.problem.dir.is_backward().then_some(dy.cast_const()),
        );
        // SAFETY: `prepare` has set this case, and the arrays hold the largest.
        unsafe { self.activation.call(x, dy, out) }?;
        self.stream.wait()
    }

    fn wait(&self) -> Result<()> {
        self.stream.wait()
    }
}
