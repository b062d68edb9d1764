#include "rules/handles.hpp"

#include <fmt/core.h>

#include "findings/catalogue/handles.hpp"
#include "findings/catalogue/process.hpp"
#include "support/host_memory.hpp"

namespace rollcage::rules {
namespace {

using tracker::Kind;

const findings::Rule& rule_for_ended(Kind kind) {
  switch (kind) {
    case Kind::context:
    case Kind::green_context: return findings::kContextDestroyed;
    case Kind::stream: return findings::kStreamDestroyed;
    case Kind::event: return findings::kEventDestroyed;
    case Kind::module:
    case Kind::library: return findings::kModuleUnloaded;
    case Kind::function:
    case Kind::kernel: return findings::kFunctionUnloaded;
    case Kind::graph:
    case Kind::graph_exec: return findings::kGraphDestroyed;
    case Kind::link: return findings::kLinkDestroyed;
    case Kind::pool: return findings::kPoolDestroyed;
  }
  return findings::kHandleInvalid;
}

std::string with_article(Kind kind) {
  return fmt::format("{} {}", name(kind).starts_with('e') ? "an" : "a", name(kind));
}

}  // namespace

Finding ended_handle(const HandleUse& use, const tracker::Object& ended) {
  Finding finding(rule_for_ended(ended.kind),
                  fmt::format("{} was given {} that no longer exists", use.call, with_article(ended.kind)));
  add_history(finding, ended);
  return finding;
}

Verdict check_unknown_handle(const HandleUse& use, const std::optional<tracker::Object>& other,
                             bool all_seen) {
  const bool readable = support::readable(reinterpret_cast<const void*>(use.handle), sizeof(void*));
  if (readable && !all_seen) return std::nullopt;
  const bool confused = other && !other->ended;
  Finding finding(findings::kHandleInvalid,
                  confused ? fmt::format("{} was given {} in place of {}", use.call,
                                         with_article(other->kind), with_article(use.kind))
                           : fmt::format("{} was given {} that the driver never issued", use.call,
                                         with_article(use.kind)));
  finding.add("argument", fmt::format("{} = {:#x}{}", use.parameter, use.handle,
                                      readable ? "" : ", which points at no readable memory"));
  if (confused) add_history(finding, *other);
  return finding;
}

Verdict check_current_context(std::string_view call, const tracker::Objects& objects, uint64_t current,
                              const tracker::Moment& released) {
  if (current == 0) {
    Finding finding(findings::kNoContext, fmt::format("{} needs a context, and this thread has none", call));
    if (released.call)
      return finding.add("context", fmt::format("the last was given up by {},", released.call),
                         released.site);
    return finding.add("context", "this thread has never had one");
  }
  const auto context = objects.find(current);
  if (!context || !context->ended || !serves_as(context->kind, Kind::context)) return std::nullopt;
  Finding finding(findings::kContextDestroyed,
                  fmt::format("{} was called in a context that no longer exists", call));
  add_history(finding, *context);
  return finding;
}

Verdict check_function_context(std::string_view call, const tracker::Objects& objects, uint64_t function,
                               uint64_t context) {
  const auto object = objects.find(function);
  if (!object || object->context == 0 || context == 0 || object->context == context) return std::nullopt;
  Finding finding(findings::kWrongContext, fmt::format("{} was given a function of another context", call));
  for (const auto& [label, handle] :
       {std::pair{"loaded in", object->context}, std::pair{"run in", context}}) {
    const auto owner = objects.find(handle);
    finding.add(label, fmt::format("context {:#x}{}", handle, owner ? ", created" : ""),
                owner ? owner->created.site : 0);
  }
  add_history(finding, *object);
  return finding;
}

Verdict check_detached_stream(std::string_view call, const tracker::Objects& objects, uint64_t stream) {
  const auto object = objects.find(stream);
  const auto context = object ? objects.find(object->context) : std::nullopt;
  if (!context || !context->ended) return std::nullopt;
  Finding finding(findings::kContextDestroyed,
                  fmt::format("{} was given a stream whose green context no longer exists", call));
  add_history(finding, *context);
  add_history(finding, *object);
  return finding;
}

Finding use_after_fork(std::string_view call, int parent, const tracker::Moment& first_use) {
  Finding finding(findings::kUseAfterFork,
                  fmt::format("{} was called in a child forked after CUDA had started", call));
  return finding.add("first use", fmt::format("{} in process {},", first_use.call, parent), first_use.site);
}

}  // namespace rollcage::rules
