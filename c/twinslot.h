/* Writes a trace for `twinslot replay`. One header, for C99 or C++, with POSIX threads and the
 * atomic builtins of GCC or Clang. Compile with -pthread.
 *
 *   twinslot_config config = twinslot_machine(24, 3);
 *   config.layers = TWINSLOT_GRAPH | TWINSLOT_BARRIER;
 *   twinslot_trace *trace = twinslot_open("run.jsonl", &config);
 *   twinslot_log *log = twinslot_log_new(trace);             (one for each thread)
 *   twinslot_dispatch(log, thread, core, token, task, 0);    (and so on)
 *   twinslot_finish(trace);
 *
 * Log an event BEFORE the store that publishes it to another thread, and AFTER the load that
 * observed its cause, but before acting on that value. Each function names its load or store. A
 * call on the wrong side makes `replay` report a violation in a correct scheduler.
 *
 * A call does nothing if its log is null, if its layer is off, or if the process is a fork of the
 * one that opened the trace, so the calls can stay in the code. No call raises a signal, and only a
 * failed twinslot_open changes errno. If an event is lost, the trace stops there and is marked, so
 * that `replay` reports it as unfinished. */

#ifndef TWINSLOT_H
#define TWINSLOT_H

#if defined(__linux__) && defined(__STRICT_ANSI__) && !defined(_POSIX_C_SOURCE) &&                 \
    !defined(_XOPEN_SOURCE) && !defined(_GNU_SOURCE)
#define _POSIX_C_SOURCE 199506L /* NOLINT(bugprone-reserved-identifier) */
#endif

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef SIG_BLOCK
#error "twinslot.h needs the POSIX declarations: compile with -pthread, or include it first"
#endif

/* The optional layers. `dispatch`, `poll`, `complete`, `error` and `end` are always logged. */
enum {
  TWINSLOT_CORES = 1,   /* ack, fin */
  TWINSLOT_GRAPH = 2,   /* submit, seal */
  TWINSLOT_RELEASE = 4, /* release, elide */
  TWINSLOT_BARRIER = 8, /* arrive, close, settle */
  TWINSLOT_QUEUE = 16,  /* push, full, prepare, launch */
  TWINSLOT_SCOPES = 32, /* scope-begin, scope-end */
  TWINSLOT_SYNC = 64    /* reserve */
};

/* The `thread` of an error that the orchestrator or the caller latches. */
#define TWINSLOT_NO_THREAD UINT32_MAX

typedef enum twinslot_order {
  /* Each event takes a mutex and is in the file when its call returns, so a killed process loses
   * nothing. The mutex synchronizes the threads, which hides their data races. */
  TWINSLOT_LINE_ORDER,
  /* The default. Each event takes an index from a counter and goes to its log's ring buffer, with
   * relaxed atomics only, so it adds no happens-before edge. A writer thread merges the buffers
   * into the file every millisecond; a killed process loses the events since then. */
  TWINSLOT_SEQ_ORDER
} twinslot_order;

typedef struct twinslot_config {
  uint32_t clusters;
  uint32_t schedulers;
  unsigned layers;
  twinslot_order order;
  uint32_t ring_window;     /* If not 0, ids are ring << 32 | local, and slot reuse is checked. */
  uint32_t queue_slots;     /* If not 0, a report of a full queue is checked. */
  uint64_t (*now_ns)(void); /* If not null, each event has a time, for `twinslot view`. */
} twinslot_config;

typedef struct twinslot_task {
  uint64_t id;
  const char *shape;      /* "aic", "aiv", "mix" or "dummy" */
  const int32_t *kernels; /* If not null, it replaces the shape: aic, aiv0, aiv1, -1 if unused. */
  uint32_t blocks;
  bool sync_start;
  const uint64_t *deps;
  size_t dep_count;
  const uint64_t *node_of; /* If not null, the id of the submission of the task's Definition. */
} twinslot_task;

typedef struct twinslot_trace twinslot_trace;

/* ---- Internals: the fields of these structs, and all names that end in `_`, are private ---- */

enum {
  TWINSLOT_ALL_LAYERS_ = 127,
  /* Set in `layers` by twinslot_machine, and so cleared when the program assigns its own. */
  TWINSLOT_INFER_GRAPH_ = 1 << 30,
  TWINSLOT_CACHE_LINE_BYTES_ = 128,
  TWINSLOT_TEXT_BYTES_ = 256,
  TWINSLOT_RING_WORDS_ = 1 << 14,
  TWINSLOT_OUTPUT_BYTES_ = 1 << 16,
  TWINSLOT_POLL_INTERVAL_MS_ = 1,
  /* The writer waits for a reserved index for one to two times this many poll intervals. */
  TWINSLOT_INDEX_TIMEOUT_POLLS_ = 250,
  /* The writer publishes its progress after about this many lines. */
  TWINSLOT_PASS_LINES_ = 4096
};

/* One thread's handle to a trace. */
typedef struct twinslot_log {
  twinslot_trace *trace;
  struct twinslot_log *next;

  /* Accessed by the thread that owns the log. */
  bool has_index; /* An index is reserved for the next event. In line order, the mutex is held. */
  bool is_in_child_process;
  uint64_t seq;
  size_t ring_write_index;
  size_t text_length;
  char text[TWINSLOT_TEXT_BYTES_]; /* The part of the current line that is not yet emitted. */

  /* Atomic. A line is the word `seq + 1` and then its text, padded with NUL to whole words, so no
   * word of it is 0. The owner stores only to a word that it has loaded as 0, and the writer thread
   * stores 0 only to a word that it has consumed. Coherence of each single word is thus enough, and
   * all accesses are relaxed. Release and acquire would order one owner before the writer thread,
   * and the writer thread before another owner. */
  uint64_t ring[TWINSLOT_RING_WORDS_];

  /* Accessed by the writer thread. */
  size_t ring_read_index;
  uint64_t line_tag; /* `seq + 1` of the line that is being read, or 0. */
  bool is_line_complete;
  char *line;
  size_t line_length;
  size_t line_capacity;
} twinslot_log;

