template <class T> struct enq_address { u64 m0; };

// A complex number is aligned to its whole size, so that one access reads it.
template <class T> struct enq_address_alignment { enum { bytes = alignof(T) }; };
template <class T> struct enq_address_alignment<enq_complex<T>> { enum { bytes = 2 * sizeof(T) }; };

// The conversion tells the compiler that the element is not in local memory.
template <class T> ENQ_FN T* enq_address_at(enq_address<T> first, i64 index) {
#if ENQ_HIP
  T* element = (T*)first.m0 + index;
#elif (defined(ENQ_PLACES_WAIT) || defined(ENQ_MERGED)) && defined(__CUDACC_RTC__)
  // With the conversion, NVRTC 13.0 never finishes compiling some kernels that place their wait or are merged.
  T* element = (T*)first.m0 + index;
  __builtin_assume(__isGlobal(element));
#else
  T* element = (T*)__cvta_global_to_generic(first.m0) + index;
#endif
  return (T*)__builtin_assume_aligned(element, enq_address_alignment<T>::bytes);
}
