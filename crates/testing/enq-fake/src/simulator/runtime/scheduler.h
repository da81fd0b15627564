// Runs one launch on the calling thread. A few work-groups are resident at a time. A work-item keeps a
// stack of its own only while it waits or is interrupted; otherwise the next one takes that stack over.
#include <algorithm>
#include <cstring>

// What `extern __shared__` arrays point to.
extern "C" { __thread void* fake_dynamic_local; }
// The dynamic linker's way to the thread-local variables of a module.
extern "C" void* __tls_get_addr(const fake::Size* module_and_offset);

namespace fake {

struct Range {
  uintptr_t start, bytes;

  bool holds(const void* address, Size len) const {
    const uintptr_t offset = (uintptr_t)address - start;
    return offset < bytes && len <= bytes - offset;
  }
};

// Where a module lies in memory. Its thread-local variables are its `__shared__` ones.
struct Layout {
  Range image;
  Size tls_module, static_local_bytes;
};

// A launch as the driver describes it. `launch.rs` has the same struct.
struct Request {
  const Kernel* kernel;
  Layout layout;
  const void* const* parameters;
  Dim3 groups, group_size;
  unsigned dynamic_local_bytes, sub_group_size, resident_groups;
  bool starts_early;
  uint64_t seed;
  void* driver;
  // The allocation that has these bytes, or an empty range.
  Range (*find_allocation)(void* driver, uintptr_t address, Size bytes);
  void (*report)(void* driver, const char* problem);
  // Whether a kernel that may still be running stores any of these bytes.
  bool (*is_unfinished)(void* driver, uintptr_t address, Size bytes);
  void (*note_stores)(void* driver, uintptr_t page_number, const Stores::Page* page);
  // It is null unless the launch is in a graph with branches. `races.rs` says what it is for.
  void (*note_accesses)(uintptr_t page_number, const Stores::Page* page, bool is_store);
};

// What a GPU leaves undefined is filled with this, as new allocations are.
constexpr unsigned char RUBBISH = 0xA5;

enum class Collective { BARRIER, BALLOT, SHUFFLE };

// An asynchronous copy, with the number of the batches that were committed before it.
struct Copy {
  void* target;
  char value[16];
  Size bytes, batch;
};

struct WorkItem {
  Dim3 index;
  unsigned sub_group, lane;
  char* stack;
  void* stack_pointer;
  // Whether the kernels ahead have ended, as far as it knows.
  bool has_waited;
  // What it brings to a collective, and what it takes away.
  unsigned offer, from_lane;
  Mask result;
  // The copies that it has not waited for, and the batches that it has committed.
  std::vector<Copy> copies;
  Size batches;
};

// The work-items of a work-group or of a sub-group, as far as they wait for each other.
struct Team {
  unsigned alive;
  bool is_ended;
  Collective collective;
  std::vector<WorkItem*> waiting;
};

struct WorkGroup {
  struct alignas(256) Block { char bytes[256]; };

  Dim3 index;
  std::vector<WorkItem> items;
  Permutation unstarted;
  std::vector<WorkItem*> ready;
  Team all;
  std::vector<Team> sub_groups;
  std::vector<Block> dynamic_local;
  // Its `__shared__` variables, while another work-group runs.
  std::vector<char> static_local;
};

inline Size count_of(Dim3 size) { return Size{size.x} * size.y * size.z; }

inline Dim3 position_in(Dim3 size, Size index) {
  return {unsigned(index % size.x), unsigned(index / size.x % size.y), unsigned(index / size.x / size.y)};
}

class Launch {
 public:
  [[gnu::tls_model("initial-exec")]] static inline __thread Launch* current;

  const Request request;
  WorkGroup* group = nullptr;
  WorkItem* item = nullptr;
  Range static_local{};
  // The allocations that it has touched so far.
  std::vector<Range> allocations;
  Stores stores;
  // The bytes that it has loaded and stored without atomics, if the driver wants them.
  Stores accesses[2];
  bool triggers_before_waiting = false;

  explicit Launch(const Request& request) : request(request), order(request.seed) {
    if (const Size bytes = request.layout.static_local_bytes) {
      const Size start[] = {request.layout.tls_module, 0};
      static_local = {(uintptr_t)__tls_get_addr(start), bytes};
    }
  }

  void run() {
    current = this;
    Permutation unstarted = order.permutation(count_of(request.groups));
    std::vector<WorkGroup> resident(std::min<Size>(request.resident_groups, unstarted.left));
    while (!resident.empty() && !has_failed) {
      group = &resident[order.below(resident.size())];
      if (group->all.alive == 0 && unstarted.left == 0) {
        std::swap(*group, resident.back());
        resident.pop_back();
        continue;
      }
      if (group->all.alive == 0) start_group(unstarted.next());
      run_group();
    }
  }

  // Uses up some of the running work-item's turn.
  void spend(int cost) {
    if ((turn_left -= cost) >= 0) return;
    turn_left = order.turn();
    --group_turns_left;
    group->ready.push_back(item);
    suspend();
  }

  Team& sub_group() { return group->sub_groups[item->sub_group]; }

