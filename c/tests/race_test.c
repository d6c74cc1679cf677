/* Runs one task on a core thread, for ThreadSanitizer to check.
 *
 *   race_test TRACE untraced|default|line relaxed|release
 *
 * With a `relaxed` fin, the scheduler's read of the result is a data race. Before that read, the
 * scheduler does everything that could synchronize it with the core through the trace. */

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "../twinslot.h"

#define FIN_BIT 0x80000000U

/* The repeated polls exceed the capacity of a log's ring buffer. */
enum { CORE = 1, TOKEN = 1, TASK = 0, REPEATED_POLL_COUNT = 5000, EXPECTED_RESULT = 42 };

static twinslot_trace *trace;
static bool is_relaxed;
static int result;
static uint32_t cond; /* Atomic. */

static void *run_core(void *argument) {
  twinslot_log *log = twinslot_log_new(trace);
  twinslot_ack(log, CORE, TOKEN, TASK);
  result = EXPECTED_RESULT;
  twinslot_fin(log, CORE, TOKEN);
  twinslot_flush(trace);
  if (is_relaxed) {
    __atomic_store_n(&cond, FIN_BIT | TOKEN, __ATOMIC_RELAXED);
  } else {
    __atomic_store_n(&cond, FIN_BIT | TOKEN, __ATOMIC_RELEASE);
  }
  return argument;
}

/* ThreadSanitizer orders a read of a file after every earlier write to a file. */
static bool read_first_byte(const char *path) {
  char byte = 0;
  const int fd = open(path, O_RDONLY);
  return fd >= 0 && read(fd, &byte, 1) == 1 && close(fd) == 0;
}

int main(int argc, char **argv) {
  if (argc != 4) {
    fputs("usage: race_test TRACE untraced|default|line relaxed|release\n", stderr);
    return 2;
  }
  twinslot_config config = twinslot_machine(1, 1);
  config.layers |= TWINSLOT_CORES;
  if (strcmp(argv[2], "line") == 0) {
    config.order = TWINSLOT_LINE_ORDER;
  }
  is_relaxed = strcmp(argv[3], "relaxed") == 0;
  trace = strcmp(argv[2], "untraced") == 0 ? NULL : twinslot_open(argv[1], &config);
  twinslot_log *log = twinslot_log_new(trace);
  twinslot_dispatch(log, 0, CORE, TOKEN, TASK, 0);
  pthread_t core_thread;
  if (pthread_create(&core_thread, NULL, run_core, NULL) != 0) {
    return 2;
  }

  while (__atomic_load_n(&cond, __ATOMIC_ACQUIRE) == 0) {
    poll(NULL, 0, 1);
  }
  for (int index = 0; index < REPEATED_POLL_COUNT; ++index) {
    twinslot_poll(log, 0, CORE, FIN_BIT | TOKEN);
  }
  twinslot_hold_place(log);
  twinslot_drop_place(log);
  twinslot_complete(twinslot_log_new(trace), 0, TASK, false);
  twinslot_flush(trace);
  const bool is_readable = !trace || read_first_byte(argv[1]);
  const bool is_correct = result == EXPECTED_RESULT;

  pthread_join(core_thread, NULL);
  twinslot_end(log, true);
  const bool is_complete = !trace || twinslot_finish(trace);
  return is_readable && is_correct && is_complete ? 0 : 1;
}
