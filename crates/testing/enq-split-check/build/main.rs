//! Writes random kernels with barriers and collectives in varied control flow. They have no race and no
//! fault, and use only what the manual says can be split.

mod generator;

use std::{env, fs, io, path::Path};

const KERNELS: u64 = 16;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build");
    println!("cargo::rerun-if-env-changed=ENQ_SPLIT_SEED");
    let first = env::var("ENQ_SPLIT_SEED").map_or(Ok(0), |seed| seed.parse::<u64>());
    let first = first.map_err(io::Error::other)?;
    let module = |seed| {
        let kernel = generator::kernel(seed);
        format!(
            "#[allow(warnings, unused, clippy::all)]\nmod seed_{seed} {{\nuse super::*;\n{kernel}test_of_subject!();\n}}\n"
        )
    };
    let source: String = (0..KERNELS).map(|at| module(first.wrapping_add(at))).collect();
    fs::write(Path::new(&env::var("OUT_DIR").map_err(io::Error::other)?).join("kernels.rs"), source)
}
