#include "recorder/python_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "findings/origin.hpp"
#include "recorder/cpython.hpp"
#include "recorder/line_tables.hpp"
#include "support/exports_of_file.hpp"
#include "support/file.hpp"
#include "support/mappings.hpp"
#include "support/path.hpp"

namespace rollcage::recorder {

class PythonProcess {
 public:
  explicit PythonProcess(int pid)
      : pid_(pid), memory_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)) {}

  std::map<int, std::vector<findings::Frame>> stacks() {
    std::map<int, std::vector<findings::Frame>> found;
    if (!memory_ || !find_interpreter()) return found;
    const Lists lists = lists_of_version();
    size_t left = kMostThreads;
    for (uint64_t interpreter = word(runtime_ + lists.first_interpreter); interpreter && left-- > 0;
         interpreter = word(interpreter + lists.next_interpreter)) {
      for (uint64_t thread = word(interpreter + lists.first_thread); thread && left > 0;
           thread = word(thread + kNextThread), --left) {
        const uint64_t id = word(thread + lists.thread_id);
        std::vector<findings::Frame> frames = frames_of(thread);
        // Before 3.11 it has only its pthread_t.
        if (!frames.empty())
          found[python_.layout_->minor >= 11 ? static_cast<int>(id) : value<int>(id + kIdInPthread)] =
              std::move(frames);
      }
    }
    return found;
  }

 private:
  static constexpr size_t kMostThreads = 4096;
  static constexpr size_t kMostFrames = 200;
  static constexpr size_t kLongestObject = 1 << 20;
  static constexpr size_t kNextThread = 8;
  static constexpr size_t kIdInPthread = 0x2d0;  // glibc's, on x86-64

  // From offsetof() on each version's headers.
  struct Lists {
    uint64_t first_interpreter, next_interpreter, first_thread, thread_id;
  };

  Lists lists_of_version() const {
    switch (python_.layout_->minor) {
      case 9:
      case 10: return {32, 0, 8, 176};
      case 11: return {40, 0, 16, 160};
      case 12: return {40, 0, 72, 144};
      // The runtime begins with a table of offsets for debuggers.
      default:
        return {word(runtime_ + 40), word(runtime_ + 64), word(runtime_ + 72),
                python_.layout_->minor < 15 ? 160U : 184U};
    }
  }

  std::string bytes(uint64_t address, size_t size) const {
    std::string copy(std::min(size, kLongestObject), '\0');
    if (pread(memory_.get(), copy.data(), copy.size(), static_cast<off_t>(address)) != std::ssize(copy))
      copy.assign(copy.size(), '\0');
    return copy;
  }
  template <class T>
  T value(uint64_t address) const {
    return CPython::field<T>(bytes(address, sizeof(T)).data(), 0);
  }
  uint64_t word(uint64_t address) const { return value<uint64_t>(address); }

  bool find_interpreter() {
    std::error_code ignored;
    const std::string program = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", pid_), ignored);
    for (const support::NamedMapping& mapping :
         support::read_mappings(pid_).value_or(std::vector<support::NamedMapping>())) {
      const bool is_program = mapping.path == program;
      if (mapping.offset != 0 || (!is_program && !support::file_name(mapping.path).starts_with("libpython")))
        continue;
      const auto exports = support::exports_of_file(
          is_program ? fmt::format("/proc/{}/exe", pid_) : fmt::format("/proc/{}/root{}", pid_, mapping.path),
          {"_PyRuntime", "PyCode_Type", "Py_Version", "PyIter_Send", "PyCMethod_New",
           "_Py_MergeZeroLocalRefcount", "_Py_NegativeRefcount"});
      if (!exports.contains("_PyRuntime") || !exports.contains("PyCode_Type")) continue;
      if (exports.contains("_Py_NegativeRefcount")) return false;
      runtime_ = mapping.start + exports.at("_PyRuntime");
      code_type_ = mapping.start + exports.at("PyCode_Type");
      // Each of these came with that version.
      const int minor = exports.contains("Py_Version")
                            ? value<uint8_t>(mapping.start + exports.at("Py_Version") + 2)
                        : exports.contains("PyIter_Send")   ? 10
                        : exports.contains("PyCMethod_New") ? 9
                                                            : 0;
      python_.layout_ = CPython::layout_of(minor, exports.contains("_Py_MergeZeroLocalRefcount"));
      return python_.layout_.has_value();
    }
    return false;
  }

  std::string text(uint64_t string) const {
    const std::string head = bytes(string, python_.layout_->compact_header);
    const CPython::Characters characters = python_.characters(head.data());
    const size_t size = characters.bytes.size();
    if (size == 0 || size > 1 << 14 || !std::has_single_bit(characters.width)) return {};
    std::string whole = head.substr(0, characters.bytes.data() - head.data());
    whole += bytes(string + whole.size(), size);
    return python_.text(whole.data());
  }

  struct Code {
    findings::Frame frame;  // at its first line
    std::string lines;
  };

  const Code& code_at(uint64_t address) {
    const auto [known, is_new] = codes_.try_emplace(address);
    if (!is_new || word(address + python_.type_offset()) != code_type_) return known->second;
    const CPython::Layout& layout = *python_.layout_;
    findings::Frame& frame = known->second.frame;
    frame.file = text(word(address + layout.file));
    frame.function = text(word(address + layout.file + 8));
    frame.line = value<int>(address + layout.first_line);
    frame.user = findings::origin_of(frame.file) >= findings::Origin::unnamed;
    if (findings::is_shim(frame.file)) {
      frame.file.clear();
    } else if (std::error_code ignored; !frame.file.empty() && frame.file[0] != '<' && frame.file[0] != '/') {
      frame.file = (std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid_), ignored) / frame.file)
                       .lexically_normal();
    }
    const uint64_t table = word(address + layout.line_table) + layout.header;
    known->second.lines = bytes(table + CPython::kBytesData, word(table));
    return known->second;
  }

  // `frame` is our copy of one.
  int instruction(CPython::Pointer frame, CPython::Pointer code) const {
    const CPython::Layout& layout = *python_.layout_;
    const uint64_t number = python_.copy_number(frame);
    if (number == 0) return python_.instruction(frame, code);
    const uint64_t copies = word(reinterpret_cast<uint64_t>(code) + layout.copies);
    return static_cast<int>(CPython::field<uint64_t>(frame, layout.instruction) -
                            word(copies + 8 * (number + 1)));
  }

  std::vector<findings::Frame> frames_of(uint64_t thread) {
    const CPython::Layout& layout = *python_.layout_;
    uint64_t frame = word(thread + layout.thread_frame);
    if (frame && layout.c_frame >= 0) frame = word(frame + layout.c_frame);
    std::vector<findings::Frame> frames;
    for (size_t depth = 0; frame && depth < kMostFrames; ++depth) {
      const std::string copy = bytes(frame, layout.frame_size());
      frame = reinterpret_cast<uint64_t>(python_.caller(copy.data()));
      const CPython::Pointer address = python_.executable(copy.data());
      const Code& code = code_at(reinterpret_cast<uint64_t>(address));
      if (code.frame.file.empty()) continue;
      frames.push_back(code.frame);
      frames.back().line +=
          lines_before(layout.minor, code.lines, instruction(copy.data(), address)).value_or(0);
    }
    return frames;
  }

  int pid_;
  support::Descriptor memory_;
  CPython python_;
  uint64_t runtime_ = 0;
  uint64_t code_type_ = 0;
  std::map<uint64_t, Code> codes_;
};

std::map<int, std::vector<findings::Frame>> python_stacks_of(int pid) {
  return PythonProcess(pid).stacks();
}

}  // namespace rollcage::recorder
