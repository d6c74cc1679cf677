// A small dual-slot scheduler on threads, traced with twinslot.h. It runs a grid of tasks,
// each of which sums two results of the previous row.
//
//   scheduler TRACE [line]

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <mutex>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

#include "../twinslot.h"
#include "completion.hpp"

namespace example {
namespace {

// Each scheduler has one cluster: a matrix core and two vector cores.
constexpr std::uint32_t cluster_count = 2;
constexpr std::uint64_t column_count = 16;
constexpr std::uint64_t row_count = 60;
constexpr std::uint64_t task_count = row_count * column_count;

constexpr std::uint32_t first_reserved_token = 0x7FFFFFF0;
constexpr std::uint32_t exit_token = first_reserved_token;
constexpr std::uint32_t idle_token = 0x7FFFFFFF;
// Close to the maximum, so that the tokens wrap during the run.
constexpr std::uint32_t first_token = first_reserved_token - 20;

enum Shape { matrix, vector };

struct Task {
  Shape shape = vector;
  std::vector<std::uint64_t> producers;
  std::vector<std::uint64_t> consumers;
  std::atomic<std::size_t> unmet_count = 0;
  std::atomic<std::uint64_t> result = 0;
};

struct Registers {
  std::atomic<std::uint64_t> payload = 0;
  std::atomic<std::uint32_t> data = idle_token;
  std::atomic<std::uint32_t> cond = fin_bit | idle_token;
};

class ReadyQueue {
public:
  void push(std::uint64_t task) {
    const std::lock_guard guard(mutex);
    tasks.push_back(task);
  }

  std::optional<std::uint64_t> pop() {
    const std::lock_guard guard(mutex);
    if (tasks.empty()) {
      return std::nullopt;
    }
    const std::uint64_t task = tasks.front();
    tasks.pop_front();
    return task;
  }

private:
  std::mutex mutex;
  std::deque<std::uint64_t> tasks;
};

struct Machine {
  std::vector<Task> tasks = std::vector<Task>(task_count);
  std::array<Registers, std::size_t{3} * cluster_count> cores;
  // Indexed by scheduler and shape.
  std::array<std::array<ReadyQueue, 2>, cluster_count> ready_queues;
  // The number of passes that each scheduler has made over its cores.
  std::array<std::atomic<std::uint64_t>, cluster_count> pass_counts{};
  std::atomic<std::uint64_t> completed_count = 0;
  std::atomic<std::uint32_t> arrived_count = 0;

  void enqueue_task(std::uint64_t task) {
    ready_queues[task % cluster_count][tasks[task].shape].push(task);
  }
};

template <typename Condition> void wait_until(Condition is_met) {
  while (!is_met()) {
    std::this_thread::yield();
  }
}

void submit_grid(Machine &machine, twinslot_log *log) {
  for (std::uint64_t id = 0; id < task_count; ++id) {
    Task &task = machine.tasks[id];
    task.shape = id % column_count < column_count / 2 ? matrix : vector;
    if (id >= column_count) {
      const std::uint64_t previous_row = id - id % column_count - column_count;
      task.producers = {id - column_count, previous_row + (id + 1) % column_count};
    }
    twinslot_task traced_task = twinslot_plain_task(id, task.shape == matrix ? "aic" : "aiv");
    traced_task.deps = task.producers.data();
    traced_task.dep_count = task.producers.size();
    twinslot_submit(log, &traced_task);

    task.unmet_count = task.producers.size();
    for (const std::uint64_t producer : task.producers) {
      machine.tasks[producer].consumers.push_back(id);
    }
    if (task.producers.empty()) {
      machine.enqueue_task(id);
    }
  }
  twinslot_seal(log);
}

void run_kernel(Machine &machine, Task &task) {
  std::uint64_t sum = task.producers.empty() ? 1 : 0;
  for (const std::uint64_t producer : task.producers) {
    sum += machine.tasks[producer].result;
  }
  task.result = sum;
}

void run_core(Machine &machine, std::uint32_t core, twinslot_log *log) {
  Registers &registers = machine.cores[core];
  for (std::uint32_t token = idle_token;;) {
    // A matrix core delays its first fin, so that every run has case D with a task pending.
    const bool delays_fin = core < cluster_count && token == idle_token;
    const auto has_new_dispatch = [&] { return registers.data != token; };
    wait_until(has_new_dispatch);
    token = registers.data;
    if (token == exit_token) {
      return;
    }
    const std::uint64_t task = registers.payload;
    twinslot_ack(log, core, token, task);
    registers.cond = token;

    run_kernel(machine, machine.tasks[task]);
    if (delays_fin) {
      wait_until(has_new_dispatch);
    }
    twinslot_fin(log, core, token);
    registers.cond = fin_bit | token;
    if (delays_fin) {
      const std::uint64_t pass_count = machine.pass_counts[core];
      wait_until([&] { return machine.pass_counts[core] >= pass_count + 2; });
    }
  }
}

class Scheduler {
public:
  Scheduler(Machine &shared, std::uint32_t index, twinslot_log *own_log)
      : machine(shared), thread(index),
        log(own_log), cores{{{index, matrix},
                             {cluster_count + 2 * index, vector},
                             {cluster_count + 2 * index + 1, vector}}} {}

