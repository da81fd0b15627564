//! The rows of `enq::random`. The contenders draw different numbers, so each is checked by its moments.

mod monte_carlo;

use std::rc::Rc;

use anyhow::{Result, ensure};
use enq::Queue;
use enq::random::{self, Generator};
use enq_programs::bench::{MICROS, MILLIS};

use super::{Bench, Row};
use crate::contender::{Output, on_array};
use crate::harness::{Contender, Contest};
use crate::raw::curand::Philox;
use crate::raw::scipy;

const LEN: usize = 1 << 27;
const CPU_LEN: usize = 1 << 23;

#[derive(Clone, Copy)]
enum Distribution {
    Uniform,
    Normal,
}

pub(super) fn rows() -> Vec<Row> {
    let both = [("uniform", Distribution::Uniform), ("normal", Distribution::Normal)];
    let on_gpu = both.map(|(name, own)| {
        Row::cuda(&format!("random/{name}"), MICROS, "cuRAND's Philox", move |bench| {
            own.on_gpu(bench)
        })
    });
    let on_cpu = both.map(|(name, own)| {
        let (name, against) = (format!("cpu/random-{name}"), "NumPy's default generator");
        Row::new(&name, MILLIS, against, move |bench| own.on_cpu(bench)).unless(scipy::lacks)
    });
    on_gpu.into_iter().chain([monte_carlo::row()]).chain(on_cpu).collect()
}

impl Distribution {
    fn on_gpu(self, bench: &Bench) -> Result<Contest> {
        let (stream, spoiled) = (bench.stream()?, vec![f32::NAN; LEN].into());
        let philox = Philox::new(&stream)?;
        let raw = on_array(&stream, &spoiled, move |_, x| match self {
            Self::Uniform => philox.uniform(x),
            Self::Normal => philox.normal(x),
        })?;
        Ok(Contest::new(40, self.enq(&bench.queue()?, &spoiled)?, raw, move |got| {
            self.check(got, LEN)
        })
        .brief())
    }

    fn on_cpu(self, bench: &Bench) -> Result<Contest> {
        let function = ["random", "standard_normal"][self as usize];
        let peer = scipy::Peer::start(&[function, "f4", &CPU_LEN.to_string()], &[])?;
        let enq = self.enq(&bench.cpu_queue()?, &vec![f32::NAN; CPU_LEN].into())?;
        Ok(Contest::new(1, enq, peer, move |got| self.check(got, CPU_LEN)))
    }

    fn enq(
        self,
        q: &Queue,
        spoiled: &Rc<[f32]>,
    ) -> Result<impl Contender<Output = Output<f32>> + use<>> {
        let mut rng = Generator::new(0);
        on_array(q, spoiled, move |q, x| match self {
            Self::Uniform => Ok(random::uniform(q, &mut rng, 0.0, 1.0, x)?),
            Self::Normal => Ok(random::normal(q, &mut rng, 0.0, 1.0, x)?),
        })
    }

    /// The means of the first, second and fourth powers are within 6 standard errors of their own.
    fn check(self, got: &Output<f32>, len: usize) -> Result<()> {
        let (want, of_squares) = match self {
            Self::Uniform => ([1.0 / 2.0, 1.0 / 3.0, 1.0 / 5.0], [1.0 / 3.0, 1.0 / 5.0, 1.0 / 9.0]),
            Self::Normal => ([0.0, 1.0, 3.0], [1.0, 3.0, 105.0]),
        };
        let sums =
            got.array.iter().map(|&x| f64::from(x)).fold([0.0; 3], |[first, second, fourth], x| {
                [first + x, second + x * x, fourth + (x * x) * (x * x)]
            });
        for ((sum, want), of_square) in sums.into_iter().zip(want).zip(of_squares) {
            let (mean, error) =
                (sum / len as f64, f64::sqrt((of_square - want * want) / len as f64));
            ensure!((mean - want).abs() < 6.0 * error, "a moment is {mean}, not {want}");
        }
        Ok(())
    }
}
