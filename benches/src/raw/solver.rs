//! cuSOLVER, for the baselines.
