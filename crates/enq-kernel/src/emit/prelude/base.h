typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define ENQ_FN static __device__ __forceinline__
#if defined(__AMDGCN__) || defined(__HIPCC_RTC__)
#define ENQ_HIP 1
#define ENQ_COLD __forceinline__
#else
#define ENQ_HIP 0
#define ENQ_COLD __noinline__
#endif

struct enq_unit {};
template <class T> struct enq_complex { T m0, m1; };
template <class T, u64 N> struct enq_array { T e[N]; };
template <class T, u64 N> struct alignas(N == 3 ? sizeof(T) : sizeof(T) * N < 16 ? sizeof(T) * N : 16) enq_vector { T e[N]; };
#ifdef ENQ_SLICE_TAGS
// Unless `tag` is 0, it is the part from `first` on of a whole whose last index is `last`: see `emit/fused/slices.rs`.
template <class T> struct enq_slice { T* p; u64 n; u32 tag; u64 first, last; };
#else
template <class T> struct enq_slice { T* p; u64 n; };
#endif
struct enq_item { u64 id[3], size[3]; };

// A graph has at most this many commands, so the remainders of their numbers tell them apart.
#define ENQ_FAULT_SLOTS 1024

// How the host learns of a fault. `timeline/fault.rs` describes it.
struct enq_fault_record {
  u64 rank, taken;
  struct { u64 what, site, index, length; } slots[ENQ_FAULT_SLOTS];
};

// What the kernels on one branch of a graph share. They run one after another. Outside a graph, all are on the first.
struct enq_branch_words {
  u64 first_command;  // The number that the graph's other kernels on this branch count from.
  u64 scratch;        // The address of the scratch memory.
};

// What all kernels of a stream share, in the device's memory. It starts as zeros, at a multiple of 128 bytes.
struct enq_stream_words {
  enq_branch_words branches[8];
  u64 failure;  // The rank of the earliest failure that counts. It is 0 only if the stream has never had one.
  u64 taken;    // A copy of the record's `taken`, which may be behind.
  u64 outranked;  // The last command that has found an earlier failure which it shares.
  u64 root_barrier;
  u64 published[ENQ_FAULT_SLOTS];  // See `enq_publish`.
};

// The first parameter of every kernel.
struct enq_launch {
  volatile enq_fault_record* record;
  volatile enq_branch_words* branch;
  // The number has 59 bits. With 1 in the two top bits, it is the first of its branch; with 2, it counts from that,
  // perhaps backwards. Bit 61 says that a kernel follows which waits for this one, and bit 60 that the grid is small.
  u64 command;
  u32 kernel, local_bytes;
};

#define ENQ_NUMBER_BITS (~0ull >> 5)

ENQ_FN u64 enq_form(const enq_launch& launch) { return launch.command >> 62; }
ENQ_FN u64 enq_number(const enq_launch& launch) { return launch.command & ENQ_NUMBER_BITS; }
ENQ_FN volatile enq_stream_words* enq_words(const enq_launch& launch) { return (enq_stream_words*)((u64)launch.branch & ~127ull); }

ENQ_FN u64 enq_command(const enq_launch& launch) {
  return (enq_form(launch) == 2 ? launch.branch->first_command + launch.command : launch.command) & ENQ_NUMBER_BITS;
}

// The header under which a launch does the work of a command that was submitted `offset` commands after its own.
ENQ_FN enq_launch enq_renumbered(const enq_launch& launch, u32 offset, u32 kernel) {
  const u64 command = (launch.command & ~ENQ_NUMBER_BITS) | ((launch.command + offset) & ENQ_NUMBER_BITS);
  return {launch.record, launch.branch, command, kernel, launch.local_bytes};
}

// On NVIDIA these are volatile, so that a check that passes skips one store or move. As plain values they
// need several moves, which made loops that do little but index 5 to 50% slower on an H200.
// But no load is merged with another across a volatile store, which a member with recomputed slices and no quick pass needs.
struct enq_bad_index {
#if ENQ_HIP || defined(ENQ_MERGES_LOADS)
  u32 narrow_index = 0;
  u64 index = 0, length = 0;
#else
  // Written as a half and read whole, it stays in memory, and no register waits to be moved into it.
  union { volatile u32 narrow_index; volatile u64 index; };
  volatile u64 length;
#endif
};

// A work-item's own state.
struct enq_context {
  const enq_launch& launch;
  u32 faults;      // Four bits for their kinds. Above them is the code of the last bad index: see `emit/faults.rs`.
  bool publishes;  // Whether others may be spinning, and must be told of a fault before it waits for them.
  bool has_looked;  // Whether one of its loops has looked for a fault of an earlier kernel.
  bool is_team_whole = true;  // Whether no fault can have ended a part of its team: see `enq_matrix_muster`.
  enq_bad_index bad;
#ifdef ENQ_PARTS
  u32 part_code = 0;  // That of the first bad range or row. It is reported, and not the indices into the empty part.
  enq_bad_index bad_part;
#endif
  u64 lengths[1 + ENQ_LENGTHS];  // From 1 on, the lengths that are the same for the whole launch.
  // It leaves the last two unset, which saves every work-item a few stores.
  __device__ __forceinline__ enq_context(const enq_launch& launch) : launch(launch), faults(0), publishes(false), has_looked(false) {}
};

