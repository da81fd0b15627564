//! The instruction sets that kernel code is compiled for, beside the target's own.

/// Runs `code`, which must be `#[inline(always)]`, compiled for the widest vectors that there are.
#[inline(always)]
pub fn widest<R>(code: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if x86::has_avx512() {
        // SAFETY: the processor has these features.
        return unsafe { x86::avx512(code) };
    } else if x86::has_avx2() {
        // SAFETY: as above.
        return unsafe { x86::avx2(code) };
    }
    code()
}

/// Runs `fast` with fused multiply-add if the target lacks it but the processor has it, and
/// otherwise `plain`. The two give the same bits.
#[inline(always)]
pub(super) fn fused<R>(fast: impl FnOnce() -> R, plain: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if x86::has_avx2() {
        // SAFETY: the processor has these features.
        return unsafe { x86::avx2(fast) };
    }
    drop(fast);
    plain()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    macro_rules! levels {
        ($($has:ident $run:ident: [$($feature:tt)*])*) => {$(
            #[inline]
            pub(super) fn $has() -> bool {
                $(std::arch::is_x86_feature_detected!($feature))&&*
            }

            $(#[target_feature(enable = $feature)])*
            pub(super) fn $run<R>(code: impl FnOnce() -> R) -> R {
                code()
            }
        )*};
    }

    levels! {
        has_avx2 avx2: ["avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt"]
        has_avx512 avx512: ["avx512f" "avx512bw" "avx512dq" "avx512vl" "avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt"]
    }
}
