#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "rules/evidence.hpp"

// Which of the launches that were running has faulted, and where its address lies.
namespace rollcage::rules {

struct Suspect {
  enum class Kind : uint8_t {
    kernel,
    copy,   // or a set, or those of a graph
    graph,  // whose kernels are not known
  };

  Kind kind = Kind::kernel;
  std::string kernel;  // its symbol, if that is known
  std::vector<tracker::PointerArgument> pointers;
  // Its arguments that are 0, and of those, the ones that are known to be pointers.
  std::vector<uint32_t> zeros;
  std::vector<uint32_t> null_pointers;
  bool partial = false;              // it may have been given other pointers
  bool has_structures = false;       // in which a null pointer is not seen
  bool addresses_are_given = false;  // its PTX shows that it follows no pointer but its arguments
  uint64_t function = 0;
  uint64_t site = 0;
  size_t launch = 0;  // the caller's number for the launch, which for a node is its graph's
  bool is_node = false;
};

struct Clues {
  std::string kernel;     // the symbol of the one that holds the refused instruction
  std::string assertion;  // as the driver prints it
  std::optional<uint64_t> address;
  bool exact = false;  // else it is that of a page
  // Under --guard-memory: the start of the array whose slack or unmapped pages hold the address, or 0.
  uint64_t beside = 0;
};

// Whether a kernel's machine code shows what `addresses_are_given` says.
using MachineCodeQuery = std::function<bool(const Suspect&)>;

// Drops those that the clues rule out. It leaves some if there were any that can fault.
void narrow(std::vector<Suspect>& suspects, const Clues& clues, const tracker::Tracker& tracker,
            const MachineCodeQuery& addresses_are_given);

// Says where the address lies, and with a culprit, which of its arguments leads there.
void add_address(Finding& finding, const Clues& clues, const Suspect* culprit,
                 const tracker::Tracker& tracker);

}  // namespace rollcage::rules
