// Exceptions are watched only from a finding on: through sys.monitoring from Python 3.12, and before that by
// a trace function on the one thread, which passes every event on to the debugger or coverage tool whose
// place it has taken.

#include "clients/python/notes.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstring>

#include "clients/python/interpreter.hpp"
#include "recorder/reader.hpp"
#include "recorder/store.hpp"
#include "recorder/writer.hpp"
#include "support/guest.hpp"
#include "support/ticks.hpp"

namespace rollcage::clients::python {
namespace {

// A client raises at once. One that has not by now has put up with the failure.
constexpr double kPatienceSeconds = 10;
constexpr size_t kLongestNote = 16 << 10;

// What notes.py answers.
enum Verdict : long { kDrop, kKeep, kDelivered };

struct PendingNote {
  static PendingNote& get() { return support::PerThread<PendingNote>::get(); }

  bool is_live() const {
    return !text.empty() && support::seconds_between(since, support::ticks()) < kPatienceSeconds;
  }

  std::string text;
  uint64_t site = 0;
  uint64_t since = 0;
  bool delivered = false;
  Tracer displaced = nullptr;
};

std::string stack_text(uint64_t id) {
  findings::Site site{id};
  recorder::Reader(recorder::own_recording()).expand(site);
  std::string text;
  for (const findings::Frame& frame : site.python)
    text += fmt::format("{:d} {} {}\n", frame.user, frame.line, frame.function);
  return text;
}

void offer(Object* exception) {
  PendingNote& note = PendingNote::get();
  if (!note.is_live() || !interpreter()) return;
  const Visit visit;
  // Not a guarded static: loading may let another thread in, which would wait for it while holding the GIL.
  static Object* attach;
  static bool tried;
  if (!attach && !tried) {
    attach = guest_function("notes", "attach");
    tried = true;
  }
  if (!attach) return note.text.clear();
  const Reference verdict(api().call(attach, "Oyyi", exception, note.text.c_str(),
                                     stack_text(note.site).c_str(), static_cast<int>(note.delivered)));
  const long answer = verdict ? api().as_long(verdict.get()) : kDrop;
  if (answer == kDrop) note.text.clear();
  if (answer == kDelivered) note.delivered = true;
}

Object* on_raise(Object* /*self*/, Object* arguments) {
  offer(api().tuple_item(arguments, 2));
  return api().build("");
}

std::atomic<bool> monitoring;

void start_monitoring() {
  static Method method{"rollcage", on_raise};
  Object* module = api().from_sys("monitoring");
  if (monitoring || !module) return;
  const Reference events(api().attribute(module, "events"));
  const Reference raised(events ? api().attribute(events.get(), "RAISE") : nullptr);
  if (!raised) return;
  for (const int tool : {4, 3}) {  // the two that Python reserves for no kind of tool
    const Visit attempt;
    if (!Reference(api().call_method(module, "use_tool_id", "is", tool, "rollcage"))) continue;
    const Reference callback(api().make_function(&method, nullptr, nullptr));
    monitoring = callback &&
                 Reference(api().call_method(module, "register_callback", "iOO", tool, raised.get(),
                                             callback.get())) &&
                 Reference(api().call_method(module, "set_events", "iO", tool, raised.get()));
    return;
  }
}

// c_tracefunc of PyThreadState, then c_profileobj and c_traceobj.
struct Tracing {
  Tracer function;
  Object* profiler;
  Object* self;
};

Tracing tracing_of(Thread* thread) {
  Tracing tracing{};
  std::memcpy(&tracing, reinterpret_cast<const char*>(thread) + (api().minor == 11 ? 72 : 64),
              sizeof tracing);
  return tracing;
}

// The trace object stays, so sys.gettrace() answers as before.
void swap_tracer(Thread* thread, Tracer function) {
  Object* self = tracing_of(thread).self;
  api().retain(self);
  const Reference held(self);
  api().set_trace(thread, function, self);
}

int trace(Object* self, Object* frame, int event, Object* argument) {
  constexpr int kException = 1;
  PendingNote& note = PendingNote::get();
  if (event == kException) offer(api().tuple_item(argument, 1));
  if (!note.is_live()) {
    const Visit visit;
    swap_tracer(api().own_thread(), note.displaced);
  }
  return note.displaced ? note.displaced(self, frame, event, argument) : 0;
}

}  // namespace

void note_on_coming_exception(const std::string& text) {
  if (!interpreter()) return;
  PendingNote& note = PendingNote::get();
  const uint64_t site = recorder::Writer::of_this_thread().whole_site(0);
  // One call can have several findings.
  if (!note.is_live() || note.delivered || note.site != site) note.text.clear();
  if (note.text.size() < kLongestNote && note.text.find(text) == std::string::npos) note.text += text;
  note.site = site;
  note.since = support::ticks();
  note.delivered = false;

  Thread* thread = api().own_thread();
  if (api().minor >= 12) {
    if (!monitoring) visit_from_anywhere(start_monitoring);
  } else if (tracing_of(thread).function != trace) {
    note.displaced = tracing_of(thread).function;
    visit_from_anywhere([thread] { swap_tracer(thread, trace); });
  }
}

}  // namespace rollcage::clients::python
