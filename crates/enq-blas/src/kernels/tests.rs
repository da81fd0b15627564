//! The crate's own kernels as NVRTC and hipRTC see them, which needs no GPU.

use std::ffi::CString;

use enq_core::ErrorKind;
use enq_fake::stand_in::finds_rocm;
use enq_kit::ElementType;
use enq_kit::kernel;

use super::Kernel::*;

/// The name and the source of every kernel.
fn sources() -> impl Iterator<Item = (&'static str, CString)> {
    let typed = ElementType::CLASSIC
        .map(|ty| [Combine(ty), CombineTiles(ty), Norm(ty), Extreme(ty), Rotg(ty)]);
    let others = [ListAddresses, WideDot, PackBytes, FinishIntegers];
    let real = [ElementType::F32, ElementType::F64].map(Rotmg);
    let sources = typed
        .into_iter()
        .flatten()
        .chain(others)
        .chain(real)
        .map(|own| kernel::source(own.instance()).unwrap());
    sources.map(|source| (source.name, CString::new(source.text).unwrap()))
}

#[test]
fn nvrtc_compiles_each_and_none_touches_memory_before_it_waits() {
    /// Newer than any that NVRTC knows, so the result is PTX.
    const FUTURE: i32 = 990;
    for (name, source) in sources() {
        let ptx = match enq_cuda::compiler::compile(&source, &[], FUTURE) {
            Err(error) if matches!(error.kind(), ErrorKind::LibraryNotFound { .. }) => {
                return println!("skipped: nvrtc_compiles_each: no package: {error}");
            }
            compiled => {
                String::from_utf8(compiled.unwrap_or_else(|error| panic!("{name}: {error}")))
                    .unwrap()
            }
        };
        let (before, _) = ptx.split_once("griddepcontrol.wait;").expect(name);
        let is_early = |word: &str| {
            (word.starts_with("ld.") || word.starts_with("st.")) && !word.contains(".param")
        };
        assert!(!before.split_whitespace().any(is_early), "{name}");
        assert!(!ptx.contains("ld.global.nc"), "a load of {name} may be moved above the wait");
        assert!(!ptx.contains(".local"), "{name} copies a parameter or an array to memory");
    }
}

#[test]
fn hiprtc_compiles_each() {
    if !finds_rocm() {
        return;
    }
    for (name, source) in sources() {
        enq_hip::compiler::compile(&source, &[], "gfx942")
            .unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}
