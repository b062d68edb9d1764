#include "intercept/driver/objects.hpp"

#include <fmt/core.h>

#include "intercept/driver/callers.hpp"
#include "intercept/driver/context_table.hpp"
#include "intercept/driver/devices.hpp"
#include "recorder/store.hpp"

namespace rollcage::intercept::driver {
namespace {

void add_unowned(Call& call, Kind kind, uint64_t handle) {
  tracker::Moment seen = call.moment();
  seen.call = nullptr;
  call.tracker().objects.add({call.tracker().begin_life(seen), kind, handle});
}

}  // namespace

uint64_t owning_context(Call& call) {
  const uint64_t context = current_context();
  const auto* live = call.thread().find_live(Kind::context, context);
  return live && live->kind == Kind::green_context ? ContextTable::get().find(context).primary : context;
}

void add_object(Call& call, Kind kind, uint64_t handle, uint64_t parent, std::shared_ptr<void> note) {
  if (handle == 0) return;
  const bool has_context = kind == Kind::event || kind == Kind::module || kind == Kind::function;
  call.tracker().objects.add({call.new_life(), kind, handle, has_context ? owning_context(call) : 0, parent,
                              false, std::move(note)});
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
  ProcessState::get().made_unseen[static_cast<size_t>(kind)] = true;
  recorder::note_fact(fmt::format("unseen {}", name(kind)), fmt::format("first given to {}", call.name()));
}

void CreateStream::update(Call& call) {
  const bool named_context = call.entry().parameters[1].use == Parameter::Use::handle;
  const uint64_t context = named_context ? call.arguments()[1] : current_context();
  tracker::Object stream{call.new_life(), Kind::stream, word(*stream_), context};
  // From CUDA 13.1 a green context leaves its streams for the program to destroy.
  stream.outlives_context =
      call.thread().find_live(Kind::green_context, context) && driver_version() >= 13010;
  call.tracker().objects.add(std::move(stream));
}

}  // namespace rollcage::intercept::driver
