#include "recorder/cpython.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <span>

#include "recorder/line_tables.hpp"
#include "support/symbol.hpp"

namespace rollcage::recorder {
namespace {

using support::find_symbol;

void append_utf8(std::string& out, uint32_t code) {
  // Python keeps a path's undecodable bytes as these surrogates.
  if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
    out += static_cast<char>(code);
    return;
  }
  const int following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(0xff80 >> following | code >> 6 * following);
  for (int index = following - 1; index >= 0; --index)
    out += static_cast<char>(0x80 | (code >> 6 * index & 0x3f));
}

}  // namespace

std::optional<CPython::Layout> CPython::layout_of(int minor, bool free_threaded) {
  // From offsetof() on each version's headers.
  static constexpr Layout kLayouts[] = {
      {9, 24, -1, 24, 32, 104, 0, 104, 40, 120, 48, 72},  {10, 24, -1, 24, 32, 96, 0, 104, 40, 120, 48, 72},
      {11, 56, 8, 48, 32, 56, 184, 112, 72, 136, 48, 72}, {12, 56, 0, 8, 0, 56, 192, 112, 68, 136, 40, 56},
      {13, 72, -1, 8, 0, 56, 200, 112, 68, 136, 40, 56},  {14, 72, -1, 8, 0, 56, 208, 112, 68, 136, 40, 56},
      {15, 72, -1, 8, 0, 56, 208, 112, 68, 136, 40, 56},
  };
  static constexpr Layout kFreeThreaded[] = {
      {13, 72, -1, 8, 0, 56, 216, 128, 84, 152, 56, 72, 32, 2, 0},
      {14, 72, -1, 8, 0, 56, 232, 128, 84, 152, 56, 72, 32, 8, 224},
      {15, 72, -1, 8, 0, 56, 232, 128, 84, 152, 56, 72, 32, 8, 224},
  };
  const auto layouts = free_threaded ? std::span<const Layout>(kFreeThreaded) : kLayouts;
  const auto found = std::ranges::find(layouts, minor, &Layout::minor);
  return found == layouts.end() ? std::nullopt : std::optional(*found);
}

const CPython* CPython::find() {
  static const CPython kPython = [] {
    CPython python;
    const char* (*version)() = nullptr;
    const void* other_build = nullptr;
    if (!find_symbol(version, "Py_GetVersion") || !find_symbol(python.code_type_, "PyCode_Type") ||
        !find_symbol(python.thread_state_, "PyGILState_GetThisThreadState") ||
        !(find_symbol(python.is_finalizing_, "Py_IsFinalizing") ||
          find_symbol(python.is_finalizing_, "_Py_IsFinalizing")) ||
        find_symbol(other_build, "_Py_NegativeRefcount")) {  // debug
      return python;
    }
    if (!find_symbol(python.running_state_, "PyThreadState_GetUnchecked"))
      find_symbol(python.running_state_, "_PyThreadState_UncheckedGet");
    const std::string_view text = version();
    python.version_ = text.substr(0, text.find(' '));
    const bool free_threaded = find_symbol(other_build, "_Py_MergeZeroLocalRefcount");
    if (text.starts_with("3.")) python.layout_ = layout_of(std::atoi(text.data() + 2), free_threaded);
    return python;
  }();
  return kPython.layout_ ? &kPython : nullptr;
}

CPython::Pointer CPython::innermost_frame() const {
  // Finalization frees the frames of threads that are still running.
  const Pointer state = thread();
  const Pointer frame = state ? field<Pointer>(state, layout_->thread_frame) : nullptr;
  return frame && layout_->c_frame >= 0 ? field<Pointer>(frame, layout_->c_frame) : frame;
}

bool CPython::is_running_code() const {
  Pointer frame = innermost_frame();
  while (frame && !code(frame)) frame = caller(frame);
  return frame != nullptr;
}

int CPython::instruction_in_copy(Pointer frame, Pointer code) const {
  // A new thread may replace the array with a longer one, and the old one is freed without waiting for a
  // thread that is in a C function.
  const uint32_t number = copy_number(frame);
  const auto* place = reinterpret_cast<const Pointer*>(code + layout_->copies);
  for (;;) {
    const Pointer copies = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    const Pointer start = number < field<size_t>(copies, 0)
                              ? field<Pointer>(copies, (size_t{number} + 1) * sizeof start)
                              : nullptr;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (__atomic_load_n(place, __ATOMIC_RELAXED) != copies) continue;
    return start ? static_cast<int>(field<Pointer>(frame, layout_->instruction) - start) : 0;
  }
}

