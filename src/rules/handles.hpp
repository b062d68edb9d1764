#pragma once

#include "rules/evidence.hpp"

namespace rollcage::rules {

struct HandleUse {
  std::string_view call;
  std::string_view parameter;
  tracker::Kind kind;
  uint64_t handle;
};

// `ended` is the use's object.
Finding ended_handle(const HandleUse& use, const tracker::Object& ended);

// For a handle that is no object of its kind; `other` is what else it is, if anything.
// `all_seen` says that no handle of this kind can have been made unseen.
Verdict check_unknown_handle(const HandleUse& use, const std::optional<tracker::Object>& other,
                             bool all_seen);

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
