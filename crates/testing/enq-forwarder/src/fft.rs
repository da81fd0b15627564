//! `hipfft.h`. Its statuses and its types of transform have cuFFT's numbers, but its handle is an address.

use enq_cuda::libraries::CUFFT;

use crate::math::*;

/// A handle whose address is cuFFT's number.
#[repr(transparent)]
struct Plan(Ptr);

impl Parameter for Plan {
    type Cuda = c_int;

    fn translate(self) -> Option<c_int> {
        self.0.addr().try_into().ok()
    }
}

/// Where a new handle goes.
#[repr(transparent)]
struct NewPlan(*mut Ptr);

impl Parameter for NewPlan {
    type Cuda = *mut c_int;

    fn translate(self) -> Option<*mut c_int> {
        Some(self.0.cast())
    }

    unsafe fn after(place: *mut c_int, _: &str) -> bool {
        // SAFETY: cuFFT has written its number there, and the place has room for an address.
        unsafe { *place.cast::<usize>() = *place as usize };
        true
    }
}

modes! {
    Type { 0x29 => 0x29, 0x2a => 0x2a, 0x2c => 0x2c, 0x69 => 0x69, 0x6a => 0x6a, 0x6c => 0x6c }
    Direction { -1 => -1, 1 => 1 }
}

fn from_cufft(status: c_int) -> c_int {
    status
}

forward! { CUFFT, from_cufft, "hipfft" => "cufft";
    ["Create"] "" => "" (plan: NewPlan);
    ["Destroy"] "" => "" (plan: Plan);
    ["SetAutoAllocation"] "" => "" (plan: Plan, allocates: i32);
    ["SetStream" "SetWorkArea"] "" => "" (plan: Plan, address: Ptr);
    ["MakePlanMany64"] "" => "" (
        plan: Plan, rank: i32, n: Ptr, inembed: Ptr, istride: i64, idist: i64, onembed: Ptr,
        ostride: i64, odist: i64, ty: Type, batch: i64, work_size: Ptr
    );
    ["ExecC2C" "ExecZ2Z"] "" => "" (plan: Plan, x: Ptr, y: Ptr, direction: Direction);
    ["ExecR2C" "ExecD2Z" "ExecC2R" "ExecZ2D"] "" => "" (plan: Plan, x: Ptr, y: Ptr);
}
