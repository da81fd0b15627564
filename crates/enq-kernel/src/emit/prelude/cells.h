// Cells are read and written with volatile accesses, as wide as the type is aligned. So the compiler
// never reads one twice, and a value that was checked is the value that is used.
template <u64 BYTES> struct enq_cell_word;
template <> struct enq_cell_word<1> { typedef u8 type; };
template <> struct enq_cell_word<2> { typedef u16 type; };
template <> struct enq_cell_word<4> { typedef u32 type; };
template <> struct enq_cell_word<8> { typedef u64 type; };
#if ENQ_HIP
template <> struct enq_cell_word<16> { typedef u32 type __attribute__((ext_vector_type(4))); };
#else
template <> struct enq_cell_word<16> { typedef enq_vector<u32, 4> type; };
#endif

template <bool LOCAL, class W> ENQ_FN W enq_cell_read(const W* p) { return *(const volatile W*)p; }
template <bool LOCAL, class W> ENQ_FN void enq_cell_write(W* p, W word) { *(volatile W*)p = word; }

#if !ENQ_HIP
template <bool LOCAL> ENQ_FN enq_vector<u32, 4> enq_cell_read(const enq_vector<u32, 4>* p) {
  enq_vector<u32, 4> w;
  if (LOCAL) {
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w.e[0]), "=r"(w.e[1]), "=r"(w.e[2]), "=r"(w.e[3]) : "r"((u32)__cvta_generic_to_shared(p)));
  } else {
    asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w.e[0]), "=r"(w.e[1]), "=r"(w.e[2]), "=r"(w.e[3]) : "l"(__cvta_generic_to_global(p)));
  }
  return w;
}

template <bool LOCAL> ENQ_FN void enq_cell_write(enq_vector<u32, 4>* p, enq_vector<u32, 4> w) {
  if (LOCAL) {
    asm volatile("st.volatile.shared.v4.u32 [%4], {%0, %1, %2, %3};"
                 :: "r"(w.e[0]), "r"(w.e[1]), "r"(w.e[2]), "r"(w.e[3]), "r"((u32)__cvta_generic_to_shared(p)));
  } else {
    asm volatile("st.volatile.global.v4.u32 [%4], {%0, %1, %2, %3};"
                 :: "r"(w.e[0]), "r"(w.e[1]), "r"(w.e[2]), "r"(w.e[3]), "l"(__cvta_generic_to_global(p)));
  }
}
#endif

template <class T> union enq_cell_bits {
  typedef typename enq_cell_word<(alignof(T) < 16 ? alignof(T) : 16)>::type word;
  T value;
  word words[sizeof(T) / sizeof(word)];
};

template <bool LOCAL, class T> ENQ_FN T enq_cell_load(const T* p) {
  typedef typename enq_cell_bits<T>::word word;
  enq_cell_bits<T> bits;
#pragma unroll
  for (u32 i = 0; i < sizeof(T) / sizeof(word); ++i) bits.words[i] = enq_cell_read<LOCAL>((const word*)p + i);
  return bits.value;
}

template <bool LOCAL, class T> ENQ_FN void enq_cell_store(T* p, T value) {
  typedef typename enq_cell_bits<T>::word word;
  enq_cell_bits<T> bits;
  bits.value = value;
#pragma unroll
  for (u32 i = 0; i < sizeof(T) / sizeof(word); ++i) enq_cell_write<LOCAL>((word*)p + i, bits.words[i]);
}
