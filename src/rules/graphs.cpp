#include "rules/graphs.hpp"

#include <fmt/core.h>

#include "findings/catalogue/memory.hpp"
#include "findings/catalogue/process.hpp"
#include "rules/arguments.hpp"
#include "rules/captures.hpp"
#include "rules/copies.hpp"
#include "rules/handles.hpp"
#include "rules/memory.hpp"
#include "rules/pointers.hpp"
#include "support/text.hpp"

namespace rollcage::rules {
namespace {

using tracker::Node;

// It stands in messages where a call's name would.
const char* doer(const Node& node) {
  switch (node.type) {
    case Node::Type::kernel: return "a graph's kernel node";
    case Node::Type::copy: return "a graph's copy node";
    case Node::Type::set: return "a graph's memset node";
    case Node::Type::host_function: return "a graph's host node";
    default: return "a graph's node";
  }
}

constexpr char kKeepMemory[] = "keep that memory for as long as the graph can run, or capture it again";

class NodeCheck {
 public:
  NodeCheck(Check& check, GraphUse use) : check_(check), world_(check.world), use_(use) {}

  bool examine(const tracker::PlacedNode& placed) {
    const Node& node = *placed.node;
    for (const tracker::Fate* fate : node.handles()) {
      const bool is_followed =
          use_ >= GraphUse::update || fate == node.function.get() || fate == node.context.get();
      if (!is_followed || !fate->has_ended) continue;
      Finding finding = ended_handle(doer(node), fate->object);
      finding.message =
          fmt::format("{} refers to {} that no longer exists", doer(node), with_article(fate->object.kind));
      if (node.kernel())
        finding.add(findings::Detail::Kind::kernel, "kernel", support::shown_name(node.kernel()->name()));
      return object(placed, std::move(finding));
    }
    Verdict verdict = use_ == GraphUse::copy ? std::nullopt : check_allocations(node);
    if (!verdict && use_ == GraphUse::run) verdict = check_memory(node);
    return !verdict || object(placed, std::move(*verdict));
  }

 private:
  // Once it is in an executable graph, device memory is known by its address, and may be freed and allocated
  // again.
  Verdict check_allocations(const Node& node) const {
    if (!node.others) return std::nullopt;
    const bool by_address = use_ == GraphUse::update || use_ == GraphUse::run;
    for (const auto& [address, serial, on_host] : node.others->blocks) {
      const auto ended = (on_host ? world_.tracker.host : world_.tracker.device).find_ended(address, serial);
      if (!ended || (!on_host && by_address && !world_.queries.is_unknown_address(address))) continue;
      Finding finding = ended_block(doer(node), address, *ended);
      finding.message = fmt::format("{} refers to {} that has been {}", doer(node), name(ended->memory),
                                    ended->memory == tracker::Memory::registered ? "unregistered" : "freed");
      finding.help = kKeepMemory;
      return finding;
    }
    return std::nullopt;
  }

  Verdict check_memory(const Node& node) const {
    if (node.has_arguments()) return warned_ ? std::nullopt : check_arguments(node);
    for (const Transfer& transfer : node.transfers()) {
      if (Verdict verdict = check_later_transfer(doer(node), transfer, node.made.tick, world_)) {
        if (verdict->rule == findings::kDeviceMemoryFreed.id) verdict->help = kKeepMemory;
        return verdict;
      }
    }
    const uint64_t function = node.others ? node.others->host_function : 0;
    if (function == 0 || is_code(function)) return std::nullopt;
    Finding finding(findings::kHostRangeInvalid,
                    fmt::format("{} would call a function that is not mapped", doer(node)));
    finding.help = "keep the library that holds the function loaded while the graph can run";
    return finding.add("function", fmt::format("{:#x}", function));
  }

  Verdict check_arguments(const Node& node) const {
    const auto* live = world_.thread.find_live(Kind::function, node.function->object.handle);
    if (!live || live->note.get() != node.kernel()) return std::nullopt;
    const Signature signature{doer(node)};
    const CallFacts launch{.signature = signature, .started = check_.call.started};
    Check inner(launch, world_);
    KernelCall(node).check_pointers(inner);
    return inner.findings.empty() ? std::nullopt : Verdict(std::move(inner.findings[0]));
  }

