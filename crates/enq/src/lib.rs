//! Kernels, vendor-library calls and host code on one asynchronous queue.
