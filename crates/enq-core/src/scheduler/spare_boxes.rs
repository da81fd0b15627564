//! The allocations of a finished run's work, which the commands of the next one reuse.
//!
//! A batch allocates hundreds of boxes and then frees them all, which is more than an allocator's
//! cache for the thread holds.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::ptr::NonNull;

use super::Work;

/// The most bytes that are kept.
const MAX_BYTES: usize = 512 << 10;
/// The most layouts that are kept apart.
const MAX_LAYOUTS: usize = 32;

#[derive(Default)]
pub(crate) struct SpareBoxes {
    /// Unused memory of the global allocator, by its layout. None has a size of 0.
    lists: Vec<(Layout, Vec<NonNull<u8>>)>,
    bytes: usize,
    /// The length of the longest run so far. No run can reuse more boxes than that.
    longest_run: usize,
}

// SAFETY: it owns the memory, which holds no value.
unsafe impl Send for SpareBoxes {}

impl SpareBoxes {
    /// As `Box::new`, in one of the `spare` allocations if one fits. `work` is called when the place
    /// is ready, so that its result is built there and not copied.
    #[inline(always)]
    pub(crate) fn boxed<W: Work + 'static>(
        spare: Option<&mut Self>,
        work: impl FnOnce() -> W,
    ) -> Box<dyn Work> {
        if size_of::<W>() == 0 {
            return Box::new(work());
        }
        // SAFETY: the size is not 0. The memory is the global allocator's, is unused, and has the
        // layout of `W`.
        unsafe {
            let place = Self::allocate(spare, Layout::new::<W>()).cast::<W>();
            place.write(work());
            Box::from_raw(place.as_ptr())
        }
    }

    /// # Safety
    /// - The size of `layout` is not 0.
    #[inline(never)]
    unsafe fn allocate(spare: Option<&mut Self>, layout: Layout) -> NonNull<u8> {
        let reused = spare.and_then(|Self { lists, bytes, .. }| {
            let (_, list) = lists.iter_mut().find(|(own, _)| *own == layout)?;
            list.pop().inspect(|_| *bytes -= layout.size())
        });
        // SAFETY: the caller's promise.
        let new = || NonNull::new(unsafe { alloc(layout) });
        reused.or_else(new).unwrap_or_else(|| handle_alloc_error(layout))
    }

    /// Makes room for the boxes of a run of `len` commands.
    pub(super) fn note_run(&mut self, len: usize) {
        self.longest_run = self.longest_run.max(len);
    }

    /// Drops `work`, and keeps its allocation if there is room.
    #[inline]
    pub(super) fn recycle(&mut self, work: Box<dyn Work>) {
        let layout = Layout::for_value(&*work);
        if layout.size() == 0 || self.bytes + layout.size() > MAX_BYTES {
            return;
        }
        let index = self.lists.iter().position(|(own, _)| *own == layout);
        let index = index.unwrap_or(self.lists.len());
        if index == self.lists.len() && index < MAX_LAYOUTS {
            self.lists.push((layout, Vec::new()));
        }
        let list = self.lists.get_mut(index).map(|(_, list)| list);
        let Some(list) = list.filter(|list| list.len() < self.longest_run) else { return };
        let place = NonNull::from(Box::leak(work));
        // SAFETY: the box owned the value, which is not used again.
        unsafe { place.drop_in_place() };
        list.push(place.cast());
        self.bytes += layout.size();
    }
}

impl Drop for SpareBoxes {
    fn drop(&mut self) {
        for (layout, list) in &self.lists {
            // SAFETY: each was a box with this layout, and is unused.
            list.iter().for_each(|place| unsafe { dealloc(place.as_ptr(), *layout) });
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::scheduler::OnceTask;

    /// Work of about `N` bytes, which keeps `token`.
    fn work<const N: usize>(token: &Arc<()>) -> impl Work + use<N> {
        let kept = (token.clone(), [0_u8; N]);
        Some(OnceTask::new(move |_, _| {
            drop(kept);
            Ok(())
        }))
    }

    #[test]
    fn a_recycled_box_drops_its_work_at_once_and_serves_only_its_own_layout() {
        let (mut spare, token) = (SpareBoxes::default(), Arc::new(()));
        spare.note_run(1000);
        let address = |work: &dyn Work| std::ptr::from_ref(work).addr();
        let first = SpareBoxes::boxed(Some(&mut spare), || work::<8>(&token));
        let place = address(&*first);
        spare.recycle(first);
        assert_eq!(Arc::strong_count(&token), 1);
        assert_ne!(address(&*SpareBoxes::boxed(Some(&mut spare), || work::<80>(&token))), place);
        assert_eq!(address(&*SpareBoxes::boxed(Some(&mut spare), || work::<8>(&token))), place);

        (0..1000).for_each(|_| spare.recycle(Box::new(work::<1000>(&token))));
        assert!((MAX_BYTES - 1100..=MAX_BYTES).contains(&spare.bytes));
        assert_eq!(Arc::strong_count(&token), 1);
    }
}
