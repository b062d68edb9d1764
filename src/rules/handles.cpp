#include "rules/handles.hpp"

#include <fmt/core.h>

#include "findings/catalogue.hpp"
#include "findings/catalogue/handles.hpp"
#include "findings/catalogue/process.hpp"
#include "support/host_memory.hpp"

namespace rollcage::rules {
namespace {

struct KindRules {
  std::string_view rule;
  CUresult ended;
  CUresult ended_with_owner;
  CUresult unknown;
};

constexpr KindRules kKindRules[] = {
#define KIND(id, type, name, serves_as, rule, ended, orphaned, unknown, traits) \
  {rule, CUDA_ERROR_##ended, CUDA_ERROR_##orphaned, CUDA_ERROR_##unknown},
#include "tracker/kinds.def"
#undef KIND
};

struct HandleUse {
  std::string_view call;
  std::string_view parameter;
  Kind kind;
  uint64_t handle;
};

bool is_readable(uint64_t handle) {
  return support::readable(reinterpret_cast<const void*>(handle), sizeof(void*));
}

// For a handle that is no object of its kind; `other` is what else it is, if anything.
// `certain` says that it cannot be one that was made unseen.
Verdict check_unknown_handle(const HandleUse& use, const std::optional<tracker::Object>& other,
                             bool certain) {
  const bool readable = is_readable(use.handle);
  if (readable && !certain) return std::nullopt;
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

// Whether an object that was given in place of a `wanted` one cannot have ended unseen, and left that its
// address.
bool is_surely_alive(const Check& check, const tracker::Object& object, Kind wanted) {
  if (object.ended || !object.created.call || has(object.kind, tracker::kCode) ||
      serves_as(object.kind, Kind::context))
    return false;
  return !has(wanted, tracker::kCode) || !check.world.queries.caller_is_nvidia(check.call.return_address);
}

// A primary context keeps its handle, and clients ask after other contexts on purpose, which the driver
// answers from their freed memory. Any other use follows what is left there, which often works and sometimes
// crashes or corrupts the heap.
bool is_safe_with_ended_context(const Check& check, uint64_t context) {
  return check.world.tracker.is_primary(context) ||
         (check.call.signature.asks_after_context && is_readable(context));
}

}  // namespace

std::string with_article(Kind kind) {
  return fmt::format("{} {}", name(kind).find_first_of("ae") == 0 ? "an" : "a", name(kind));
}

Finding ended_handle(std::string_view call, const tracker::Object& ended) {
  Finding finding(*findings::find_rule(kKindRules[index_of(ended.kind)].rule),
                  fmt::format("{} was given {} that no longer exists", call, with_article(ended.kind)));
  add_history(finding, ended);
  return finding;
}

void check_semaphores(Check& check, std::span<const CUexternalSemaphore> semaphores) {
  if (!semaphores.data() || std::ranges::count(semaphores, nullptr) == 0) return;
  check.warn_or_refuse(
      {findings::kHandleInvalid, fmt::format("{} was given null in place of {}", check.call.name(),
                                             with_article(Kind::external_semaphore))});
}

void check_second_destroy(Check& check, Kind kind, uint64_t number) {
  Verdict verdict = explain_handle(check.call.name(), check.world, kind, number);
  if (!verdict) return;
  verdict->severity = findings::Severity::warning;
  verdict->help = "destroy it once: the driver ignores this, but will give its number to another";
  check.warn_or_refuse(std::move(*verdict));
}

bool check_doubtful_handle(Check& check, Kind kind, uint64_t handle, const char* parameter) {
  const World& world = check.world;
  if (world.tracker.forked_after_use) {
    // The driver would say so too, but for some handles it crashes first. It is explained as the driver's.
    check.refusal = CUDA_ERROR_NOT_INITIALIZED;
    return false;
  }
  const auto known = world.tracker.objects.find(handle, kind);
  const bool complete = !world.tracker.made_unseen[index_of(kind)];
  const KindRules& codes = kKindRules[index_of(kind)];
  if (has(kind, tracker::kNumber) || world.queries.has_shut_down()) return true;
  // For a question that the driver cannot answer: the context's memory is unmapped, or is another object's.
  const auto answer_for_driver = [&] {
    check.refusal = codes.ended;
    return false;
  };
  const bool only_asks = check.call.signature.asks_after_context;
  if (known && known->ended && serves_as(known->kind, kind)) {
    if (!complete || (kind == Kind::context && is_safe_with_ended_context(check, handle))) return true;
    if (only_asks) return answer_for_driver();
    // NVIDIA's own libraries load code unseen, and may be holding a new handle at the same address.
    if (has(kind, tracker::kCode) && world.queries.caller_is_nvidia(check.call.return_address)) return true;
    return check.warn_or_refuse(ended_handle(check.call.name(), *known),
                                known->ended_with_owner ? codes.ended_with_owner : codes.ended);
  }
  check.met_unknown_handle |= !known || known->ended;
  Verdict verdict = check_unknown_handle(
      {check.call.name(), parameter, kind, handle}, known,
      complete && (has(kind, tracker::kAlwaysSeen) || (known && is_surely_alive(check, *known, kind))));
  if (verdict && known && only_asks) return answer_for_driver();
  return !verdict || check.warn_or_refuse(std::move(*verdict), codes.unknown);
}

Verdict explain_handle(std::string_view call, const World& world, Kind kind, uint64_t handle) {
  const tracker::Tracker& tracker = world.tracker;
  const auto object = tracker.objects.find(handle, kind);
  if (object && has(kind, tracker::kNumber) && object->context != world.queries.current_context())
    return std::nullopt;
  const bool ended = object && object->ended && serves_as(object->kind, kind);
  return ended && !tracker.made_unseen[index_of(kind)] ? Verdict(ended_handle(call, *object)) : std::nullopt;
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
