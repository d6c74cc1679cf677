/* Logs one legal run that calls every function of twinslot.h, for `replay` to check.
 *
 *   emitter_test TRACE line|seq LAYERS [hang]
 *
 * LAYERS is a sum of the layers' bits. With `hang`, it blocks inside a kernel until killed. */

#include <string.h>
#include <unistd.h>

#include "../twinslot.h"

#define FIN_BIT 0x80000000U

enum { SYNC_TASK, SUBMISSION, SKIPPED, QUEUED, REJECTED, LONG_LINE_DEP_COUNT = 50000 };

static uint64_t read_fake_clock(void) {
  static uint64_t now;
  return ++now;
}

static void run_sync_start(twinslot_log *log, bool hangs) {
  static const int32_t kernels[3] = {7, -1, -1};
  twinslot_task task = twinslot_plain_task(SYNC_TASK, NULL);
  task.kernels = kernels;
  task.sync_start = true;
  twinslot_scope_begin(log);
  twinslot_submit(log, &task);
  twinslot_scope_end(log);
  twinslot_push(log, SYNC_TASK, "sync_aic");
  twinslot_reserve(log, 0, 0, SYNC_TASK);
  twinslot_dispatch(log, 0, 0, 1, SYNC_TASK, 0);
  twinslot_ack(log, 0, 1, SYNC_TASK);
  if (hangs) {
    pause();
  }
  twinslot_fin(log, 0, 1);
  twinslot_poll(log, 0, 0, FIN_BIT | 1);
  twinslot_complete(log, 0, SYNC_TASK, false);
  twinslot_release(log, 0, SYNC_TASK);
}

static void run_definition(twinslot_log *log) {
  const uint64_t submission_id = SUBMISSION;
  const uint64_t node_id = UINT64_MAX;
  twinslot_task node = twinslot_plain_task(node_id, "dummy");
  twinslot_task submission = twinslot_plain_task(submission_id, "dummy");
  node.node_of = &submission_id;
  submission.deps = &node_id;
  submission.dep_count = 1;
  twinslot_submit(log, &node);
  twinslot_submit(log, &submission);
  twinslot_prepare(log, 0, submission_id);
  twinslot_launch(log, 0, submission_id);
  twinslot_complete(log, 0, node_id, false);
  twinslot_complete(log, 0, submission_id, false);
}

/* The `submit` line is longer than a log's ring buffer. */
static void skip_task(twinslot_log *log) {
  static const uint64_t deps[LONG_LINE_DEP_COUNT] = {SYNC_TASK};
  twinslot_task task = twinslot_plain_task(SKIPPED, "mix");
  task.deps = deps;
  task.dep_count = LONG_LINE_DEP_COUNT;
  twinslot_submit(log, &task);
  twinslot_complete(log, 0, SKIPPED, true);
}

static void overflow_queue(twinslot_log *log) {
  const twinslot_task queued = twinslot_plain_task(QUEUED, "aiv");
  const twinslot_task rejected = twinslot_plain_task(REJECTED, "aiv");
  twinslot_submit(log, &queued);
  twinslot_submit(log, &rejected);
  twinslot_seal(log);
  twinslot_hold_place(log);
  twinslot_push(log, QUEUED, "aiv");
  twinslot_hold_place(log);
  twinslot_full(log, REJECTED, "aiv");
  twinslot_hold_place(log);
  twinslot_error(log, TWINSLOT_NO_THREAD, 104);
  /* The compare-and-swap of a second error fails. */
  twinslot_hold_place(log);
  twinslot_drop_place(log);
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fputs("usage: emitter_test TRACE line|seq LAYERS [hang]\n", stderr);
    return 2;
  }
  twinslot_config config = twinslot_machine(1, 1);
  config.order = strcmp(argv[2], "seq") == 0 ? TWINSLOT_SEQ_ORDER : TWINSLOT_LINE_ORDER;
  config.layers = (unsigned)strtoul(argv[3], NULL, 10);
  config.ring_window = 8;
  config.queue_slots = 1;
  config.now_ns = read_fake_clock;
  /* If the trace cannot be opened, every call below must do nothing. */
  twinslot_trace *trace = twinslot_open(argv[1], &config);
  twinslot_log *log = twinslot_log_new(trace);
  twinslot_log *other_log = twinslot_log_new(trace);

  run_sync_start(log, argc > 4);
  run_definition(other_log);
  skip_task(log);
  overflow_queue(other_log);
  twinslot_elide(log, 0);
  twinslot_arrive(log, 0);
  twinslot_settle(log, 0);
  twinslot_end(other_log, false);
  return twinslot_finish(trace) ? 0 : 1;
}