/* The output file. Only the writer thread accesses it, or in line order the mutex's holder. */
typedef struct twinslot_output_ {
  int fd;
  int loss_errno; /* If not 0, an event was lost, and no more are written. */
  bool is_loss_marked;
  off_t header_bytes;
  off_t complete_line_bytes;
  off_t written_bytes;
  size_t buffer_length;
  char buffer[TWINSLOT_OUTPUT_BYTES_];
} twinslot_output_;

struct twinslot_trace {
  twinslot_config config;
  pid_t pid;
  const char *path;
  pthread_t writer;
  twinslot_log *logs;  /* Atomic. */
  bool is_finishing;   /* Atomic. */
  bool has_failed_log; /* Atomic: twinslot_log_new returned null. */
  char padding_before[TWINSLOT_CACHE_LINE_BYTES_];
  uint64_t next_seq;     /* Atomic. */
  pthread_mutex_t mutex; /* Only for line order. */
  char padding_after[TWINSLOT_CACHE_LINE_BYTES_];

  /* Modified by the writer thread. */
  uint64_t merged_seq; /* Each lower index is in the output, or has timed out. */
  uint64_t merged_line_count;
  uint64_t written_seq; /* Atomic: `merged_seq` at the end of the last pass. */
  uint64_t pass_count;  /* Atomic. */
  twinslot_output_ output;
};

#ifdef __cplusplus
#define TWINSLOT_NULL_ nullptr
#define TWINSLOT_CAST_(type, value) static_cast<type>(value)
#else
#define TWINSLOT_NULL_ NULL
#define TWINSLOT_CAST_(type, value) ((type)(value))
#endif

static inline bool twinslot_is_seq_order_(const twinslot_trace *trace) {
  return trace->config.order == TWINSLOT_SEQ_ORDER;
}

static inline bool twinslot_is_child_process_(const twinslot_trace *trace) {
  return getpid() != trace->pid;
}

/* Waiting is done by polling, since a condition variable would synchronize the threads. */
static inline void twinslot_sleep_interval_(void) {
  const int saved_errno = errno;
  poll(TWINSLOT_NULL_, 0, TWINSLOT_POLL_INTERVAL_MS_);
  errno = saved_errno;
}

/* ---- Internals: the file ---- */

/* Discards `signal_number` if it is pending for this thread and not in `earlier_signals`. */
static inline void twinslot_discard_signal_(int signal_number, const sigset_t *earlier_signals) {
  sigset_t signals;
  sigpending(&signals);
  if (sigismember(&signals, signal_number) && !sigismember(earlier_signals, signal_number)) {
    sigemptyset(&signals);
    sigaddset(&signals, signal_number);
    sigwait(&signals, &signal_number);
  }
}

/* Writes `length` bytes, retrying after EINTR, EAGAIN and short writes, and suppressing SIGPIPE and
 * SIGXFSZ. Returns the number of bytes written, and sets errno if that is less than `length`. */
static inline size_t twinslot_write_all_(int fd, const char *bytes, size_t length) {
  sigset_t write_signals;
  sigset_t saved_mask;
  sigset_t earlier_signals;
  sigemptyset(&write_signals);
  sigaddset(&write_signals, SIGPIPE);
  sigaddset(&write_signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &write_signals, &saved_mask);
  sigemptyset(&earlier_signals);
  if (sigismember(&saved_mask, SIGPIPE) || sigismember(&saved_mask, SIGXFSZ)) {
    sigpending(&earlier_signals);
  }
  size_t written_count = 0;
  int error = 0;
  while (written_count < length && !error) {
    const ssize_t result = write(fd, bytes + written_count, length - written_count);
    if (result > 0) {
      written_count += TWINSLOT_CAST_(size_t, result);
    } else if (result == 0) {
      error = EIO;
    } else if (errno == EAGAIN) {
      twinslot_sleep_interval_();
    } else if (errno != EINTR) {
      error = errno;
    }
  }
  if (error == EPIPE || error == EFBIG) {
    twinslot_discard_signal_(error == EPIPE ? SIGPIPE : SIGXFSZ, &earlier_signals);
  }
  pthread_sigmask(SIG_SETMASK, &saved_mask, TWINSLOT_NULL_);
  errno = error;
  return written_count;
}

/* Prints to standard error, without the lock of `stderr`, which a hung thread may hold. */
static inline void twinslot_print_error_(const char *description, const char *path, int error) {
  char message[1024];
  const char *cause = strerror(error); /* NOLINT(concurrency-mt-unsafe): `error` is a known code. */
  if (snprintf(message, sizeof message, "twinslot: %.100s \"%.700s\": %.100s\n", description, path,
               cause) > 0) {
    twinslot_write_all_(STDERR_FILENO, message, strlen(message));
  }
}

static inline bool twinslot_truncate_file_(int fd, off_t length) {
  int result = 0;
  do {
    result = ftruncate(fd, length);
  } while (result != 0 && errno == EINTR);
  return result == 0;
}

/* Ends the file with a `lost` line. If that cannot be written, it leaves the last event without its
 * final "}\n": truncation needs no free space, and `replay` reports a file that ends inside a line.
 * A later call restores those two bytes. */
