/* Writes a trace under one adverse condition, for `replay` to check.
 *
 *   robustness_test CASE TRACE line|seq
 *
 * It aborts if twinslot.h returns an unexpected value. Every signal goes to this process only. */

#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier) */

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static bool interrupts_writes;
static bool fails_allocations;

/* With `interrupts_writes`, cycles through EINTR, EAGAIN and short writes of up to 61 bytes. */
static ssize_t write_with_faults(int fd, const void *bytes, size_t length) {
  static size_t call_count;
  if (!interrupts_writes) {
    return write(fd, bytes, length);
  }
  ++call_count;
  if (call_count % 3 == 0) {
    errno = call_count % 300 == 0 ? EAGAIN : EINTR;
    return -1;
  }
  const size_t max_length = call_count % 61 + 1;
  return write(fd, bytes, length < max_length ? length : max_length);
}

static void *calloc_with_faults(size_t count, size_t size) {
  return fails_allocations ? NULL : calloc(count, size);
}

#define write write_with_faults
#define calloc calloc_with_faults
#include "../twinslot.h"

#define FIN_BIT 0x80000000U

/* TASK_COUNT tasks overflow a log's ring buffer. No call of the header sets CALLER_ERRNO. */
enum { CORE = 1, TASK_COUNT = 2000, THREAD_COUNT = 4, CALLER_ERRNO = EDOM };

static const char *path;
static twinslot_config config;
static twinslot_trace *trace;
static twinslot_log *main_log;

static void open_trace(void) {
  errno = CALLER_ERRNO;
  trace = twinslot_open(path, &config);
  main_log = twinslot_log_new(trace);
  assert(main_log && errno == CALLER_ERRNO);
}

static void finish_trace(bool expects_complete) {
  errno = CALLER_ERRNO;
  const bool is_complete = twinslot_finish(trace);
  assert(is_complete == expects_complete && errno == CALLER_ERRNO);
}

static void log_dispatch(uint32_t task) { twinslot_dispatch(main_log, 0, CORE, task, task, 0); }

static void log_tasks(uint32_t first_task, uint32_t task_count) {
  errno = CALLER_ERRNO;
  for (uint32_t task = first_task; task < first_task + task_count; ++task) {
    log_dispatch(task);
    twinslot_poll(main_log, 0, CORE, FIN_BIT | task);
    twinslot_complete(main_log, 0, task, false);
  }
  assert(errno == CALLER_ERRNO);
}

/* Violates `dispatch-after-ack`. */
static void log_violation(void) {
  log_dispatch(TASK_COUNT);
  log_dispatch(TASK_COUNT + 1);
}

/* Returns the previous soft limit. */
static rlim_t set_limit(int resource, rlim_t value) {
  struct rlimit limit;
  getrlimit(resource, &limit);
  const rlim_t previous_value = limit.rlim_cur;
  limit.rlim_cur = value;
  setrlimit(resource, &limit);
  return previous_value;
}

/* Flushes the trace, and lets it grow by only `free_bytes`. Returns the previous limit. */
static rlim_t limit_file_growth(off_t free_bytes) {
  struct stat file_status;
  twinslot_flush(trace);
  stat(path, &file_status);
  return set_limit(RLIMIT_FSIZE, (rlim_t)(file_status.st_size + free_bytes));
}

static void test_dropped_index(void) {
  open_trace();
  twinslot_hold_place(main_log);
  twinslot_drop_place(main_log);
  log_violation();
  twinslot_flush(trace);
}

static void test_disabled_layer(void) {
  open_trace();
  twinslot_hold_place(main_log);
  twinslot_push(main_log, 0, "aiv");
  log_violation();
  twinslot_flush(trace);
}

/* For `seq` order. More events follow the reserved index than fit in a ring buffer. */
static twinslot_log *log_past_reserved_index(void) {
  open_trace();
  twinslot_log *holder_log = twinslot_log_new(trace);
  twinslot_hold_place(holder_log);
  log_tasks(0, TASK_COUNT);
  log_violation();
  twinslot_flush(trace);
  return holder_log;
}

static void test_index_held_until_exit(void) { log_past_reserved_index(); }

static void test_index_held_until_finish(void) {
  log_past_reserved_index();
  finish_trace(true);
}

static void test_index_dropped_late(void) {
  twinslot_drop_place(log_past_reserved_index());
  twinslot_flush(trace);
}

