//! The logic that enq's GPU backends share.
