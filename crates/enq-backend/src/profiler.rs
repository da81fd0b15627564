//! Telling a vendor's profiler what the commands are called.

/// Named ranges of a thread's time, such as NVTX's. They nest.
pub trait Profiler {
    /// Begins a range on this thread.
    fn push(&self, name: &str);

    /// Ends this thread's innermost range.
    fn pop(&self);
}
