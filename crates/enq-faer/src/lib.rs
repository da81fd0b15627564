//! faer behind non-generic functions, for enq's CPU operators.
