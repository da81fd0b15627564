// The bytes of global memory that a launch stores to. `overlap.rs` says what they are for.
#include <unordered_map>

namespace fake {

class Stores {
 public:
  static constexpr Size PAGE_BYTES = 4096;
  struct Page { uint64_t bits[PAGE_BYTES / 64]; };

  // By their numbers.
  std::unordered_map<uintptr_t, Page> pages;

  void add(uintptr_t address, Size bytes) {
    for (Size taken; bytes; address += taken, bytes -= taken) {
      if (!last || address / PAGE_BYTES != last_number) last = &pages[last_number = address / PAGE_BYTES];
      taken = bytes < 64 - address % 64 ? bytes : 64 - address % 64;
      last->bits[address % PAGE_BYTES / 64] |= ~0ull >> (64 - taken) << address % 64;
    }
  }

 private:
  Page* last = nullptr;
  uintptr_t last_number = 0;
};

}  // namespace fake
