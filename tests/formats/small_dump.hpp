#pragma once

#include <elf.h>

#include <string>
#include <string_view>
#include <vector>

namespace rollcage::formats {

constexpr uint32_t kDumpedKernel = 0x1000;

// A GPU core dump of one block with one warp, whose second lane has faulted. With a cubin, it has a grid
// too, whose kernel is at kDumpedKernel.
inline std::string small_dump(std::string_view cubin = {}, uint32_t exception = 14) {
  std::string bytes(sizeof(Elf64_Ehdr), '\0');
  std::vector<Elf64_Shdr> sections(1);
  const auto add = [&](uint32_t type, uint32_t parent, uint64_t rows, const std::vector<uint32_t>& words) {
    sections.push_back({.sh_type = SHT_LOUSER + type,
                        .sh_offset = bytes.size(),
                        .sh_size = words.size() * 4,
                        .sh_link = parent,
                        .sh_entsize = words.size() * 4 / rows});
    bytes.append(reinterpret_cast<const char*>(words.data()), words.size() * 4);
  };
  add(13, 0, 1, {7, 0, 2, 0, 0});
  add(14, 1, 1, {0x1080, 0, 0, 3, 3, 0, 1});
  add(15, 2, 2, {0x10a0, 0, 0, 0, 0, 4, 0, 0, 0, /* second lane */ 0x10a0, 0, 0, 0, 1, 5, 0, 0, exception});
  if (!cubin.empty()) {
    add(12, 0, 1, {7, 0, 0, 0, 0, 0, kDumpedKernel, 0});
    std::vector<uint32_t> words(cubin.size() / 4);
    cubin.copy(reinterpret_cast<char*>(words.data()), words.size() * 4);
    add(7, 0, 1, words);
  }
  const Elf64_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F'},
                          .e_type = ET_CORE,
                          .e_machine = EM_CUDA,
                          .e_shoff = bytes.size(),
                          .e_shnum = static_cast<uint16_t>(sections.size())};
  bytes.append(reinterpret_cast<const char*>(sections.data()), sections.size() * sizeof(Elf64_Shdr));
  return bytes.replace(0, sizeof header, reinterpret_cast<const char*>(&header), sizeof header);
}

}  // namespace rollcage::formats