static inline void twinslot_mark_loss_(twinslot_output_ *output) {
  const bool has_events = output->complete_line_bytes > output->header_bytes;
  const off_t kept_bytes = output->complete_line_bytes - (has_events ? 2 : 0);
  const bool is_truncated = twinslot_truncate_file_(output->fd, kept_bytes);
  if (is_truncated || output->written_bytes == output->complete_line_bytes) {
    const char *marker =
        is_truncated && has_events ? "}\n{\"ev\":\"lost\"}\n" : "{\"ev\":\"lost\"}\n";
    const size_t written_count = twinslot_write_all_(output->fd, marker, strlen(marker));
    output->written_bytes += TWINSLOT_CAST_(off_t, written_count);
    output->is_loss_marked = written_count == strlen(marker);
    if (!output->is_loss_marked) {
      twinslot_truncate_file_(output->fd, kept_bytes);
    }
  }
}

/* Stops the output at the first loss, since a later event would be checked without its cause. */
static inline void twinslot_stop_output_(twinslot_trace *trace, int error) {
  if (!trace->output.loss_errno) {
    trace->output.loss_errno = error;
    twinslot_mark_loss_(&trace->output);
    twinslot_print_error_("events are lost from the trace", trace->path, error);
  }
}

/* Writes and empties the output buffer. */
static inline void twinslot_write_output_(twinslot_trace *trace) {
  twinslot_output_ *output = &trace->output;
  const size_t length = output->buffer_length;
  output->buffer_length = 0;
  if (length == 0 || output->loss_errno) {
    return;
  }
  const int saved_errno = errno;
  const size_t written_count = twinslot_write_all_(output->fd, output->buffer, length);
  size_t line_end = written_count;
  while (line_end > 0 && output->buffer[line_end - 1] != '\n') {
    --line_end;
  }
  if (line_end > 0) {
    output->complete_line_bytes = output->written_bytes + TWINSLOT_CAST_(off_t, line_end);
  }
  output->written_bytes += TWINSLOT_CAST_(off_t, written_count);
  if (written_count < length) {
    twinslot_stop_output_(trace, errno);
  }
  errno = saved_errno;
}

static inline void twinslot_append_output_(twinslot_trace *trace, const char *bytes,
                                           size_t length) {
  twinslot_output_ *output = &trace->output;
  while (length > 0) {
    const size_t free_count = sizeof output->buffer - output->buffer_length;
    const size_t copy_count = length < free_count ? length : free_count;
    memcpy(output->buffer + output->buffer_length, bytes, copy_count);
    output->buffer_length += copy_count;
    bytes += copy_count;
    length -= copy_count;
    if (output->buffer_length == sizeof output->buffer) {
      twinslot_write_output_(trace);
    }
  }
}

/* Writes the buffered lines, and then records the loss of the next event. */
static inline void twinslot_record_loss_(twinslot_trace *trace, int error) {
  twinslot_write_output_(trace);
  twinslot_stop_output_(trace, error);
}

/* Returns 0 or an error number. */
static inline int twinslot_write_header_(twinslot_trace *trace) {
  static const char *const layer_names[] = {"cores", "graph",  "release", "barrier",
                                            "queue", "scopes", "sync"};
  const twinslot_config *config = &trace->config;
  const unsigned all_layers = TWINSLOT_ALL_LAYERS_;
  const bool infers_graph =
      (config->layers & ~all_layers) == TWINSLOT_INFER_GRAPH_ && (config->layers & TWINSLOT_GRAPH);
  const unsigned listed_layers = config->layers ^ (infers_graph ? TWINSLOT_GRAPH : 0);
  char *const header = trace->output.buffer; /* The longest header has under 300 bytes. */
  char *end = header;
  end +=
      snprintf(end, TWINSLOT_TEXT_BYTES_,
               "{\"twinslot\":1,\"clusters\":%" PRIu32 ",\"schedulers\":%" PRIu32 ",\"records\":[",
               config->clusters, config->schedulers);
  const char *separator = "";
  for (size_t bit = 0; bit < sizeof layer_names / sizeof *layer_names; ++bit) {
    if (listed_layers >> bit & 1U) {
      end += snprintf(end, TWINSLOT_TEXT_BYTES_, "%s\"%s\"", separator, layer_names[bit]);
      separator = ",";
    }
  }
  end += snprintf(end, TWINSLOT_TEXT_BYTES_, "]%s%s", infers_graph ? ",\"infer_graph\":true" : "",
                  twinslot_is_seq_order_(trace) ? ",\"order\":\"seq\",\"dense_seq\":true" : "");
  if (config->ring_window) {
    end += snprintf(end, TWINSLOT_TEXT_BYTES_, ",\"ring_window\":%" PRIu32, config->ring_window);
  }
  if (config->queue_slots) {
    end += snprintf(end, TWINSLOT_TEXT_BYTES_, ",\"queue_slots\":%" PRIu32, config->queue_slots);
  }
  end += snprintf(end, TWINSLOT_TEXT_BYTES_, "}\n");
  twinslot_output_ *output = &trace->output;
  output->header_bytes = output->complete_line_bytes = output->written_bytes = end - header;
  const size_t length = TWINSLOT_CAST_(size_t, end - header);
  return twinslot_write_all_(output->fd, header, length) == length ? 0 : errno;
}

/* Creates or empties the file. On failure it returns -1 and sets errno. */
static inline int twinslot_create_file_(const char *path) {
  int fd = -1;
  do {
    fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0666);
  } while (fd < 0 && errno == EINTR);
  if (fd >= 0) {
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
  }
  /* After EMFILE, for example, an older trace would be replayed as this run's. */
  const int error = errno;
  const bool is_resource_error = error == EMFILE || error == ENFILE || error == ENOMEM;
  struct stat file_status;
  if (stat(path, &file_status) == 0 && S_ISREG(file_status.st_mode) &&
      (!is_resource_error || access(path, W_OK) != 0 || unlink(path) != 0)) {
    twinslot_print_error_("cannot truncate or remove the older file", path, error);
  }
  errno = error;
  return -1;
}

