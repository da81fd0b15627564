// Given a plain assignment, NVRTC shares the store of one lane with another branch, and splits the rest.
template <class T, u64 N> ENQ_FN void enq_store_pack(T* p, enq_vector<T, N> pack) {
#if !ENQ_HIP
  if constexpr (sizeof(pack) == 16) {
    u32 w[4];
    memcpy(w, &pack, 16);
    asm volatile("st.global.v4.u32 [%4], {%0, %1, %2, %3};"
                 :: "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]), "l"(__cvta_generic_to_global(p)) : "memory");
  } else
#endif
  *(enq_vector<T, N>*)p = pack;
}
