//! Another library's context on a real driver. `tests/driver/current.rs` has the same on the fake.

use std::ffi::c_void;
use std::ptr::null_mut;

use enq_core::prelude::*;
use enq_core::{Code, LaunchDims, Path, QueueOptions, RawKernel};
use enq_cuda::Cuda;
use enq_cuda::libraries::DRIVER;
use enq_gpu::Symbol;
use libtest_mimic::{Failed, Trial};

type Context = *mut c_void;
type Create = unsafe extern "C" fn(*mut Context, u32, i32) -> i32;
type Get = unsafe extern "C" fn(*mut Context) -> i32;

// SAFETY: they have these signatures in `cuda.h`.
static CREATE: Symbol<Create> = unsafe { Symbol::new(&DRIVER, &["cuCtxCreate_v2"]) };
// SAFETY: as above.
static GET: Symbol<Get> = unsafe { Symbol::new(&DRIVER, &["cuCtxGetCurrent"]) };
// SAFETY: as above.
static POP: Symbol<Get> = unsafe { Symbol::new(&DRIVER, &["cuCtxPopCurrent_v2"]) };

pub(crate) fn test() -> Trial {
    crate::trial("cuda", "another_librarys_context_is_current_again_after_every_call", |_| {
        std::thread::spawn(scenario).join().map_err(|_| "it panicked")?
    })
}

fn context_from(function: &Symbol<Get>) -> Context {
    let mut context = null_mut();
    // SAFETY: the pointer is to a local.
    assert_eq!(unsafe { function.get().unwrap()(&raw mut context) }, 0);
    context
}

fn scenario() -> Result<(), Failed> {
    // Creating a context pushes it, so the thread has a stack of two.
    let [mut below, mut theirs] = [null_mut(); 2];
    for context in [&mut below, &mut theirs] {
        // SAFETY: the driver has started, and the pointer is to a local.
        assert_eq!(unsafe { CREATE.get()?(context, 0, 0) }, 0);
    }
    macro_rules! step {
        ($call:expr) => {{
            let result = $call;
            assert_eq!(context_from(&GET), theirs, "after {}", stringify!($call));
            result
        }};
    }
    let device = step!(enq_cuda::device(0)?);
    let source = r#"extern "C" __global__ void add(float* x, float term) { *x += term; }"#;
    // SAFETY: it is source, not a code object.
    let add = step!(unsafe { RawKernel::load(&device, Code::source(source), "add") }?);
    for path in [Path::Native, Path::HostTask] {
        let options = QueueOptions::new().path(path).eager_capture(true);
        let q =
            step!(Queue::with_options(&device, options)?.with_provider(enq_core::Provider::Vendor));
        let mut x = step!(q.upload(&[1.0_f32])?);
        let mut add_and_double = |q: &Queue, term: f32| {
            // SAFETY: the kernel takes these, and touches the one element.
            step!(unsafe { q.launch_raw(&add, LaunchDims::linear(1, 1), (&mut x, term)) })?;
            step!(enq_blas::scal(q, 2.0_f32, &mut x))
        };
        add_and_double(&q, 1.0)?;
        for term in [2.0, 3.0] {
            step!(q.batch(|q| Ok(add_and_double(q, term)?))?);
        }
        let theirs_at = theirs.addr();
        // SAFETY: it enqueues nothing.
        step!(unsafe {
            q.native::<Cuda, _>((), move |_| {
                assert_ne!(context_from(&GET).addr(), theirs_at);
                Ok(())
            })
        }?);
        assert_eq!(step!(q.download(&x)?.wait()?), [30.0]);
        assert!(path != Path::Native || q.batch_report().hits == 1, "{}", q.batch_report());
        step!(drop((x, q)));
        step!(device.trim()?);
    }
    step!(drop((add, device)));
    assert_eq!([context_from(&POP), context_from(&POP)], [theirs, below]);
    Ok(())
}
