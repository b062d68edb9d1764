#include "recorder/python_stack.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "recorder/reader.hpp"
#include "recorder/store.hpp"
#include "support/path.hpp"
#include "support/spread.hpp"

namespace rollcage::recorder {
namespace {

using Position = CPython::Position;

constexpr size_t kDeepest = 200;
// Other people's frames that may lie between two of the user's. A wrapped nn.Module puts seven there.
constexpr size_t kWidestGap = 8;

// Both walk outwards. `code` is null at the end.
class OwnFrames {
 public:
  explicit OwnFrames(const CPython& python) : python_(&python) { settle(python.innermost_frame()); }

  CPython::Pointer code() const { return code_; }
  Position position() const { return {code_, python_->instruction(frame_, code_)}; }
  void advance() { settle(python_->caller(frame_)); }

 private:
  void settle(CPython::Pointer frame) {
    code_ = nullptr;
    while (frame && !(code_ = python_->code(frame))) frame = python_->caller(frame);
    frame_ = frame;
  }

  const CPython* python_;
  CPython::Pointer frame_ = nullptr;
  CPython::Pointer code_ = nullptr;
};

struct CopiedFrames {
  CPython::Pointer code() const { return left.empty() ? nullptr : left.front().code; }
  Position position() const { return left.front(); }
  void advance() { left = left.subspan(1); }

