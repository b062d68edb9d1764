#pragma once

#include <span>
#include <string_view>

#include "recorder/layout.hpp"
#include "recorder/native_stack.hpp"
#include "recorder/python_stack.hpp"
#include "support/guest.hpp"

namespace rollcage::recorder {

// An entry point as the recorder knows it. `parameters` is as in EntryRecord.
Ref intern_entry(std::string_view name, std::string_view parameters, Role role);

// A call's first arguments, filled up with zeros.
using Arguments = std::span<const uint64_t, kArgumentWords>;

// Writes one thread's calls, with no lock and no system call.
class Writer {
 public:
  Writer();
  ~Writer();

  static Writer& of_this_thread() { return support::PerThread<Writer>::get(); }

  // The site id of the call being made. `frame` is __builtin_dwarf_cfa() of the function that the program
  // called.
  uint64_t site(const void* frame) { return site_id(python_.capture(), native_.capture(frame)); }
  // The same site with all of its Python frames.
  uint64_t whole_site(uint64_t site) { return site_id(python_.capture_whole(), native_stack(site)); }

  // Marks a call as in flight. The caller may fill in the rest of the record until it ends.
  CallRecord& begin(Ref entry, Role role, uint64_t site, Arguments arguments);
  // A query or poll that repeats a recent one is counted on that one.
  void end(CallRecord& call, Role role);

  uint32_t thread() const { return thread_; }

 private:
  Ring& ring(Role role) {
    return role == Role::query || role == Role::plain ? record_->other : record_->work;
  }

  uint32_t thread_;
  ThreadRecord* record_;
  CallRecord unrecorded_{};  // for threads beyond the recording's room
  NativeStacks native_;
  PythonStacks python_;
};

}  // namespace rollcage::recorder
