// Each work-group adds to one word, and together they add 2^31: the top bit flips when the last
// arrives, and the rest is as it was, ready for the next barrier of any launch on this stream.
ENQ_FN void enq_root_barrier(enq_context& cx) {
  __syncthreads();
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0) {
    u32* word = (u32*)(cx.words + 1);
    const u32 others = gridDim.x * gridDim.y * gridDim.z - 1;
    const u32 share = blockIdx.x + blockIdx.y + blockIdx.z == 0 ? 0x80000000u - others : 1;
    u32 before, now;
#if !ENQ_HIP && __CUDA_ARCH__ >= 700
    asm volatile("atom.add.release.gpu.u32 %0, [%1], %2;" : "=r"(before) : "l"(word), "r"(share) : "memory");
    do {
      asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(now) : "l"(word) : "memory");
    } while (((before ^ now) & 0x80000000u) == 0);
#else
    __threadfence();
    before = atomicAdd(word, share);
    do {
      now = atomicAdd(word, 0u);
    } while (((before ^ now) & 0x80000000u) == 0);
    __threadfence();
#endif
  }
  __syncthreads();
}
