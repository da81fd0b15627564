//! Checks of enq's tables of NVIDIA's functions against NVIDIA's own libraries and headers.
//!
//! They need no GPU: put the `lib` folder of the toolkit, or of its wheels, on `LD_LIBRARY_PATH`.
//! Without it, each says that the current test is skipped.

use std::{env, fs};

use enq_gpu::Binder;

use crate::stand_in::{cuda_12_folders, is_rerun, rerun};

/// Panics unless each binder's library has every function that it has bound.
pub fn assert_in_libraries(binders: &[Binder]) {
    for binder in binders {
        match binder.library().open() {
            Ok(_) => require(binder, &[]),
            Err(error) => skip(&error),
        }
    }
}

/// The same in the early CUDA 12 of `ENQ_TEST_CUDA12`, which may lack the functions in `optional`.
/// The current test is [rerun] for it.
pub fn assert_in_cuda_12(binders: &[Binder], optional: &[&str]) {
    if is_rerun() {
        for binder in binders {
            let file = binder.library().open().unwrap();
            assert!(
                ["cublas.so.12", "cusolver.so.11", "cusparse.so.12"]
                    .iter()
                    .any(|end| file.ends_with(end)),
                "{file}"
            );
            require(binder, optional);
        }
    } else if let Some(folders) = cuda_12_folders() {
        rerun(|command| _ = command.env("LD_LIBRARY_PATH", folders));
    }
}

/// Panics unless each function's parameters are passed as its header says.
pub fn assert_signatures(binders: &[Binder]) {
    let Some(headers) = headers() else { return };
    for (name, ours) in binders.iter().flat_map(Binder::bound) {
        let (_, theirs) = headers.split_once(&format!(" {name}(")).expect(name);
        let (_, ours) = ours.split_once('(').unwrap();
        assert_eq!(parameters(ours), parameters(theirs), "{name}");
    }
}

/// Panics unless the headers give each of these constants this number.
pub fn assert_numbers(constants: &[(&str, i32)]) {
    let Some(headers) = headers() else { return };
    for (name, ours) in constants {
        let (_, rest) = headers.split_once(&format!(" {name} = ")).expect(name);
        assert_eq!(rest.split([',', ' ']).next(), Some(&*ours.to_string()), "{name}");
    }
}

fn require(binder: &Binder, optional: &[&str]) {
    let names = binder.bound().iter().map(|&(name, _)| name);
    let needed: Vec<_> = names.filter(|name| !optional.contains(name)).collect();
    assert!(!needed.is_empty(), "nothing of {} is bound", binder.library().name());
    binder.library().require(&needed).unwrap();
}

fn skip(why: &dyn std::fmt::Display) {
    println!("skipped: {}: no package: {why}", std::thread::current().name().unwrap());
}

/// The headers beside the libraries, with each run of white space as one space.
fn headers() -> Option<String> {
    let folders = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let read = |file| {
        env::split_paths(&folders)
            .find_map(|lib| fs::read_to_string(lib.join("../include").join(file)).ok())
    };
    let files = ["cublas_api.h", "cusolverDn.h", "cusolver_common.h", "cusparse.h"];
    let text: Option<String> = files.into_iter().map(read).collect();
    if text.is_none() {
        skip(&format!("{files:?} are not beside LD_LIBRARY_PATH"));
    }
    text.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// How each parameter of a C or Rust list is passed.
fn parameters(list: &str) -> Vec<&'static str> {
    let class = |parameter: &str| {
        let has = |words: &[&str]| words.iter().any(|word| parameter.contains(word));
        match () {
            () if has(&["*", "[]", "Handle_t", "Stream_t", "Descr_t", "Params_t", "Info_t"]) => {
                "an address"
            }
            () if has(&["i64", "int64_t", "long long"]) => "64 bits",
            () if has(&["usize", "size_t"]) => "a size",
            () if has(&["i8", "char"]) => "8 bits",
            () => "32 bits",
        }
    };
    list.split(')').next().unwrap().split(',').map(class).collect()
}
