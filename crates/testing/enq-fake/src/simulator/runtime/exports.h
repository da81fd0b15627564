// The runtime's side of `interface.h`, and the two functions that the driver calls.
#include <link.h>

#include <ctime>

namespace fake {

Dim3 thread_index() { return Launch::current->item->index; }
Dim3 block_index() { return Launch::current->group->index; }
Dim3 block_size() { return Launch::current->request.group_size; }
Dim3 grid_size() { return Launch::current->request.groups; }

unsigned barrier(bool holds) {
  Launch& launch = *Launch::current;
  return launch.meet(launch.group->all, Collective::BARRIER, holds);
}

static Mask meet_sub_group(Mask members, Collective collective, unsigned offer, unsigned from_lane) {
  Launch& launch = *Launch::current;
  const Size lanes = launch.request.sub_group_size;
  const Size present = std::min(lanes, launch.group->items.size() - launch.item->sub_group * lanes);
  if (~members << (64 - present)) launch.fail("a collective's mask leaves out a part of the sub-group");
  return launch.meet(launch.sub_group(), collective, offer, from_lane);
}

Mask ballot(Mask members, bool holds) { return meet_sub_group(members, Collective::BALLOT, holds, 0); }

unsigned shuffle(Mask members, unsigned word, unsigned from_lane) {
  return meet_sub_group(members, Collective::SHUFFLE, word, from_lane);
}

void end_work_item() { Launch::current->end_work_item(); }

// The other work-items end where they would next have been in step with this one: at their start, or
// at a collective.
void end_sub_group() {
  Launch::current->sub_group().is_ended = true;
  end_work_item();
}

void wait_for_predecessor() { Launch::current->item->has_waited = true; }

void trigger_successor() { Launch::current->triggers_before_waiting |= !Launch::current->item->has_waited; }

unsigned long long nanoseconds() {
  Launch::current->spend(Order::WHOLE_TURN / 4);
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000ull + now.tv_nsec;
}

void atomic_access(const void* address, Size bytes) {
  if ((uintptr_t)address % bytes) Launch::current->fail("an atomic's address is misaligned");
  access(address, bytes, Order::VOLATILE_ACCESS, true, true);
}

void start_copy(void* target, const void* value, Size bytes) {
  WorkItem& item = *Launch::current->item;
  memcpy(item.copies.emplace_back(Copy{target, {}, bytes, item.batches}).value, value, bytes);
}

void commit_copies() { ++Launch::current->item->batches; }

void wait_for_copies(unsigned pending) {
  WorkItem& item = *Launch::current->item;
  auto copy = item.copies.begin();
  for (; copy != item.copies.end() && copy->batch + pending < item.batches; ++copy) memcpy(copy->target, copy->value, copy->bytes);
  item.copies.erase(item.copies.begin(), copy);
}

void fail(const char* problem) { Launch::current->fail(problem); }

bool is_global(const void* address) {
  const Launch& launch = *Launch::current;
  return !is_local(launch, address, 1) && !Range{(uintptr_t)launch.item->stack, STACK_BYTES}.holds(address, 1);
}

Size shared_offset(const void* address) {
  const Range local = dynamic_local(*Launch::current);
  if (!local.holds(address, 1)) Launch::current->fail("it takes other memory for local memory sized at launch");
  return (uintptr_t)address - local.start;
}

void* shared_address(unsigned offset) { return (char*)fake_dynamic_local + offset; }

Size global_address(const void* address) {
  if (is_local(*Launch::current, address, 1)) Launch::current->fail("it takes local memory for global memory");
  return (uintptr_t)address;
}

}  // namespace fake

// The layout of the loaded module that `kernel` is part of.
extern "C" fake::Layout fake_layout(const fake::Kernel* kernel) {
  struct Search { const void* address; fake::Layout layout; } search{kernel, {}};
  const auto visit = [](dl_phdr_info* module, fake::Size, void* state) -> int {
    auto& [address, layout] = *(Search*)state;
    layout = {{module->dlpi_addr, 0}, module->dlpi_tls_modid, 0};
    for (auto* segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; ++segment) {
      if (segment->p_type == PT_LOAD) layout.image.bytes = segment->p_vaddr + segment->p_memsz;
      if (segment->p_type == PT_TLS) layout.static_local_bytes = segment->p_memsz;
    }
    return layout.image.holds(address, 1);
  };
  dl_iterate_phdr(visit, &search);
  return search.layout;
}

// Returns whether the launch let the next one start before it had waited for the one ahead.
extern "C" bool fake_launch(const fake::Request* request) {
  fake::Launch launch(*request);
  launch.run();
  for (const auto& [number, page] : launch.stores.pages) request->note_stores(request->driver, number, &page);
  for (const bool is_store : {false, true}) {
    for (const auto& [number, page] : launch.accesses[is_store].pages) request->note_accesses(number, &page, is_store);
  }
  return launch.triggers_before_waiting;
}
