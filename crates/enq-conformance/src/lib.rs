//! The cases that every enq backend must pass.
