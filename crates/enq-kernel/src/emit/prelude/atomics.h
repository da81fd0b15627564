// An operation is relaxed, between the fences that its order asks for.
// Orders: relaxed, acquire, release, both, sequentially consistent. Scopes: work-group, device, system.
template <class T> struct enq_atomic { T* p; bool valid; u32 scope; };

ENQ_FN void enq_atomic_fence(u32 order, u32 scope) {
  if (order == 0) return;
#if !ENQ_HIP && __CUDA_ARCH__ >= 700
  if (order != 4) {
    if (scope == 0) asm volatile("fence.acq_rel.cta;" ::: "memory");
    else if (scope == 1) asm volatile("fence.acq_rel.gpu;" ::: "memory");
    else asm volatile("fence.acq_rel.sys;" ::: "memory");
    return;
  }
#endif
  if (scope == 0) __threadfence_block();
  else if (scope == 1) __threadfence();
  else __threadfence_system();
}

template <class T, class F> ENQ_FN T enq_atomic_ordered(enq_atomic<T> a, u32 order, F operation) {
  if (!a.valid) return 0;
  if (order >= 2) enq_atomic_fence(order, a.scope);
  const T old = operation();
  if (order == 1 || order >= 3) enq_atomic_fence(order, a.scope);
  return old;
}

template <class T, bool WIDE = sizeof(T) == 8> union enq_atomic_bits { T value; u32 word; };
template <class T> union enq_atomic_bits<T, true> { T value; u64 word; };

template <class T> ENQ_FN auto enq_atomic_word(T value) {
  enq_atomic_bits<T> bits;
  bits.value = value;
  return bits.word;
}

template <class T, class W> ENQ_FN T enq_atomic_value(W word) {
  enq_atomic_bits<T> bits;
  bits.word = word;
  return bits.value;
}

#if ENQ_HIP
#define ENQ_SCOPED(function, ...) (a.scope == 2 ? function##_system(__VA_ARGS__) : function(__VA_ARGS__))
#elif __CUDA_ARCH__ < 600
// Maxwell's atomic operations have one scope, and none of them adds f64.
#define ENQ_SCOPED(function, ...) function(__VA_ARGS__)
ENQ_FN f64 atomicAdd(f64* p, f64 value) {
  for (u64 old = *(volatile u64*)p;;) {
    const u64 found = atomicCAS((u64*)p, old, enq_atomic_word(enq_atomic_value<f64>(old) + value));
    if (found == old) return enq_atomic_value<f64>(old);
    old = found;
  }
}
#else
#define ENQ_SCOPED(function, ...) \
  (a.scope == 0 ? function##_block(__VA_ARGS__) : a.scope == 1 ? function(__VA_ARGS__) : function##_system(__VA_ARGS__))
#endif

#define ENQ_ON_WORDS(name, function)                                                          \
  template <class T> ENQ_FN T enq_atomic_##name(enq_atomic<T> a, T value, u32 order) {        \
    auto word = enq_atomic_word(value);                                                       \
    return enq_atomic_ordered(a, order, [=] { return enq_atomic_value<T>(ENQ_SCOPED(function, (decltype(word)*)a.p, word)); }); \
  }
ENQ_ON_WORDS(swap, atomicExch)
ENQ_ON_WORDS(add_words, atomicAdd)
ENQ_ON_WORDS(fetch_and, atomicAnd)
ENQ_ON_WORDS(fetch_or, atomicOr)
ENQ_ON_WORDS(fetch_xor, atomicXor)

template <class T> ENQ_FN T enq_atomic_compare_and_swap(enq_atomic<T> a, T expected, T value, u32 order) {
  auto old = enq_atomic_word(expected), word = enq_atomic_word(value);
  return enq_atomic_ordered(a, order, [=] { return enq_atomic_value<T>(ENQ_SCOPED(atomicCAS, (decltype(word)*)a.p, old, word)); });
}

