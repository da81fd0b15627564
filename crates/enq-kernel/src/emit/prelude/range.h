// The range of a launch whose axes may have been moved: three sizes, and the word of `launch/walk.rs`.
typedef enq_array<u64, 4> enq_range_sizes;

ENQ_FN bool enq_range_is_flat(const enq_range_sizes& size) { return size.e[3] >> 8 & 1; }

// The work-item at these coordinates, with the axes that the program gave.
ENQ_FN enq_item enq_range_item(u64 x, u64 y, u64 z, const enq_range_sizes& size) {
  enq_item item;
#pragma unroll
  for (u32 axis = 0; axis < 3; ++axis) {
    const u32 from = ((u32)size.e[3] >> 2 * axis & 3) ^ axis;
    item.id[axis] = from == 0 ? x : from == 1 ? y : z;
    item.size[axis] = from == 0 ? size.e[0] : from == 1 ? size.e[1] : size.e[2];
  }
  return item;
}

// Neighbouring elements of any size, with the alignment that their total size gives them.
template <class T, u64 N, u64 ALIGN> struct alignas(ALIGN) enq_range_pack { T e[N]; };

// The type of the widest access to what has this alignment.
template <u64 ALIGN> struct enq_range_unit { typedef enq_vector<u32, ALIGN < 16 ? ALIGN / 4 : 4> type; };
template <> struct enq_range_unit<1> { typedef u8 type; };
template <> struct enq_range_unit<2> { typedef u16 type; };

// A pack is moved in those units. Given its own type, NVRTC would access narrow fields one by one.
template <class P> union enq_range_units {
  typedef typename enq_range_unit<alignof(P)>::type Unit;
  P whole;
  Unit units[sizeof(P) / sizeof(Unit)];
};

template <class P> ENQ_FN P enq_range_load(P* from) {
  enq_range_units<P> own;
#pragma unroll
  for (u32 i = 0; i < sizeof(P) / sizeof(own.units[0]); ++i) own.units[i] = ((typename enq_range_units<P>::Unit*)from)[i];
  return own.whole;
}

template <class P> ENQ_FN void enq_range_store(P* to, const P& pack) {
  const enq_range_units<P> own = {pack};
#pragma unroll
  for (u32 i = 0; i < sizeof(P) / sizeof(own.units[0]); ++i) ((typename enq_range_units<P>::Unit*)to)[i] = own.units[i];
}
