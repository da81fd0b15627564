//! The feature sets, and `cargo xtask test-matrix`.

use std::process::Command;

use anyhow::Result;

use crate::cargo::cargo;
use crate::report::{Report, print_rows};

/// A new backend or operator crate adds its rows here.
///
/// The facade's `paths` test checks which path really ran: the one that these features choose, and
/// each one that a queue's options choose.
const SETS: &[Set] = &[
    facade("cpu", "cuda-13,cpu"),
    facade("cpu-host-task", "cuda-13,cpu,cpu-host-task"),
    facade("cuda", "cuda-13,cuda"),
    facade("cuda-host-task", "cuda-13,cuda,cuda-host-task"),
    facade("hip", "hip"),
    facade("hip-host-task", "hip,hip-host-task"),
    facade("level-zero", "level-zero"),
    facade("all", "cuda-13,cpu,cuda,hip,level-zero"),
    facade(
        "all-host-task",
        "cuda-13,cpu,cuda,hip,level-zero,cpu-host-task,cuda-host-task,hip-host-task",
    ),
    facade("mixed-paths", "cuda-13,cpu,cuda,hip,level-zero,cuda-host-task"),
    alone("no-backend", "enq", OPERATORS),
    alone("no-operators", "enq", "cuda-13,cuda,kernel"),
    alone("f16", "enq", "kernel,f16"),
    alone("blas", "enq", "cuda-13,cuda,blas"),
    alone("eltwise", "enq", "cuda-13,cuda,eltwise"),
    alone("kernel", "enq", "kernel"),
    Set { name: "kernel-without-cpu", packages: "enq-kernel", features: "", tested: true },
    alone(
        "backends-kernel",
        "enq-cpu enq-cuda enq-hip",
        "enq-cuda/cuda-13,enq-cpu/kernel,enq-cuda/kernel,enq-hip/kernel",
    ),
    alone("enq-cpu", "enq-cpu", ""),
    alone("enq-cuda", "enq-cuda", "cuda-13"),
    alone("enq-hip", "enq-hip", ""),
    alone("enq-level-zero-stub", "enq-level-zero-stub", ""),
    alone("enq-kit", "enq-kit", ""),
    alone("enq-kit-vendor", "enq-kit", "vendor"),
    // The portable kernels alone, as for a GPU backend from another crate.
    alone("operators-gpu", "enq", "gpu,lapack,dnn,sparse,fft,random,algorithms"),
    alone("enq-blas-cpu", "enq-blas", "cpu"),
    alone("enq-blas-cuda", "enq-blas", "cuda-13,cuda"),
    alone("enq-blas-hip", "enq-blas", "hip"),
    alone("enq-lapack-cpu", "enq-lapack", "cpu"),
    alone("enq-lapack-cuda", "enq-lapack", "cuda-13,cuda"),
    alone("enq-lapack-hip", "enq-lapack", "hip"),
    alone("enq-eltwise-cpu", "enq-eltwise", "cpu"),
    alone("enq-eltwise-cuda", "enq-eltwise", "cuda-13,cuda"),
    alone("enq-eltwise-hip", "enq-eltwise", "hip"),
    alone("enq-dnn-cpu", "enq-dnn", "cpu"),
    alone("enq-dnn-cuda", "enq-dnn", "cuda-13,cuda"),
    alone("enq-dnn-hip", "enq-dnn", "hip"),
    alone("enq-sparse-cpu", "enq-sparse", "cpu"),
    alone("enq-sparse-cuda", "enq-sparse", "cuda-13,cuda"),
    alone("enq-sparse-hip", "enq-sparse", "hip"),
    alone("enq-fft-cpu", "enq-fft", "cpu"),
    alone("enq-fft-cuda", "enq-fft", "cuda-13,cuda"),
    alone("enq-fft-hip", "enq-fft", "hip"),
    alone("enq-random-cpu", "enq-random", "cpu"),
    alone("enq-random-cuda", "enq-random", "cuda-13,cuda"),
    alone("enq-random-hip", "enq-random", "hip"),
    alone("enq-algorithms-cpu", "enq-algorithms", "cpu"),
    alone("enq-algorithms-cuda", "enq-algorithms", "cuda-13,cuda"),
    alone("enq-algorithms-hip", "enq-algorithms", "hip"),
    alone("cuda-12", "enq enq-cuda", "enq/cuda,enq/lapack,enq/dnn,cudarc/cuda-12000"),
];

/// The sets that are checked every day. Between them, each backend's code and each operator's is built
/// without the others'.
const EVERYDAY: [&str; 11] = [
    "cpu",
    "cuda",
    "hip",
    "level-zero",
    "no-backend",
    "no-operators",
    "blas",
    "eltwise",
    "kernel-without-cpu",
    "operators-gpu",
    "enq-kit",
];

/// The features that turn on every operator crate. Each set of the facade that is tested has them.
const OPERATORS: &str = "blas,lapack,eltwise,dnn,sparse,fft,random,algorithms";

struct Set {
    name: &'static str,
    packages: &'static str,
    features: &'static str,
    /// Whether its tests are run. If not, only the library is compiled, because the dependencies of
    /// its tests would turn on more features.
    tested: bool,
}

const fn facade(name: &'static str, features: &'static str) -> Set {
    Set { name, packages: "enq", features, tested: true }
}

const fn alone(name: &'static str, packages: &'static str, features: &'static str) -> Set {
    Set { name, packages, features, tested: false }
}

impl Set {
    fn arguments(&self) -> String {
        let packages: String = self.packages.split(' ').map(|name| format!("-p {name} ")).collect();
        let operators = if self.tested && self.packages == "enq" {
            format!(",{OPERATORS}")
        } else {
            String::new()
        };
        format!("{packages}--no-default-features --features={}{operators}", self.features)
    }

    fn cargo(&self, subcommand: &str) -> Command {
        cargo(&format!("{subcommand} {}", self.arguments()))
    }

    fn check(&self, report: &mut Report) -> Result<()> {
        report.build(&format!("check {}", self.name), &mut self.cargo("check"))
    }
}

pub(crate) fn names() -> Vec<&'static str> {
    SETS.iter().map(|set| set.name).collect()
}

/// The sets with these names, or every set if `names` is empty.
fn chosen(names: &[String]) -> impl Iterator<Item = &'static Set> {
    SETS.iter().filter(|set| names.is_empty() || names.iter().any(|name| name == set.name))
}

pub(crate) fn list(names: &[String]) {
    print_rows(chosen(names).map(|set| {
        let subcommand = if set.tested { "test" } else { "check" };
        format!("{:20} cargo {subcommand} {}", set.name, set.arguments())
    }));
}

pub(crate) fn check(report: &mut Report) -> Result<()> {
    SETS.iter().filter(|set| EVERYDAY.contains(&set.name)).try_for_each(|set| set.check(report))
}

pub(crate) fn test(report: &mut Report, names: &[String]) -> Result<()> {
    chosen(names).try_for_each(|set| match set.tested {
        true => report.test(&format!("test {}", set.name), &mut set.cargo("test --tests"), &[]),
        false => set.check(report),
    })
}
