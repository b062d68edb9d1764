#pragma once

#include "intercept/driver/nodes.hpp"
#include "intercept/driver/objects.hpp"
#include "rules/handles.hpp"

// Handlers for stream capture, and for the small calls that it turns into nodes.
namespace rollcage::intercept::driver {

// With `external`, a capture makes a node of it, and else an edge.
class RecordEvent : public Handler {
 public:
  explicit RecordEvent(CUevent event, bool external = false) : event_(word(event)), external_(external) {}
  void update(Call& call) override;

 protected:
  uint64_t event_;
  bool external_;
};

class WaitForEvent : public RecordEvent {
 public:
  using RecordEvent::RecordEvent;
  void update(Call& call) override;
};

class UseValues : public Handler {
 public:
  UseValues(const CUstreamBatchMemOpParams* operations, unsigned count) : operations_(operations, count) {}
  UseValues(CUstreamBatchMemOpType type, CUdeviceptr address)
      : one_(CUstreamBatchMemOpParams{.waitValue = {type, address}}) {}
  void update(Call& call) override;

 private:
  std::span<const CUstreamBatchMemOpParams> operations_;
  std::optional<CUstreamBatchMemOpParams> one_;
};

class UseSemaphores : public Handler {
 public:
  UseSemaphores(Node::Type type, const CUexternalSemaphore* semaphores, unsigned count)
      : type_(type), semaphores_(semaphores, count) {}
  void check(Check& check) const override { rules::check_semaphores(check, semaphores_); }
  void update(Call& call) override {
    if (call.is_captured()) NewNode(call, type_).semaphores(semaphores_).capture();
  }

 private:
  Node::Type type_;
  std::span<const CUexternalSemaphore> semaphores_;
};

class BeginCapture : public Handler {
 public:
  explicit BeginCapture(CUgraph into = nullptr) : into_(word(into)) {}
  void update(Call& call) override { call.tracker().captures.begin(call.stream(), new_capture(call)); }

 protected:
  tracker::Capture new_capture(Call& call) const;

 private:
  uint64_t into_;
};

// It gives the graph's nodes new parameters, and shows them to a callback of the program's.
class BeginRecapture : public BeginCapture {
 public:
  using BeginCapture::BeginCapture;
  void update(Call& call) override;
};

class GetCapture : public Handler {
 public:
  GetCapture(const CUstreamCaptureStatus* status, const CUgraph* graph, const CUgraphNode* const* nodes,
             const size_t* count)
      : status_(status), graph_(graph), nodes_(nodes), count_(count) {}
  void update(Call& call) override;

 private:
  const CUstreamCaptureStatus* status_;
  const CUgraph* graph_;
  const CUgraphNode* const* nodes_;
  const size_t* count_;
};

class EndCapture : public Handler {
 public:
  explicit EndCapture(CUgraph* graph) : graph_(graph) {}
  void check(Check& check) const override;
  void update(Call& call) override;
  void update_after_failure(Call& call) override;

 private:
  HandleSlot graph_;
};

// It ends the capture that the stream has begun.
class DestroyStream : public Destroy {
 public:
  using Destroy::Destroy;
  void check(Check& check) const override;
  void update(Call& call) override;
};

}  // namespace rollcage::intercept::driver