/* Without the lost poll, the completion would violate `complete-after-finish`. */
static void lose_poll(off_t free_bytes, bool recovers) {
  open_trace();
  log_dispatch(0);
  const rlim_t previous_limit = limit_file_growth(free_bytes);
  errno = CALLER_ERRNO;
  twinslot_poll(main_log, 0, CORE, FIN_BIT);
  twinslot_flush(trace);
  assert(errno == CALLER_ERRNO);
  if (recovers) {
    set_limit(RLIMIT_FSIZE, previous_limit);
  }
  twinslot_complete(main_log, 0, 0, false);
  log_tasks(1, TASK_COUNT);
  twinslot_end(main_log, true);
  finish_trace(false);
}

static void test_transient_write_failure(void) { lose_poll(0, true); }
static void test_permanent_write_failure(void) { lose_poll(0, false); }
static void test_write_failure_inside_line(void) { lose_poll(30, false); }

/* The lost event would be a violation, and the process exits without twinslot_finish. */
static void test_write_failure_after_end(void) {
  open_trace();
  log_tasks(0, 1);
  twinslot_end(main_log, true);
  limit_file_growth(0);
  log_dispatch(1);
  twinslot_flush(trace);
}

static void test_interrupted_writes(void) {
  interrupts_writes = true;
  open_trace();
  log_tasks(0, TASK_COUNT);
  twinslot_end(main_log, true);
  finish_trace(true);
}

static void test_failed_log_allocation(void) {
  open_trace();
  log_dispatch(0);
  fails_allocations = true;
  twinslot_poll(twinslot_log_new(trace), 0, CORE, FIN_BIT);
  twinslot_complete(main_log, 0, 0, false);
  twinslot_end(main_log, true);
  finish_trace(false);
}

static void log_to_closed_pipe(void) {
  static char pipe_path[32];
  int pipe_fds[2];
  const int status = pipe(pipe_fds);
  assert(status == 0);
  snprintf(pipe_path, sizeof pipe_path, "/dev/fd/%d", pipe_fds[1]);
  path = pipe_path;
  open_trace();
  close(pipe_fds[0]);
  log_tasks(0, TASK_COUNT);
  finish_trace(false);
}

static sigset_t block_signal(int signal_number) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal_number);
  pthread_sigmask(SIG_BLOCK, &signals, NULL);
  return signals;
}

/* The header's SIGPIPE is discarded, and the program's own stays pending. */
static void test_closed_pipe(void) {
  sigset_t signals;
  log_to_closed_pipe();
  pthread_sigmask(SIG_BLOCK, NULL, &signals);
  assert(!sigismember(&signals, SIGPIPE) && !sigismember(&signals, SIGTERM));
  block_signal(SIGPIPE);
  raise(SIGPIPE);
  log_to_closed_pipe();
  sigpending(&signals);
  assert(sigismember(&signals, SIGPIPE));
}

/* If the writer thread did not block SIGTERM, the signal would kill the process. */
static void test_signal_blocked_after_open(void) {
  int signal_number = 0;
  open_trace();
  twinslot_flush(trace);
  const sigset_t signals = block_signal(SIGTERM);
  log_tasks(0, 1);
  kill(getpid(), SIGTERM);
  twinslot_end(main_log, true);
  sigwait(&signals, &signal_number);
  finish_trace(true);
}

/* The child inherits a reserved index, and in line order the locked mutex. */
static void test_fork(void) {
  int child_status = -1;
  open_trace();
  log_tasks(0, 1);
  twinslot_hold_place(main_log);
  const pid_t child_pid = fork();
  if (child_pid == 0) {
    alarm(30);
    twinslot_drop_place(main_log);
    log_tasks(0, TASK_COUNT);
    twinslot_end(twinslot_log_new(trace), false);
    twinslot_flush(trace);
    finish_trace(false);
    _exit(0);
  }
  waitpid(child_pid, &child_status, 0);
  assert(child_status == 0);
  twinslot_end(main_log, true);
  finish_trace(true);
}

static void test_exit_without_finish(void) {
  open_trace();
  log_tasks(0, 1);
  twinslot_end(main_log, true);
}

static void test_kill_after_open(void) {
  open_trace();
  raise(SIGKILL);
}

