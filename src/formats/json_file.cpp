#include "formats/json_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <vector>

#include "formats/bytes.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace rollcage::formats {
namespace {

using findings::Json;

constexpr uint64_t kLargestJson = 16 << 20;
// Copying a value recurses.
constexpr size_t kDeepestJson = 32;
// An object keeps its order by searching its fields one by one.
constexpr size_t kMostFields = 256;

// Reads the text without keeping it, and stops at the first thing that it would be unsafe to keep.
class JsonScreen : public nlohmann::json_sax<Json> {
 public:
  JsonScreen(size_t size, std::initializer_list<std::string_view> whole_numbers)
      : size_(size), whole_numbers_(whole_numbers) {}

  std::string fault;

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(int64_t) override { return true; }
  bool number_unsigned(uint64_t) override { return true; }
  bool string(std::string&) override { return true; }
  bool binary(Json::binary_t&) override { return true; }
  bool start_object(size_t) override { return enter(); }
  bool start_array(size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    const auto known = std::ranges::find(whole_numbers_, name);
    levels_.back().whole = known == whole_numbers_.end() ? "" : *known;
    return ++levels_.back().fields <= kMostFields ||
           refuse(fmt::format("has an object with more than the limit of {} fields", kMostFields));
  }

  bool number_float(double, const std::string&) override {
    const std::string_view field = levels_.back().whole;
    return field.empty() || refuse(fmt::format("is damaged: its \"{}\" is not a whole number", field));
  }

  bool parse_error(size_t byte, const std::string&, const Json::exception&) override {
    return refuse(byte >= size_ ? fmt::format("is truncated: it ends after {} bytes", size_)
                                : fmt::format("is damaged: it stops being JSON at byte {}", byte));
  }

 private:
  struct Level {
    std::string_view whole;  // the field that we are in, if it is one of whole numbers
    size_t fields = 0;
  };

  bool refuse(std::string why) {
    fault = std::move(why);
    return false;
  }
  bool enter() {
    levels_.push_back({levels_.back().whole});
    return levels_.size() <= kDeepestJson + 1 ||
           refuse(fmt::format("nests deeper than the limit of {}", kDeepestJson));
  }
  bool leave() {
    levels_.pop_back();
    return true;
  }

  size_t size_;
  std::initializer_list<std::string_view> whole_numbers_;
  std::vector<Level> levels_{1};
};

}  // namespace

support::Result<Json> read_json_file(const std::string& path,
                                     std::initializer_list<std::string_view> whole_numbers) {
  namespace fs = std::filesystem;
  using support::Error;
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (status.type() == fs::file_type::not_found) return Error{path + " is missing; copy the whole folder"};
  if (fs::exists(status) && !fs::is_regular_file(status)) return Error{path + " is not a plain file"};
  if (const uint64_t size = fs::file_size(path, error); !error && size > kLargestJson)
    return Error{path + " is larger than the limit of " + support::describe_size(kLargestJson)};
  const auto text = support::read_file(path);
  if (!text) return text.error();
  if (is_utf16(*text)) return Error{path + " is UTF-16 text; save it as UTF-8"};
  if (JsonScreen screen(text->size(), whole_numbers); !Json::sax_parse(*text, &screen))
    return Error{path + " " + screen.fault};
  return Json::parse(*text);
}

}  // namespace rollcage::formats
