//! Writes the random programs that `src/kernel/generated.rs` runs.

mod program;

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

/// Programs in one kernel, since each kernel takes time to compile.
const PACKED: usize = 8;

fn main() -> Result<(), Box<dyn Error>> {
    let first = setting("ENQ_KERNEL_SEED", 0)?;
    let seeds: Vec<_> =
        (0..setting("ENQ_KERNEL_PROGRAMS", 24)?).map(|n| first.wrapping_add(n)).collect();
    let mut packs = String::new();
    for seeds in seeds.chunks(PACKED) {
        writeln!(packs, "pack_{} {{", seeds[0])?;
        for &seed in seeds {
            let [kernel, plain] = program::generate(seed);
            writeln!(packs, "seed_{seed}(x)\n{kernel}\n{plain}\n")?;
        }
        packs += "}\n";
    }
    let path = Path::new(&env::var("OUT_DIR")?).join("programs.rs");
    Ok(fs::write(path, format!("programs! {{\n{packs}}}\n"))?)
}

fn setting(name: &str, default: u64) -> Result<u64, String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name)
        .map_or(Ok(default), |text| text.parse().map_err(|error| format!("{name}: {error}")))
}
