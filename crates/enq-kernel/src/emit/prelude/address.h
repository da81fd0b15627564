template <class T> struct enq_address { u64 m0; };

// A complex number is aligned to its whole size, so that one access reads it.
template <class T> struct enq_address_alignment { enum { bytes = alignof(T) }; };
template <class T> struct enq_address_alignment<enq_complex<T>> { enum { bytes = 2 * sizeof(T) }; };

template <class T> ENQ_FN T* enq_address_at(enq_address<T> first, i64 index) {
  T* element = (T*)first.m0 + index;
#if !ENQ_HIP && defined(__CUDACC_RTC__)
  // `__cvta_global_to_generic` would say the same, but NVRTC 13.0 never finishes compiling some kernels with it.
  __builtin_assume(__isGlobal(element));
#endif
  return (T*)__builtin_assume_aligned(element, enq_address_alignment<T>::bytes);
}
