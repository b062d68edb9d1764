#include "reduce/failure.hpp"

#include <algorithm>
#include <cctype>

#include "formats/bytes.hpp"
#include "formats/ptx_tokens.hpp"
#include "support/text.hpp"

namespace rollcage::reduce {
namespace {

bool has_any(std::string_view line, std::initializer_list<std::string_view> words) {
  std::string lower(line);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return std::ranges::any_of(words, [&](std::string_view word) { return lower.find(word) != lower.npos; });
}

bool is_allocator_message(std::string_view line) {
  constexpr std::string_view kStarts[] = {"malloc(): ",
                                          "free(): ",
                                          "realloc(): ",
                                          "corrupted ",
                                          "double free or ",
                                          "munmap_chunk(): ",
                                          "malloc_consolidate(): ",
                                          "Fatal glibc error: malloc"};
  return std::ranges::any_of(kStarts, [=](std::string_view start) { return line.starts_with(start); });
}

// The message without what a smaller input would change: paths, numbers other than error codes, and the
// tails of long names.
std::string gist(std::string_view message) {
  constexpr size_t kLongestWord = 48;
  std::string result;
  std::string_view before;
  for (const std::string_view piece : support::split(message, ' ')) {
    if (piece.find('/') != piece.npos) continue;
    for (size_t start = 0, end = 0; start < piece.size(); start = end + 1) {
      for (end = start; end < piece.size() && formats::is_ptx_name_character(piece[end]);) ++end;
      const std::string_view word = piece.substr(start, std::min(end - start, kLongestWord));
      if (word.empty()) continue;
      const bool number = std::isdigit(static_cast<unsigned char>(word[0]));
      if (!number || has_any(before, {"error", "code", "status", "signal"})) result.append(word) += ' ';
      before = word;
    }
  }
  return result;
}

}  // namespace

void Failure::read_output(std::string_view output) {
  if (kind != Kind::crashed && kind != Kind::rejected) return;
  bool settled = false;
  for (std::string_view line : support::split(formats::until_nul(output), '\n')) {
    if (is_allocator_message(line)) site = kDamagedHeap;
    // Indented lines quote the input or a stack.
    if (settled || std::isspace(static_cast<unsigned char>(line[0]))) continue;
    settled = has_any(line, {"error", "fatal", "assert", "panic"}) &&
              !has_any(line, {"warning:", "warning :", "warning #"});
    if (settled || !has_any(line, {"warning", "remark", "info ", "note:"})) message = line;
  }
  if (site == kDamagedHeap) message.clear();
}

bool Failure::matches(const Failure& other) const {
  return kind == other.kind && cause == other.cause && (site.empty() || site == other.site) &&
         gist(message) == gist(other.message);
}

std::string Failure::describe() const {
  const std::string where = site.empty() ? "" : (site == kDamagedHeap ? ", on " : " at ") + site;
  const std::string said = message.empty() ? "" : ": " + support::abbreviated(message, 200);
  switch (kind) {
    case Kind::none: return "succeeds";
    case Kind::crashed: return "crashes (" + cause + where + ")" + said;
    case Kind::rejected: return "fails (" + cause + where + ")" + said;
    case Kind::timed_out: return "runs past the time limit";
    case Kind::out_of_memory: return "outgrows the memory limit";
    case Kind::not_run: break;
  }
  return "could not be run: " + cause;
}

}  // namespace rollcage::reduce
