//! The integers that a program's indices come in.

use std::fmt::{Debug, Display};

/// The number of the first row, the first column and the first entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// As in C, Rust and SciPy.
    Zero,
    /// As in Fortran and in Matrix Market files.
    One,
}

/// An index of a sparse format: `i32`, `u32`, `i64`, `u64` or `usize`.
pub trait Index: Copy + Debug + Display + sealed::Index {}

pub(super) mod sealed {
    pub trait Index {
        /// Its value. A negative one gives a number that is out of every range.
        fn widened(self) -> u64;
        /// The index with this value, which is under 2³¹.
        fn narrowed(value: u32) -> Self;
    }
}

macro_rules! indices {
    ($($ty:ty),*) => {$(
        impl Index for $ty {}

        impl sealed::Index for $ty {
            #[inline]
            fn widened(self) -> u64 {
                self as u64
            }

            #[inline]
            fn narrowed(value: u32) -> Self {
                value as Self
            }
        }
    )*};
}

indices!(i32, u32, i64, u64, usize);
