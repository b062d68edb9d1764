#include "intercept/driver/objects.hpp"

#include "intercept/failures/broken_captures.hpp"

namespace rollcage::intercept::driver {

Owner current_owner(Call& call) {
  const uint64_t context = Query::current_context();
  const auto* live = call.thread().find_live(Kind::context, context);
  if (!live) return {context};
  if (live->kind != Kind::green_context) return {context, live->device};
  return {call.tracker().objects.find(context).value_or(tracker::Object()).primary, live->device};
}

void add_object(Call& call, Kind kind, uint64_t handle, uint64_t parent, std::shared_ptr<void> note) {
  if (handle == 0) return;
  const Owner owner = has(kind, tracker::kInContext) ? current_owner(call) : Owner();
  tracker::Object object{call.new_life(), kind, handle, owner.context, parent, false, std::move(note)};
  object.device = owner.device;
  call.tracker().objects.add(std::move(object));
}

bool is_part_of(Call& call, uint64_t handle, uint64_t owner) {
  const auto part = call.tracker().objects.find(handle);
  const auto whole =
      part && !part->ended && part->parent == owner ? call.tracker().objects.find(owner) : std::nullopt;
  return whole && whole->serial < part->serial;
}

void CreateStream::update(Call& call) {
  const bool named_context = call.entry().signature.parameters[1].use == Parameter::Use::handle;
  const uint64_t context = named_context ? call.arguments()[1] : Query::current_context();
  tracker::Object stream{call.new_life(), Kind::stream, word(*stream_), context};
  stream.device = call.thread().device_of(Kind::context, context);
  // From CUDA 13.1 a green context leaves its streams for the program to destroy.
  stream.outlives_context =
      call.thread().find_live(Kind::green_context, context) && Query::version() >= 13010;
  call.tracker().objects.add(std::move(stream));
  failures::show_held_capture(word(*stream_));
}

}  // namespace rollcage::intercept::driver
