//! AMD's real runtime and compiler, which need no GPU. `ENQ_TEST_ROCM` names their `lib` folder.

use std::path::Path;
use std::process::Command;
use std::{env, thread};

use enq_hip::compiler::compile;
use enq_hip::libraries::RUNTIME;
use enq_hip::{ErrorKind, sys};

#[test]
fn with_no_rocm_the_error_says_what_was_looked_for_and_how_to_get_it() {
    let Err(error) = RUNTIME.open() else {
        return println!("skipped: {}: does not apply: ROCm is installed", name());
    };
    assert!(matches!(error.kind(), ErrorKind::LibraryNotFound { .. }), "{error}");
    let text = enq_hip::device(0).unwrap_err().to_string();
    let files = match cfg!(windows) {
        true => ["amdhip64_6.dll", "amdhip64_7.dll"],
        false => ["libamdhip64.so.6", "/opt/rocm/lib/libamdhip64.so.7"],
    };
    assert!(
        files.iter().all(|file| text.contains(file)) && text.contains("Install ROCm"),
        "{text}"
    );
}

#[test]
fn the_real_runtime_has_every_function_and_finds_no_device() {
    with_rocm(|| {
        sys::functions().unwrap();
        let error = enq_hip::device(0).unwrap_err();
        let says = matches!(error.kind(), ErrorKind::NoDevice { reason, .. } if reason.contains("finds no GPU"));
        assert!(says, "{error}");
    });
}

#[test]
fn the_real_runtime_names_each_status_as_we_do() {
    macro_rules! named {
        ($($status:ident),*) => { [$((sys::$status, stringify!($status))),*] };
    }
    with_rocm(|| {
        let statuses = named!(
            hipErrorOutOfMemory,
            hipErrorDeinitialized,
            hipErrorNoDevice,
            hipErrorECCNotCorrectable,
            hipErrorNotFound,
            hipErrorNotReady,
            hipErrorIllegalAddress,
            hipErrorLaunchTimeOut,
            hipErrorContextIsDestroyed,
            hipErrorAssert,
            hipErrorLaunchFailure
        );
        let name_of = sys::functions().unwrap().hipGetErrorName;
        for (status, name) in statuses {
            // SAFETY: it gives a string for any status.
            assert_eq!(unsafe { enq_gpu::text_at(name_of(status)) }, name);
        }
    });
}

#[test]
fn hiprtc_fuses_only_on_request() {
    with_rocm(|| {
        let source = c"extern \"C\" __global__ void f(float* x) { x[0] = x[1] * x[2] + x[3]; }";
        // Not the whole file, whose symbols may depend on the options.
        let instructions = |options| text_section(&compile(source, options, "gfx90a").unwrap());
        assert_eq!(instructions(&[]), instructions(&[c"-ffp-contract=off"]));
        assert_ne!(instructions(&[]), instructions(&[c"-ffp-contract=fast"]));
    });
}

#[test]
fn bad_source_gives_the_compilers_log_and_an_unknown_device_a_refusal() {
    with_rocm(|| {
        let error = compile(c"__global__ void f() { nonsense; }", &[], "gfx942").unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Compile { log, .. } if log.contains("nonsense")));
        for unknown in ["gfx9999", ""] {
            let error = compile(c"", &[], unknown).unwrap_err();
            assert!(matches!(error.kind(), ErrorKind::Unsupported { .. }), "{error}");
        }
        let error = compile(c"", &[c"--offload-arch=gfx9999"], "gfx942").unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Unsupported { .. }), "{error}");
    });
}

#[test]
fn a_sample_of_the_generated_kernels_compiles() {
    with_rocm(|| compile_kernels(6));
}

/// Each for one generation, since hipRTC takes seconds.
#[test]
fn fused_steps_compile() {
    with_rocm(|| {
        let sources = enq_conformance::fused_sources().unwrap();
        for ((name, source), target) in sources.iter().zip(GENERATIONS.into_iter().cycle()) {
            compile(source, &[], target)
                .unwrap_or_else(|error| panic!("{name}, {target}: {error}"));
        }
    });
}

#[test]
#[ignore = "it takes minutes; `cargo xtask test --full` runs it"]
fn every_generated_kernel_compiles() {
    with_rocm(|| compile_kernels(usize::MAX));
}

/// Two with wavefronts of 64, and one with wavefronts of 32.
const GENERATIONS: [&str; 3] = ["gfx90a", "gfx942", "gfx1100"];

fn compile_kernels(most: usize) {
    let mut failures = String::new();
    for (name, source) in enq_conformance::kernel_sources().unwrap().into_iter().take(most) {
        let failure = GENERATIONS.into_iter().find_map(|target| {
            compile(&source, &[], target).err().map(|error| format!("\n{name}, {target}: {error}"))
        });
        failures.extend(failure);
    }
    assert!(failures.is_empty(), "{failures}");
}

/// Runs `test` in a process of its own, which finds that ROCm and is shown no GPU.
fn with_rocm(test: impl FnOnce()) {
    let Some(lib) = env::var_os("ENQ_TEST_ROCM").filter(|lib| !lib.is_empty()) else {
        return println!(
            "skipped: {}: no package: ENQ_TEST_ROCM does not name ROCm's libraries",
            name()
        );
    };
    let root = Path::new(&lib).join("..");
    if env::var_os("ROCM_PATH").is_some_and(|set| set == root) {
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    child
        .args(["--include-ignored", "--exact", &name()])
        .env("ROCM_PATH", root)
        .env("HIP_VISIBLE_DEVICES", "-1");
    let output = child.output().unwrap();
    let [report, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && report.contains("1 passed"), "{report}{errors}");
}

/// The running test's.
fn name() -> String {
    thread::current().name().unwrap().into()
}

/// The executable section of a 64-bit ELF file.
fn text_section(elf: &[u8]) -> Vec<u8> {
    assert!(elf.starts_with(b"\x7fELF"));
    let word = |at: usize| u64::from_le_bytes(elf[at..at + 8].try_into().unwrap()) as usize;
    let header = (word(40)..).step_by(64).find(|header| word(header + 8) & 4 != 0).unwrap();
    elf[word(header + 24)..][..word(header + 32)].to_vec()
}
