#pragma once

#include <memory>
#include <string_view>

#include "recorder/autograd.hpp"
#include "recorder/julia_stack.hpp"
#include "recorder/layout.hpp"
#include "recorder/native_stack.hpp"
#include "recorder/python_stack.hpp"
#include "support/guest.hpp"
#include "support/ticks.hpp"

namespace rollcage::recorder {

// An entry point as the recorder knows it. `parameters` is as in EntryRecord.
Ref intern_entry(std::string_view name, std::string_view parameters, Role role, uint32_t traits = 0);

// The interpreter's finalization is the first part of an exit.
void note_if_python_is_ending();
// For a call that may wait, and so hold up a callback.
void note_gil(CallRecord& call);

// Writes one thread's calls, with no lock and no system call.
class alignas(4096) Writer {  // what every call reads is then on one page
 public:
  Writer();
  ~Writer();

  static Writer& of_this_thread() { return support::PerThread<Writer>::get(); }

  // The site id of the call being made. `frame` is __builtin_dwarf_cfa() of the function that the program
  // called.
  uint64_t site(const void* frame) { return with_stack(python_lines(), frame); }
  // Only what a list of calls shows of it: its Python lines, or with none its native stack.
  [[gnu::always_inline]] uint64_t brief_site(const void* frame) {
    const Ref python = python_lines();
    return python ? site_id(python, 0) : with_stack(0, frame);
  }
  // The same site with all of its Python frames.
  uint64_t whole_site(uint64_t site) {
    const Ref python = python_.capture_whole(requester());
    return site_id(python || !julia_ ? python : python_stack(site), native_stack(site));
  }
  // The Python half of a site.
  [[gnu::always_inline]] Ref python_lines() {
    if (outer_lines_) [[unlikely]]
      return outer_lines_;
    return python_.capture(autograd_ || executes_for_xla_ ? requester() : Requester{});
  }
  // All Python frames of this thread alone.
  Ref own_frames() { return python_.capture_whole({}); }
  // Empty unless this is a thread of autograd's or XLA's, at work for another.
  Requester requester();

  // Marks a call as in flight. The caller fills in its arguments, and may add the rest until it ends.
  [[gnu::always_inline]] CallRecord& begin(Ref entry, Role role, uint64_t site) {
    if (!record_) [[unlikely]]
      return fill(unrecorded_, entry, role, site);
    Ring& into = ring(role);
    const uint64_t count = into.count.load(std::memory_order_relaxed);
    CallRecord& call = fill(into.calls[count % Ring::kSize], entry, role, site);
    into.count.store(count + 1, std::memory_order_release);
    prepare_to_write(into.calls[(count + 1) % Ring::kSize]);
    return call;
  }
  // The same for a call of another library's, which is on record only until it ends. Those that it makes
  // have its Python lines.
  void begin_outer(Ref entry, uint64_t site) {
    CallRecord& call = record_ ? record_->outer : unrecorded_;
    call.started = support::ticks();
    call.site = site;
    call.entry = entry;
    call.in_flight = 1;
    outer_lines_ = python_stack(site);
  }
  void end_outer() {
    if (record_) record_->outer.in_flight = 0;
    outer_lines_ = 0;
  }
  // A query or poll that repeats a recent one is counted on that one.
  void end(CallRecord& call, Role role) {
    call.in_flight = 0;
    if (role == Role::wait) call.ended = support::ticks();
    if ((role == Role::query || role == Role::poll) && record_) fold_repeat(call, role);
  }

  uint32_t thread() const { return thread_; }
  // Null if there was no room for one.
  const ThreadRecord* thread_record() const { return record_; }

 private:
  [[gnu::always_inline]] static CallRecord& fill(CallRecord& call, Ref entry, Role role, uint64_t site) {
    call.started = support::ticks();
    call.ended = call.context = call.stream = call.event = 0;
    call.site = site;
    call.entry = entry;
    call.failure = call.kernel = 0;
    call.repeats = 0;
    call.polls = role == Role::poll;
    call.captured = call.compiles = call.not_ready = call.holds_gil = 0;
    call.in_flight = 1;
    return call;
  }

  Ring& ring(Role role) {
    return role == Role::query || role == Role::plain ? record_->other : record_->work;
  }

  uint64_t with_stack(Ref python, const void* frame) {
    if (julia_) [[unlikely]]
      return with_julia_stack(python, frame);
    return site_id(python, native_.capture(frame));
  }
  uint64_t with_julia_stack(Ref python, const void* frame);
  void fold_repeat(const CallRecord& call, Role role);

  uint32_t thread_;
  Ref outer_lines_ = 0;
  ThreadRecord* record_;
  std::unique_ptr<JuliaStacks> julia_;  // null unless the process runs Julia
  std::unique_ptr<AutogradThread> autograd_;
  bool executes_for_xla_ = false;
  PythonStacks python_;
  NativeStacks native_;
  CallRecord unrecorded_{};  // for threads beyond the recording's room
};

}  // namespace rollcage::recorder
