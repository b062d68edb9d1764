#pragma once

#include "intercept/driver/quick_call.hpp"

namespace rollcage::intercept::driver {

// The launch of a graph whose nodes have all passed, and of which nothing has ended since.
class QuickGraph : public QuickCall {
 public:
  using QuickCall::QuickCall;

  // Whether the driver may be called with no more checks.
  [[gnu::always_inline]] bool admit(CUgraphExec handle, CUstream stream) noexcept try {
    if (!begin(recorder::Role::launch)) return false;
    record_arguments({word(handle), word(stream)});
    if (!approve_order(stream)) return false;
    const tracker::Tracker& tracker = thread().process.tracker;
    const auto* live = thread().find_live(Kind::graph_exec, word(handle));
    const auto* executable = live ? static_cast<const tracker::Executable*>(live->note.get()) : nullptr;
    if (!executable || !executable->is_settled(tracker.endings) || !executable->collectives.empty())
      return false;
    graph_ = {executable->version(), live->epoch};
    StreamOrder* order = thread().orders.of(*record());
    if (!order) return false;
    turn_ = order->begin_launch(*record(), thread_id(), graph_.version.number);
    return enter_driver();
  } catch (const std::exception&) {
    return false;
  }

  [[gnu::always_inline]] bool finish(CUresult result) {
    turn_.order->end_graph(turn_, result, graph_);
    return QuickCall::finish(result);
  }

 private:
  StreamOrder::Graph graph_;
  StreamOrder::Turn turn_;
};

}  // namespace rollcage::intercept::driver
