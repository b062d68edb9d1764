#pragma once

#include <bit>

#include "rules/check.hpp"

namespace rollcage::rules {

// "an event".
std::string with_article(Kind kind);
Finding ended_handle(std::string_view call, const tracker::Object& ended);

// Before a call. These return whether it may go on.
[[gnu::cold]] bool check_doubtful_handle(Check& check, Kind kind, uint64_t handle, const char* parameter);

inline bool check_handle(Check& check, Kind kind, uint64_t handle, const char* parameter) {
  return check.world.thread.is_sound(kind, handle) || check_doubtful_handle(check, kind, handle, parameter);
}

inline bool check_handle(Check& check, Kind kind, const void* handle, const char* parameter) {
  return check_handle(check, kind, reinterpret_cast<uint64_t>(handle), parameter);
}

// Every parameter that is a handle.
inline bool check_handles(Check& check) {
  for (uint32_t left = check.call.signature.handles; left != 0; left &= left - 1) {
    const int index = std::countr_zero(left);
    const Parameter& parameter = check.call.signature.parameters[index];
    if (!check_handle(check, parameter.kind, check.call.arguments[index], parameter.name)) return false;
  }
  return true;
}

// For an array that can be read. The driver follows even a null one of these.
void check_semaphores(Check& check, std::span<const CUexternalSemaphore> semaphores);
// Before an object whose handle is a number is destroyed.
void check_second_destroy(Check& check, Kind kind, uint64_t number);

// After a call has failed, for one of its handles.
Verdict explain_handle(std::string_view call, const World& world, Kind kind, uint64_t handle);

// After a call has failed for want of a context. `current` is 0 if the thread has none, and `released` is
// then the call with which the thread gave up its last one.
Verdict check_current_context(std::string_view call, const tracker::Objects& objects, uint64_t current,
                              const tracker::Moment& released);

// After a launch has failed on its function. `context` is the stream's.
Verdict check_function_context(std::string_view call, const tracker::Objects& objects, uint64_t function,
                               uint64_t context);

// After a call has failed on a stream that has outlived its green context.
Verdict check_detached_stream(std::string_view call, const tracker::Objects& objects, uint64_t stream);

Finding use_after_fork(std::string_view call, int parent, const tracker::Moment& first_use);

}  // namespace rollcage::rules
