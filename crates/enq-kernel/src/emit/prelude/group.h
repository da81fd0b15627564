extern __shared__ enq_vector<u32, 4> enq_local_memory[];

// Without a call, a slice of local memory would be a constant, which clang may keep in a table. AMD's
// compiler aborts on such an address in a table.
ENQ_FN u8* enq_local_at(u32 offset) { return (u8*)enq_local_memory + offset; }

#if ENQ_HIP
#define ENQ_LANES ((u32)__builtin_amdgcn_wavefrontsize())
#else
#define ENQ_LANES 32u
#endif

ENQ_FN u32 enq_axis(u64 axis, u32 x, u32 y, u32 z, u32 beyond) { return axis == 0 ? x : axis == 1 ? y : axis == 2 ? z : beyond; }

ENQ_FN u32 enq_group_size(u64 axis) { return enq_axis(axis, ENQ_SIZE_X, ENQ_SIZE_Y, ENQ_SIZE_Z, 1); }
ENQ_FN u32 enq_group_len() { return ENQ_SIZE_X * ENQ_SIZE_Y * ENQ_SIZE_Z; }
ENQ_FN u32 enq_group_id(u64 axis) { return enq_axis(axis, blockIdx.x, blockIdx.y, blockIdx.z, 0); }
ENQ_FN u32 enq_group_count(u64 axis) { return enq_axis(axis, gridDim.x, gridDim.y, gridDim.z, 1); }
ENQ_FN u64 enq_group_index() { return blockIdx.x + gridDim.x * (blockIdx.y + (u64)gridDim.y * blockIdx.z); }

// With a fixed group size, the remainder changes nothing, and lets the compiler drop bounds checks.
ENQ_FN u32 enq_local_id(u64 axis) {
  const u32 id = enq_axis(axis, threadIdx.x, threadIdx.y, threadIdx.z, 0);
  return ENQ_FIXED_SIZE ? id % enq_group_size(axis) : id;
}

ENQ_FN u32 enq_local_index() { return enq_local_id(0) + ENQ_SIZE_X * (enq_local_id(1) + ENQ_SIZE_Y * enq_local_id(2)); }
ENQ_FN u32 enq_sub_group_size() { return ENQ_LANES; }
ENQ_FN u32 enq_sub_group_count() { return (enq_group_len() + ENQ_LANES - 1) / ENQ_LANES; }
ENQ_FN u32 enq_sub_group_id() { return enq_local_index() / ENQ_LANES; }
ENQ_FN u32 enq_lane() { return enq_local_index() % ENQ_LANES; }

ENQ_FN enq_item enq_own_item() {
  enq_item item;
#pragma unroll
  for (u32 axis = 0; axis < 3; ++axis) {
    item.id[axis] = (u64)enq_group_id(axis) * enq_group_size(axis) + enq_local_id(axis);
    item.size[axis] = (u64)enq_group_count(axis) * enq_group_size(axis);
  }
  return item;
}

ENQ_FN void enq_clear_local_memory(u32 bytes) {
  if (bytes == 0) return;
  for (u32 i = enq_local_index(); i < bytes / 16; i += enq_group_len()) enq_local_memory[i] = {{0, 0, 0, 0}};
  __syncthreads();
}
