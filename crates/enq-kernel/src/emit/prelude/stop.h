#define ENQ_STOPS

// Before it reports a fault, a work-item may publish it to the others of its launch: the command's slot gets
// its number, with the fault's bits in the top four. The rank 1 is no command's, and makes them look there.
ENQ_FN void enq_publish(const enq_context& cx) {
  if (!(cx.publishes && cx.faults)) return;
  const u64 command = enq_command(cx.launch);
  enq_words(cx.launch)->published[command % ENQ_FAULT_SLOTS] = command | (u64)cx.faults << 60;
  atomicMax((u64*)&enq_words(cx.launch)->failure, 1ull);
}

// The bits of the fault that a work-item of `command` has published, if any.
ENQ_FN u32 enq_published(const enq_launch& launch, u64 command) {
  const u64 word = enq_words(launch)->published[command % ENQ_FAULT_SLOTS];
  return (word & ENQ_NUMBER_BITS) == command ? (u32)(word >> 60) : 0;
}

// The failure of an earlier command is this one's too, unless the program took it in between. That of a later
// command, which a batch has run first, is not.
ENQ_FN bool enq_launch_has_failed(const enq_context& cx) {
  const u64 failure = enq_words(cx.launch)->failure;
  if (failure == 0) return false;
  const u64 command = enq_command(cx.launch), failed = failure / 2, taken = enq_taken(cx.launch, failed);
  return command <= taken || (taken < failed && failed <= command) || enq_published(cx.launch, command);
}

// Ends the work-item of a launch that has failed. On AMD it ends the whole wavefront, so it does the
// duties of any other work-item: it numbers a graph, and reports a fault that was only published.
ENQ_FN void enq_stop(const enq_context& cx) {
  if (enq_form(cx.launch) == 1) cx.launch.branch->first_command = enq_number(cx.launch);
  const u32 published = enq_published(cx.launch, enq_command(cx.launch));
  if (cx.faults) enq_report_own_faults(cx); else if (published) enq_report_faults(cx.launch, published, 0, 0);
#ifdef ENQ_COPIES
  enq_copy_wait_for_all();
#endif
#if ENQ_HIP
  __builtin_amdgcn_endpgm();
#else
  asm volatile("exit;");
  __builtin_unreachable();
#endif
}

// Without LAUNCH, only an earlier kernel's fault matters beside the work-item's own, so one look is enough.
template <bool LAUNCH, u32 PERIOD> ENQ_FN bool enq_watch_finds_fault(enq_context& cx, u32 rounds) {
  if (rounds % PERIOD != 0) return false;
  if (cx.faults || ((LAUNCH || !cx.has_looked) && enq_launch_has_failed(cx))) return true;
  cx.has_looked = true;
  return false;
}

template <bool LAUNCH, u32 PERIOD> ENQ_FN void enq_watch(enq_context& cx, u32 rounds) {
  if (enq_watch_finds_fault<LAUNCH, PERIOD>(cx, rounds)) enq_stop(cx);
}
