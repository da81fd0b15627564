//! OpenBLAS, for the baselines.