// As on the CPU, an order of the wrong direction is the strongest.
template <class T> ENQ_FN T enq_atomic_load(enq_atomic<T> a, u32 order) {
  return enq_atomic_ordered(a, order <= 1 ? order : 4, [=] { return *(volatile T*)a.p; });
}

template <class T> ENQ_FN void enq_atomic_store(enq_atomic<T> a, T value, u32 order) {
  enq_atomic_ordered(a, order == 0 || order == 2 ? order : 4, [=] { *(volatile T*)a.p = value; return value; });
}

// For what the hardware has no instruction for.
template <class T, class F> ENQ_FN T enq_atomic_update(enq_atomic<T> a, u32 order, F next) {
  return enq_atomic_ordered(a, order, [=] {
    for (T old = *(volatile T*)a.p;;) {
      const T found = enq_atomic_compare_and_swap(a, old, next(old), 0);
      if (enq_atomic_word(found) == enq_atomic_word(old)) return old;
      old = found;
    }
  });
}

// The instruction for f32 takes subnormal numbers for zero. That changes no sum with a term of 2^-100 or more.
template <class T> ENQ_FN T enq_atomic_add_floats(enq_atomic<T> a, T value, u32 order) {
  if (sizeof(T) == 4 && fabsf((f32)value) < 7.8886091e-31f) {
    // Zeros are common, and nearly always leave the element as it is.
    const T old = enq_atomic_load(a, 0);
    if (order == 0 && enq_atomic_word(old + value) == enq_atomic_word(old)) return old;
    return enq_atomic_update(a, order, [=](T old) { return old + value; });
  }
  return enq_atomic_ordered(a, order, [=] { return ENQ_SCOPED(atomicAdd, a.p, value); });
}

#if ENQ_HIP
#define ENQ_ON_INTEGERS(name, function, op)                                            \
  template <class T> ENQ_FN T enq_atomic_##name(enq_atomic<T> a, T value, u32 order) { \
    return enq_atomic_update(a, order, [=](T old) { return old op value ? old : value; }); \
  }
#else
#define ENQ_ON_INTEGERS(name, function, op)                                            \
  template <class T> ENQ_FN T enq_atomic_##name(enq_atomic<T> a, T value, u32 order) { \
    return enq_atomic_ordered(a, order, [=] { return ENQ_SCOPED(function, a.p, value); }); \
  }
#endif
ENQ_ON_INTEGERS(fetch_min, atomicMin, <)
ENQ_ON_INTEGERS(fetch_max, atomicMax, >)

template <bool WIDE> struct enq_atomic_signed { typedef i32 type; };
template <> struct enq_atomic_signed<true> { typedef i64 type; };

// Keeps the larger or the smaller of two floats, as `next` would. A loop takes several trips to memory when work-groups
// contend, so it uses the integers' instruction: positive floats are ordered as their bits, and negative ones the other way.
template <bool IS_MAX, class T, class F> ENQ_FN T enq_atomic_keep_float(enq_atomic<T> a, T value, u32 order, F next) {
  return enq_atomic_ordered(a, order, [=] {
#if !ENQ_HIP
    typedef decltype(enq_atomic_word(value)) Word;
    typedef typename enq_atomic_signed<sizeof(T) == 8>::type Signed;
    const Word word = enq_atomic_word(value);
    if (value == value) {
      Word found;
      if ((Signed)word >= 0) {
        found = IS_MAX ? ENQ_SCOPED(atomicMax, (Signed*)a.p, (Signed)word) : ENQ_SCOPED(atomicMin, (Signed*)a.p, (Signed)word);
      } else {
        found = IS_MAX ? ENQ_SCOPED(atomicMin, (Word*)a.p, word) : ENQ_SCOPED(atomicMax, (Word*)a.p, word);
      }
      // A NaN must give way to a number, but one of the winning sign has stayed.
      const T old = enq_atomic_value<T>(found);
      if (old == old || ((Signed)found < 0) == IS_MAX) return old;
    }
#endif
    return enq_atomic_update(a, 0, next);
  });
}
