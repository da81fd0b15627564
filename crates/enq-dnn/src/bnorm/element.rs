//! The types of tensors' elements. Below the public calls a tensor is bytes and a [`Kind`], so
//! that a program which uses this crate compiles none of its loops or kernels again.

use enq_core::Element;
use enq_kernel::{bf16, f16};

/// What a tensor holds: `f32`, `f16`, `bf16`, or `i8`, which needs given statistics. Arithmetic is
/// in `f32`, and a result is rounded once, to the nearest; `i8` saturates.
pub trait Data: Element + sealed::Sealed {}

/// What has a backward pass: `f32`, `f16` and `bf16`.
pub trait FloatData: Data {}

pub(super) use sealed::Kind;

mod sealed {
    pub trait Sealed {
        const KIND: Kind;
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::NoUninit)]
    #[repr(u8)]
    pub enum Kind {
        F32,
        F16,
        Bf16,
        I8,
    }
}

impl Kind {
    #[inline(always)]
    pub(super) fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
            Self::I8 => 1,
        }
    }
}

macro_rules! data {
    ($($ty:ty = $kind:ident $(+ $float:ident)?;)*) => {$(
        impl sealed::Sealed for $ty {
            const KIND: Kind = Kind::$kind;
        }

        impl Data for $ty {}
        $(impl $float for $ty {})?
    )*};
}

data! {
    f32 = F32 + FloatData;
    f16 = F16 + FloatData;
    bf16 = Bf16 + FloatData;
    i8 = I8;
}
