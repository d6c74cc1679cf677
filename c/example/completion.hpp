// A scheduler's state for one core, and the update that one poll of COND makes to it.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace example {

constexpr std::uint32_t fin_bit = 1U << 31;

struct Dispatch {
  std::uint32_t token;
  std::uint64_t task;
};

struct Slots {
  std::optional<Dispatch> running;
  std::optional<Dispatch> pending;
  // Set from a dispatch until a poll reads its token, while the core may be reading the payload.
  bool reserved = false;
};

// Applies the polled value `cond` to `slots`, and returns the finished tasks, oldest first.
inline std::vector<std::uint64_t> apply_poll(Slots &slots, std::uint32_t cond) {
  const std::uint32_t token = cond & ~fin_bit;
  const bool is_fin = (cond & fin_bit) != 0;
  const auto [running, pending, reserved] = slots;
  if (running && pending && pending->token == token) {
    if (is_fin) { // Case A
      slots = {};
      return {running->task, pending->task};
    }
    slots = {pending, std::nullopt, false}; // Case B
    return {running->task};
  }
  if (running && running->token == token) {
    // If a task is pending, the reservation belongs to it, and this poll must not release it.
    slots.reserved = reserved && pending;
    if (!is_fin) { // Case C
      return {};
    }
    slots.running = pending; // Case D
    slots.pending.reset();
#ifdef CASE_D_MISTAKE
    slots.reserved = false;
#endif
    return {running->task};
  }
  return {};
}

} // namespace example
