#pragma once

#include <string_view>

namespace rollcage::recorder {

// How many lines after its code object's first an instruction is, by that object's table in
// CPython 3.`minor`. `instruction` is an offset in bytes. The table may be anything.
int lines_before(int minor, std::string_view table, int instruction);

}  // namespace rollcage::recorder
