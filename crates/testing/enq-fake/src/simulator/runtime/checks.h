// Finds what the host's processor would let pass and a GPU would not. Kernels are compiled for two of
// GCC's sanitizers, and these functions take the place of the sanitizers' libraries.
namespace fake {

inline Range dynamic_local(const Launch& launch) {
  return {(uintptr_t)launch.group->dynamic_local.data(), launch.request.dynamic_local_bytes};
}

inline bool is_local(const Launch& launch, const void* address, Size bytes) {
  return dynamic_local(launch).holds(address, bytes) || launch.static_local.holds(address, bytes);
}

[[gnu::noinline]] inline void find_allocation(Launch& launch, const void* address, Size bytes) {
  const Range found = launch.request.find_allocation(launch.request.driver, (uintptr_t)address, bytes);
  if (found.bytes == 0) {
    char problem[128];
    snprintf(problem, sizeof problem, "it touches %zu bytes at %p, outside its memory", bytes, address);
    launch.fail(problem);
  }
  launch.allocations.push_back(found);
}

[[gnu::noinline]] inline void check_early_access(Launch& launch, const void* address, Size bytes, bool is_store) {
  if (is_store) launch.fail("it stores to global memory before the kernel ahead has ended");
  if (launch.request.is_unfinished(launch.request.driver, (uintptr_t)address, bytes)) {
    launch.fail("before its wait, it loads what a kernel that may still be running stores");
  }
}

// Comes before each access through a pointer. One that others can see may end the work-item's turn.
[[gnu::always_inline]] inline void access(const void* address, Size bytes, int cost, bool is_store, bool is_atomic = false) {
  Launch& launch = *Launch::current;
  if (Range{(uintptr_t)launch.item->stack, STACK_BYTES}.holds(address, bytes)) return;
  if (!is_local(launch, address, bytes) && !launch.request.layout.image.holds(address, bytes)) {
    if (!launch.item->has_waited) check_early_access(launch, address, bytes, is_store);
    bool is_known = false;
    for (const Range& known : launch.allocations) {
      if ((is_known = known.holds(address, bytes))) break;
    }
    if (!is_known) find_allocation(launch, address, bytes);
    if (is_store) launch.stores.add((uintptr_t)address, bytes);
    if (launch.request.note_accesses && !is_atomic) launch.accesses[is_store].add((uintptr_t)address, bytes);
  }
  launch.spend(cost);
}

// The start of what the undefined-behaviour sanitizer passes to each handler.
struct Place { const char* file; unsigned line, column; };

[[noreturn]] inline void undefined(const char* what, const Place* place) {
  char problem[768];
  snprintf(problem, sizeof problem, "%s at %s:%u", what, place->file, place->line);
  Launch::current->fail(problem);
}

}  // namespace fake

#define ON_ACCESS(name, bytes, cost, is_store) \
  extern "C" void __tsan_##name(const void* address) { fake::access(address, bytes, fake::Order::cost, is_store); }
#define ON_ACCESSES_OF(bytes)                                    \
  ON_ACCESS(read##bytes, bytes, PLAIN_ACCESS, false)             \
  ON_ACCESS(write##bytes, bytes, PLAIN_ACCESS, true)             \
  ON_ACCESS(volatile_read##bytes, bytes, VOLATILE_ACCESS, false) \
  ON_ACCESS(volatile_write##bytes, bytes, PLAIN_ACCESS, true)
ON_ACCESSES_OF(1)
ON_ACCESSES_OF(2)
ON_ACCESSES_OF(4)
ON_ACCESSES_OF(8)
ON_ACCESSES_OF(16)

extern "C" void __tsan_read_range(const void* address, fake::Size bytes) { fake::access(address, bytes, fake::Order::PLAIN_ACCESS, false); }
extern "C" void __tsan_write_range(const void* address, fake::Size bytes) { fake::access(address, bytes, fake::Order::PLAIN_ACCESS, true); }
extern "C" void __tsan_init() {}

#define ON_UNDEFINED(name, what) \
  extern "C" void __ubsan_handle_##name(const fake::Place* place) { fake::undefined(what, place); }
ON_UNDEFINED(add_overflow_abort, "a signed sum overflows")
ON_UNDEFINED(sub_overflow_abort, "a signed difference overflows")
ON_UNDEFINED(mul_overflow_abort, "a signed product overflows")
ON_UNDEFINED(negate_overflow_abort, "a negation overflows")
ON_UNDEFINED(divrem_overflow_abort, "an integer division is by zero or overflows")
ON_UNDEFINED(shift_out_of_bounds_abort, "a shift is by the type's width or more")
ON_UNDEFINED(float_cast_overflow_abort, "a float does not fit the integer that it is cast to")
ON_UNDEFINED(out_of_bounds_abort, "an index is outside its array")
ON_UNDEFINED(type_mismatch_v1_abort, "an address is misaligned")
ON_UNDEFINED(builtin_unreachable, "unreachable code is reached")
ON_UNDEFINED(missing_return, "a function ends without a value")
