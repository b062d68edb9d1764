#pragma once

#include "rules/check.hpp"

// Memory that a call is given to read, and memory that has been freed.
namespace rollcage::rules {

Finding unreadable_argument(std::string_view call, std::string_view parameter, uint64_t address,
                            uint64_t size);
Finding ended_block(std::string_view call, uint64_t address, const tracker::Block& block);

// Whether a structure or array may be read. Also false for a null one, which the driver rejects by itself.
inline bool check_readable(Check& check, const void* pointer, uint64_t size, const char* parameter) {
  if (!pointer) return false;
  if (check.can_read(pointer, size)) return true;
  check.warn_or_refuse(
      unreadable_argument(check.call.name(), parameter, reinterpret_cast<uint64_t>(pointer), size));
  return false;
}

// After the driver has rejected a free.
Verdict explain_free(const CallFacts& facts, const World& world, uint64_t address);

}  // namespace rollcage::rules
