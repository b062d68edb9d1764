#include "support/mappings.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <span>

#include "support/file.hpp"
#include "support/guest.hpp"
#include "support/spread.hpp"
#include "support/text.hpp"

namespace rollcage::support {
namespace {

// PROCMAP_QUERY of <linux/fs.h>, which the headers that we build with may predate.
struct MapQuery {
  uint64_t size = sizeof(MapQuery);
  uint64_t query_flags = 0;
  uint64_t address = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t flags = 0;
  uint64_t page_size = 0;
  uint64_t offset = 0;
  uint64_t inode = 0;
  uint64_t unused[4] = {};
};
constexpr unsigned long kMapQuery = _IOWR('f', 17, MapQuery);

// /proc/self is the first thread's, and shows nothing once that has exited.
constexpr char kMapsFile[] = "/proc/thread-self/maps";

constexpr int kNotOpen = -1;
constexpr int kUnsupported = -2;
std::atomic<int> maps_descriptor = kNotOpen;

std::optional<Mapping> ask_kernel(int descriptor, uint64_t address) {
  MapQuery query{.address = address};
  if (ioctl(descriptor, kMapQuery, &query) == 0) {
    return Mapping{query.start, query.end,    (query.flags & 1) != 0, (query.flags & 2) != 0,
                   query.inode, query.offset, (query.flags & 4) != 0};
  }
  return errno == ENOENT ? std::optional(Mapping{}) : std::nullopt;
}

// At the first use, or once the program has closed our descriptor, whose number is then not ours to close.
[[gnu::cold, gnu::noinline]] std::optional<Mapping> open_and_ask(int descriptor, uint64_t address) {
  const Uncancellable uncancellable;
  // A child's copy would go on describing its parent.
  [[maybe_unused]] static const int kForgottenAtFork =
      pthread_atfork(nullptr, nullptr, [] { maps_descriptor = kNotOpen; });
  Descriptor fresh(open(kMapsFile, O_RDONLY | O_CLOEXEC));
  if (!fresh && errno != ENOENT) return std::nullopt;
  const auto mapping = ask_kernel(fresh.get(), address);
  if (maps_descriptor.compare_exchange_strong(descriptor, mapping ? fresh.get() : kUnsupported) && mapping) {
    fresh.release();
  }
  return mapping;
}

std::optional<std::string> loaded_object_with(std::string_view bytes) {
  struct Search {
    std::string_view sought;
    const char* path = nullptr;
  } search{bytes};
  const auto holds = [](dl_phdr_info* object, size_t /*size*/, void* argument) {
    auto& [sought, path] = *static_cast<Search*>(argument);
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uint64_t at = reinterpret_cast<uint64_t>(sought.data()) - object->dlpi_addr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && at < segment.p_filesz && sought.size() <= segment.p_filesz - at)
        path = object->dlpi_name;
    }
    return static_cast<int>(path != nullptr);
  };
  const std::lock_guard lock(forever<LoaderMutex>());
  return dl_iterate_phdr(holds, &search) != 0 ? std::optional<std::string>(search.path) : std::nullopt;
}

}  // namespace

std::optional<Mapping> query_mapping(uint64_t address) {
  const int descriptor = maps_descriptor.load(std::memory_order_relaxed);
  if (descriptor == kUnsupported) return std::nullopt;
  if (descriptor != kNotOpen) {
    if (const auto mapping = ask_kernel(descriptor, address)) [[likely]]
      return mapping;
  }
  return open_and_ask(descriptor, address);
}

std::optional<std::vector<NamedMapping>> read_mappings(int pid) {
  const Uncancellable uncancellable;
  const auto text = read_file(pid ? fmt::format("/proc/{}/maps", pid) : kMapsFile);
  if (!text || text->empty()) return std::nullopt;
  std::vector<NamedMapping> mappings;
  for (const std::string_view line : split(*text, '\n')) {
    NamedMapping mapping;
    int path_start = 0;
    char rights[5] = {};
    if (std::sscanf(std::string(line).c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                    &mapping.start, &mapping.end, rights, &mapping.offset, &mapping.inode,
                    &path_start) != 5) {
      return std::nullopt;
    }
    mapping.readable = rights[0] == 'r';
    mapping.writable = rights[1] == 'w';
    mapping.executable = rights[2] == 'x';
    mapping.path = line.substr(path_start);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

Mapping mapping_at(uint64_t address) {
  if (const auto mapping = query_mapping(address)) return *mapping;
  for (const Mapping& mapping : read_mappings().value_or(std::vector<NamedMapping>())) {
    if (mapping.holds(address)) return mapping;
  }
  return {};
}

bool is_filled_on_demand(const Mapping& mapping) {
  struct Known {
    ForkSafeMutex mutex;
    std::array<std::pair<uint64_t, uint64_t>, 64> starts_and_inodes;
  };
  auto& known = forever<Known>();
  auto& slot = known.starts_and_inodes[spread(mapping.start, known.starts_and_inodes.size())];
  if (const std::lock_guard lock(known.mutex); slot == std::pair(mapping.start, mapping.inode)) return true;

  const Uncancellable uncancellable;
  const auto details = read_file("/proc/thread-self/smaps");
  const std::string text = details ? "\n" + *details : "";
  const size_t at = text.find("\nVmFlags:", text.find(fmt::format("\n{:08x}-", mapping.start)));
  if (at == std::string::npos) return false;
  const std::string flags = text.substr(at, text.find('\n', at + 1) - at);
  if (!is_among("um", flags) && !is_among("ui", flags)) return false;
  const std::lock_guard lock(known.mutex);
  slot = {mapping.start, mapping.inode};
  return true;
}

std::string library_at(uint64_t address) {
  return loaded_object_with({reinterpret_cast<const char*>(address), 1}).value_or("");
}

bool is_in_loaded_object(std::string_view bytes) {
  return loaded_object_with(bytes).has_value();
}

}  // namespace rollcage::support
