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

// The emitter has proved that they do.
template <u32 COUNT, class I> ENQ_FN bool enq_span_inside(enq_unit, I, u64) { return true; }

#if ENQ_TENSOR
// Only copies of 16 bytes can bypass the L1 cache, which may hold old values of cells.
template <enq_space SPACE, u64 BYTES> constexpr bool enq_copy_is_async = SPACE == ENQ_CELLS ? BYTES >= 16 : SPACE == ENQ_READ_ONLY && BYTES >= 4;

// It reads nothing and writes zeros, unless `is_inside`.
template <class T> ENQ_FN void enq_copy_element(u32 target, u64 source, bool is_inside) {
  constexpr u32 BYTES = alignof(T) < 16 ? alignof(T) : 16;
#define ENQ_COPY(CACHE) \
  asm volatile("cp.async." CACHE ".shared.global [%0], [%1], %2, %3;" :: "r"(target + done), "l"(source + done), "n"(BYTES), "r"(is_inside ? BYTES : 0) : "memory")
#pragma unroll
  for (u32 done = 0; done < sizeof(T); done += BYTES) {
    if constexpr (BYTES == 16) ENQ_COPY("cg");
    else ENQ_COPY("ca");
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
  const bool is_inside = enq_span_inside<1>(bad_source, index, from.n);
  if (!enq_span_inside<1>(bad_target, at, to.n)) return;
#if ENQ_TENSOR
  if constexpr (enq_copy_is_async<SPACE, alignof(T)>) {
    // A slice can also be a work-item's own array.
    if (SPACE == ENQ_CELLS || __isGlobal(from.p)) {
      const u32 target = (u32)__cvta_generic_to_shared(to.p) + (u32)at * (u32)sizeof(T);
      return enq_copy_element<T>(target, __cvta_generic_to_global(from.p) + (u64)index * sizeof(T), is_inside);
    }
  }
#endif
  enq_cell_store<true>(to.p + (u32)at, is_inside ? enq_space_read<SPACE>(from.p + index) : T{});
}

// No copy may outlive its work-item: the local memory may be another work-group's by then.
#define ENQ_COPIES
struct enq_copy_guard {
  __device__ __forceinline__ enq_copy_guard() {}
  __device__ __forceinline__ ~enq_copy_guard() { enq_copy_wait_for_all(); }
};
