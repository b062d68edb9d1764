#include "intercept/driver/captures.hpp"

#include "cuda/graphs.hpp"
#include "intercept/failures/broken_captures.hpp"
#include "rules/graphs.hpp"

namespace rollcage::intercept::driver {
namespace {

void name_graph(Call& call, uint64_t handle, std::shared_ptr<Graph> graph) {
  const auto* live = call.thread().find_live(Kind::graph, handle);
  if (!graph) return call.note_returned(Kind::graph, handle);
  if (!live || live->note != graph)
    add_object(call, Kind::graph, handle, live ? live->parent : 0, std::move(graph));
}

}  // namespace

void RecordEvent::update(Call& call) {
  if (!external_) return call.tracker().captures.record(event_, call.stream());
  if (call.is_captured()) NewNode(call, Node::Type::event_record).handle(Kind::event, event_).capture();
}

void WaitForEvent::update(Call& call) {
  if (!external_) return call.tracker().captures.wait(call.stream(), event_);
  if (call.is_captured()) NewNode(call, Node::Type::event_wait).handle(Kind::event, event_).capture();
}

void UseValues::update(Call& call) {
  if (!call.is_captured()) return;
  NewNode(call, Node::Type::memory_operations, call.context())
      .operations(one_ ? std::span<const CUstreamBatchMemOpParams>(&*one_, 1) : operations_)
      .capture();
}

tracker::Capture BeginCapture::new_capture(Call& call) const {
  const auto graph = graph_at(call.thread(), into_);
  return {call.moment(), call.context(), graph ? graph : std::make_shared<Graph>(),
          call.thread().fate_of(Kind::graph, into_)};
}

void BeginRecapture::update(Call& call) {
  tracker::Tracker& tracker = call.tracker();
  tracker::Capture capture = new_capture(call);
  capture.is_recapture = true;
  const std::vector<tracker::PlacedNode> nodes = tracker.graphs.all_nodes(*capture.graph);
  for (size_t index = 0; index < nodes.size(); index += 1 + nodes[index].inner) {
    const tracker::SharedNode& node = nodes[index].node;
    if (node && node->type == Node::Type::host_function) capture.host_sites.push_back(node->made.site);
  }
  std::ranges::reverse(capture.host_sites);
  tracker.graphs.forget_nodes(*capture.graph);
  tracker.made_unseen[index_of(Kind::graph_node)] = true;
  tracker.captures.begin(call.stream(), std::move(capture));
}

void GetCapture::update(Call& call) {
  if (*status_ != CU_STREAM_CAPTURE_STATUS_ACTIVE || (!graph_ && !nodes_)) return;
  const uint64_t handle = word(graph_ ? *graph_ : cuda::captured_graph(call.drivers_stream()));
  name_graph(call, handle, call.tracker().captures.graph_of(call.stream()));
  call.tracker().captures.name_graph(call.stream(), call.thread().fate_of(Kind::graph, handle));
  if (nodes_ && count_) note_nodes(call, handle, {*nodes_, *count_});
}

void EndCapture::check(Check& check) const {
  rules::check_end_of_capture(check, false);
}

void EndCapture::update(Call& call) {
  const auto capture = call.tracker().captures.end(call.stream());
  failures::withdraw_held_capture(call.stream());
  if (graph_.get() != 0) name_graph(call, graph_.get(), capture ? capture->graph : nullptr);
}

void EndCapture::update_after_failure(Call& call) {
  if (Query::is_capturing(call.drivers_stream())) return;
  if (const auto capture = call.tracker().captures.end(call.stream()))
    call.tracker().end_failed_capture(*capture, call.moment(), call.serial_at_start());
}

void DestroyStream::check(Check& check) const {
  rules::check_end_of_capture(check, true);
}

void DestroyStream::update(Call& call) {
  Destroy::update(call);
  StreamOrders::forget(handle_, call.serial_at_start());
}

}  // namespace rollcage::intercept::driver
