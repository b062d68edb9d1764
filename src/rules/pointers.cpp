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

// The next parameter has their values, over some of which the driver writes.
void check_jit_options(Check& check, int index, uint64_t count) {
  const auto* options = reinterpret_cast<const CUjit_option*>(check.call.arguments[index]);
  const auto* values = reinterpret_cast<void* const*>(check.call.arguments[index + 1]);
  if (!check_readable(check, options, formats::multiply_add(count, sizeof *options, 0),
                      check.call.signature.parameters[index].name) ||
      !values)
    return;
  for (uint64_t place = 0; place < count; ++place) {
    const bool is_result = options[place] == CU_JIT_WALL_TIME ||
                           options[place] == CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES ||
                           options[place] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES;
    if (is_result && !check_writable(check, values + place, sizeof *values,
                                     check.call.signature.parameters[index + 1].name))
      return;
  }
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

bool is_code(uint64_t address) {
  const auto mapping = support::query_mapping(address);
  return mapping ? mapping->executable : support::readable(reinterpret_cast<const void*>(address), 1);
}

bool check_callable(Check& check, const void* function, const char* parameter) {
  const auto address = reinterpret_cast<uint64_t>(function);
  if (!function || is_code(address)) return true;
  Finding finding(findings::kHostRangeInvalid,
                  fmt::format("{} was given a function that is not in mapped code", check.call.name()));
  finding.help = "look for swapped arguments, or a library that has been unloaded";
  return check.warn_or_refuse(finding.add("argument", fmt::format("{} = {:#x}", parameter, address)));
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
    if (parameter.use == Parameter::Use::function) {
      check_callable(check, pointer, parameter.name);
    } else if (parameter.use == Parameter::Use::jit_options) {
      check_jit_options(check, index, count);
    } else if (pointee.is_written) {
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
