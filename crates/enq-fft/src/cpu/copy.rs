//! Moving lines between a tensor and a dense tile.

use enq_core::Element;

/// A transposition moves squares of this side.
const SIDE: usize = 4;
/// It asks for memory this many elements along the lines ahead, because the processor does not follow
/// strides that cross pages.
const AHEAD: usize = 16;

/// The first element, and the strides between lines and along them.
type Lines<P> = (P, [isize; 2]);

/// Copies `lines` lines of `len` elements.
///
/// # Safety
/// - Those elements may be read on one side and written on the other, and the sides do not overlap.
pub(super) unsafe fn copy<E: Element>(
    [lines, len]: [usize; 2],
    (from, from_strides): Lines<*const E>,
    (to, to_strides): Lines<*mut E>,
) {
    let place = |[across, along]: [isize; 2], line: usize, index: usize| {
        (line as isize).wrapping_mul(across).wrapping_add((index as isize).wrapping_mul(along))
    };
    let source = move |line, index| from.wrapping_offset(place(from_strides, line, index));
    let target = move |line, index| to.wrapping_offset(place(to_strides, line, index));
    // SAFETY: the caller's promise.
    let run = |line: usize, index: usize, count: usize| unsafe {
        target(line, index).copy_from_nonoverlapping(source(line, index), count);
    };
    let (gathers, mut whole) = (from_strides[0] == 1 && to_strides[1] == 1, [0; 2]);
    if from_strides == to_strides && to_strides == [len as isize, 1] {
        return run(0, 0, lines * len);
    } else if from_strides[1] == 1 && to_strides[1] == 1 {
        return (0..lines).for_each(|line| run(line, 0, len));
    } else if gathers || from_strides[1] == 1 && to_strides[0] == 1 {
        whole = [lines, len].map(|size| size / SIDE * SIDE);
        let (crossed, strides) =
            if gathers { (from, from_strides) } else { (to.cast_const(), to_strides) };
        let pitches = if gathers {
            [from_strides[1], to_strides[0]]
        } else {
            [from_strides[0], to_strides[1]]
        };
        for index in (0..whole[1]).step_by(SIDE) {
            for line in (0..whole[0]).step_by(SIDE) {
                for row in index + AHEAD..index + AHEAD + SIDE {
                    prefetch(crossed.wrapping_offset(place(strides, line + SIDE - 1, row)));
                }
                // SAFETY: the square's elements are the caller's. They are neighbours along one axis in
                // the source, and along the other in the target.
                unsafe { transpose(source(line, index), target(line, index), pitches) };
            }
        }
    }
    for index in 0..len {
        let first = if index < whole[1] { whole[0] } else { 0 };
        (first..lines).for_each(|line| run(line, index, 1));
    }
}

/// # Safety
/// - Each side has `SIDE` rows of as many elements, which lie its pitch apart.
#[inline(always)]
unsafe fn transpose<E: Element>(from: *const E, to: *mut E, [from_pitch, to_pitch]: [isize; 2]) {
    let source = |row: usize, column: usize| {
        from.wrapping_offset(row as isize * from_pitch + column as isize)
    };
    let target =
        |row: usize, column: usize| to.wrapping_offset(column as isize * to_pitch + row as isize);
    #[cfg(target_arch = "x86_64")]
    if size_of::<E>() == 8 {
        use std::arch::x86_64::*;
        for (row, column) in [(0, 0), (2, 0), (0, 2), (2, 2)] {
            // SAFETY: the caller's promise, and every such processor has SSE2. The compiler does not
            // find these shuffles by itself.
            unsafe {
                let upper = _mm_loadu_si128(source(row, column).cast());
                let lower = _mm_loadu_si128(source(row + 1, column).cast());
                _mm_storeu_si128(target(row, column).cast(), _mm_unpacklo_epi64(upper, lower));
                _mm_storeu_si128(target(row, column + 1).cast(), _mm_unpackhi_epi64(upper, lower));
            }
        }
        return;
    }
    for column in 0..SIDE {
        // SAFETY: the caller's promise.
        (0..SIDE).for_each(|row| unsafe { target(row, column).write(source(row, column).read()) });
    }
}

#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch<E>(address: *const E) {
    // SAFETY: it is only a hint, for any address, and every such processor has the instruction.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address.cast());
    }
}
