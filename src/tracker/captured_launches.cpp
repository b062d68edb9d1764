#include "tracker/captured_launches.hpp"

namespace rollcage::tracker {

// It is zeroed, since a gap between arguments must not look like a pointer.
void CapturedLaunches::add_block(size_t least) {
  const size_t size = std::max<size_t>(least, blocks_.empty() ? 1 << 10 : 16 << 10);
  blocks_.push_back({std::make_unique<char[]>(size), size});
}

std::vector<std::pair<uint64_t, std::shared_ptr<const Node>>> CapturedLaunches::take() {
  std::vector<std::pair<uint64_t, std::shared_ptr<const Node>>> nodes;
  for (const Storage& block : blocks_) {
    for (size_t at = 0; at < block.used;) {
      const auto& header = *reinterpret_cast<const Header*>(&block.bytes[at]);
      const Kernel& kernel = kernels_[header.kernel];
      std::string arguments(block.bytes.get() + at + sizeof header, kernel.layout().bytes);
      nodes.emplace_back(kernel.first_id + header.id, std::make_shared<Node>(Node{Node::Type::kernel,
                                                                                  true,
                                                                                  {kernel.call, header.site},
                                                                                  kernel.context,
                                                                                  kernel.function,
                                                                                  std::move(arguments)}));
      at += size_of(kernel.layout());
    }
  }
  blocks_.clear();
  kernels_.clear();
  return nodes;
}

}  // namespace rollcage::tracker