  // Waits until all of `team` that have not ended are here, and returns this work-item's result.
  Mask meet(Team& team, Collective collective, unsigned offer, unsigned from_lane = 0) {
    if (!team.waiting.empty() && team.collective != collective) {
      fail("the work-items of a sub-group are at different collectives");
    }
    team.collective = collective, item->offer = offer, item->from_lane = from_lane;
    team.waiting.push_back(item);
    release_if_complete(team);
    suspend();
    if (sub_group().is_ended) end_work_item();
    return item->result;
  }

  [[noreturn]] void end_work_item() {
    leave_teams();
    leave_stack();
  }

  // Abandons the launch because of what the running work-item has done.
  [[noreturn]] void fail(const char* problem) {
    const auto [own, of_group] = std::pair(item->index, group->index);
    char text[1024];
    snprintf(text, sizeof text, "%s, in work-item (%u, %u, %u) of work-group (%u, %u, %u)", problem, own.x, own.y,
             own.z, of_group.x, of_group.y, of_group.z);
    report(text);
    leave_stack();
  }

 private:
  void start_group(Size index) {
    const unsigned len = count_of(request.group_size), lanes = request.sub_group_size;
    if (group->items.empty()) {
      group->items.reserve(len);
      for (unsigned i = 0; i < len; ++i) group->items.push_back({position_in(request.group_size, i), i / lanes, i % lanes});
      group->sub_groups.resize((len + lanes - 1) / lanes);
      group->dynamic_local.resize(request.dynamic_local_bytes / sizeof(WorkGroup::Block) + 1);
    }
    group->index = position_in(request.groups, index);
    group->unstarted = order.permutation(len);
    group->all.alive = len;
    for (unsigned i = 0; i < group->sub_groups.size(); ++i) {
      group->sub_groups[i].alive = std::min(lanes, len - i * lanes);
      group->sub_groups[i].is_ended = false;
    }
    memset(group->dynamic_local.data(), RUBBISH, request.dynamic_local_bytes);
    group->static_local.assign(static_local.bytes, RUBBISH);
  }

  // Runs `group` until it has ended or has had its turns.
  void run_group() {
    char* const variables = (char*)static_local.start;
    std::copy_n(group->static_local.data(), static_local.bytes, variables);
    fake_dynamic_local = group->dynamic_local.data();
    for (group_turns_left = order.begin_group_turns(); group_turns_left && group->all.alive && !has_failed;) {
      std::vector<WorkItem*>& ready = group->ready;
      if (group->unstarted.left && (ready.empty() || order.below(2))) {
        start_item(stacks.take());
        item->stack_pointer = prepare_stack(item->stack, [] { current->run_items(); });
      } else if (!ready.empty()) {
        std::swap(ready[order.next_ready(ready.size())], ready.back());
        item = ready.back();
        ready.pop_back();
      } else {
        return report("the work-items of a work-group wait for each other at different barriers");
      }
      fake_switch_stacks(&scheduler_stack_pointer, item->stack_pointer);
    }
    std::copy_n(variables, static_local.bytes, group->static_local.data());
  }

  void start_item(char* stack) {
    item = &group->items[group->unstarted.next()];
    item->stack = stack;
    item->has_waited = !request.starts_early;
  }

  // What each fiber does: it runs one work-item after the other, as long as any has not started.
  [[noreturn]] void run_items() {
    for (;; start_item(item->stack)) {
      if (!sub_group().is_ended) {
        request.kernel->call(request.parameters);
        if (!item->has_waited) fail("it ends without having waited for the kernel ahead");
      }
      leave_teams();
      if (group->unstarted.left == 0) leave_stack();
    }
  }

  void leave_teams() {
    if (!item->copies.empty()) fail("it ends while an asynchronous copy is under way");
    for (Team* team : {&group->all, &sub_group()}) {
      --team->alive;
      if (!team->waiting.empty()) release_if_complete(*team);
    }
  }

  void release_if_complete(Team& team) {
    if (team.waiting.size() < team.alive) return;
    unsigned offers[64], count = 0;
    Mask votes = 0;
    memset(offers, RUBBISH, sizeof offers);
    for (const WorkItem* one : team.waiting) {
      offers[one->lane] = one->offer;
      count += one->offer != 0;
      votes |= Mask{one->offer != 0} << one->lane;
    }
    for (WorkItem* one : team.waiting) {
      switch (team.collective) {
        case Collective::BARRIER: one->result = count; break;
        case Collective::BALLOT: one->result = votes; break;
        case Collective::SHUFFLE: one->result = offers[one->from_lane % request.sub_group_size]; break;
      }
      group->ready.push_back(one);
    }
    team.waiting.clear();
  }

  void suspend() { fake_switch_stacks(&item->stack_pointer, scheduler_stack_pointer); }

  [[noreturn]] void leave_stack() {
    stacks.give_back(item->stack);
    suspend();
    __builtin_unreachable();
  }

  void report(const char* problem) {
    has_failed = true;
    request.report(request.driver, problem);
  }

  Order order;
  Stacks stacks;
  void* scheduler_stack_pointer = nullptr;
  int turn_left = order.turn();
  unsigned group_turns_left = 0;
  bool has_failed = false;
};

}  // namespace fake
