//! Fourier transforms as a safe operator of enq: cuFFT on NVIDIA's GPUs, and rustfft on the CPU.
//!
//! It says nothing of paths or batches, and gets them all.

use std::ffi::c_int;
use std::sync::Arc;

use cudarc::cufft::{result as cufft, sys};
use enq_cuda::op::{self, Call, Host, InitContext, State};
use enq_cuda::view::RawViewMut;
use enq_cuda::{AsViewMut, BoxError, Cuda, Error, Queue, Result};
pub use num_complex::Complex32;

/// The sign of the exponent. Neither direction divides by the length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward = -1,
    Inverse = 1,
}

/// Enqueues the discrete Fourier transform of `x`, in place.
pub fn transform(q: &Queue, direction: Direction, x: &mut impl AsViewMut<Complex32>) -> Result<()> {
    const NAME: &str = "fft::transform";
    let x = x.view_mut();
    op::check_aligned(NAME, &x)?;
    let Ok(len @ 1..) = c_int::try_from(x.len()) else {
        return Err(Error::invalid_argument(NAME, "x", "it must have 1 to 2³¹ − 1 elements"));
    };
    if q.device().has_host_memory() {
        let call = Call::<Host, RawViewMut<Complex32>, CpuPlan>::with_key(
            NAME,
            (x.len(), direction),
            |cx| {
                let plan = cx.state().0.clone();
                Ok(cx.enqueue(move |x| {
                    plan.process(x);
                    Ok(())
                })?)
            },
        );
        // SAFETY: it only enqueues, and the work touches only `x`.
        return unsafe { op::submit(q, call, x) };
    }
    let call = Call::<Cuda, (RawViewMut<Complex32>, c_int), GpuPlan>::with_key(NAME, len, |cx| {
        let ((x, sign), plan) = (cx.args(), cx.state().0);
        let x = x.as_mut_ptr().cast();
        // SAFETY: the plan is for this length and this stream.
        Ok(unsafe { cufft::exec_c2c(plan, x, x, sign) }?)
    });
    // SAFETY: it only enqueues, and the work touches only `x` and the plan's workspace.
    unsafe { op::submit(q, call, (x, direction as c_int)) }
}

struct CpuPlan(Arc<dyn rustfft::Fft<f32>>);

impl State for CpuPlan {
    type Key = (usize, Direction);

    fn init(_: &mut InitContext<'_>, &(len, direction): &Self::Key) -> Result<Self, BoxError> {
        let mut planner = rustfft::FftPlanner::new();
        Ok(Self(match direction {
            Direction::Forward => planner.plan_fft_forward(len),
            Direction::Inverse => planner.plan_fft_inverse(len),
        }))
    }
}

struct GpuPlan(sys::cufftHandle);

impl State for GpuPlan {
    type Key = c_int;

    fn init(cx: &mut InitContext<'_>, &len: &c_int) -> Result<Self, BoxError> {
        // SAFETY: opening cuFFT runs only its own initialisers.
        if !unsafe { sys::is_culib_present() } {
            return Err("cuFFT was not found. Put its folder on the loader's path".into());
        }
        let plan = Self(cufft::create()?);
        // SAFETY: the device is current, and the stream and the workspace outlive the state.
        unsafe {
            cufft::set_auto_allocation(plan.0, false)?;
            let bytes = cufft::make_plan_1d(plan.0, len, sys::cufftType::CUFFT_C2C, 1)?;
            cufft::set_work_area(plan.0, cx.workspace(bytes.max(1))?.cast())?;
            cufft::set_stream(plan.0, cx.stream::<Cuda>()?.cast())?;
        }
        Ok(plan)
    }
}

impl Drop for GpuPlan {
    fn drop(&mut self) {
        // SAFETY: enq drops a state after its work. Only a lost device makes this fail.
        let _ = unsafe { cufft::destroy(self.0) };
    }
}