// Makes a small kernel work out `digest` before it waits, and so takes that and the first loads of its
// parameters off the path from one kernel to the next. Only a side effect keeps ptxas from putting it
// off: this one ticks a profiler's counter, for a value that hardly occurs.
ENQ_FN void enq_have_ready(const enq_launch& launch, u64 digest) {
#if !ENQ_HIP && __CUDA_ARCH__ >= 900
  if (launch.command >> 60 & 1) {
    // These keep it a branch of its own, which a large kernel skips.
    asm volatile("");
    if (digest == ~0ull) asm volatile("pmevent 0;");
    asm volatile("");
  }
#endif
}

// The kernel may start before the one ahead of it has ended, and must not touch global memory until then.
ENQ_FN void enq_wait_for_inputs(const enq_launch& launch) {
#if !ENQ_HIP && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  if (launch.command >> 61 & 1) asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// The last command whose failure the program has taken. It is asked over the bus only if that could tell
// that it has taken the failure of the command `failed`.
ENQ_FN u64 enq_taken(const enq_launch& launch, u64 failed) {
  u64 taken = enq_words(launch)->taken;
  if (failed > taken) atomicMax((u64*)&enq_words(launch)->taken, taken = launch.record->taken);
  return taken;
}

// Commands may fault at once and in any order, and the failure with the lowest rank is kept. No work-item waits
// for another, since the lanes of a wavefront cannot: one that lowers the rank fills its command's own slot.
// Inlined, it makes ptxas 13.0 schedule the loop of a tiled product 6% slower.
static __device__ ENQ_COLD void enq_report_faults(enq_launch launch, u32 faults, u64 index, u64 length) {
  volatile enq_stream_words* const words = enq_words(launch);
  // A work-item may report a fault that another has published, and the other's details then replace its report.
  const u64 command = enq_command(launch), rank = 2 * command + (faults >> 12 == 0);
  for (u64 known = words->failure;;) {
    // This keeps nearly all work-items off the bus.
    if (known <= rank && (known / 2 == command || command <= words->outranked)) return;
    const u64 taken = enq_taken(launch, known / 2);
    if (command <= taken) return;
    if (known / 2 > taken && known <= rank) return (void)atomicMax((u64*)&words->outranked, command);
    const u64 found = atomicCAS((u64*)&words->failure, known, rank);
    if (found == known) break;
    known = found;
  }
  volatile auto& slot = launch.record->slots[command % ENQ_FAULT_SLOTS];
  slot.what = (u64)launch.kernel << 32 | (faults & 15);
  if (faults >> 12) slot.site = (faults >> 12) - 1, slot.index = index, slot.length = length;
  // This store may overtake that of a lower rank. Whoever stores last has then seen that it is the lowest.
  for (u64 stored = 0, lowest = rank; stored != lowest; lowest = words->failure) {
    launch.record->rank = stored = lowest;
    __threadfence_system();
  }
}

// It chooses with masks. A choice between two fields would become one between their addresses, and
// force the whole context from registers into memory.
ENQ_FN void enq_report_index(const enq_context& cx, u32 faults, const enq_bad_index& bad) {
  const u32 own_slot = faults >> 5 & 127;
  const u64 is_narrow = 0ull - (faults >> 4 & 1);
  u64 length = bad.length & (0ull - (own_slot == 0));
#pragma unroll
  for (u32 slot = 1; slot <= ENQ_LENGTHS; ++slot) length |= cx.lengths[slot] & (0ull - (own_slot == slot));
  enq_report_faults(cx.launch, faults, (bad.narrow_index & is_narrow) | (bad.index & ~is_narrow), length);
}

// Only the first report of a launch counts.
ENQ_FN void enq_report_own_faults(const enq_context& cx) {
#ifdef ENQ_PARTS
  if (cx.part_code) enq_report_index(cx, cx.part_code, cx.bad_part);
#endif
  enq_report_index(cx, cx.faults, cx.bad);
}

ENQ_FN bool enq_is_first_thread() { return !(threadIdx.x | threadIdx.y | threadIdx.z | blockIdx.x | blockIdx.y | blockIdx.z); }

ENQ_FN void enq_report(const enq_context& cx) {
  const enq_launch& launch = cx.launch;
  if (enq_form(launch) == 1 && enq_is_first_thread()) launch.branch->first_command = enq_number(launch);
  if (cx.faults) enq_report_own_faults(cx);
}

template <u32 CODE> ENQ_FN void enq_keep_index(enq_bad_index& bad, u64 index, u64 length) {
  if (CODE & 16) bad.narrow_index = (u32)index; else bad.index = index;
  if ((CODE >> 5 & 127) == 0) bad.length = length;
}

template <u32 CODE> ENQ_FN bool enq_check_index(enq_context& cx, bool holds, u64 index, u64 length) {
  if (!holds) {
    cx.faults = CODE;
    enq_keep_index<CODE>(cx.bad, index, length);
  }
  return holds;
}

#ifdef ENQ_PARTS
template <u32 CODE> ENQ_FN bool enq_check_part(enq_context& cx, bool holds, u64 index, u64 length) {
  if (!holds & (cx.part_code == 0)) {
    cx.faults = cx.part_code = CODE;
    enq_keep_index<CODE>(cx.bad_part, index, length);
  }
  return holds;
}
#endif

ENQ_FN bool enq_check(enq_context& cx, bool holds, u32 fault) {
  cx.faults |= holds ? 0 : fault;
  return holds;
}

// ptxas 13.0 compiles `neg.s16` to a 32-bit negation whose result it does not narrow, so -(-32768)
// is 32768. Whatever becomes a 16-bit integer is hidden from the optimiser, which then never emits it.
ENQ_FN u32 enq_opaque(u32 x) {
#if !ENQ_HIP
  asm("" : "+r"(x));
#endif
  return x;
}
