#include "reduce/thresholds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "formats/bytes.hpp"
#include "formats/ptx_tokens.hpp"
#include "support/text.hpp"

namespace rollcage::reduce {
namespace {

constexpr size_t kLongText = 24;
constexpr size_t kShortText = 3;
constexpr size_t kVeryLongText = 200;
constexpr uint64_t kLargeNumber = 256;
constexpr size_t kMostValues = 200;

// A word, or what is between quotes.
struct Value {
  std::string text;
  std::string noun;
  bool quoted = false;
  bool number = false;
};

// Calls `visit(token, quoted, line so far)` for each string, and for each word whether in a string or not.
template <class Visit>
void for_each_value(const Part& part, Visit visit) {
  const std::string_view text = part.text;
  if (!part.present || part.language == Language::binary) return;
  if (part.language == Language::file_name) visit(text, true, "");
  size_t line = 0;
  size_t closing = text.npos;
  for (size_t at = 0; at < text.size(); ++at) {
    size_t end = at;
    while (end < text.size() && formats::is_ptx_name_character(text[end])) ++end;
    if (end > at) {
      visit(text.substr(at, end - at), false, text.substr(line, at - line));
      at = end - 1;
    } else if (text[at] == '\n') {
      line = at + 1;
    } else if (text[at] == '"' && at != closing) {
      closing = text.find_first_of("\"\n", at + 1);
      if (closing != text.npos && text[closing] == '"')
        visit(text.substr(at + 1, closing - at - 1), true, text.substr(line, at - line));
    }
  }
}

std::string noun_for(std::string_view before, bool quoted) {
  before.remove_prefix(before.size() - std::min(before.size(), kVeryLongText));
  const auto follows = [=](std::string_view word) { return before.find(word) != before.npos; };
  if (!quoted || before.ends_with('@') || before.ends_with('%')) return "a name";
  if (before.empty()) return "a file name";
  if (follows(".file")) return "a .file path";
  return follows("#line") ? "a #line path" : "a string";
}

std::vector<Value> values_in(const Specimen& specimen) {
  std::vector<Value> values;
  std::set<std::string_view> seen;
  for (const Part& part : specimen) {
    const char* string_end = part.text.data();
    for_each_value(part, [&](std::string_view token, bool quoted, std::string_view before) {
      if (token.data() < string_end || before.starts_with("target ")) return;
      if (quoted) string_end = token.data() + token.size();
      const bool digits = !quoted && token.find_first_not_of("0123456789") == token.npos;
      const bool large = digits && token[0] != '0' && formats::leading_number(token) >= kLargeNumber;
      if ((!large && token.size() < kLongText) || !seen.insert(token).second) return;
      // A name may be quoted in one place and bare in another.
      const bool word = std::ranges::all_of(token, formats::is_ptx_name_character);
      values.push_back({std::string(token), noun_for(before, quoted), quoted && !word, large});
    });
  }
  std::ranges::stable_sort(values, std::greater(), [](const Value& value) { return value.text.size(); });
  values.resize(std::min(values.size(), kMostValues));
  return values;
}

Specimen with_value(Specimen specimen, const Value& value, const std::string& replacement) {
  for (Part& part : specimen) {
    Change edits;
    for_each_value(part, [&](std::string_view token, bool quoted, std::string_view) {
      if (quoted == value.quoted && token == value.text) edits.push_back({token, replacement});
    });
    part.text = formats::apply_edits(part.text, std::move(edits));
  }
  return specimen;
}

std::string unused_name(const Specimen& specimen) {
  for (int number = 1;; ++number) {
    std::string name = fmt::format("n{}", number);
    if (std::ranges::none_of(
            specimen, [&](const Part& part) { return part.present && part.text.find(name) != name.npos; }))
      return name;
  }
}

// The failure shows at size `high` and not at `low`. Returns the largest size at which it was seen not to.
uint64_t bisect(Search& search, const Value& value, uint64_t low, uint64_t high,
                const std::function<std::string(uint64_t)>& of_size) {
  const Specimen start = search.best();
  const uint64_t original = high;
  // Time and memory have no sharp edge.
  const Failure::Kind kind = search.criterion().failure.kind;
  const bool rough = kind == Failure::Kind::timed_out || kind == Failure::Kind::out_of_memory;
  while (high - low > (rough ? high / 4 + 1 : 1) && !search.stopped()) {
    const uint64_t middle = low + (high - low) / 2;
    (search.still_fails(with_value(start, value, of_size(middle))) ? high : low) = middle;
  }
  const auto beyond = [&](uint64_t share) { return formats::saturating_add(high, high / share); };
  uint64_t chosen = std::min(original, beyond(4));
  // How far an overrun goes decides how it ends, so the size is taken that best repeats the original's crash.
  constexpr int kSteady = 12;
  int best = rough ? kSteady : 0;
  for (const uint64_t size :
       {chosen, beyond(16), beyond(32), beyond(8), beyond(128), original, beyond(2), beyond(1)}) {
    if (best == kSteady) break;
    const int streak = search.steadiness(with_value(start, value, of_size(size)), kSteady);
    if (streak > best) chosen = size;
    best = std::max(best, streak);
  }
  if (of_size(chosen) != value.text) search.adopt(with_value(start, value, of_size(chosen)));
  return low;
}

std::string lower_number(Search& search, const Value& value) {
  if (search.adopt(with_value(search.best(), value, "1"))) return {};
  const uint64_t size = formats::leading_number(value.text).value_or(0);
  // One that must be just what it is, such as an alignment or a mask, has no threshold.
  if (!search.still_fails(with_value(search.best(), value, std::to_string(size - 1))))
    return "the number " + support::with_commas(size);
  const uint64_t edge =
      bisect(search, value, 1, size, [](uint64_t number) { return std::to_string(number); });
  return "a number over " + support::with_commas(edge);
}

std::string shorten_text(Search& search, const Value& value) {
  const std::string name = unused_name(search.best());
  if (search.adopt(with_value(search.best(), value, name))) return {};
  const auto filler = [&](uint64_t size) {
    return name + std::string(size - std::min(size, name.size()), 'x');
  };
  const auto start = [&](uint64_t size) { return value.text.substr(0, size); };
  const size_t size = value.text.size();
  uint64_t edge = 0;
  if (search.still_fails(with_value(search.best(), value, filler(size)))) {
    edge = bisect(search, value, kShortText, size, filler);
  } else if (size > kVeryLongText) {
    edge = bisect(search, value, kShortText, size, start);
    if (edge < kVeryLongText) return {};  // then it is the spelling that matters
  }
  return edge == 0 ? "" : fmt::format("{} over {} characters", value.noun, support::with_commas(edge));
}

}  // namespace

std::optional<Specimen> without_huge_values(const Specimen& specimen) {
  constexpr size_t kHuge = 1000;
  Specimen cured = specimen;
  for (Part& part : cured) {
    Change edits;
    for_each_value(part, [&](std::string_view token, bool, std::string_view) {
      if (token.size() > kHuge) edits.push_back({token, "n" + support::digest(token).hex()});
    });
    part.text = formats::apply_edits(part.text, std::move(edits));
  }
  if (fingerprint(cured) == fingerprint(specimen)) return std::nullopt;
  return cured;
}

std::vector<std::string> find_thresholds(Search& search) {
  std::vector<std::string> phrases;
  for (const Value& value : values_in(search.best())) {
    search.activity = value.number ? "numbers" : "names and strings";
    std::string phrase = value.number ? lower_number(search, value) : shorten_text(search, value);
    if (search.stopped()) break;
    if (!phrase.empty()) phrases.push_back(std::move(phrase));
  }
  return phrases;
}

}  // namespace rollcage::reduce
