#include "diagnose/dump/device_code.hpp"

#include <elfutils/libdw.h>
#include <gelf.h>

#include <algorithm>
#include <memory>

#include "formats/bytes.hpp"

namespace rollcage::diagnose {
namespace {

std::vector<DeviceCode::Line> with_inlining(Dwarf_Lines* table, Dwarf_Line* row) {
  constexpr size_t kDeepest = 64;
  std::vector<DeviceCode::Line> lines;
  while (row && lines.size() < kDeepest) {
    const char* file = dwarf_linesrc(row, nullptr, nullptr);
    lines.push_back({file ? file : ""});
    dwarf_lineno(row, &lines.back().number);
    row = dwarf_linecontext(table, row);
  }
  return lines;
}

void read_line_tables(Elf* elf, std::map<uint64_t, std::vector<DeviceCode::Line>>& lines) {
  const std::unique_ptr<Dwarf, decltype(&dwarf_end)> dwarf(dwarf_begin_elf(elf, DWARF_C_READ, nullptr),
                                                           dwarf_end);
  Dwarf_CU* unit = nullptr;
  Dwarf_Lines* table = nullptr;
  size_t count = 0;
  for (Dwarf_Off offset = 0; dwarf && dwarf_next_lines(dwarf.get(), offset, &offset, &unit, nullptr, nullptr,
                                                       &table, &count) == 0;) {
    for (size_t index = 0; index < count; ++index) {
      Dwarf_Line* row = dwarf_onesrcline(table, index);
      Dwarf_Addr address = 0;
      bool is_end = false;
      dwarf_lineaddr(row, &address);
      dwarf_lineendsequence(row, &is_end);
      if (is_end) {
        lines.try_emplace(address);
      } else {
        lines[address] = with_inlining(table, row);
      }
    }
  }
}

}  // namespace

DeviceCode::DeviceCode(std::span<const std::string_view> images, std::span<const uint64_t> wanted) {
  elf_version(EV_CURRENT);
  for (const std::string_view image : images) read_image(image, wanted);
}

void DeviceCode::read_image(std::string_view image, std::span<const uint64_t> wanted) {
  std::string copy(image);  // libelf wants it aligned and writable
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_memory(copy.data(), copy.size()), elf_end);
  bool is_wanted = false;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr table{};
    if (!gelf_getshdr(section, &table) || table.sh_type != SHT_SYMTAB) continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int index = 0; gelf_getsym(symbols, index, &symbol); ++index) {
      // A function that has not been loaded has no address.
      GElf_Shdr text{};
      const char* name = elf_strptr(elf.get(), table.sh_link, symbol.st_name);
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !name ||
          !gelf_getshdr(elf_getscn(elf.get(), symbol.st_shndx), &text) || text.sh_addr == 0) {
        continue;
      }
      const std::string_view section_code = formats::slice(image, text.sh_offset, text.sh_size);
      functions_[symbol.st_value] = {name, formats::slice(section_code, symbol.st_value - text.sh_addr)};
      is_wanted |= std::ranges::any_of(
          wanted, [&](uint64_t address) { return address - text.sh_addr < text.sh_size; });
    }
  }
  if (is_wanted) read_line_tables(elf.get(), lines_);
}

DeviceCode::Functions::const_iterator DeviceCode::find(uint64_t address) const {
  auto found = functions_.upper_bound(address);
  if (found == functions_.begin()) return functions_.end();
  --found;
  return address - found->first < found->second.code.size() ? found : functions_.end();
}

std::string DeviceCode::function(uint64_t address) const {
  const auto found = find(address);
  return found == functions_.end() ? "" : found->second.name;
}

uint64_t DeviceCode::offset_in_function(uint64_t address) const {
  const auto found = find(address);
  return found == functions_.end() ? address : address - found->first;
}

std::vector<DeviceCode::Line> DeviceCode::lines(uint64_t address) const {
  const auto next = lines_.upper_bound(address);
  return next == lines_.begin() ? std::vector<Line>() : std::prev(next)->second;
}

uint64_t DeviceCode::barrier_at(uint64_t address) const {
  // The low nine bits of an instruction, as seen on sm_90.
  constexpr uint16_t kOpcodeMask = 0x1ff;
  constexpr uint16_t kBarrier = 0x11d;
  constexpr uint16_t kBranch = 0x147;
  constexpr uint16_t kExit = 0x14d;
  // A warp goes on to a few instructions that cannot be affected by the barrier, and blocks at the first that
  // can.
  constexpr uint64_t kRunOn = 4 * kInstructionSize;
  const auto found = find(address);
  if (found == functions_.end()) return 0;
  const uint64_t offset = address - found->first;
  for (uint64_t back = 0; back <= std::min(kRunOn, offset); back += kInstructionSize) {
    const uint16_t opcode =
        formats::read_at<uint16_t>(found->second.code, offset - back).value_or(0) & kOpcodeMask;
    if (opcode == kBarrier) return address - back;
    if (back > 0 && (opcode == kBranch || opcode == kExit)) break;
  }
  return 0;
}

}  // namespace rollcage::diagnose
