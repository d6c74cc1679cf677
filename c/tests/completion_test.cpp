// Checks the example's `apply_poll` against the test vectors of the model.
//
//   completion_test < completion-vectors.json

#include <cstdint>
#include <exception>
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "../example/completion.hpp"

namespace {

using nlohmann::json;

std::optional<example::Dispatch> read_slot(const json &slot) {
  if (slot.is_null()) {
    return std::nullopt;
  }
  return example::Dispatch{slot.at("token"), slot.at("task")};
}

json write_slot(const std::optional<example::Dispatch> &slot) {
  return slot ? json{{"token", slot->token}, {"task", slot->task}} : json();
}

bool check_vector(const json &vector) {
  const json &before = vector.at("before");
  example::Slots slots{read_slot(before.at("running")), read_slot(before.at("pending")),
                       before.at("reserved")};
  const json finished = example::apply_poll(slots, vector.at("register"));
  const json after = {{"running", write_slot(slots.running)},
                      {"pending", write_slot(slots.pending)},
                      {"reserved", slots.reserved}};
  if (finished == vector.at("finished") && after == vector.at("after")) {
    return true;
  }
  std::cout << "FAILED " << vector << "\n  finished " << finished << ", after " << after << '\n';
  return false;
}

} // namespace

int main() try {
  const json vectors = json::parse(std::cin).at("vectors");
  std::size_t passed_count = 0;
  for (const json &vector : vectors) {
    passed_count += check_vector(vector) ? 1U : 0U;
  }
  std::cout << passed_count << " of " << vectors.size() << " vectors pass.\n";
  return passed_count > 0 && passed_count == vectors.size() ? 0 : 1;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 2;
}
