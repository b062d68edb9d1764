#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/edits.hpp"

// A pass lists the ways in which a text could be made smaller. It never runs anything and need not be right:
// the search tries each change, and keeps only those after which the failure is the same.
namespace rollcage::reduce {

enum class Language { ptx, ir, source, binary, option, file_name };

// By contents alone. Text that is neither PTX nor NVVM IR is taken for something like C++.
Language language_of(std::string_view bytes);

// Edits that stand or fall together.
using Change = std::vector<formats::Edit>;
using Changes = std::vector<Change>;

struct Pass {
  std::string_view name;
  Changes (*list)(std::string_view text);
  // Makes the edited text well formed again. May be null.
  std::string (*mend)(std::string text) = nullptr;
};

// Coarse to fine.
std::span<const Pass> passes_for(Language language);

std::span<const Pass> ptx_passes();
std::span<const Pass> ir_passes();
std::span<const Pass> source_passes();

// The edit that removes `place`, and its lines if nothing else is on them.
formats::Edit removal(std::string_view text, std::string_view place);

// The edit that removes one item of a list with the comma after it. If the last item goes, the comma before
// it is left for without_dangling_commas.
formats::Edit list_removal(std::span<const std::string_view> items, size_t index);
std::string without_dangling_commas(std::string text);

// Passes for any text.
Changes byte_order_mark_and_line_ends(std::string_view text);
Changes blank_lines(std::string_view text);
// For a text that is still long, whose structure may have been misread.
Changes lines_of_long_text(std::string_view text);
Changes each_line(std::string_view text);

// What is left to blame: the opcodes of PTX, or of IR with the functions that it calls.
std::vector<std::string> ptx_operations(std::string_view text);
std::vector<std::string> ir_operations(std::string_view text);

}  // namespace rollcage::reduce