/* ---- Internals: the writer thread of `seq` order ---- */

/* Appends the text in `word` to the line that is being read. */
static inline void twinslot_unpack_word_(twinslot_log *log, uint64_t word) {
  char bytes[sizeof word];
  memcpy(bytes, &word, sizeof word);
  size_t length = sizeof word;
  while (length > 1 && bytes[length - 1] == '\0') {
    --length;
  }
  log->is_line_complete = bytes[length - 1] == '\n';
  if (log->line_capacity - log->line_length < sizeof word) {
    const size_t capacity = 2 * log->line_capacity + TWINSLOT_TEXT_BYTES_;
    char *line = TWINSLOT_CAST_(char *, realloc(log->line, capacity));
    if (!line) {
      twinslot_record_loss_(log->trace, ENOMEM);
      log->line_length = 0;
      return;
    }
    log->line = line;
    log->line_capacity = capacity;
  }
  memcpy(log->line + log->line_length, bytes, sizeof word);
  log->line_length += length;
}

/* Consumes the ring up to the end of one line. Returns whether that line is complete. */
static inline bool twinslot_read_line_(twinslot_log *log) {
  while (!log->is_line_complete) {
    uint64_t *slot = &log->ring[log->ring_read_index];
    const uint64_t word = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (word == 0) {
      return false;
    }
    __atomic_store_n(slot, 0, __ATOMIC_RELAXED);
    log->ring_read_index = (log->ring_read_index + 1) % TWINSLOT_RING_WORDS_;
    if (log->line_tag == 0) {
      log->line_tag = word;
    } else {
      twinslot_unpack_word_(log, word);
    }
  }
  return true;
}

/* Visits each log once, and outputs the lines that are next in order or whose index has timed out.
 * Returns their number. */
static inline size_t twinslot_merge_logs_(twinslot_trace *trace) {
  size_t total_count = 0;
  for (twinslot_log *log = __atomic_load_n(&trace->logs, __ATOMIC_ACQUIRE); log; log = log->next) {
    size_t line_count = 0;
    while (line_count < TWINSLOT_PASS_LINES_ && twinslot_read_line_(log) &&
           log->line_tag - 1 <= trace->merged_seq) {
      twinslot_append_output_(trace, log->line, log->line_length);
      if (log->line_tag - 1 == trace->merged_seq) {
        ++trace->merged_seq;
      }
      log->line_tag = 0;
      log->line_length = 0;
      log->is_line_complete = false;
      ++line_count;
    }
    total_count += line_count;
  }
  trace->merged_line_count += total_count;
  return total_count;
}

/* Merges and writes lines, without waiting for any index below `expired_seq`. Returns whether more
 * lines may be ready. */
static inline bool twinslot_run_pass_(twinslot_trace *trace, uint64_t expired_seq) {
  size_t total_count = 0;
  while (total_count < TWINSLOT_PASS_LINES_) {
    const size_t line_count = twinslot_merge_logs_(trace);
    total_count += line_count;
    if (line_count == 0) {
      if (__atomic_load_n(&trace->has_failed_log, __ATOMIC_RELAXED)) {
        twinslot_record_loss_(trace, ENOMEM);
      }
      if (trace->merged_seq >= expired_seq &&
          (!trace->output.loss_errno ||
           trace->merged_seq >= __atomic_load_n(&trace->next_seq, __ATOMIC_RELAXED))) {
        break;
      }
      ++trace->merged_seq;
    }
  }
  twinslot_write_output_(trace);
  __atomic_store_n(&trace->written_seq, trace->merged_seq, __ATOMIC_RELAXED);
  __atomic_fetch_add(&trace->pass_count, 1, __ATOMIC_RELAXED);
  return total_count >= TWINSLOT_PASS_LINES_;
}

/* Writes the lines in `seq` order, so that `replay` can stream them. A reserved index delays the
 * later lines only until it times out; its own line is then written whenever it is logged. */
static inline void *twinslot_run_writer_(void *argument) {
  twinslot_trace *trace = TWINSLOT_CAST_(twinslot_trace *, argument);
  uint64_t expired_seq = 0;
  uint64_t sampled_seq = 0;
  unsigned poll_count = 0;
  while (!__atomic_load_n(&trace->is_finishing, __ATOMIC_ACQUIRE)) {
    if (!twinslot_run_pass_(trace, expired_seq)) {
      twinslot_sleep_interval_();
      if (++poll_count == TWINSLOT_INDEX_TIMEOUT_POLLS_) {
        poll_count = 0;
        expired_seq = sampled_seq;
        sampled_seq = __atomic_load_n(&trace->next_seq, __ATOMIC_RELAXED);
      }
    }
  }
  const uint64_t index_count = __atomic_load_n(&trace->next_seq, __ATOMIC_RELAXED);
  while (twinslot_run_pass_(trace, index_count)) {
  }
  if (trace->merged_line_count != index_count) {
    twinslot_record_loss_(trace, ECANCELED); /* A thread ended inside a call. */
  }
  return TWINSLOT_NULL_;
}

/* Starts the writer with all signals blocked, so that it receives none of the program's. Returns 0
 * or an error number. */
