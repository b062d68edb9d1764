// Views travel as their fields in order. As JSON, those of 4,096 ranks would take five seconds to read.

#include <cstring>
#include <stdexcept>
#include <tuple>

#include "diagnose/job/view.hpp"

namespace rollcage::diagnose::job {
namespace {

auto fields(findings::Frame& frame) {
  return std::tie(frame.function, frame.file, frame.line, frame.module, frame.offset, frame.user);
}
auto fields(Site& site) {
  return std::tie(site.python, site.native);
}
auto fields(Call& call) {
  return std::tie(call.name, call.type, call.reduction, call.count, call.root, call.element_bytes,
                  call.signature, call.in_graph, call.at);
}
auto fields(Channel& channel) {
  return std::tie(channel.communicator, channel.size, channel.member, channel.peer, channel.sends,
                  channel.ended, channel.count, channel.age, channel.first, channel.digest, channel.recent);
}
auto fields(Thread& thread) {
  return std::tie(thread.id, thread.name, thread.at, thread.call, thread.seconds, thread.compiles);
}
auto fields(Note& note) {
  return std::tie(note.text, note.at);
}
auto fields(Holding& holding) {
  return std::tie(holding.bytes, holding.blocks, holding.at);
}
auto fields(View& view) {
  return std::tie(view.host, view.pid, view.program, view.rank, view.job_size, view.seen_from, view.ended_at,
                  view.is_helper, view.job, view.supervisor, view.state, view.ending, view.threads,
                  view.last_call, view.waited, view.awaits, view.running, view.queued, view.gpu_doubt,
                  view.memory, view.findings, view.lacks_calls, view.calls, view.channels);
}

// The wire's `move` writes or reads plain bytes, and `check` is told of each length before room is made for
// it.
template <class Part>
void transfer(auto& wire, Part& part) {
  if constexpr (std::is_same_v<Part, bool>) {
    uint8_t byte = part;
    transfer(wire, byte);
    part = byte != 0;
  } else if constexpr (std::is_scalar_v<Part>) {
    wire.move(&part, sizeof part);
  } else if constexpr (std::is_same_v<Part, std::optional<int>>) {
    int number = part.value_or(-1);
    transfer(wire, number);
    if (number >= 0) part = number;
  } else if constexpr (requires { part.resize(0); }) {
    uint32_t length = part.size();
    transfer(wire, length);
    wire.check(length);
    part.resize(length);
    if constexpr (std::is_scalar_v<typename Part::value_type>) {
      if (length > 0) wire.move(part.data(), length * sizeof part[0]);
    } else {
      for (auto& item : part) transfer(wire, item);
    }
  } else {
    std::apply([&](auto&... field) { (transfer(wire, field), ...); }, fields(part));
  }
}

struct ViewWriter {
  void check(size_t /*length*/) const {}
  void move(const void* from, size_t size) { bytes.append(static_cast<const char*>(from), size); }

  std::string bytes;
};

struct ViewReader {
  void check(size_t length) const {
    if (length > bytes.size()) throw std::out_of_range("cut short");
  }
  void move(void* to, size_t size) {
    check(size);
    std::memcpy(to, bytes.data(), size);
    bytes.remove_prefix(size);
  }

  std::string_view bytes;
};

constexpr std::string_view kViewsHeading = "views of rollcage " ROLLCAGE_VERSION "\n";

}  // namespace

std::string to_bytes(std::vector<View> views) {
  ViewWriter writer{std::string(kViewsHeading)};
  transfer(writer, views);
  return std::move(writer.bytes);
}

std::vector<View> views_from(std::string_view bytes) try {
  std::vector<View> views;
  if (!bytes.starts_with(kViewsHeading)) return views;
  ViewReader reader{bytes.substr(kViewsHeading.size())};
  transfer(reader, views);
  return views;
} catch (const std::out_of_range&) {
  return {};
}

}  // namespace rollcage::diagnose::job
