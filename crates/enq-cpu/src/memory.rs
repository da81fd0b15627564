//! Allocating, copying and filling host memory.

use std::alloc::{Layout, alloc_zeroed, dealloc};

use enq_backend::{ALIGNMENT, Transfer};
use rayon::prelude::*;

use crate::on_compute_pool;

/// Work is shared among the cores in pieces of about this size.
const PIECE: usize = 1 << 20;

/// The layout behind an allocation of `bytes`. The system zeroes a large allocation lazily, page by
/// page, but only at this small alignment. So each allocation is made larger and aligned by hand,
/// and the size of the shift is stored just before its start.
fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.checked_add(ALIGNMENT)?, align_of::<usize>()).ok()
}

pub(crate) fn allocate(bytes: usize) -> Option<*mut u8> {
    // SAFETY: the layout is not empty.
    let base = std::ptr::NonNull::new(unsafe { alloc_zeroed(layout(bytes)?) })?.as_ptr();
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(base, bytes);
    let shift = ALIGNMENT - base.addr() % ALIGNMENT;
    // SAFETY: `shift` is at least a `usize` and at most `ALIGNMENT`, which the layout added.
    unsafe {
        let start = base.add(shift);
        start.cast::<usize>().sub(1).write(shift);
        Some(start)
    }
}

/// Asks the system to back the whole huge pages among `bytes` from `start` on with such pages. Many systems do so
/// only on request, and a loop over a large array then spends a quarter of its time finding pages.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages(start: *mut u8, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let len = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: this advice changes no byte, and nothing depends on its being taken.
        unsafe { libc::madvise(start.wrapping_add(skipped).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

/// # Safety
/// - `start` came from [`allocate`] for `bytes`, and is not used again.
pub(crate) unsafe fn free(start: *mut u8, bytes: usize) {
    let Some(layout) = layout(bytes) else { return };
    // SAFETY: this undoes `allocate`.
    unsafe { dealloc(start.sub(start.cast::<usize>().sub(1).read()), layout) };
}

/// # Safety
/// - Every row can be read at the source and written at the destination, and no two rows overlap.
pub(crate) unsafe fn copy(transfer: Transfer) {
    for row in (0..transfer.rows).map(|row| transfer.row(row)) {
        // SAFETY: the caller's promise.
        let (src, dst) = unsafe {
            (
                std::slice::from_raw_parts(row.src, row.width),
                std::slice::from_raw_parts_mut(row.dst, row.width),
            )
        };
        in_pieces(dst, PIECE, |start, piece| piece.copy_from_slice(&src[start..][..piece.len()]));
    }
}

/// Fills `dst` with copies of `pattern`. Its length is a nonzero multiple of the pattern's.
pub(crate) fn fill(dst: &mut [u8], pattern: &[u8]) {
    in_pieces(dst, PIECE.next_multiple_of(pattern.len()), |_, piece| {
        if pattern.iter().all(|byte| *byte == pattern[0]) {
            return piece.fill(pattern[0]);
        }
        piece[..pattern.len()].copy_from_slice(pattern);
        let mut done = pattern.len();
        while done < piece.len() {
            let more = done.min(piece.len() - done);
            piece.copy_within(..more, done);
            done += more;
        }
    });
}

fn in_pieces(dst: &mut [u8], size: usize, work: impl Fn(usize, &mut [u8]) + Sync) {
    if dst.len() <= 2 * size {
        return work(0, dst);
    }
    on_compute_pool(|| {
        dst.par_chunks_mut(size).enumerate().for_each(|(i, piece)| work(i * size, piece))
    });
}
