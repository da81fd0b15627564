// Stores a large pack for each lane of the sub-group. The packs are neighbours, and `to` is this lane's.
//
// Stored by its own lane, a pack would reach the cache in many parts of sectors. So the lanes exchange
// them through `stage`, PIECE units of each at a time, and neighbouring lanes store neighbouring units.
// Each lane's row of `stage` has an odd number of units, which keeps the lanes in different banks.
template <u32 PIECE, class P> ENQ_FN void enq_staged_store(P* to, const P& pack, void* stage) {
  typedef typename enq_range_units<P>::Unit Unit;
  constexpr u32 UNITS = sizeof(P) / sizeof(Unit), PITCH = PIECE | 1;
  const enq_range_units<P> own = {pack};
  const u32 lane = enq_lane();
  Unit* const rows = (Unit*)stage;
  Unit* const first = (Unit*)(to - lane);
#pragma unroll
  for (u32 start = 0; start < UNITS; start += PIECE) {
    const u32 len = UNITS - start < PIECE ? UNITS - start : PIECE;
#pragma unroll
    for (u32 i = 0; i < len; ++i) rows[lane * PITCH + i] = own.units[start + i];
    enq_joint_barrier();
#pragma unroll
    for (u32 i = 0; i < len; ++i) {
      const u32 row = (i * ENQ_LANES + lane) / len, unit = (i * ENQ_LANES + lane) % len;
      first[row * UNITS + start + unit] = rows[row * PITCH + unit];
    }
    enq_joint_barrier();
  }
}
