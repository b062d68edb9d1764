#include "intercept/jit/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "compile/driver_options.hpp"

namespace rollcage::intercept {

JitOptions::JitOptions(unsigned count, const CUjit_option* names, void** values) : values_(values) {
  if (count == 0 || !names || !values) return;
  names_.resize(count);
  given_.resize(count);
  std::memcpy(names_.data(), names, count * sizeof(unsigned));
  std::memcpy(given_.data(), static_cast<const void*>(values), count * sizeof(uint64_t));
}

bool JitOptions::portable() const {
  return std::ranges::all_of(names_, compile::is_portable_jit_option);
}

std::vector<std::string> JitOptions::as_text() const {
  std::vector<std::string> options;
  for (size_t index = 0; index < names_.size(); ++index) {
    const unsigned name = names_[index];
    if (name == CU_JIT_INFO_LOG_BUFFER || name == CU_JIT_ERROR_LOG_BUFFER ||
        !compile::is_portable_jit_option(name))
      continue;
    // Each is 32 bits wide, and clients leave the rest of the slot as it was.
    options.push_back(
        fmt::format("{}={}", name, name == CU_JIT_WALL_TIME ? 0 : static_cast<uint32_t>(given_[index])));
  }
  return options;
}

size_t JitOptions::index_of(CUjit_option name) const {
  return std::ranges::find(names_, static_cast<unsigned>(name)) - names_.begin();
}

void JitOptions::deliver_log(const compile::Reply& reply, std::string_view log, CUjit_option buffer,
                             CUjit_option size) const {
  const size_t buffer_index = index_of(buffer);
  const size_t size_index = index_of(size);
  if (buffer_index == names_.size() || size_index == names_.size()) return;
  auto* text = reinterpret_cast<char*>(given_[buffer_index]);
  const auto room = static_cast<uint32_t>(given_[size_index]);
  if (!text || room == 0) return;
  const auto output = reply.outputs.find(log);
  const size_t length = std::string_view(output == reply.outputs.end() ? "" : output->second.bytes.c_str())
                            .copy(text, room - 1);
  text[length] = '\0';
  const auto reported = reply.outputs.find(compile::jit_option_output(size));
  values_[size_index] =
      reinterpret_cast<void*>(reported == reply.outputs.end() ? length : reported->second.size);
}

void JitOptions::deliver(const compile::Reply& reply) const {
  deliver_log(reply, "InfoLog", CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES);
  deliver_log(reply, "ErrorLog", CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
  for (const CUjit_option name : {CU_JIT_THREADS_PER_BLOCK, CU_JIT_WALL_TIME}) {
    const auto result = reply.outputs.find(compile::jit_option_output(name));
    if (index_of(name) == names_.size() || result == reply.outputs.end()) continue;
    values_[index_of(name)] = reinterpret_cast<void*>(result->second.size);
  }
}

}  // namespace rollcage::intercept
