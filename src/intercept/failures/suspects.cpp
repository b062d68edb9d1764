#include "intercept/failures/suspects.hpp"

#include <map>
#include <set>

namespace rollcage::intercept::failures {
namespace {

using recorder::RecordedCall;
using rules::Suspect;

std::vector<tracker::PointerArgument> kept_pointers(const recorder::LaunchRecord& launch) {
  constexpr uint64_t kAddressMask = (uint64_t{1} << 56) - 1;
  std::vector<tracker::PointerArgument> pointers;
  for (const uint64_t pointer : launch.pointers) {
    if (pointer != 0) pointers.push_back({static_cast<uint32_t>(pointer >> 56), pointer & kAddressMask});
  }
  return pointers;
}

// The kernel may have been unloaded since, and its handle given to another.
std::shared_ptr<const tracker::KernelFacts> facts_of(const RecordedCall& launch,
                                                     const tracker::Tracker& tracker) {
  const auto object = tracker.objects.find(launch.code);
  if (!object || !serves_as(object->kind, tracker::Kind::function) || !object->note) return nullptr;
  auto facts = std::static_pointer_cast<const tracker::KernelFacts>(object->note);
  return facts->is_prepared() && facts->recorded_name() == launch.record.kernel ? facts : nullptr;
}

class Lineup {
 public:
  Lineup(const recorder::Reader& recording, const tracker::Tracker& tracker)
      : recording_(recording), tracker_(tracker) {}

  void add(const RecordedCall& launch, size_t number) {
    Suspect suspect{.site = launch.record.site, .launch = number};
    if (!launch.kernel.empty()) return add_kernel(launch, std::move(suspect));
    if (launch.code) return add_graph(launch, suspect);
    // A kernel that we did not see being loaded has no name.
    suspect.partial = launch.role == recorder::Role::launch;
    if (suspect.partial) return suspects_.push_back(std::move(suspect));
    suspect.kind = Suspect::Kind::copy;
    for (uint32_t index = 0; index < recorder::kArgumentWords; ++index) {
      const uint64_t value = launch.record.arguments[index];
      if (rules::looks_like_address(value) && value != launch.record.stream)
        suspect.pointers.push_back({index, value});
    }
    suspects_.push_back(std::move(suspect));
  }

  // An argument that is 0 is a null pointer if the kernel follows it, or has been given an address there. It
  // is no evidence if an earlier launch has had it too, as an optional one does.
  std::vector<Suspect> finish(std::span<const RecordedCall> launches) && {
    std::set<uint64_t> suspected;
    for (const RecordedCall& launch : launches) suspected.insert(launch.record.started);
    std::map<recorder::Ref, uint32_t> tolerated;  // for each suspect's kernel
    for (const auto& [number, name] : names_) tolerated[name] = 0;
    std::set<uint64_t> graphs_run_before;
    for (const recorder::Lane& lane : recording_.lanes()) {
      for (const auto& queued : lane.written()) {
        const bool earlier = !suspected.empty() && queued.started < *suspected.begin() && !queued.failed;
        if (earlier && !queued.kernel) graphs_run_before.insert(queued.code);
        if (!tolerated.contains(queued.kernel)) continue;
        if (earlier) tolerated[queued.kernel] |= queued.launch.zeros;
        for (const auto& pointer : kept_pointers(queued.launch))
          known_pointers_.emplace(queued.kernel, pointer.index);
      }
    }
    for (const auto& [number, name] : names_) {
      Suspect& suspect = suspects_[number];
      suspect.partial |= has_odd_pointer(suspect, name);
      if (suspect.is_node && graphs_run_before.contains(launches[suspect.launch].code)) continue;
      for (const uint32_t index : suspect.zeros) {
        if (known_pointers_.contains({name, index}) && (index >= 16 || (tolerated[name] >> index & 1) == 0))
          suspect.null_pointers.push_back(index);
      }
    }
    return std::move(suspects_);
  }

