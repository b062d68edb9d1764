#include "tracker/nodes.hpp"

namespace rollcage::tracker {

std::vector<PointerArgument> Node::pointers() const {
  std::vector<PointerArgument> found;
  if (!has_arguments()) return found;
  const auto& parameters = kernel()->layout().parameters;
  for (uint32_t index = 0; index < parameters.size(); ++index) {
    for (uint32_t offset = 0; offset + sizeof(void*) <= parameters[index].size; offset += sizeof(void*)) {
      const uint64_t value = word_at(arguments.data(), parameters[index].offset + offset);
      if (looks_like_address(value)) found.push_back({index, value});
    }
  }
  return found;
}

std::vector<uint32_t> Node::zeros() const {
  std::vector<uint32_t> found;
  if (!has_arguments()) return found;
  const auto& parameters = kernel()->layout().parameters;
  for (uint32_t index = 0; index < parameters.size(); ++index) {
    if (parameters[index].size == sizeof(void*) && word_at(arguments.data(), parameters[index].offset) == 0)
      found.push_back(index);
  }
  return found;
}

std::vector<const Fate*> Node::handles() const {
  std::vector<const Fate*> all{function.get()};
  for (size_t index = 0; others && index < others->handles.size(); ++index)
    all.push_back(others->handles[index].get());
  all.push_back(context.get());
  std::erase(all, nullptr);
  return all;
}

}  // namespace rollcage::tracker
