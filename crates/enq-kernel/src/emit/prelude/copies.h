// Asynchronous copies into local memory, and what cooperative matrices share with them.
#if !ENQ_HIP && __CUDA_ARCH__ >= 800
#define ENQ_TENSOR 1
#else
#define ENQ_TENSOR 0
#endif

enum enq_space { ENQ_READ_ONLY, ENQ_CELLS, ENQ_LOCAL };

template <enq_space SPACE, class T> ENQ_FN T enq_space_read(const T* p) {
  if constexpr (SPACE == ENQ_READ_ONLY) return *p;
  else return enq_cell_load<SPACE == ENQ_LOCAL>(p);
}

// Whether the `COUNT` elements from `index` on lie below `len`. If they do not, `fail` is given the first
// that does not.
template <u32 COUNT, class F, class I> ENQ_FN bool enq_span_inside(F fail, I index, u64 len) {
  const u64 starts = len < COUNT ? 0 : len - (COUNT - 1);
  // A GPU compares 32 bits at a time. A negative index becomes huge.
  const bool is_narrow = sizeof(I) <= 4 && (I)-1 > 0;
  const bool is_inside = is_narrow ? ((u32)index < (u32)starts) | (starts >> 32 != 0) : (u64)index < starts;
  if (!is_inside) fail(COUNT > 1 && (u64)index < len ? len : (u64)index);
  return is_inside;
}

#if ENQ_TENSOR
// Only copies of 16 bytes can bypass the L1 cache, which may hold old values of cells.
template <enq_space SPACE, u64 BYTES> constexpr bool enq_copy_is_async = SPACE == ENQ_CELLS ? BYTES >= 16 : SPACE == ENQ_READ_ONLY && BYTES >= 4;

template <class T> ENQ_FN void enq_copy_element(T* to, const T* from) {
#pragma unroll
  for (u32 done = 0; done < sizeof(T); done += alignof(T) < 16 ? alignof(T) : 16) {
    const u32 target = (u32)__cvta_generic_to_shared(to) + done;
    const u64 source = __cvta_generic_to_global(from) + done;
    if constexpr (alignof(T) >= 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(target), "l"(source) : "memory");
    else if constexpr (alignof(T) == 8) asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" :: "r"(target), "l"(source) : "memory");
    else asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" :: "r"(target), "l"(source) : "memory");
  }
}

ENQ_FN void enq_copy_commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
ENQ_FN void enq_copy_wait_for_all() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// The instruction takes a constant. To wait for more than was asked is only slower.
template <u32 MOST = 16> ENQ_FN void enq_copy_wait(u32 pending) {
  if (pending >= MOST) asm volatile("cp.async.wait_group %0;" :: "n"(MOST) : "memory");
  else if constexpr (MOST > 0) enq_copy_wait<MOST - 1>(pending);
}
#else
ENQ_FN void enq_copy_commit() {}
ENQ_FN void enq_copy_wait_for_all() {}
ENQ_FN void enq_copy_wait(u32) {}
#endif

template <enq_space SPACE, class F, class G, class T, class I, class J>
ENQ_FN void enq_copy_start(F bad_target, G bad_source, enq_slice<T> to, I at, enq_slice<T> from, J index) {
  if (!(enq_span_inside<1>(bad_target, at, to.n) & enq_span_inside<1>(bad_source, index, from.n))) return;
#if ENQ_TENSOR
  if constexpr (enq_copy_is_async<SPACE, alignof(T)>) {
    // A slice can also be a work-item's own array.
    if (SPACE == ENQ_CELLS || __isGlobal(from.p)) return enq_copy_element(to.p + (u32)at, from.p + index);
  }
#endif
  enq_cell_store<true>(to.p + (u32)at, enq_space_read<SPACE>(from.p + index));
}

// No copy may outlive its work-item: the local memory may be another work-group's by then.
#define ENQ_COPIES
struct enq_copy_guard {
  __device__ __forceinline__ enq_copy_guard() {}
  __device__ __forceinline__ ~enq_copy_guard() { enq_copy_wait_for_all(); }
};
