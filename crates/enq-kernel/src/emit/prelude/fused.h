// What the members of a fused kernel share. The kernel defines it.
struct enq_step;

// A work-item's state in one member of a fused kernel.
struct enq_fused_context : enq_context {
  const enq_step& step;
  bool has_stopped;  // Whether a loop has found a fault, so that the member's functions return at once.
  __device__ __forceinline__ enq_fused_context(const enq_launch& launch, const enq_step& step) : enq_context(launch), step(step), has_stopped(false) {}
};

ENQ_FN enq_fused_context& enq_fused(enq_context& cx) { return static_cast<enq_fused_context&>(cx); }

// The coordinates of the work-item at `index` of a range. `Word` holds the number of its work-items.
template <u32 AXES, class Word> ENQ_FN enq_item enq_fused_position(Word index, const enq_range_sizes& size) {
  const Word width = size.e[0], height = AXES > 1 ? size.e[1] : 1, depth = AXES > 2 ? size.e[2] : 1;
  const Word row = AXES > 1 ? index / width : 0, layer = AXES > 2 ? row / height : 0;
  return {{index - row * width, row - layer * height, layer}, {width, height, depth}};
}

// The value that a load of a `To` would give after a store of `from`.
template <class To, class From> ENQ_FN To enq_fused_cast(const From& from) {
  const union { From from; To to; } both = {from};
  return both.to;
}

// Hides from the optimiser how a value was made, as a store and a load would. It could otherwise merge one
// member's last operation with the next one's first, or evaluate a function of a constant in another way.
template <class Unit, class T> ENQ_FN void enq_fused_hide(T& value) {
  auto units = enq_fused_cast<enq_array<Unit, sizeof(T) / sizeof(Unit)>>(value);
#pragma unroll
  for (u32 i = 0; i < sizeof(T) / sizeof(Unit); ++i) {
    u32 word = units.e[i];
#ifdef __AMDGCN__
    asm("" : "+v"(word));
#else
    asm("" : "+r"(word));
#endif
    units.e[i] = word;
  }
  value = enq_fused_cast<T>(units);
}

// The same by an exclusive or with a zero that the compiler does not know: a fused kernel's header asks for no
// local memory. Unlike inline assembly, two of these with one operand are merged.
template <class Unit, class T> ENQ_FN T enq_fused_masked(const T& value, const enq_launch& launch) {
  auto units = enq_fused_cast<enq_array<Unit, sizeof(T) / sizeof(Unit)>>(value);
#pragma unroll
  for (u32 i = 0; i < sizeof(T) / sizeof(Unit); ++i) units.e[i] ^= launch.local_bytes;
  return enq_fused_cast<T>(units);
}

// Whether a slice of this length suits a quick pass.
ENQ_FN bool enq_fused_is_short(u64 len) { return ((u32)(len >> 32) == 0) & ((u32)len != 0); }

// Whether a quick pass that takes the short way to reciprocals is running, and whether one of them needed the long way.
struct enq_fused_guess { bool is_on, has_missed; };

// The compiler's own steps for `1 / x`, without its branch for a zero, an infinity or a subnormal operand or result.
ENQ_FN f64 enq_fused_reciprocal(enq_fused_guess& guess, f64 x) {
#if !ENQ_HIP && __CUDA_ARCH__ >= 900
  if (guess.is_on) {
    const u32 low = (u32)(__double_as_longlong(x) >> 32) + 0x300402;
    guess.has_missed |= (low & 0x7fffffff) < 0x400402;
    const f64 rough = __longlong_as_double(__double_as_longlong(__nvvm_rcp_approx_ftz_d(x)) >> 32 << 32 | low);
    const f64 error = fma(-x, rough, 1.0), close = fma(rough, fma(error, error, error), rough);
    return fma(close, fma(-x, close, 1.0), close);
  }
#endif
  return 1 / x;
}

#ifdef ENQ_SLICE_TAGS
// An index into the whole that `slice` is a part of. It is in bounds even if `at` is not. `Word` holds the last one.
template <class Word, class T> ENQ_FN Word enq_fused_clamp(const enq_slice<T>& slice, u64 at) {
  const Word wanted = (Word)slice.first + (Word)at, last = (Word)slice.last;
  return wanted < last ? wanted : last;
}

template <class T> ENQ_FN enq_slice<T> enq_fused_part(const enq_slice<T>& whole, u64 start, u64 len) {
  return {whole.tag ? whole.p : whole.p + start, len, whole.tag, whole.first + start, whole.last};
}
#endif
