#include "recorder/python_stack.hpp"

#include <algorithm>
#include <bit>
#include <utility>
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
// In captures. A longer one keeps hashing the frames that a program needed only while it started.
constexpr uint32_t kPeriod = 4096;

// As OwnFrames.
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

uint64_t key_of(Requester requester) {
  return uint64_t{requester.operation} << 32 | requester.lines;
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

// Walks outwards. `code` is null at the end.
class PythonStacks::OwnFrames {
 public:
  // `furthest` is raised to the number of frames that this or any copy of it has read.
  OwnFrames(const CPython& python, CPython::Pointer innermost, uint32_t& furthest)
      : python_(&python), furthest_(&furthest) {
    settle(innermost, 1);
  }

  CPython::Pointer code() const { return code_; }
  Position position() const { return {code_, python_->instruction(frame_, code_)}; }
  void advance() { settle(python_->caller(frame_), 1); }
  CPython::Pointer frame() const { return frame_; }

  // At the first frame from this one on that runs code. It is so many steps further out.
  void settle(CPython::Pointer frame, uint32_t steps) {
    read_ += steps;
    for (code_ = nullptr; frame; frame = python_->caller(frame), ++read_) {
      code_ = python_->code(frame);
      if (code_) [[likely]]
        break;
    }
    frame_ = frame;
    *furthest_ = std::max(*furthest_, read_);
  }

 private:
  const CPython* python_;
  uint32_t* furthest_;
  uint32_t read_ = 0;
  CPython::Pointer frame_ = nullptr;
  CPython::Pointer code_ = nullptr;
};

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

PythonStacks::Traits PythonStacks::know_again(Pointer code, KnownCode& recent) {
  auto& bucket = codes_[support::spread(reinterpret_cast<uint64_t>(code), codes_.size())];
  const auto known = std::ranges::find_if(
      bucket, [&](const KnownCode& one) { return one.code == code && one.file == python_->file(code); });
  recent = known != bucket.end() ? *known : push_front(bucket, classify(code));
  return recent.traits;
}

inline PythonStacks::KnownCode& PythonStacks::recent_place(Pointer code) {
  return recent_codes_[support::spread(reinterpret_cast<uint64_t>(code), recent_codes_.size())];
}

inline PythonStacks::Traits PythonStacks::know(Pointer code) {
  KnownCode& recent = recent_place(code);
  if (recent.code != code || recent.file != python_->file(code)) [[unlikely]]
    return know_again(code, recent);
  return recent.traits;
}

// Most frames of a model are such, so they have a loop of their own that calls nothing.
inline void PythonStacks::pass_dull_frames(OwnFrames& frames, Origin best, size_t& depth) {
  uint32_t steps = 0;
  Pointer frame = frames.frame();
  for (; frame && depth < kDeepest; frame = python_->caller(frame), ++steps) {
    const Pointer code = python_->executable(frame);
    const KnownCode& recent = recent_place(code);
    if (!code || recent.code != code || recent.file != python_->file(code) || !recent.is_dull(best))
        [[unlikely]]
      break;
    depth += recent.traits.shim ? 0 : 1;
  }
  frames.settle(frame, steps);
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
    if (!frames.code()) [[unlikely]]
      break;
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
    if constexpr (std::is_same_v<Frames, OwnFrames>) {
      pass_dull_frames(frames, best, depth);
      if (!frames.code() || depth == kDeepest) [[unlikely]]
        break;
    }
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

Ref PythonStacks::intern_choice(const Choice& choice, Requester requester) const {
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

inline PythonStacks::KnownStack& PythonStacks::recent_stack(uint64_t key) {
  return recent_stacks_[support::spread(key, recent_stacks_.size())];
}

inline std::array<PythonStacks::KnownStack, 4>& PythonStacks::bucket_of(uint64_t key) {
  return stacks_[support::spread(key, stacks_.size())];
}

Ref PythonStacks::name_again(uint64_t key, const Choice& choice, Requester requester) {
  auto& bucket = bucket_of(key);
  const auto known = std::ranges::find(bucket, key, &KnownStack::key);
  recent_stack(key) =
      known != bucket.end() ? *known : push_front(bucket, {key, intern_choice(choice, requester)});
  return recent_stack(key).ref;
}

inline Ref PythonStacks::name(const Choice& choice, Requester requester) {
  uint64_t key = key_of(requester);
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
  const KnownStack& recent = recent_stack(key);
  if (recent.key != key) [[unlikely]]
    return name_again(key, Choice(choice), requester);
  return recent.ref;
}

[[gnu::flatten]] Ref PythonStacks::choose_lines(Pointer innermost, Requester requester,
                                                uint32_t& frames_read) {
  return name(choose(OwnFrames(*python_, innermost, frames_read), requester.lines != 0), requester);
}

inline void PythonStacks::note_depth(uint32_t frames_read) {
  most_frames_read_ = std::max(most_frames_read_, frames_read);
  if (++captures_ % kPeriod == 0) [[unlikely]]
    frames_hashed_ = std::exchange(most_frames_read_, 0);
}

Ref PythonStacks::capture_again(Pointer innermost, uint64_t key, Requester requester) {
  auto& bucket = bucket_of(key);
  const auto known = std::ranges::find(bucket, key, &KnownStack::key);
  KnownStack stack{key};
  if (key != 0 && known != bucket.end()) {
    recent_stack(key) = stack = *known;
  } else {
    stack.ref = choose_lines(innermost, requester, stack.frames_read);
    if (key != 0 && stack.frames_read <= frames_hashed_) push_front(bucket, stack);
    frames_hashed_ = std::max(frames_hashed_, stack.frames_read);
  }
  note_depth(stack.frames_read);
  return stack.ref;
}

[[gnu::flatten]] Ref PythonStacks::capture_lines(Requester requester) {
  const Pointer innermost = python_->innermost_frame();
  if (uint32_t ignored = 0; !python_->numbers_code()) [[unlikely]]
    return choose_lines(innermost, requester, ignored);
  const uint64_t key = python_->hash_of_frames(innermost, frames_hashed_, key_of(requester));
  const KnownStack& recent = recent_stack(key);
  if (recent.key != key || key == 0) [[unlikely]]
    return capture_again(innermost, key, requester);
  note_depth(recent.frames_read);
  return recent.ref;
}

Ref PythonStacks::capture(std::span<const Position> frames) {
  return name(choose(CopiedFrames{frames}, false), {});
}

Ref PythonStacks::capture_whole(Requester requester) {
  if (!python_) return 0;
  uint32_t ignored = 0;
  const OwnFrames innermost(*python_, python_->innermost_frame(), ignored);
  const Position chosen = choose(innermost, requester.lines != 0).line;
  std::vector<PythonFrameRecord> records;
  for (OwnFrames frames = innermost; frames.code() && records.size() < kDeepest; frames.advance()) {
    // A shim has no caller's line to give: its instruction lies outside any source.
    const Position position = frames.position();
    if (position != chosen && python_->line(position.code, position.instruction) <= 0) continue;
    records.push_back(describe(position, traits_at(frames).origin == Origin::user || position == chosen));
  }
  return intern_with_requester(std::move(records), requester);
}

}  // namespace rollcage::recorder
