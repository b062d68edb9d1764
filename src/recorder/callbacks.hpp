#pragma once

#include <cstdint>

#include "recorder/layout.hpp"

// Puts the program's functions on record while the driver runs them. The driver is given a function of ours,
// which calls the program's between the two halves of a record.
namespace rollcage::recorder {

using HostFunction = void (*)(void* data);

// For a function that the driver calls no more than once. It is passed as the data of `run`, which deletes
// it.
class Callback {
 public:
  enum class Kind { host_function, stream_callback, destructor };

  // `queued` is the call that gives it to the driver.
  Callback(Kind kind, void* function, void* data, const CallRecord& queued);
  virtual ~Callback() = default;

  static void run(void* callback);
  template <class Stream, class Status>
  static void run(Stream stream, Status status, void* callback) {
    const Running running(static_cast<Callback*>(callback));
    reinterpret_cast<void (*)(Stream, Status, void*)>(running.callback->function_)(stream, status,
                                                                                   running.callback->data_);
  }

 protected:
  virtual void begin() {}

 private:
  struct Running {
    explicit Running(Callback* owned);
    Running(const Running&) = delete;
    ~Running();

    Callback* callback;
    CallRecord* record;
  };

  void* function_;
  void* data_;
  Ref entry_;
  uint64_t site_;
  uint64_t context_;
  uint64_t stream_;
  uint64_t queued_;
};

// A graph's host function runs any number of times, and nothing says when it has for the last time. So it
// keeps its data, and gets one of a fixed number of stand-ins. Once those are taken, the function itself is
// returned.
HostFunction stand_in_for(HostFunction function, uint64_t site);
// Any other function is returned as it is.
HostFunction behind_stand_in(HostFunction function);

// Whether the program has given the driver any function of its own.
bool has_callbacks();
// Whether this thread is running one, and so may not call the driver.
bool is_in_callback();

}  // namespace rollcage::recorder
