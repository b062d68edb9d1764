#pragma once

#include <deque>

#include "tracker/nodes.hpp"

namespace rollcage::tracker {

// Of a known kernel, whose arguments can be read.
struct CapturedLaunch {
  const char* call;
  uint64_t site;
  const std::shared_ptr<const Fate>& function;
  const std::shared_ptr<const Fate>& context;
  void* const* arguments;
};

// Launches that have been captured, one after the other in a few large blocks. To make each a node at once
// would cost half of what the driver takes to capture it.
class CapturedLaunches {
 public:
  void add(uint64_t id, const CapturedLaunch& launch) {
    if (kernels_.empty() || kernels_.back().function != launch.function ||
        kernels_.back().context != launch.context || kernels_.back().call != launch.call ||
        id - kernels_.back().first_id > UINT32_MAX)
      kernels_.push_back({launch.function, launch.context, launch.call, id});
    const KernelFacts::Layout& layout = kernels_.back().layout();
    const size_t size = size_of(layout);
    if (blocks_.empty() || blocks_.back().used + size > blocks_.back().size) add_block(size);
    char* const start = &blocks_.back().bytes[blocks_.back().used];
    new (start) Header{launch.site, static_cast<uint32_t>(id - kernels_.back().first_id),
                       static_cast<uint32_t>(kernels_.size() - 1)};
    layout.pack(launch.arguments, start + sizeof(Header));
    blocks_.back().used += size;
  }

  // Leaves none.
  std::vector<std::pair<uint64_t, std::shared_ptr<const Node>>> take();

 private:
  struct Header {
    uint64_t site;
    uint32_t id;  // from its kernel's first
    uint32_t kernel;
  };
  // Of a run of launches.
  struct Kernel {
    const KernelFacts::Layout& layout() const {
      return static_cast<const KernelFacts*>(function->object.note.get())->layout();
    }

    std::shared_ptr<const Fate> function;
    std::shared_ptr<const Fate> context;
    const char* call;
    uint64_t first_id;
  };
  struct Storage {
    std::unique_ptr<char[]> bytes;
    size_t size;
    size_t used = 0;
  };

  static size_t size_of(const KernelFacts::Layout& layout) {
    return formats::align_up(sizeof(Header) + layout.bytes, alignof(Header));
  }
  void add_block(size_t least);

  std::deque<Kernel> kernels_;
  std::vector<Storage> blocks_;
};

}  // namespace rollcage::tracker
