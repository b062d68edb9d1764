#pragma once

#include <array>
#include <span>

#include "findings/origin.hpp"
#include "recorder/cpython.hpp"
#include "recorder/layout.hpp"

namespace rollcage::recorder {

// What a framework's own thread is working for. Each part is empty unless it is known.
struct Requester {
  Ref operation = 0;                  // the name of autograd's
  Ref lines = 0;                      // of the thread that waits for the work
  CPython::Pointer thread = nullptr;  // that thread
};

// Names Python stacks for one thread. Each function gives 0 where there are no frames. A requester's frames
// follow the thread's own, as if they had called them.
class PythonStacks {
 public:
  PythonStacks() {
    if (const CPython* python = CPython::find()) python_ = *python;
  }

  // The frames that findings::describe shows: the user's innermost, else the best there is; the library's
  // innermost; and the user's caller. Fast enough for every call.
  Ref capture(Requester requester) { return python_ ? capture_lines(requester) : 0; }
  // The same of frames that were read from another thread, innermost first.
  Ref capture(std::span<const CPython::Position> frames);
  // Those frames and the others, for a finding.
  Ref capture_whole(Requester requester);

 private:
  using Pointer = CPython::Pointer;
  using Origin = findings::Origin;

  struct Traits {
    uint32_t file_hash;
    Origin origin;
    bool shim : 1;           // the interpreter's own, which has no source
    bool runs_compiled : 1;  // as in findings::runs_compiled_code
    bool resumes : 1;        // a later part of the compiled function that calls it
    bool top_level : 1;
  };
  struct KnownCode {
    Pointer code;
    Pointer file;
    Traits traits;

    // Whether choose() can pass over it, once it has met a frame of this origin.
    bool is_dull(Origin best) const { return traits.origin <= best && !traits.runs_compiled; }
  };
  struct KnownStack {
    uint64_t key;
    Ref ref;
    uint32_t frames_read;  // to choose its lines, if its key is a hash of frames
  };
  struct Choice;
  class OwnFrames;

  [[gnu::hot]] Ref capture_lines(Requester requester);
  [[gnu::hot, gnu::noinline]] Ref capture_again(Pointer innermost, uint64_t key, Requester requester);
  [[gnu::hot, gnu::noinline]] Ref choose_lines(Pointer innermost, Requester requester, uint32_t& frames_read);
  void note_depth(uint32_t frames_read);
  KnownStack& recent_stack(uint64_t key);
  std::array<KnownStack, 4>& bucket_of(uint64_t key);
  Traits know(Pointer code);
  KnownCode& recent_place(Pointer code);
  void pass_dull_frames(OwnFrames& frames, Origin best, size_t& depth);
  [[gnu::hot, gnu::noinline]] Traits know_again(Pointer code, KnownCode& recent);
  [[gnu::noinline]] KnownCode classify(Pointer code) const;
  template <class Frames>
  [[gnu::noinline]] Origin origin_of_unnamed(Frames frames);
  template <class Frames>
  Traits traits_at(const Frames& frames);
  template <class Frames>
  Choice choose(Frames frames, bool has_requester);
  template <class Frames>
  bool find_caller(Frames& frames, Traits callee, bool compiled);
  Ref name(const Choice& choice, Requester requester);
  [[gnu::noinline]] Ref name_again(uint64_t key, const Choice& choice, Requester requester);
  Ref intern_choice(const Choice& choice, Requester requester) const;
  PythonFrameRecord describe(CPython::Position position, bool user) const;

  std::optional<CPython> python_;
  // Where code is numbered, a stack that has been met is known by a hash of so many frames. That is the most
  // that any capture has needed in this period or the last.
  uint32_t frames_hashed_ = 0;
  uint32_t most_frames_read_ = 0;
  uint32_t captures_ = 0;
  // Small tables in front of the two large ones, whose pages the processor forgets between launches.
  alignas(16) std::array<KnownStack, 128> recent_stacks_{};
  std::array<KnownCode, 256> recent_codes_{};
  std::array<std::array<KnownCode, 4>, 256> codes_{};
  alignas(64) std::array<std::array<KnownStack, 4>, 512> stacks_{};
};

}  // namespace rollcage::recorder
