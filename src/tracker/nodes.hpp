#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tracker/code.hpp"
#include "tracker/objects.hpp"
#include "tracker/transfers.hpp"

namespace rollcage::tracker {

// An argument of a kernel, or a part of one, that looks like an address.
struct PointerArgument {
  uint32_t index;
  uint64_t address;
};

// What one node of a graph refers to. It never changes: a node that is given new parameters gets another.
struct Node {
  // These have the driver's numbers.
  enum class Type : uint8_t {
    kernel,
    copy,
    set,
    host_function,
    child,
    event_wait = 6,
    event_record,
    semaphore_signal,
    semaphore_wait,
    memory_operations = 12,
    conditional,
    other = UINT8_MAX,
  };
  // An allocation that the driver looked up when it accepted a copy, and keeps a pointer to.
  struct HeldBlock {
    uint64_t address;
    uint64_t serial;
    bool on_host;
  };
  // All but a kernel's part, kept apart so that a kernel's node stays small.
  struct Others {
    std::vector<std::shared_ptr<const Fate>> handles;
    std::vector<Transfer> transfers;
    std::vector<HeldBlock> blocks;
    uint64_t host_function = 0;
  };

  // Null for another type, and for a kernel that we did not see being loaded.
  const KernelFacts* kernel() const {
    return function ? static_cast<const KernelFacts*>(function->object.note.get()) : nullptr;
  }
  bool has_arguments() const {
    return kernel() && kernel()->layout().known && arguments.size() == kernel()->layout().bytes;
  }
  std::vector<PointerArgument> pointers() const;
  // The arguments of a pointer's size that are 0.
  std::vector<uint32_t> zeros() const;
  std::span<const Transfer> transfers() const {
    return others ? std::span(others->transfers) : std::span<const Transfer>();
  }
  // Its function, its other handles, and last its context, which takes those with it.
  std::vector<const Fate*> handles() const;

  Type type = Type::other;
  bool captured = false;
  Moment made;  // a captured kernel's may have no tick
  std::shared_ptr<const Fate> context;
  std::shared_ptr<const Fate> function;
  std::string arguments;  // as the kernel lays them out; empty if they could not be read
  std::unique_ptr<Others> others;
};

}  // namespace rollcage::tracker
