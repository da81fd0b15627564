//! Runs the manual's conversions from and to ndarray, nalgebra and faer as tests.
#![cfg(doctest)]
#![doc = include_str!("../../../docs/interop.md")]
