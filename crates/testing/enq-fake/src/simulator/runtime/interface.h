// What a compiled kernel and the runtime know of each other. Both are compiled with this text first.
namespace fake {

using Size = __SIZE_TYPE__;
// One bit for each work-item of a sub-group.
using Mask = unsigned long long;

struct Dim3 { unsigned x, y, z; };

// A module exports one for each `__global__` function. `module.rs` has the same struct.
struct Kernel {
  void (*call)(const void* const* parameters);
  const Size* parameter_sizes;
  Size parameter_count;
  Size max_group_size;
};

// These never change while one work-item runs, which is as long as a call of the kernel lasts.
[[gnu::const]] Dim3 thread_index();
[[gnu::const]] Dim3 block_index();
[[gnu::const]] Dim3 block_size();
[[gnu::const]] Dim3 grid_size();

// Each of these waits for the work-items of the work-group, or of the sub-group, that have not ended.
// A barrier returns how many of them passed `true`.
unsigned barrier(bool holds);
Mask ballot(Mask members, bool holds);
unsigned shuffle(Mask members, unsigned word, unsigned from_lane);

[[noreturn]] void end_work_item();
[[noreturn]] void end_sub_group();

// Lets this work-item touch all global memory, in a launch that may have started early.
void wait_for_predecessor();
// Lets the next launch start early.
void trigger_successor();
// Reading the clock lets other work-items run, so that their delays overlap as on a GPU.
unsigned long long nanoseconds();

// Checks an access that the compiler does not report by itself, and perhaps lets others run first.
void atomic_access(const void* address, Size bytes);

// A work-item's asynchronous copies of up to 16 bytes, which reach `target` when they are waited for.
void start_copy(void* target, const void* value, Size bytes);
void commit_copies();
void wait_for_copies(unsigned pending);

// Abandons the launch, because the kernel has done what a GPU leaves undefined.
[[noreturn]] void fail(const char* problem);

// Whether an address is neither in local memory nor in the work-item's own variables.
bool is_global(const void* address);

// Conversions between generic addresses and those of PTX's address spaces.
Size shared_offset(const void* address);
void* shared_address(unsigned offset);
Size global_address(const void* address);

}  // namespace fake