 private:
  // One that is neither 0 nor like an address, as an offset from null is, has not been kept.
  bool has_odd_pointer(const Suspect& suspect, recorder::Ref name) const {
    return std::any_of(known_pointers_.lower_bound({name, 0}),
                       known_pointers_.upper_bound({name, UINT32_MAX}), [&](const auto& known) {
                         return std::ranges::count(suspect.zeros, known.second) == 0 &&
                                std::ranges::count(suspect.pointers, known.second,
                                                   &tracker::PointerArgument::index) == 0;
                       });
  }

  void add_named(Suspect suspect, recorder::Ref name, const tracker::KernelFacts* facts) {
    const auto* followed = facts ? facts->dereferenced_if_known() : nullptr;
    for (uint32_t index = 0; followed && index < followed->whole.size(); ++index) {
      if (followed->whole[index]) known_pointers_.emplace(name, index);
    }
    const auto* signature =
        facts && facts->image() ? facts->image()->signature(facts->name(), false) : nullptr;
    suspect.addresses_are_given = signature && signature->addresses_are_given;
    if (facts && !facts->layout().has_structures) {
      for (const auto& pointer : suspect.pointers) known_pointers_.emplace(name, pointer.index);
    }
    names_.emplace_back(suspects_.size(), name);
    suspects_.push_back(std::move(suspect));
  }

  void add_kernel(const RecordedCall& launch, Suspect suspect) {
    const recorder::LaunchRecord& record = launch.record.launch;
    const auto facts = facts_of(launch, tracker_);
    suspect.kernel = facts ? facts->name() : std::string(launch.kernel);
    suspect.pointers = kept_pointers(record);
    for (uint32_t index = 0; (record.zeros >> index) != 0; ++index) {
      if ((record.zeros >> index & 1) != 0) suspect.zeros.push_back(index);
    }
    suspect.partial = record.partial;
    suspect.function = facts ? facts->function.load() : 0;
    add_named(std::move(suspect), launch.record.kernel, facts.get());
  }

  void add_graph(const RecordedCall& launch, const Suspect& whole) {
    const auto contents = tracker_.executables.launched(launch.code);
    Suspect part = whole;
    part.is_node = true;
    if (contents.kernels.empty()) {
      part.kind = Suspect::Kind::graph;
      part.partial = true;
      return suspects_.push_back(std::move(part));
    }
    for (const tracker::SharedNode& node : contents.kernels) {
      const tracker::KernelFacts& kernel = *node->kernel();
      add_named({.kernel = kernel.name(),
                 .pointers = node->pointers(),
                 .zeros = node->zeros(),
                 .partial = !node->has_arguments(),
                 .has_structures = kernel.layout().has_structures,
                 .function = kernel.function,
                 .site = node->made.site,
                 .launch = whole.launch,
                 .is_node = true},
                kernel.recorded_name(), &kernel);
    }
    part.kind = Suspect::Kind::copy;
    part.pointers = contents.copied;
    suspects_.push_back(std::move(part));
  }

  const recorder::Reader& recording_;
  const tracker::Tracker& tracker_;
  std::vector<Suspect> suspects_;
  std::vector<std::pair<size_t, recorder::Ref>> names_;
  std::set<std::pair<recorder::Ref, uint32_t>> known_pointers_;
};

}  // namespace

std::vector<Suspect> suspects_of(std::span<const RecordedCall> launches, const recorder::Reader& recording,
                                 const tracker::Tracker& tracker) {
  Lineup lineup(recording, tracker);
  for (size_t number = 0; number < launches.size(); ++number) lineup.add(launches[number], number);
  return std::move(lineup).finish(launches);
}

std::vector<rules::PastArgument> pointers_of(std::span<const RecordedCall> launches) {
  std::vector<rules::PastArgument> arguments;
  for (const RecordedCall& launch : launches) {
    const recorder::CallRecord& record = launch.record;
    if (launch.kernel.empty()) continue;
    for (const auto& [index, address] : kept_pointers(record.launch))
      arguments.push_back(
          {launch.kernel, index, address, record.site, record.started, record.launch.from_library != 0});
  }
  return arguments;
}

}  // namespace rollcage::intercept::failures