  std::span<const Position> left;
};

// The oldest is dropped.
template <class Known, size_t Size>
[[gnu::noinline]] const Known& push_front(std::array<Known, Size>& bucket, Known known) {
  std::shift_right(bucket.begin(), bucket.end(), 1);
  return bucket.front() = known;
}

Ref intern_with_requester(std::vector<PythonFrameRecord> records, Requester requester) {
  if (requester.operation) records.push_back({0, requester.operation, 0, 0});
  findings::Site waiting{site_id(requester.lines, 0)};
  if (requester.lines) Reader(own_recording()).expand(waiting);
  for (const findings::Frame& frame : waiting.python)
    records.push_back({intern(frame.file), intern(frame.function), frame.line, frame.user});
  return intern_array<PythonFrameRecord>(records);
}

}  // namespace

// A frame that there is none of has no code.
struct PythonStacks::Choice {
  Position library{};
  Position compiler{};
  Position line{};
  Position caller{};
  bool compiler_is_inner = false;
};

PythonStacks::KnownCode PythonStacks::classify(Pointer code) const {
  const std::string file = python_->text(python_->file(code));
  const std::string function = python_->text(python_->function(code));
  const bool shim = findings::is_shim(file);
  return {code,
          python_->file(code),
          {.file_hash = static_cast<uint32_t>(std::hash<std::string>()(file)),
           .origin = shim ? Origin::generated : findings::origin_of(file),
           .shim = shim,
           .runs_compiled = findings::runs_compiled_code(file),
           .resumes = findings::function_in_source(function) != function,
           .top_level = findings::is_top_level(file, function)}};
}

inline PythonStacks::Traits PythonStacks::know(Pointer code) {
  auto& bucket = codes_[support::spread(reinterpret_cast<uint64_t>(code), codes_.size())];
  for (const KnownCode& known : bucket) {
    if (known.code == code && known.file == python_->file(code)) [[likely]]
      return known.traits;
  }
  return push_front(bucket, classify(code)).traits;
}

// Code with no file is told apart by the first of its callers that has one.
template <class Frames>
findings::Origin PythonStacks::origin_of_unnamed(Frames frames) {
  for (size_t depth = 0; frames.code() && depth < kDeepest; frames.advance(), ++depth) {
    const Traits known = know(frames.code());
    if (!known.shim && known.origin != Origin::unnamed)
      return known.origin <= Origin::compiler ? Origin::generated : Origin::user;
  }
  return Origin::user;
}

template <class Frames>
inline PythonStacks::Traits PythonStacks::traits_at(const Frames& frames) {
  Traits traits = know(frames.code());
  if (traits.origin == Origin::unnamed) [[unlikely]]
    traits.origin = origin_of_unnamed(frames);
  return traits;
}

// `frames` is at the user's innermost, and is left at its caller if there is one to show.
template <class Frames>
inline bool PythonStacks::find_caller(Frames& frames, Traits callee, bool compiled) {
  for (size_t depth = 0, gap = 0; !callee.top_level && depth < kDeepest && gap <= kWidestGap; ++depth) {
    frames.advance();
    if (!frames.code()) break;
    const Traits traits = traits_at(frames);
    gap += traits.shim ? 0 : 1;
    if (traits.origin != Origin::user) continue;
    if (traits.file_hash != callee.file_hash || (compiled && !callee.resumes)) return true;
    callee = traits;
    gap = 0;
  }
  return false;
}

template <class Frames>
inline PythonStacks::Choice PythonStacks::choose(Frames frames, bool has_requester) {
  Choice choice;
  Origin best = Origin::generated;
  for (size_t depth = 0; frames.code() && depth < kDeepest; frames.advance(), ++depth) {
    const Traits traits = traits_at(frames);
    if (traits.origin == Origin::user) {
      choice.line = frames.position();
      if (find_caller(frames, traits, choice.compiler.code != nullptr)) choice.caller = frames.position();
      break;
    }
    if (traits.origin > best) {
      best = traits.origin;
      choice.library = frames.position();
      choice.compiler_is_inner = choice.compiler.code != nullptr;
    }
    if (traits.runs_compiled && !choice.compiler.code) choice.compiler = frames.position();
  }
  if (!choice.line.code && !has_requester) std::swap(choice.line, choice.library);
  if (!choice.caller.code) choice.compiler = {};
  if (best < Origin::layer) choice.library = {};
  return choice;
}

PythonFrameRecord PythonStacks::describe(Position position, bool user) const {
  std::string file = python_->text(python_->file(position.code));
  if (!file.starts_with('<')) file = support::absolute_path(file);
  return {intern(file), intern(python_->text(python_->function(position.code))),
          std::max(python_->line(position.code, position.instruction), 0), user};
}

Ref PythonStacks::intern_choice(Choice choice, Requester requester) const {
  std::vector<PythonFrameRecord> records;
  const auto add = [&](Position position, bool user) {
    if (position.code) records.push_back(describe(position, user));
  };
  add(choice.compiler_is_inner ? choice.compiler : choice.library, false);
  add(choice.compiler_is_inner ? choice.library : choice.compiler, false);
  add(choice.line, true);
  add(choice.caller, true);
  return intern_with_requester(std::move(records), requester);
}

inline Ref PythonStacks::name(const Choice& choice, Requester requester) {
  uint64_t key = uint64_t{requester.operation} << 32 | requester.lines;
  const auto mix = [&](uint64_t word) { key = std::rotl(key * 0x9e37'79b9'7f4a'7c15, 29) ^ word; };
  const auto add = [&](Position position) {
    if (!position.code) return;
    mix(reinterpret_cast<uint64_t>(position.code));
    mix(python_->fingerprint(position.code) ^ static_cast<uint64_t>(position.instruction) << 32);
  };
  add(choice.library);
  add(choice.compiler);
  add(choice.line);
  add(choice.caller);
  if (key == 0) return 0;
  auto& bucket = stacks_[support::spread(key, stacks_.size())];
  for (const KnownStack& known : bucket) {
    if (known.key == key) return known.ref;
  }
  return push_front(bucket, {key, intern_choice(choice, requester)}).ref;
}

[[gnu::flatten]] Ref PythonStacks::capture_lines(Requester requester) {
  return name(choose(OwnFrames(*python_), requester.lines != 0), requester);
}

Ref PythonStacks::capture(std::span<const Position> frames) {
  return name(choose(CopiedFrames{frames}, false), {});
}

Ref PythonStacks::capture_whole(Requester requester) {
  if (!python_) return 0;
  const Position chosen = choose(OwnFrames(*python_), requester.lines != 0).line;
  std::vector<PythonFrameRecord> records;
  for (OwnFrames frames(*python_); frames.code() && records.size() < kDeepest; frames.advance()) {
    // A shim has no caller's line to give: its instruction lies outside any source.
    const Position position = frames.position();
    if (position != chosen && python_->line(position.code, position.instruction) <= 0) continue;
    records.push_back(describe(position, traits_at(frames).origin == Origin::user || position == chosen));
  }
  return intern_with_requester(std::move(records), requester);
}

}  // namespace rollcage::recorder
