// A merged launch runs the entry point of another kernel as a function. That code sees the grid of its own
// unit, and its work-group's place there, through these variables.
struct enq_merged_axes { unsigned x, y, z; };
__shared__ enq_merged_axes enq_merged_id, enq_merged_grid;

static __device__ __forceinline__ unsigned enq_merged_group() { return blockIdx.x; }

#undef blockIdx
#undef gridDim
#define blockIdx enq_merged_id
#define gridDim enq_merged_grid

// Without this attribute, NVRTC may copy the whole table to each thread's stack. Others lack it.
#if !defined(__AMDGCN__) && !defined(__HIPCC_RTC__) && __CUDA_ARCH__ >= 700
#define ENQ_MERGED_IN_PLACE __grid_constant__
#else
#define ENQ_MERGED_IN_PLACE
#endif
