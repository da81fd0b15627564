//! oneDNN, for the baselines.
