// The two waits of a kernel that can load early. If its header allows that, it lets the next kernel
// start at once, so that several kernels of a chain load their operands side by side.
ENQ_FN void enq_early_begin(const enq_launch& launch) {
#if !ENQ_HIP && __CUDA_ARCH__ >= 900
  if (!(launch.command >> 59 & 1)) asm volatile("griddepcontrol.wait;" ::: "memory");
  if (launch.command >> 61 & 1) asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// A second wait returns at once. `digest` is worked out first, as by `enq_have_ready` but on a grid of
// any size: the loads are under way, so that delays nothing.
ENQ_FN void enq_early_end(u64 digest) {
#if !ENQ_HIP && __CUDA_ARCH__ >= 900
  if (digest == ~0ull) asm volatile("pmevent 0;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
