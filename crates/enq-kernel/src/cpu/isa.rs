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

/// A loop over the work-items of a `Row`, which is compiled once for each instruction set.
pub(super) trait Loop<Row> {
    /// # Safety
    /// - Nothing else runs the row's work-items, and `DENSE` is set only if their own elements are neighbours.
    unsafe fn run<const DENSE: bool>(&self, row: &Row);
}

/// Runs the best copy of `code` that suits the processor and the strides.
///
/// Each copy costs every kernel of a program build time. So on x86 only AVX-512 has one for dense
/// elements: LLVM gives the loop for any strides a vectorised version for strides of 1.
///
/// # Safety
/// - As for [`Loop::run`], with `is_dense` for `DENSE`.
#[inline(always)]
pub(super) unsafe fn run_loop<Row>(is_dense: bool, code: &impl Loop<Row>, row: &Row) {
    // SAFETY: the caller's promise, and the processor has the features that are used.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if is_dense && x86::has_avx512() {
            x86::avx512(
                #[inline(always)]
                || code.run::<true>(row),
            );
        } else if x86::has_avx2() {
            x86::avx2(
                #[inline(always)]
                || code.run::<false>(row),
            );
        } else {
            x86::baseline(
                #[inline(always)]
                || code.run::<false>(row),
            );
        }
        #[cfg(not(target_arch = "x86_64"))]
        if is_dense { code.run::<true>(row) } else { code.run::<false>(row) }
    }
}

/// Whether [`with_vectors`] may be called.
pub(crate) fn has_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return x86::has_avx2();
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// Runs the only copy of `code`, which must be `#[inline(always)]`. On x86 it is compiled for AVX2.
///
/// # Safety
/// - [`has_vectors`] is true.
#[inline(always)]
pub(super) unsafe fn with_vectors(code: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise.
    return unsafe { x86::avx2(code) };
    #[cfg(not(target_arch = "x86_64"))]
    code();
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
            #[inline(never)]
            pub(super) fn $has() -> bool {
                $(std::arch::is_x86_feature_detected!($feature))&&*
            }

            $(#[target_feature(enable = $feature)])*
            pub(super) fn $run<R>(code: impl FnOnce() -> R) -> R {
                code()
            }
        )*};
    }

    /// It stands beside the others so that rustc compiles all copies in one codegen unit, where
    /// what they inline is simplified only once.
    #[inline(never)]
    pub(super) fn baseline<R>(code: impl FnOnce() -> R) -> R {
        code()
    }

    levels! {
        has_avx2 avx2: ["avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt"]
        has_avx512 avx512: ["avx512f" "avx512bw" "avx512dq" "avx512vl" "avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt"]
    }
}
