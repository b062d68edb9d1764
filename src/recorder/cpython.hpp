#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace rollcage::recorder {

// Reads the calling thread's frames in CPython 3.9 to 3.15, with or without the GIL: a thread's frames do not
// change while it is in a C function, and the parts of a code object that are read never change. Nothing is
// written, no reference is counted, and nothing is called that allocates.
class CPython {
 public:
  using Pointer = const char*;

  // Where a frame is.
  struct Position {
    Pointer code;
    int instruction;

    bool operator==(const Position&) const = default;
  };

  // Null if the process is no CPython that we know the layout of, such as a debug build.
  static const CPython* find();

  std::string_view version() const { return version_; }
  bool is_free_threaded() const { return layout_->header != kPlainHeader; }
  // Where an object has its type, and where a type has its name.
  size_t type_offset() const { return layout_->header - sizeof(Pointer); }
  size_t type_name_offset() const { return layout_->header + sizeof(Pointer); }

  // The calling thread's PyThreadState. Null if it has none, or if the interpreter is shutting down.
  Pointer thread() const { return is_finalizing_() ? nullptr : thread_state_(); }
  bool is_finalizing() const { return is_finalizing_() != 0; }
  bool holds_gil() const { return running_state_ && thread() && running_state_() == thread(); }
  Pointer innermost_frame() const;
  // From 3.15 even an idle thread has a frame, which has no code.
  bool is_running_code() const;
  Pointer caller(Pointer frame) const { return field<Pointer>(frame, layout_->previous); }
  // Null for the frames that the interpreter keeps for itself.
  Pointer code(Pointer frame) const {
    const Pointer object = executable(frame);
    return object && is_code(object) ? object : nullptr;
  }
  // What the frame runs, which need not be code.
  Pointer executable(Pointer frame) const {
    return reinterpret_cast<Pointer>(field<uintptr_t>(frame, layout_->code) & ~uintptr_t{3});  // tagged
  }
  bool is_code(Pointer object) const { return field<Pointer>(object, type_offset()) == code_type_; }
  int instruction(Pointer frame, Pointer code) const;

  Pointer file(Pointer code) const { return field<Pointer>(code, layout_->file); }
  Pointer function(Pointer code) const { return field<Pointer>(code, layout_->file + sizeof(Pointer)); }
  // Negative where the instruction has none.
  int line(Pointer code, int instruction) const;
  // Changes when another code object takes this one's address, as happens to a notebook's cells.
  uint64_t fingerprint(Pointer code) const;

  // From 3.12 on, code objects are numbered until the numbers run out.
  bool numbers_code() const { return layout_->minor >= 12; }
  // For such a version: a hash of where the innermost frames are, and of whether there are more. It is 0 if
  // a code object has no number.
  uint64_t hash_of_frames(Pointer innermost, size_t count, uint64_t seed) const;

  // UTF-8.
  std::string text(Pointer string) const;

 private:
  friend class OtherThreads;
  friend class PythonProcess;

  static constexpr size_t kPlainHeader = 16;
  // From the end of an object's header, where a string or bytes has its length.
  static constexpr size_t kBytesData = 16;
  static constexpr size_t kStringState = 16;
  static constexpr size_t kCodeVersion = 76;
  // Of a frame, where threads have their own copies of bytecode.
  static constexpr size_t kCopyNumber = 72;

  struct Layout {
    // As much of a frame as is read.
    size_t frame_size() const {
      return copies ? kCopyNumber + sizeof(int32_t) : instruction + sizeof(Pointer);
    }

    int minor;
    uint16_t thread_frame;
    int16_t c_frame;  // in 3.11 and 3.12 the thread leads to its frame through one more pointer
    uint16_t previous;
    uint16_t code;
    uint16_t instruction;
    uint16_t bytecode;  // from 3.11, when the frame holds a pointer into it
    uint16_t file;
    uint16_t first_line;
    uint16_t line_table;
    uint16_t ascii_header;
    uint16_t compact_header;
    uint16_t header = kPlainHeader;  // of every object
    uint16_t width_bit = 2;          // in a string's state; the bits for compact and ASCII follow its three
    uint16_t copies = 0;             // a code object's array of each thread's bytecode, after its length
  };

  struct Characters {
    std::string_view bytes;
    unsigned width;
  };

  // Nothing for a version that we do not know.
  static std::optional<Layout> layout_of(int minor, bool free_threaded);

  template <class T>
  static T field(Pointer object, size_t offset) {
    T value;
    std::memcpy(&value, object + offset, sizeof value);
    return value;
  }

  // Which copy of the bytecode it runs. 0 is the one in the code object.
  uint32_t copy_number(Pointer frame) const {
    return layout_->copies ? field<uint32_t>(frame, kCopyNumber) : 0;
  }
  template <bool RunsOnlyCode>
  uint64_t hash_of_numbered(Pointer frame, size_t count, uint64_t hash) const;
  [[gnu::noinline]] int instruction_in_copy(Pointer frame, Pointer code) const;
  [[gnu::hot, gnu::noinline]] uint64_t hash_of_source(Pointer code) const;
  Characters characters(Pointer string) const;
  std::string_view line_table(Pointer code) const;

  std::optional<Layout> layout_;
  Pointer code_type_ = nullptr;
  Pointer (*thread_state_)() = nullptr;
  Pointer (*running_state_)() = nullptr;
  int (*is_finalizing_)() = nullptr;
  std::string_view version_;
};

}  // namespace rollcage::recorder
