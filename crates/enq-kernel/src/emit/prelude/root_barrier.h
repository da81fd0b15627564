// A work-group that a fault has stopped never arrives. So in a failed launch, one that has waited long
// takes its share back, unless the barrier has opened meanwhile, and stops too.
ENQ_FN void enq_root_barrier_watch(enq_context& cx, u32 rounds, u32* word, u32 share, u32 before, u32 now) {
#ifdef ENQ_STOPS
  if (rounds % 256 != 0 || (before ^ now) & 0x80000000u || !enq_launch_has_failed(cx)) return;
  for (u32 seen; ((before ^ now) & 0x80000000u) == 0; now = seen) {
    seen = atomicCAS(word, now, now - share);
    if (seen == now) enq_stop(cx);
  }
#endif
}

// Each work-group adds to one word, and together they add 2^31: the top bit flips when the last
// arrives, and the rest is as it was, ready for the next barrier of any launch on this stream.
ENQ_FN void enq_root_barrier(enq_context& cx) {
  __syncthreads();
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0) {
    u32* word = (u32*)&enq_words(cx.launch)->root_barrier;
    const u32 others = gridDim.x * gridDim.y * gridDim.z - 1;
    const u32 share = blockIdx.x + blockIdx.y + blockIdx.z == 0 ? 0x80000000u - others : 1;
    u32 before, now, rounds = 0;
#if !ENQ_HIP && __CUDA_ARCH__ >= 700
    asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;" : "=r"(before) : "l"(word), "r"(share) : "memory");
    do {
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(word) : "memory");
      enq_root_barrier_watch(cx, ++rounds, word, share, before, now);
    } while (((before ^ now) & 0x80000000u) == 0);
#else
    __threadfence();
    before = atomicAdd(word, share);
    do {
      now = atomicAdd(word, 0u);
      enq_root_barrier_watch(cx, ++rounds, word, share, before, now);
    } while (((before ^ now) & 0x80000000u) == 0);
    __threadfence();
#endif
  }
  __syncthreads();
}
