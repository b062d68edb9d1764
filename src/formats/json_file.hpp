#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "findings/json.hpp"
#include "support/result.hpp"

namespace rollcage::formats {

// A plain file of JSON that a stranger may have written. An error names the file and what is wrong with it.
// The fields named in `whole_numbers` may hold no other kind of number, since Json converts one that is out
// of range without a check.
support::Result<findings::Json> read_json_file(const std::string& path,
                                               std::initializer_list<std::string_view> whole_numbers);

}  // namespace rollcage::formats