  bool object(const tracker::PlacedNode& placed, Finding finding) {
    const Node& node = *placed.node;
    finding.message = fmt::format("in {}, {}", check_.call.name(), finding.message);
    finding.add("node",
                fmt::format("{} by {}", node.captured ? "captured" : "given its parameters", node.made.call),
                node.made.site);
    std::rotate(finding.details.begin(), finding.details.end() - 1, finding.details.end());
    if (placed.in_conditional && use_ == GraphUse::run) {
      finding.severity = findings::Severity::warning;
      finding.add("condition", "it is in the body of a conditional node, which need not run");
    }
    // One is enough of a graph whose nodes all have the same mistake.
    if (!world_.refuses(finding) && std::exchange(warned_, finding.severity == findings::Severity::warning))
      return true;
    return check_.warn_or_refuse(std::move(finding));
  }

  Check& check_;
  const World& world_;
  GraphUse use_;
  bool warned_ = false;
};

std::optional<tracker::Moment> lost_body(const Check& check, const std::shared_ptr<tracker::Graph>& graph) {
  return graph ? check.world.tracker.graphs.lost_body(*graph) : std::nullopt;
}

Finding freed_body(const Check& check, const tracker::Moment& lost) {
  Finding finding(
      findings::kDriverDefect,
      fmt::format("{} would crash on a conditional node whose body the driver has freed", check.call.name()));
  finding.help = "keep the call that broke the body's capture out of it; the outer graph cannot be saved";
  return finding.add("body", fmt::format("its capture was broken, and was ended by {},", lost.call),
                     lost.site);
}

}  // namespace

bool check_nodes(Check& check, std::span<const tracker::PlacedNode> nodes, GraphUse use) {
  // A function that we do not know may have changed them.
  if (nodes.empty() || check.world.tracker.made_unseen[index_of(Kind::graph_exec)] ||
      check.world.queries.has_shut_down())
    return true;
  NodeCheck each(check, use);
  return std::ranges::all_of(
      nodes, [&](const tracker::PlacedNode& placed) { return !placed.node || each.examine(placed); });
}

bool check_bodies(Check& check, uint64_t graph) {
  const auto lost = lost_body(check, check.world.thread.note_of<tracker::Graph>(Kind::graph, graph));
  return !lost || check.warn_or_refuse(freed_body(check, *lost));
}

bool check_graph(Check& check, uint64_t graph, GraphUse use) {
  const auto known = check.world.thread.note_of<tracker::Graph>(Kind::graph, graph);
  return !known || (check_bodies(check, graph) &&
                    check_nodes(check, check.world.tracker.graphs.all_nodes(*known), use));
}

// A capture that is itself sound ends safely, and leaves its stream usable. A broken one frees its graph.
void check_end_of_capture(Check& check, bool discards) {
  const auto capture = check.world.tracker.captures.begun_by(check.call.stream);
  if (!capture) return;
  Verdict verdict;
  if (capture->fate && capture->fate->has_ended) {
    verdict = Finding(
        findings::kDriverDefect,
        fmt::format("{} would crash on a capture whose graph the driver has freed", check.call.name()));
    add_history(*verdict, capture->fate->object);
    verdict->help = "end the capture of a conditional's body before that of the graph which holds it";
  } else if (const auto lost = lost_body(check, capture->graph);
             lost && (discards || check.world.queries.is_capture_broken(check.call.drivers_stream))) {
    verdict = freed_body(check, *lost);
  }
  if (!verdict) return;
  add_disturbance(*verdict, *capture);
  check.warn_or_refuse(std::move(*verdict), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

Verdict explain_graph(const CallFacts& call, const World& world, uint64_t graph) {
  Check check(call, world);
  const bool refused = call.result == CUDA_ERROR_INVALID_VALUE && !check_graph(check, graph, GraphUse::run);
  return refused && check.findings.back().rule == findings::kDeviceMemoryFreed.id
             ? Verdict(check.findings.back())
             : std::nullopt;
}

}  // namespace rollcage::rules
