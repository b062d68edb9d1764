#include "intercept/driver/objects.hpp"

#include <fmt/core.h>

#include "intercept/driver/callers.hpp"
#include "recorder/store.hpp"

namespace rollcage::intercept::driver {
namespace {

void add_unowned(Call& call, Kind kind, uint64_t handle) {
  tracker::Moment seen = call.moment();
  seen.call = nullptr;
  call.tracker().objects.add({call.tracker().begin_life(seen), kind, handle});
}

}  // namespace

uint64_t owning_context(Call& call, Kind kind) {
  if (kind != Kind::stream && kind != Kind::event && kind != Kind::module && kind != Kind::function) return 0;
  const uint64_t context = current_context();
  // A green context owns only its streams. The rest is its primary context's, and we let it outlive that.
  const auto* live = call.thread().find_live(Kind::context, context);
  return live && live->kind == Kind::green_context && kind != Kind::stream ? 0 : context;
}

void add_object(Call& call, Kind kind, uint64_t handle, uint64_t parent, std::shared_ptr<void> note) {
  if (handle == 0) return;
  call.tracker().objects.add(
      {call.new_life(), kind, handle, owning_context(call, kind), parent, false, std::move(note)});
}

void note_returned(Call& call, Kind kind, uint64_t handle) {
  // A destroyed context can still be current, and be returned as that.
  if (handle == 0 || serves_as(kind, Kind::context) || call.thread().find_live(kind, handle)) return;
  add_unowned(call, kind, handle);
}

void note_accepted(Call& call, Kind kind, uint64_t handle) {
  const auto known = call.tracker().objects.find(handle);
  if (known && (!known->ended || serves_as(known->kind, kind))) return;
  add_unowned(call, kind, handle);
  if (kind == Kind::context || caller_is_nvidia(call)) return;
  // An ended handle of this kind may now be a new one that we did not see, so it is no longer refused.
  ProcessState::get().was_made_unseen[static_cast<size_t>(kind)] = true;
  recorder::note_fact(fmt::format("unseen {}", name(kind)), fmt::format("first given to {}", call.name()));
}

void CreateStream::update(Call& call) {
  const bool named_context = call.entry().parameters[1].use == Parameter::Use::handle;
  const uint64_t context = named_context ? call.arguments()[1] : current_context();
  call.tracker().objects.add({call.new_life(), Kind::stream, word(*stream_), context});
}

void BeginCapture::update(Call& call) {
  const auto stream = call.tracker().objects.find(call.stream());
  const uint64_t context = stream && stream->context ? stream->context : current_context();
  call.tracker().captures.begin(call.stream(), context, call.moment());
}

void EndCapture::update(Call& call) {
  call.tracker().captures.end(call.stream());
  if (graph_.get() != 0 && !call.thread().find_live(Kind::graph, graph_.get()))
    add_object(call, Kind::graph, graph_.get());
}

void EndCapture::update_after_failure(Call& call) {
  if (call.result() != CUDA_ERROR_STREAM_CAPTURE_UNMATCHED) call.tracker().captures.end(call.stream());
}

}  // namespace rollcage::intercept::driver
