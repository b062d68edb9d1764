#include "recorder/cpython.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "support/symbol.hpp"

namespace rollcage::recorder {
namespace {

// The same in every version.
constexpr size_t kObjectType = 8;
constexpr size_t kObjectLength = 16;
constexpr size_t kBytesData = 32;
constexpr size_t kStringState = 32;
constexpr size_t kCodeVersion = 92;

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

const CPython::Layout* CPython::layout_of(int minor) {
  // From offsetof() on each version's headers.
  static constexpr Layout kLayouts[] = {
      {9, 24, -1, 24, 32, 104, 0, 104, 40, 120, 48, 72},  {10, 24, -1, 24, 32, 96, 0, 104, 40, 120, 48, 72},
      {11, 56, 8, 48, 32, 56, 184, 112, 72, 136, 48, 72}, {12, 56, 0, 8, 0, 56, 192, 112, 68, 136, 40, 56},
      {13, 72, -1, 8, 0, 56, 200, 112, 68, 136, 40, 56},  {14, 72, -1, 8, 0, 56, 208, 112, 68, 136, 40, 56},
  };
  const auto* found = std::ranges::find(kLayouts, minor, &Layout::minor);
  return found == std::end(kLayouts) ? nullptr : found;
}

const CPython* CPython::find() {
  static const CPython kPython = [] {
    CPython python;
    const char* (*version)() = nullptr;
    const void* other_build = nullptr;
    if (!find_symbol(version, "Py_GetVersion") || !find_symbol(python.code_type_, "PyCode_Type") ||
        !find_symbol(python.thread_state_, "PyGILState_GetThisThreadState") ||
        !find_symbol(python.address_to_line_, "PyCode_Addr2Line") ||
        !(find_symbol(python.is_finalizing_, "Py_IsFinalizing") ||
          find_symbol(python.is_finalizing_, "_Py_IsFinalizing")) ||
        find_symbol(other_build, "_Py_MergeZeroLocalRefcount") ||  // free-threaded
        find_symbol(other_build, "_Py_NegativeRefcount")) {        // debug
      return python;
    }
    if (!find_symbol(python.running_state_, "PyThreadState_GetUnchecked"))
      find_symbol(python.running_state_, "_PyThreadState_UncheckedGet");
    const std::string_view text = version();
    python.version_ = text.substr(0, text.find(' '));
    if (text.starts_with("3.")) python.layout_ = layout_of(std::atoi(text.data() + 2));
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

CPython::Pointer CPython::code(Pointer frame) const {
  const Pointer object = executable(frame);
  return object && field<Pointer>(object, kObjectType) == code_type_ ? object : nullptr;
}

int CPython::instruction(Pointer frame, Pointer code) const {
  if (layout_->bytecode)
    return static_cast<int>(field<Pointer>(frame, layout_->instruction) - code - layout_->bytecode);
  return field<int>(frame, layout_->instruction) * (layout_->minor == 9 ? 1 : 2);
}

uint64_t CPython::fingerprint(Pointer code) const {
  // From 3.12 on, code objects are numbered until the numbers run out.
  if (const uint32_t number = layout_->minor >= 12 ? field<uint32_t>(code, kCodeVersion) : 0) return number;
  uint64_t hash = reinterpret_cast<uint64_t>(function(code)) + field<uint32_t>(code, layout_->first_line);
  // The last word that ends within the first `size` bytes. What it holds of the object's header is dropped.
  const auto word_before = [](Pointer bytes, size_t size) {
    const auto word = field<uint64_t>(bytes + size - sizeof hash, 0);
    return size >= sizeof word ? word : word >> (64 - 8 * size);
  };
  const auto mix = [&](uint64_t word) { hash = std::rotl(hash ^ word, 23) * 0x9e37'79b9'7f4a'7c15; };
  // A path differs at its end, and a table of lines from its start.
  const std::string_view path = characters(file(code)).bytes;
  const auto table = field<Pointer>(code, layout_->line_table);
  const auto table_size = field<size_t>(table, kObjectLength);
  mix(path.size() << 32 | table_size);
#pragma GCC unroll 3
  for (size_t back = 0; back < 24; back += sizeof hash) {
    if (back < path.size()) mix(word_before(path.data(), path.size() - back));
  }
#pragma GCC unroll 6
  for (size_t done = 0; done < 48; done += sizeof hash) {
    if (done < table_size) mix(word_before(table + kBytesData, std::min(table_size, done + sizeof hash)));
  }
  return hash;
}

CPython::Characters CPython::characters(Pointer string) const {
  const auto state = field<uint8_t>(string, kStringState);
  const unsigned width = state >> 2 & 7;
  const bool compact = (state & 0x20) != 0;
  const bool ascii = (state & 0x40) != 0;
  if (!compact) return {{}, 1};  // a subclass of str
  const Pointer data = string + (ascii ? layout_->ascii_header : layout_->compact_header);
  return {{data, field<size_t>(string, kObjectLength) * width}, width};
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
