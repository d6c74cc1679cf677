// Times Taskflow and oneTBB for the `empty` benchmark, on two threads.
//
// Input is a count of tasks; for each task a count of producers, and those; and then any number of
// requests, each a peer, a mode and a count of runs. The response to each is the nanoseconds taken.

#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>

#include <chrono>
#include <cstddef>
#include <deque>
#include <iostream>
#include <string>
#include <taskflow/taskflow.hpp>
#include <vector>

namespace {

constexpr std::size_t thread_count = 2;

using Dag = std::vector<std::vector<std::size_t>>;

class TaskflowGraph {
public:
  explicit TaskflowGraph(const Dag &dag) {
    std::vector<tf::Task> tasks;
    tasks.reserve(dag.size());
    for (const auto &producers : dag) {
      tasks.push_back(flow.emplace([] {}));
      for (const auto producer : producers) {
        tasks[producer].precede(tasks.back());
      }
    }
  }

  void run() {
    static tf::Executor executor(thread_count);
    executor.run(flow).wait();
  }

private:
  tf::Taskflow flow;
};

class TbbGraph {
public:
  explicit TbbGraph(const Dag &dag) {
    for (const auto &producers : dag) {
      auto &node = nodes.emplace_back(graph, [](const Message &) {});
      for (const auto producer : producers) {
        tbb::flow::make_edge(nodes[producer], node);
      }
      if (producers.empty()) {
        roots.push_back(&node);
      }
    }
  }

  void run() {
    for (auto *root : roots) {
      root->try_put(Message{});
    }
    graph.wait_for_all();
  }

private:
  using Message = tbb::flow::continue_msg;
  using Node = tbb::flow::continue_node<Message>;

  tbb::flow::graph graph;
  std::deque<Node> nodes;
  std::vector<Node *> roots;
};

template <typename Run> std::chrono::nanoseconds time_repeated(int run_count, Run run) {
  run();
  const auto start = std::chrono::steady_clock::now();
  for (int index = 0; index < run_count; ++index) {
    run();
  }
  return std::chrono::steady_clock::now() - start;
}

template <typename Peer>
std::chrono::nanoseconds time_peer(const Dag &dag, bool is_prebuilt, int run_count) {
  if (!is_prebuilt) {
    return time_repeated(run_count, [&] { Peer(dag).run(); });
  }
  Peer peer(dag);
  return time_repeated(run_count, [&] { peer.run(); });
}

std::size_t read_number() {
  std::size_t value = 0;
  std::cin >> value;
  return value;
}

} // namespace

int main() {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, thread_count);
  Dag dag(read_number());
  for (auto &producers : dag) {
    producers.resize(read_number());
    for (auto &producer : producers) {
      producer = read_number();
    }
  }
  std::string peer;
  std::string mode;
  int run_count = 0;
  while (std::cin >> peer >> mode >> run_count) {
    const auto measure = peer == "Taskflow" ? time_peer<TaskflowGraph> : time_peer<TbbGraph>;
    std::cout << measure(dag, mode == "prebuilt", run_count).count() << '\n' << std::flush;
  }
}
