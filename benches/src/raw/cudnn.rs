//! cuDNN, for the baselines.