int CPython::instruction(Pointer frame, Pointer code) const {
  if (copy_number(frame) != 0) [[unlikely]]
    return instruction_in_copy(frame, code);
  if (layout_->bytecode) [[likely]]
    return static_cast<int>(field<Pointer>(frame, layout_->instruction) - code - layout_->bytecode);
  return field<int>(frame, layout_->instruction) * (layout_->minor == 9 ? 1 : 2);
}

std::string_view CPython::line_table(Pointer code) const {
  const Pointer table = field<Pointer>(code, layout_->line_table) + layout_->header;
  return {table + kBytesData, field<size_t>(table, 0)};
}

// PyCode_Addr2Line is no use: a free-threaded one may lock the code object, which needs a running thread.
int CPython::line(Pointer code, int instruction) const {
  const std::optional<int> lines = lines_before(layout_->minor, line_table(code), instruction);
  return lines ? field<int>(code, layout_->first_line) + *lines : -1;
}

uint64_t CPython::fingerprint(Pointer code) const {
  const uint32_t number = numbers_code() ? field<uint32_t>(code, layout_->header + kCodeVersion) : 0;
  if (number == 0) [[unlikely]]
    return hash_of_source(code);
  return number;
}

// Outer frames and their code have mostly left the processor's caches. The shorter this loop, the more of
// those misses overlap.
template <bool RunsOnlyCode>
inline uint64_t CPython::hash_of_numbered(Pointer frame, size_t count, uint64_t hash) const {
  constexpr uint64_t kOdd = 0x9e37'79b9'7f4a'7c15;
  const size_t number_offset = layout_->header + kCodeVersion;
  hash *= kOdd;
  for (; frame && count > 0; frame = caller(frame), --count) {
    hash = std::rotl(hash, 29);
    const Pointer object = RunsOnlyCode ? field<Pointer>(frame, layout_->code) : executable(frame);
    if (object && (RunsOnlyCode || is_code(object))) [[likely]] {
      const auto number = field<uint32_t>(object, number_offset);
      if (number == 0) [[unlikely]]
        return 0;
      hash = (hash ^ field<uint64_t>(frame, layout_->instruction)) * kOdd + number;
    } else {
      hash = ~hash * kOdd;
    }
  }
  return (hash * kOdd & ~uint64_t{3}) | (frame ? 3 : 1);
}

uint64_t CPython::hash_of_frames(Pointer innermost, size_t count, uint64_t seed) const {
  return layout_->minor == 12 ? hash_of_numbered<true>(innermost, count, seed)
                              : hash_of_numbered<false>(innermost, count, seed);
}

uint64_t CPython::hash_of_source(Pointer code) const {
  uint64_t hash = reinterpret_cast<uint64_t>(function(code)) + field<uint32_t>(code, layout_->first_line);
  // The last word that ends within the first `size` bytes. What it holds of the object's header is dropped.
  const auto word_before = [](Pointer bytes, size_t size) {
    const auto word = field<uint64_t>(bytes + size - sizeof hash, 0);
    return size >= sizeof word ? word : word >> (64 - 8 * size);
  };
  const auto mix = [&](uint64_t word) { hash = std::rotl(hash ^ word, 23) * 0x9e37'79b9'7f4a'7c15; };
  // A path differs at its end, and a table of lines from its start.
  const std::string_view path = characters(file(code)).bytes;
  const std::string_view table = line_table(code);
  mix(path.size() << 32 | table.size());
#pragma GCC unroll 3
  for (size_t back = 0; back < 24; back += sizeof hash) {
    if (back < path.size()) mix(word_before(path.data(), path.size() - back));
  }
#pragma GCC unroll 6
  for (size_t done = 0; done < 48; done += sizeof hash) {
    if (done < table.size()) mix(word_before(table.data(), std::min(table.size(), done + sizeof hash)));
  }
  return hash;
}

CPython::Characters CPython::characters(Pointer string) const {
  const unsigned state = field<uint16_t>(string, layout_->header + kStringState) >> layout_->width_bit;
  const unsigned width = state & 7;
  const bool compact = (state & 8) != 0;
  const bool ascii = (state & 16) != 0;
  if (!compact) return {{}, 1};  // a subclass of str
  const Pointer data = string + (ascii ? layout_->ascii_header : layout_->compact_header);
  return {{data, field<size_t>(string, layout_->header) * width}, width};
}

std::string CPython::text(Pointer string) const {
  const auto [bytes, width] = characters(string);
  std::string result;
  for (size_t at = 0; at < bytes.size(); at += width) {
    uint32_t code = 0;
    std::memcpy(&code, &bytes[at], width);
    append_utf8(result, code);
  }
  return result;
}

}  // namespace rollcage::recorder
