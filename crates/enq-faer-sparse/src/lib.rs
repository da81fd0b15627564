//! faer's sparse factorizations behind non-generic functions, so that they are instantiated once.
