#define ENQ_STOPS

// The first of the stream's words holds the number of the last command that has reported a fault. Before
// it reports, a work-item may publish a fault there: the number, with the fault's bits in the top four.
ENQ_FN void enq_publish(const enq_context& cx) {
  if (cx.publishes && cx.faults) *(volatile u64*)cx.launch.words = enq_command(cx.launch) | (u64)cx.faults << 60;
}

// A fault of an earlier kernel fails this launch too, unless the program took that error before it
// submitted the launch. The word is then cleared, so that only a few work-items ask the host.
ENQ_FN bool enq_launch_has_failed(const enq_context& cx) {
  const u64 word = *(volatile u64*)cx.launch.words;
  if (word == 0) return false;
  const u64 taken = cx.launch.record[2];
  if (word << 4 >> 4 > taken || enq_command(cx.launch) <= taken) return true;
  atomicCAS(cx.launch.words, word, 0ull);
  return false;
}

// Ends the work-item of a launch that has failed. On AMD it ends the whole wavefront, so it does the
// duties of any other work-item: it numbers a graph, and reports a fault that was only published.
ENQ_FN void enq_stop(const enq_context& cx) {
  if (enq_form(cx.launch) == 1) cx.launch.words[2] = enq_number(cx.launch);
  const u32 published = (u32)(*(volatile u64*)cx.launch.words >> 60);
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
template <bool LAUNCH, u32 PERIOD> ENQ_FN void enq_watch(enq_context& cx, u32 rounds) {
  if (rounds % PERIOD != 0) return;
  if (cx.faults || ((LAUNCH || !cx.has_looked) && enq_launch_has_failed(cx))) enq_stop(cx);
  cx.has_looked = true;
}
