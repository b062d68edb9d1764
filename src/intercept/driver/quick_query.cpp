#include "intercept/driver/quick_query.hpp"

namespace rollcage::intercept::driver {

bool is_writable_elsewhere(const void* result) noexcept try {
  support::ArgumentMemory& memory = ThreadState::get().arguments;
  return memory.stack_or_heap_around(word(result), 1).end != 0 ||
         memory.can_write(result, 1, support::ticks());
} catch (const std::exception&) {
  return false;
}

}  // namespace rollcage::intercept::driver
