#include "rules/pointers.hpp"

#include <fmt/core.h>

#include "findings/catalogue/memory.hpp"
#include "formats/bytes.hpp"
#include "rules/handles.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

[[gnu::cold]] Finding bad_pointer(std::string message, std::string_view parameter, uint64_t address,
                                  uint64_t size) {
  Finding finding(findings::kHostRangeInvalid, std::move(message));
  finding.help = "look for an uninitialised pointer, or a value that is passed in place of its address";
  return finding.add("argument", fmt::format("{} = {:#x}, of which it needs {}", parameter, address,
                                             support::exact_size(size)));
}

uint64_t count_of(const Check& check, const Parameter::Pointee& pointee) {
  if (pointee.count < 0) return 1;
  uint64_t count = check.call.arguments[pointee.count];
  if (const uint64_t size = check.call.signature.parameters[pointee.count].pointee.size) {
    const auto* place = reinterpret_cast<const void*>(std::exchange(count, 0));
    if (place && check.can_read(place, size)) std::memcpy(&count, place, size);
  }
  return count - std::min<uint64_t>(count, pointee.fewer);
}

}  // namespace

Finding unreadable_argument(std::string_view call, std::string_view parameter, uint64_t address,
                            uint64_t size) {
  return bad_pointer(fmt::format("{} cannot read its argument {}", call, parameter), parameter, address,
                     size);
}

bool check_readable(Check& check, const void* pointer, uint64_t size, const char* parameter) {
  if (!pointer) return false;
  if (check.can_read(pointer, size)) return true;
  check.warn_or_refuse(
      unreadable_argument(check.call.name(), parameter, reinterpret_cast<uint64_t>(pointer), size));
  return false;
}

bool check_writable(Check& check, const void* pointer, uint64_t size, const char* parameter) {
  return !pointer || check.world.thread.arguments.can_write(pointer, size, check.call.started) ||
         check.warn_or_refuse(
             bad_pointer(fmt::format("{} cannot write its result to {}", check.call.name(), parameter),
                         parameter, reinterpret_cast<uint64_t>(pointer), size));
}

bool check_handles(Check& check, Kind kind, const void* array, uint64_t count, const char* parameter) {
  if (count == 0 || !check_readable(check, array, formats::multiply_add(count, sizeof(void*), 0), parameter))
    return !check.refusal;
  for (uint64_t index = 0; index < count; ++index) {
    if (!check_handle(check, kind, tracker::word_at(array, index * sizeof(void*)), parameter)) return false;
  }
  return true;
}

bool check_pointers(Check& check) {
  for (uint32_t left = check.call.signature.pointers; left != 0 && !check.refusal; left &= left - 1) {
    const int index = std::countr_zero(left);
    const Parameter& parameter = check.call.signature.parameters[index];
    const Parameter::Pointee& pointee = parameter.pointee;
    const auto* pointer = reinterpret_cast<const void*>(check.call.arguments[index]);
    // An empty array may be anywhere, and the driver need not fill all of one.
    const uint64_t count = count_of(check, pointee);
    if (count == 0) continue;
    if (pointee.is_written) {
      check_writable(check, pointer, pointee.size, parameter.name);
    } else if (parameter.use == Parameter::Use::handles) {
      check_handles(check, parameter.kind, pointer, count, parameter.name);
    } else {
      check_readable(check, pointer, formats::multiply_add(count, pointee.size, 0), parameter.name);
    }
  }
  return !check.refusal;
}

}  // namespace rollcage::rules
