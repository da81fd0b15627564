//! `hiprtc.h`, and the list of targets in `amd_comgr.h`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::sync::LazyLock;

use enq_gpu::Image;

use crate::{ARCHITECTURE, TARGET};

const COMPILATION_FAILED: c_int = 6;
/// A code object is this, its length in 8 bytes, and the target's own code.
const MAGIC: [u8; 8] = *b"forwards";

#[derive(Default)]
struct Program {
    source: CString,
    log: String,
    code: Vec<u8>,
}

/// The target's code in a code object of ours.
///
/// # Safety
/// - `image` is one, or is 8 bytes or more of something else.
pub(crate) unsafe fn unwrap(image: *const c_void) -> Option<Image> {
    let words = image.cast::<[u8; 8]>();
    // SAFETY: the caller's promise.
    unsafe {
        (words.read() == MAGIC).then(|| {
            let len = u64::from_ne_bytes(words.add(1).read()) as usize;
            Image::new(std::slice::from_raw_parts(words.add(2).cast(), len))
        })
    }
}

fn compile(source: &CStr, options: Vec<&CStr>) -> Result<Vec<u8>, String> {
    // hipRTC fuses unless it is told not to.
    let (mut theirs, mut fusion, mut aimed) = (Vec::new(), c"--fmad=true", false);
    for option in options {
        match option.to_string_lossy().split_once('=') {
            Some(("--offload-arch", target)) => aimed = target == ARCHITECTURE,
            Some(("-ffp-contract", "off")) => fusion = c"--fmad=false",
            Some(("-ffp-contract", _)) => fusion = c"--fmad=true",
            Some(("-std", "c++17")) => theirs.push(c"--std=c++17"),
            _ => theirs.push(option),
        }
    }
    theirs.push(fusion);
    let target = TARGET.as_ref().filter(|_| aimed).ok_or("the target is missing or unknown")?;
    let code = target.api.compile(source, &theirs).map_err(|error| format!("{error}\n"))?;
    Ok([&MAGIC[..], &(code.len() as u64).to_ne_bytes(), &code].concat())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCreateProgram(
    program: *mut *mut Program,
    source: *const c_char,
    _name: *const c_char,
    _header_count: c_int,
    _headers: *const *const c_char,
    _header_names: *const *const c_char,
) -> c_int {
    // SAFETY: hipRTC's contract.
    unsafe {
        let source = CStr::from_ptr(source).into();
        program.write(Box::into_raw(Box::new(Program { source, ..Program::default() })));
    }
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcCompileProgram(
    program: &mut Program,
    count: c_int,
    options: *const *const c_char,
) -> c_int {
    // SAFETY: hipRTC's contract.
    let option = |index| unsafe { CStr::from_ptr(options.add(index).read()) };
    match compile(&program.source, (0..count as usize).map(option).collect()) {
        Ok(code) => program.code = code,
        Err(log) => program.log = log,
    }
    if program.log.is_empty() { 0 } else { COMPILATION_FAILED }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiprtcDestroyProgram(program: *mut *mut Program) -> c_int {
    // SAFETY: hipRTC's contract.
    drop(unsafe { Box::from_raw(program.read()) });
    0
}

macro_rules! outputs {
    ($($size:ident, $bytes:ident: $field:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $size(program: &Program, size: &mut usize) -> c_int {
            *size = program.$field.len();
            0
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $bytes(program: &Program, bytes: *mut u8) -> c_int {
            // SAFETY: hipRTC's contract.
            unsafe { bytes.copy_from_nonoverlapping(program.$field.as_ptr(), program.$field.len()) };
            0
        }
    )*};
}

outputs! {
    hiprtcGetCodeSize, hiprtcGetCode: code;
    hiprtcGetProgramLogSize, hiprtcGetProgramLog: log;
}

#[unsafe(no_mangle)]
extern "C" fn hiprtcGetErrorString(_: c_int) -> *const c_char {
    c"HIPRTC_ERROR_COMPILATION".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn amd_comgr_get_isa_count(count: &mut usize) -> c_int {
    *count = 1;
    0
}

#[unsafe(no_mangle)]
extern "C" fn amd_comgr_get_isa_name(_index: usize, name: &mut *const c_char) -> c_int {
    static NAME: LazyLock<String> =
        LazyLock::new(|| format!("amdgcn-amd-amdhsa--{ARCHITECTURE}\0"));
    *name = NAME.as_ptr().cast();
    0
}
