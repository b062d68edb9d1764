#pragma once

#include <elf.h>
#include <zstd.h>

#include <string>
#include <string_view>
#include <vector>

// Images that no compiler would write.
namespace rollcage::formats {

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

struct MadeSection {
  Elf64_Shdr header;
  std::string contents;
};

// The first of `sections` has the index 1.
inline std::string made_elf(uint16_t type, const std::vector<MadeSection>& sections) {
  std::string contents;
  std::string table = bytes_of(Elf64_Shdr{.sh_size = sections.size() + 1});
  for (const MadeSection& section : sections) {
    Elf64_Shdr header = section.header;
    header.sh_offset = sizeof(Elf64_Ehdr) + contents.size();
    header.sh_size = section.contents.size();
    contents += section.contents;
    table += bytes_of(header);
  }
  return bytes_of(Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64},
                             .e_type = type,
                             .e_machine = EM_CUDA,
                             .e_shoff = sizeof(Elf64_Ehdr) + contents.size(),
                             .e_shentsize = sizeof(Elf64_Shdr)}) +
         contents + table;
}

// Kernels with a frame of 1 MiB each, whose names start `step` bytes apart in `names`.
inline std::string made_cubin(uint32_t kernels, const std::string& names, uint32_t step) {
  std::string symbols;
  std::string frames;
  for (uint32_t index = 0; index < kernels; ++index) {
    symbols += bytes_of(Elf64_Sym{.st_name = index * step, .st_info = STT_FUNC, .st_other = 0x10});
    frames += std::string("\x04\x11\x08\x00", 4) + bytes_of(index) + bytes_of(uint32_t{1} << 20);
  }
  return made_elf(ET_EXEC, {{{.sh_type = SHT_STRTAB}, names + '\0'},
                            {{.sh_type = SHT_SYMTAB, .sh_link = 1}, symbols},
                            {{.sh_type = SHT_LOPROC}, frames}});
}

// A fatbin's entry of PTX for sm_80, compressed with zstd.
inline std::string made_entry(std::string_view ptx) {
  std::string packed(ZSTD_compressBound(ptx.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), ptx.data(), ptx.size(), 1));
  const uint64_t header[] = {
      1 | uint64_t{64} << 32, packed.size(), packed.size(), uint64_t{80} << 32, 0, 0x8000, 0, ptx.size()};
  return bytes_of(header) + packed;
}

inline std::string made_fatbin(const std::string& entries) {
  const uint64_t header[] = {0x0010'0001'ba55'ed50, entries.size()};
  return bytes_of(header) + entries;
}

}  // namespace rollcage::formats
