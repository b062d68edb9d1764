#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rollcage::support {

// Safe to show on a terminal: control characters and bytes that are not UTF-8 become "\x1b" and the like.
std::string printable(std::string_view text);

// At most about `limit` bytes: the start and end of `text`, and the length of the whole.
std::string abbreviated(std::string_view text, size_t limit = 160);

// The pieces between separators, leaving out empty ones.
std::vector<std::string_view> split(std::string_view text, char separator);
// Whether the word is one of those that the list separates by spaces.
bool is_among(std::string_view word, std::string_view list);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// The words that do not start with a digit: addresses, sizes and times differ from run to run, names do not.
std::string without_numbers(std::string_view text);

// "1,234,567".
std::string with_commas(uint64_t number);
// "512 bytes", "1.5 MiB".
std::string describe_size(uint64_t bytes);
// "1,000 bytes", with "(1.5 MiB)" where that helps.
std::string exact_size(uint64_t bytes);
// "35 us", "0.42 s".
std::string describe_duration(double seconds);

// A C++ symbol as it is written in source; any other name unchanged.
std::string demangled(const std::string& symbol);

// A function's symbol as findings show it: demangled, short, printable, and without what buries the name.
std::string shown_name(std::string_view symbol);

}  // namespace rollcage::support