static inline int twinslot_start_writer_(twinslot_trace *trace) {
  sigset_t all_signals;
  sigset_t saved_mask;
  sigfillset(&all_signals);
  pthread_sigmask(SIG_SETMASK, &all_signals, &saved_mask);
  const int error = pthread_create(&trace->writer, TWINSLOT_NULL_, twinslot_run_writer_, trace);
  pthread_sigmask(SIG_SETMASK, &saved_mask, TWINSLOT_NULL_);
  return error;
}

/* ---- Internals: formatting a line ---- */

/* Waits while the ring is full. A child process has no writer thread, and fills its own copy of the
 * ring, so this is the first point at which it must be detected. */
static inline void twinslot_push_word_(twinslot_log *log, uint64_t word) {
  uint64_t *slot = &log->ring[log->ring_write_index];
  while (__atomic_load_n(slot, __ATOMIC_RELAXED) != 0) {
    if (twinslot_is_child_process_(log->trace)) {
      log->is_in_child_process = true;
      return;
    }
    twinslot_sleep_interval_();
  }
  __atomic_store_n(slot, word, __ATOMIC_RELAXED);
  log->ring_write_index = (log->ring_write_index + 1) % TWINSLOT_RING_WORDS_;
}

/* Moves `text` to the ring, or in line order to the output buffer. */
static inline void twinslot_emit_text_(twinslot_log *log) {
  if (twinslot_is_seq_order_(log->trace)) {
    while (log->text_length % sizeof(uint64_t) != 0) {
      log->text[log->text_length++] = '\0';
    }
    for (size_t offset = 0; offset < log->text_length; offset += sizeof(uint64_t)) {
      uint64_t word = 0;
      memcpy(&word, log->text + offset, sizeof word);
      twinslot_push_word_(log, word);
    }
  } else {
    twinslot_append_output_(log->trace, log->text, log->text_length);
  }
  log->text_length = 0;
}

static inline void twinslot_add_char_(twinslot_log *log, char character) {
  if (log->text_length == sizeof log->text) {
    twinslot_emit_text_(log);
  }
  log->text[log->text_length++] = character;
}

static inline void twinslot_add_text_(twinslot_log *log, const char *text) {
  for (; *text; ++text) {
    twinslot_add_char_(log, *text);
  }
}

static inline void twinslot_add_unsigned_(twinslot_log *log, uint64_t value) {
  char digits[20];
  size_t digit_count = 0;
  do {
    digits[digit_count++] = "0123456789"[value % 10];
    value /= 10;
  } while (value > 0);
  while (digit_count > 0) {
    twinslot_add_char_(log, digits[--digit_count]);
  }
}

static inline void twinslot_add_signed_(twinslot_log *log, int64_t value) {
  twinslot_add_text_(log, value < 0 ? "-" : "");
  twinslot_add_unsigned_(log, TWINSLOT_CAST_(uint64_t, value < 0 ? -value : value));
}

static inline void twinslot_add_key_(twinslot_log *log, const char *key) {
  twinslot_add_text_(log, ",\"");
  twinslot_add_text_(log, key);
  twinslot_add_text_(log, "\":");
}

static inline void twinslot_add_number_field_(twinslot_log *log, const char *key, uint64_t value) {
  twinslot_add_key_(log, key);
  twinslot_add_unsigned_(log, value);
}

/* No valid `value` needs an escape. A character that does becomes `?`, which `replay` rejects. */
static inline void twinslot_add_string_field_(twinslot_log *log, const char *key,
                                              const char *value) {
  twinslot_add_key_(log, key);
  twinslot_add_char_(log, '"');
  for (; value && *value; ++value) {
    if (*value < ' ' || *value == '"' || *value == '\\') {
      twinslot_add_char_(log, '?');
    } else {
      twinslot_add_char_(log, *value);
    }
  }
  twinslot_add_char_(log, '"');
}

/* Reserves the index of the log's next event, unless it has one. Returns whether it now has one. */
static inline bool twinslot_reserve_index_(twinslot_log *log) {
  if (!log || log->is_in_child_process) {
    return false;
  }
  if (twinslot_is_seq_order_(log->trace)) {
    if (!log->has_index) {
      /* Relaxed is enough: if one call happens before another, it gets the lower index. */
      log->seq = __atomic_fetch_add(&log->trace->next_seq, 1, __ATOMIC_RELAXED);
    }
  } else if (twinslot_is_child_process_(log->trace)) {
    log->is_in_child_process = true;
    return false;
  } else if (!log->has_index) {
    pthread_mutex_lock(&log->trace->mutex);
  }
  log->has_index = true;
  return true;
}

/* Starts a line at the reserved index. */
static inline void twinslot_begin_line_(twinslot_log *log, const char *name) {
  log->has_index = false;
  if (twinslot_is_seq_order_(log->trace)) {
    twinslot_push_word_(log, log->seq + 1);
  }
  twinslot_add_text_(log, "{\"ev\":\"");
  twinslot_add_text_(log, name);
  twinslot_add_char_(log, '"');
}

static inline void twinslot_end_line_(twinslot_log *log) {
  const bool is_seq_order = twinslot_is_seq_order_(log->trace);
  if (is_seq_order) {
    twinslot_add_number_field_(log, "seq", log->seq);
  }
  twinslot_add_text_(log, "}\n");
  twinslot_emit_text_(log);
  if (!is_seq_order) {
    twinslot_write_output_(log->trace);
    pthread_mutex_unlock(&log->trace->mutex);
  }
}

/* Releases the reserved index, if there is one. In `seq` order an `unused` line takes it, so that a
 * gap always means a missing event. */
static inline void twinslot_release_index_(twinslot_log *log) {
  if (!log || !log->has_index) {
    return;
  }
  if (twinslot_is_seq_order_(log->trace)) {
    twinslot_begin_line_(log, "unused");
    twinslot_end_line_(log);
  } else if (!twinslot_is_child_process_(log->trace)) {
    log->has_index = false;
    pthread_mutex_unlock(&log->trace->mutex);
  }
}