static void test_descriptor_limit(void) {
  set_limit(RLIMIT_NOFILE, 0);
  trace = twinslot_open(path, &config);
  assert(!trace && errno == EMFILE);
}

/* The default layers show that task 1 runs before its producer. */
static void test_default_graph_layer(void) {
  const uint64_t producer_id = 0;
  twinslot_task task = twinslot_plain_task(producer_id, "aiv");
  open_trace();
  twinslot_submit(main_log, &task);
  task.id = 1;
  task.deps = &producer_id;
  task.dep_count = 1;
  twinslot_submit(main_log, &task);
  log_tasks(1, 1);
  finish_trace(true);
}

static void test_assigned_graph_layer(void) {
  config.layers = TWINSLOT_GRAPH;
  test_exit_without_finish();
}

/* One log stays idle after one event, and two alternate. */
static void test_idle_log(void) {
  open_trace();
  twinslot_log *other_log = twinslot_log_new(trace);
  twinslot_dispatch(twinslot_log_new(trace), 0, 0, 0, UINT64_MAX, 0);
  for (uint32_t task = 0; task < 10 * TASK_COUNT; ++task) {
    log_dispatch(task);
    twinslot_poll(other_log, 0, CORE, FIN_BIT | task);
    twinslot_complete(main_log, 0, task, false);
  }
  finish_trace(true);
}

static void *run_scheduler(void *argument) {
  const uint32_t thread = *(const uint32_t *)argument;
  twinslot_log *log = twinslot_log_new(trace);
  for (uint32_t token = 0; token < 5 * TASK_COUNT; ++token) {
    const uint64_t task = (uint64_t)thread << 32 | token;
    twinslot_dispatch(log, thread, thread, token, task, 0);
    twinslot_hold_place(log);
    twinslot_drop_place(log);
    twinslot_poll(log, thread, thread, FIN_BIT | token);
    twinslot_complete(log, thread, task, false);
  }
  return NULL;
}

static void test_concurrent_logs(void) {
  pthread_t threads[THREAD_COUNT];
  uint32_t thread_ids[THREAD_COUNT];
  config.clusters = config.schedulers = THREAD_COUNT;
  open_trace();
  for (uint32_t index = 0; index < THREAD_COUNT; ++index) {
    thread_ids[index] = index;
    const int error = pthread_create(&threads[index], NULL, run_scheduler, &thread_ids[index]);
    assert(!error);
  }
  for (uint32_t index = 0; index < THREAD_COUNT; ++index) {
    pthread_join(threads[index], NULL);
  }
  twinslot_end(main_log, true);
  finish_trace(true);
}

#define TEST_CASE(name)                                                                            \
  { #name, test_##name }

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run_test)(void);
  } cases[] = {
      TEST_CASE(dropped_index),
      TEST_CASE(disabled_layer),
      TEST_CASE(index_held_until_exit),
      TEST_CASE(index_held_until_finish),
      TEST_CASE(index_dropped_late),
      TEST_CASE(transient_write_failure),
      TEST_CASE(permanent_write_failure),
      TEST_CASE(write_failure_inside_line),
      TEST_CASE(write_failure_after_end),
      TEST_CASE(interrupted_writes),
      TEST_CASE(failed_log_allocation),
      TEST_CASE(closed_pipe),
      TEST_CASE(signal_blocked_after_open),
      TEST_CASE(fork),
      TEST_CASE(exit_without_finish),
      TEST_CASE(kill_after_open),
      TEST_CASE(descriptor_limit),
      TEST_CASE(default_graph_layer),
      TEST_CASE(assigned_graph_layer),
      TEST_CASE(idle_log),
      TEST_CASE(concurrent_logs),
  };
  for (size_t index = 0; argc == 4 && index < sizeof cases / sizeof *cases; ++index) {
    if (strcmp(argv[1], cases[index].name) == 0) {
      /* The parent may have ignored these, which would hide their delivery. */
      signal(SIGPIPE, SIG_DFL);
      signal(SIGXFSZ, SIG_DFL);
      path = argv[2];
      config = twinslot_machine(1, 1);
      config.order = strcmp(argv[3], "seq") == 0 ? TWINSLOT_SEQ_ORDER : TWINSLOT_LINE_ORDER;
      cases[index].run_test();
      return 0;
    }
  }
  fputs("usage: robustness_test CASE TRACE line|seq\n", stderr);
  return 2;
}