  void run() {
    while (machine.completed_count < task_count) {
      for (CoreState &core : cores) {
        poll_core(core);
        dispatch_task(core);
      }
      ++machine.pass_counts[thread];
      std::this_thread::yield();
    }
    for (const CoreState &core : cores) {
      machine.cores[core.id].data = exit_token;
    }
    twinslot_arrive(log, thread);
    if (++machine.arrived_count == cluster_count) {
      twinslot_close(log, thread);
    }
  }

private:
  struct CoreState {
    std::uint32_t id;
    Shape shape;
    Slots slots{};
    std::uint32_t next_token = first_token;
    std::uint32_t last_cond = fin_bit | idle_token;
  };

  void poll_core(CoreState &core) {
    const std::uint32_t cond = machine.cores[core.id].cond;
    if (cond == core.last_cond) {
      return;
    }
    core.last_cond = cond;
    twinslot_poll(log, thread, core.id, cond);
    for (const std::uint64_t task : apply_poll(core.slots, cond)) {
      twinslot_complete(log, thread, task, false);
      for (const std::uint64_t consumer : machine.tasks[task].consumers) {
        if (--machine.tasks[consumer].unmet_count == 0) {
          machine.enqueue_task(consumer);
        }
      }
      ++machine.completed_count;
    }
  }

  void dispatch_task(CoreState &core) {
    const auto task =
        core.slots.reserved ? std::nullopt : machine.ready_queues[thread][core.shape].pop();
    if (!task) {
      return;
    }
    const std::uint32_t token = core.next_token;
    core.next_token = (token + 1) % first_reserved_token;
    (core.slots.running ? core.slots.pending : core.slots.running) = Dispatch{token, *task};
    core.slots.reserved = true;

    twinslot_dispatch(log, thread, core.id, token, *task, 0);
    machine.cores[core.id].payload = *task;
    machine.cores[core.id].data = token;
  }

  Machine &machine;
  std::uint32_t thread;
  twinslot_log *log;
  std::array<CoreState, 3> cores;
};

// Returns whether every result is correct.
bool run_grid(twinslot_trace *trace) {
  Machine machine;
  twinslot_log *log = twinslot_log_new(trace);
  submit_grid(machine, log);
  std::vector<std::thread> threads;
  for (std::uint32_t core = 0; core < machine.cores.size(); ++core) {
    threads.emplace_back([&, core] { run_core(machine, core, twinslot_log_new(trace)); });
  }
  for (std::uint32_t index = 0; index < cluster_count; ++index) {
    threads.emplace_back([&, index] { Scheduler(machine, index, twinslot_log_new(trace)).run(); });
  }
  for (std::thread &thread : threads) {
    thread.join();
  }
  twinslot_end(log, true);

  for (std::uint64_t id = 0; id < task_count; ++id) {
    if (machine.tasks[id].result != std::uint64_t{1} << id / column_count) {
      return false;
    }
  }
  return true;
}

} // namespace
} // namespace example

int main(int argc, char **argv) {
  const bool is_line_order = argc == 3 && std::string_view(argv[2]) == "line";
  if (argc != 2 && !is_line_order) {
    std::fputs("usage: scheduler TRACE [line]\n", stderr);
    return 2;
  }
  twinslot_config config = twinslot_machine(example::cluster_count, example::cluster_count);
  config.layers = TWINSLOT_CORES | TWINSLOT_GRAPH | TWINSLOT_BARRIER;
  if (is_line_order) {
    config.order = TWINSLOT_LINE_ORDER;
  }
  twinslot_trace *trace = twinslot_open(argv[1], &config);
  if (trace == nullptr) {
    return 2;
  }
  const bool is_correct = example::run_grid(trace);
  if (!twinslot_finish(trace)) {
    return 2;
  }
  std::puts(is_correct ? "All results are correct." : "At least one result is incorrect.");
  return is_correct ? 0 : 1;
}