/* Returns whether the event is logged. If so, the caller adds its fields and ends it. */
static inline bool twinslot_begin_event_(twinslot_log *log, unsigned layer, const char *name) {
  if (log && (log->trace->config.layers & layer) != layer) {
    twinslot_release_index_(log);
    return false;
  }
  if (!twinslot_reserve_index_(log)) {
    return false;
  }
  twinslot_begin_line_(log, name);
  return true;
}

static inline void twinslot_end_event_(twinslot_log *log) {
  if (log->trace->config.now_ns) {
    const int saved_errno = errno;
    twinslot_add_number_field_(log, "ns", log->trace->config.now_ns());
    errno = saved_errno;
  }
  twinslot_end_line_(log);
}

/* Logs an event whose only fields are `thread` and, unless it is null, `task`. */
static inline void twinslot_log_scheduler_event_(twinslot_log *log, unsigned layer,
                                                 const char *name, uint32_t thread,
                                                 const uint64_t *task) {
  if (twinslot_begin_event_(log, layer, name)) {
    twinslot_add_number_field_(log, "thread", thread);
    if (task) {
      twinslot_add_number_field_(log, "task", *task);
    }
    twinslot_end_event_(log);
  }
}

/* ---- The trace ---- */

/* Returns a configuration with `seq` order and the `graph` layer. Unless the program assigns
 * `layers`, a trace with no `submit` or `seal` is checked without that layer. Of N clusters,
 * cluster c has matrix core c and vector cores N+2c and N+2c+1, and its scheduler is c mod
 * `schedulers`. */
static inline twinslot_config twinslot_machine(uint32_t clusters, uint32_t schedulers) {
  const unsigned layers = TWINSLOT_CAST_(unsigned, TWINSLOT_GRAPH) | TWINSLOT_INFER_GRAPH_;
  const twinslot_config config = {clusters, schedulers, layers,        TWINSLOT_SEQ_ORDER,
                                  0,        0,          TWINSLOT_NULL_};
  return config;
}

/* Starts the trace of one run, and first empties any file at `path`. On failure it prints the cause
 * on standard error, returns null and sets errno. */
static inline twinslot_trace *twinslot_open(const char *path, const twinslot_config *config) {
  const int saved_errno = errno;
  const int fd = twinslot_create_file_(path);
  int error = fd < 0 ? errno : ENOMEM;
  const size_t path_bytes = strlen(path) + 1;
  void *memory = fd < 0 ? TWINSLOT_NULL_ : calloc(1, sizeof(twinslot_trace) + path_bytes);
  if (memory) {
    twinslot_trace *trace = TWINSLOT_CAST_(twinslot_trace *, memory);
    char *path_copy = TWINSLOT_CAST_(char *, memory) + sizeof *trace;
    memcpy(path_copy, path, path_bytes);
    trace->path = path_copy;
    trace->config = *config;
    trace->pid = getpid();
    trace->output.fd = fd;
    error = twinslot_write_header_(trace);
    if (!error) {
      error = twinslot_is_seq_order_(trace) ? twinslot_start_writer_(trace)
                                            : pthread_mutex_init(&trace->mutex, TWINSLOT_NULL_);
    }
    if (!error) {
      errno = saved_errno;
      return trace;
    }
    free(memory);
  }
  if (fd >= 0) {
    close(fd);
  }
  twinslot_print_error_("cannot open the trace", path, error);
  errno = error;
  return TWINSLOT_NULL_;
}

/* Returns a log for one thread at a time, valid until twinslot_finish. This call allocates, and the
 * allocator may synchronize, so make it before the accesses under test. */
