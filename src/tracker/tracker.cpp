#include "tracker/tracker.hpp"

namespace rollcage::tracker {

void Tracker::end(Kind kind, uint64_t handle, const Moment& moment, uint64_t before) {
  if (const auto ending = kind == Kind::graph_exec ? objects.find(handle) : std::nullopt;
      ending && ending->kind == kind && ending->note && ending->serial < before)
    executables.retire(*static_cast<Executable*>(ending->note.get()));
  objects.end(kind, handle, moment, before);
  if (const auto capture = kind == Kind::stream || kind == Kind::event ? captures.end(handle) : std::nullopt)
    end_failed_capture(*capture, moment, before);
  if (!serves_as(kind, Kind::context) || handle == 0) return;
  for (const Capture& capture : captures.end_owned(handle)) end_failed_capture(capture, moment, before);
  if (kind != Kind::context) return;
  device.end_owned(handle, moment, before);
  host.end_owned(handle, moment, before);
}

void Tracker::end_failed_capture(const Capture& capture, const Moment& moment, uint64_t before) {
  if (!capture.fate || capture.fate->has_ended || capture.is_recapture) return;
  const Object& freed = capture.fate->object;
  // A body's owner is its node, whose owner is a graph.
  for (auto owner = objects.find(freed.parent); owner && !owner->ended; owner = objects.find(owner->parent)) {
    if (owner->kind == Kind::graph && owner->note)
      graphs.note_lost_body(*static_cast<Graph*>(owner->note.get()), moment);
  }
  objects.end(Kind::graph, freed.handle, moment, before);
}

void Tracker::give_to_graph(uint64_t base, uint64_t size) {
  device.forget(base, size);
  of_graphs.add({{}, Memory::pooled, base, size});
}

bool Tracker::is_primary(uint64_t context) const {
  return std::ranges::any_of(primary_contexts, [&](uint64_t primary) { return primary == context; });
}

std::vector<Block> Tracker::blocks_at(uint64_t address) const {
  std::vector<Block> found;
  for (const Blocks* blocks : {&reserved, &device, &host}) {
    if (const auto block = blocks->find(address); block && !block->ended) found.push_back(*block);
  }
  return found;
}

std::vector<Block> Tracker::memory_of(int ordinal) const {
  std::vector<Block> blocks = device.live_in(0, UINT64_MAX);
  std::erase_if(blocks, [&](const Block& block) { return block.device != ordinal; });
  return blocks;
}

}  // namespace rollcage::tracker
