//! One shared library that stands in for HIP, hipRTC, hipBLAS, hipFFT and hipSOLVER, for enq's own tests.
//!
//! It has the functions that enq calls, and one device, with the limits of an AMD GPU.
//! `ENQ_FORWARD_TO` says where the calls go: `cuda` is the first NVIDIA GPU, and `fake` is the fake
//! driver, with the conformance suite's kernels and no mathematical library.
//!
//! It shares nothing with `enq-hip`: its signatures and numbers are those of AMD's headers, and it
//! refuses any number that it does not know. Each function has the contract of its namesake.

mod blas;
mod compiler;
mod fft;
mod math;
mod runtime;
mod solver;

use std::sync::LazyLock;

use enq_conformance::TWINS;
use enq_fake::{Fake, Live};
use enq_gpu::Api;

/// No real GPU's, so that no real GPU is ever given this library's code from the disk cache.
const ARCHITECTURE: &str = "gfx000";

struct Target {
    api: Box<dyn Api>,
    fake: Option<Fake>,
}

static TARGET: LazyLock<Option<Target>> = LazyLock::new(|| {
    let opened = match std::env::var("ENQ_FORWARD_TO").as_deref() {
        Ok("cuda") => enq_cuda::api(0)
            .map(|api| Target { api: Box::new(api), fake: None })
            .map_err(|error| error.to_string()),
        Ok("fake") => {
            let fake = Fake::new(0);
            TWINS.iter().for_each(|twin| fake.register(twin.name, twin.params, twin.function));
            Ok(Target { api: Box::new(fake.context()), fake: Some(fake) })
        }
        _ => Err("set ENQ_FORWARD_TO to cuda or fake".into()),
    };
    opened.inspect_err(|why| eprintln!("enq-forwarder has no device: {why}")).ok()
});

/// Whether the fake driver was never misused, and holds nothing but its context.
#[unsafe(no_mangle)]
extern "C" fn enq_forwarder_is_clean() -> bool {
    let Some(Target { fake: Some(fake), .. }) = &*TARGET else { return false };
    let misuse = fake.misuse();
    misuse.iter().for_each(|what| eprintln!("the fake driver was misused: {what}"));
    misuse.is_empty() && fake.live() == Live { contexts: 1, ..Live::default() }
}