static inline twinslot_log *twinslot_log_new(twinslot_trace *trace) {
  if (!trace || twinslot_is_child_process_(trace)) {
    return TWINSLOT_NULL_;
  }
  const int saved_errno = errno;
  twinslot_log *log = TWINSLOT_CAST_(twinslot_log *, calloc(1, sizeof *log));
  if (log) {
    log->trace = trace;
    /* Release without acquire: only the writer thread synchronizes with this. */
    while (!__atomic_compare_exchange_n(&trace->logs, &log->next, log, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
    }
  } else if (twinslot_is_seq_order_(trace)) {
    /* Skipping an index prevents `replay` from checking any later event. */
    __atomic_fetch_add(&trace->next_seq, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&trace->has_failed_log, true, __ATOMIC_RELAXED);
  } else {
    pthread_mutex_lock(&trace->mutex);
    twinslot_record_loss_(trace, ENOMEM);
    pthread_mutex_unlock(&trace->mutex);
  }
  errno = saved_errno;
  return log;
}

/* Waits until the events of all threads are in the file. Call it before an abort or an exit that
 * skips twinslot_finish. It is async-signal-safe, and adds no happens-before edge. */
static inline void twinslot_flush(twinslot_trace *trace) {
  if (!trace || !twinslot_is_seq_order_(trace) || twinslot_is_child_process_(trace)) {
    return;
  }
  const uint64_t target_seq = __atomic_load_n(&trace->next_seq, __ATOMIC_RELAXED);
  /* A line whose index has timed out is below `written_seq`, so one whole pass is needed too. */
  const uint64_t target_pass_count = __atomic_load_n(&trace->pass_count, __ATOMIC_RELAXED) + 2;
  while (__atomic_load_n(&trace->written_seq, __ATOMIC_RELAXED) < target_seq ||
         __atomic_load_n(&trace->pass_count, __ATOMIC_RELAXED) < target_pass_count) {
    twinslot_sleep_interval_();
  }
}

/* Frees the trace and its logs, once no thread uses them. An index that is still reserved counts as
 * unused. Returns whether every event was written, which is false in a child process. */
static inline bool twinslot_finish(twinslot_trace *trace) {
  if (!trace || twinslot_is_child_process_(trace)) {
    return false;
  }
  const int saved_errno = errno;
  twinslot_log *logs = __atomic_load_n(&trace->logs, __ATOMIC_ACQUIRE);
  if (twinslot_is_seq_order_(trace)) {
    for (twinslot_log *log = logs; log; log = log->next) {
      twinslot_release_index_(log);
    }
    __atomic_store_n(&trace->is_finishing, true, __ATOMIC_RELEASE);
    pthread_join(trace->writer, TWINSLOT_NULL_);
  } else {
    pthread_mutex_destroy(&trace->mutex);
  }
  while (logs) {
    twinslot_log *log = logs;
    logs = log->next;
    free(log->line);
    free(log);
  }
  bool is_complete = !trace->output.loss_errno;
  if (!is_complete && !trace->output.is_loss_marked) {
    twinslot_mark_loss_(&trace->output);
  }
  if (close(trace->output.fd) != 0 && errno != EINTR && is_complete) {
    twinslot_print_error_("cannot close the trace", trace->path, errno);
    is_complete = false;
  }
  free(trace);
  errno = saved_errno;
  return is_complete;
}

/* Reserves the index of the log's next event. Call it BEFORE a compare-and-swap whose result
 * determines the event. Do not block while the index is reserved: in line order the other threads
 * cannot log, and in `seq` order their events cannot be checked. */
static inline void twinslot_hold_place(twinslot_log *log) { twinslot_reserve_index_(log); }

/* Releases the reserved index, when the swap has failed and there is nothing to log. */
static inline void twinslot_drop_place(twinslot_log *log) { twinslot_release_index_(log); }

/* ---- The orchestrator ---- */

/* Returns a task with one block of `shape` and no producers. */
static inline twinslot_task twinslot_plain_task(uint64_t id, const char *shape) {
  const twinslot_task task = {id, shape,         TWINSLOT_NULL_, 1, false, TWINSLOT_NULL_,
                              0,  TWINSLOT_NULL_};
  return task;
}

/* BEFORE the first store that publishes the task to a scheduler. */
static inline void twinslot_submit(twinslot_log *log, const twinslot_task *task) {
  if (!twinslot_begin_event_(log, TWINSLOT_GRAPH, "submit")) {
    return;
  }
  twinslot_add_number_field_(log, "task", task->id);
  twinslot_add_number_field_(log, "blocks", task->blocks);
  if (task->kernels) {
    twinslot_add_key_(log, "kernels");
    for (size_t index = 0; index < 3; ++index) {
      twinslot_add_text_(log, index ? "," : "[");
      twinslot_add_signed_(log, task->kernels[index]);
    }
    twinslot_add_char_(log, ']');
  } else {
    twinslot_add_string_field_(log, "shape", task->shape);
  }
  if (task->sync_start) {
    twinslot_add_text_(log, ",\"sync_start\":true");
  }
  if (task->node_of) {
    twinslot_add_number_field_(log, "node_of", *task->node_of);
  }
  twinslot_add_text_(log, ",\"deps\":[");
  for (size_t index = 0; index < task->dep_count; ++index) {
    twinslot_add_text_(log, index ? "," : "");
    twinslot_add_unsigned_(log, task->deps[index]);
  }
  twinslot_add_char_(log, ']');
  twinslot_end_event_(log);
}

/* BEFORE the store of the seal. */
static inline void twinslot_seal(twinslot_log *log) {
  if (twinslot_begin_event_(log, TWINSLOT_GRAPH, "seal")) {
    twinslot_end_event_(log);
  }
}

/* BEFORE the scope's first submission. */
static inline void twinslot_scope_begin(twinslot_log *log) {
  if (twinslot_begin_event_(log, TWINSLOT_SCOPES, "scope-begin")) {
    twinslot_end_event_(log);
  }
}

/* BEFORE the scope drops its first reference. */
static inline void twinslot_scope_end(twinslot_log *log) {
  if (twinslot_begin_event_(log, TWINSLOT_SCOPES, "scope-end")) {
    twinslot_end_event_(log);
  }
}

/* ---- A core ---- */

/* AFTER the copy of the payload, with the `task` read from it, and BEFORE the store to COND. */
static inline void twinslot_ack(twinslot_log *log, uint32_t core, uint32_t token, uint64_t task) {
  if (twinslot_begin_event_(log, TWINSLOT_CORES, "ack")) {
    twinslot_add_number_field_(log, "core", core);
    twinslot_add_number_field_(log, "token", token);
    twinslot_add_number_field_(log, "task", task);
    twinslot_end_event_(log);
  }
}

/* AFTER the kernel, and BEFORE the store to COND. */
static inline void twinslot_fin(twinslot_log *log, uint32_t core, uint32_t token) {
  if (twinslot_begin_event_(log, TWINSLOT_CORES, "fin")) {
    twinslot_add_number_field_(log, "core", core);
    twinslot_add_number_field_(log, "token", token);
    twinslot_end_event_(log);
  }
}

/* ---- A scheduler ---- */

/* BEFORE the stores to the payload and to DATA; once for each core of a block. */
static inline void twinslot_dispatch(twinslot_log *log, uint32_t thread, uint32_t core,
                                     uint32_t token, uint64_t task, uint32_t block) {
  if (twinslot_begin_event_(log, 0, "dispatch")) {
    twinslot_add_number_field_(log, "thread", thread);
    twinslot_add_number_field_(log, "core", core);
    twinslot_add_number_field_(log, "token", token);
    twinslot_add_number_field_(log, "task", task);
    twinslot_add_number_field_(log, "block", block);
    twinslot_end_event_(log);
  }
}

/* AFTER the load of COND, with the loaded value, and before acting on it. A poll that changes
 * no state may be omitted. */
static inline void twinslot_poll(twinslot_log *log, uint32_t thread, uint32_t core, uint32_t cond) {
  if (twinslot_begin_event_(log, 0, "poll")) {
    twinslot_add_number_field_(log, "thread", thread);
    twinslot_add_number_field_(log, "core", core);
    twinslot_add_number_field_(log, "token", cond & 0x7FFFFFFFU);
    twinslot_add_string_field_(log, "cond", cond >> 31 ? "fin" : "ack");
    twinslot_end_event_(log);
  }
}

/* AFTER the count that shows the task's last part finished, and BEFORE notifying a consumer or
 * incrementing the completed count. Set `skipped` if the task's predicate was false. */
static inline void twinslot_complete(twinslot_log *log, uint32_t thread, uint64_t task,
                                     bool skipped) {
  if (twinslot_begin_event_(log, 0, "complete")) {
    twinslot_add_number_field_(log, "thread", thread);
    twinslot_add_number_field_(log, "task", task);
    twinslot_add_text_(log, skipped ? ",\"skipped\":true" : "");
    twinslot_end_event_(log);
  }
}

/* BEFORE the store that publishes the core's reservation to the other schedulers. */
static inline void twinslot_reserve(twinslot_log *log, uint32_t thread, uint32_t core,
                                    uint64_t task) {
  if (twinslot_begin_event_(log, TWINSLOT_SYNC, "reserve")) {
    twinslot_add_number_field_(log, "thread", thread);
    twinslot_add_number_field_(log, "core", core);
    twinslot_add_number_field_(log, "task", task);
    twinslot_end_event_(log);
  }
}

/* AFTER the pop from `graph_prepare`, and BEFORE the nodes are initialized. */
static inline void twinslot_prepare(twinslot_log *log, uint32_t thread, uint64_t task) {
  twinslot_log_scheduler_event_(log, TWINSLOT_QUEUE, "prepare", thread, &task);
}

/* AFTER the pop from `graph`, and BEFORE the first node is routed. */
static inline void twinslot_launch(twinslot_log *log, uint32_t thread, uint64_t task) {
  twinslot_log_scheduler_event_(log, TWINSLOT_QUEUE, "launch", thread, &task);
}

/* BEFORE the task's first reference is dropped. */
static inline void twinslot_release(twinslot_log *log, uint32_t thread, uint64_t task) {
  twinslot_log_scheduler_event_(log, TWINSLOT_RELEASE, "release", thread, &task);
}

/* AFTER the load that observed the seal. */
static inline void twinslot_elide(twinslot_log *log, uint32_t thread) {
  twinslot_log_scheduler_event_(log, TWINSLOT_RELEASE, "elide", thread, TWINSLOT_NULL_);
}

/* BEFORE the increment of the barrier's count. */
static inline void twinslot_arrive(twinslot_log *log, uint32_t thread) {
  twinslot_log_scheduler_event_(log, TWINSLOT_BARRIER, "arrive", thread, TWINSLOT_NULL_);
}

/* AFTER the leader has chosen success, and BEFORE it publishes the rings' final state. */
static inline void twinslot_close(twinslot_log *log, uint32_t thread) {
  twinslot_log_scheduler_event_(log, TWINSLOT_BARRIER, "close", thread, TWINSLOT_NULL_);
}

/* AFTER the leader has observed the error, and BEFORE its releases, which are not logged. */
static inline void twinslot_settle(twinslot_log *log, uint32_t thread) {
  twinslot_log_scheduler_event_(log, TWINSLOT_BARRIER, "settle", thread, TWINSLOT_NULL_);
}

/* ---- Any thread ---- */

/* At an index reserved BEFORE the swap that claimed a cell of `queue`, such as "aiv". */
static inline void twinslot_push(twinslot_log *log, uint64_t task, const char *queue) {
  if (twinslot_begin_event_(log, TWINSLOT_QUEUE, "push")) {
    twinslot_add_number_field_(log, "task", task);
    twinslot_add_string_field_(log, "queue", queue);
    twinslot_end_event_(log);
  }
}

/* At an index reserved BEFORE the access that found `queue` full. */
static inline void twinslot_full(twinslot_log *log, uint64_t task, const char *queue) {
  if (twinslot_begin_event_(log, TWINSLOT_QUEUE, "full")) {
    twinslot_add_number_field_(log, "task", task);
    twinslot_add_string_field_(log, "queue", queue);
    twinslot_end_event_(log);
  }
}

/* At an index reserved BEFORE the swap that latched the error, and only if it succeeded. */
static inline void twinslot_error(twinslot_log *log, uint32_t thread, int32_t code) {
  if (twinslot_begin_event_(log, 0, "error")) {
    if (thread != TWINSLOT_NO_THREAD) {
      twinslot_add_number_field_(log, "thread", thread);
    }
    twinslot_add_key_(log, "code");
    twinslot_add_signed_(log, code);
    twinslot_end_event_(log);
  }
}

/* AFTER the orchestrator and every scheduler have stopped. It also flushes the trace. */
static inline void twinslot_end(twinslot_log *log, bool is_ok) {
  if (twinslot_begin_event_(log, 0, "end")) {
    twinslot_add_string_field_(log, "status", is_ok ? "ok" : "failed");
    twinslot_end_event_(log);
    twinslot_flush(log->trace);
  }
}

#endif
