#include "support/exports_of_file.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "support/file.hpp"

namespace rollcage::support {
namespace {

template <class Record>
std::vector<Record> records_at(const Descriptor& file, uint64_t offset, uint64_t count) {
  constexpr uint64_t kMostBytes = 64 << 20;
  std::vector<Record> records(std::min(count, kMostBytes / sizeof(Record)));
  const ssize_t size =
      pread(file.get(), records.data(), records.size() * sizeof(Record), static_cast<off_t>(offset));
  records.resize(std::max<ssize_t>(size, 0) / sizeof(Record));
  return records;
}

}  // namespace

std::map<std::string_view, uint64_t> exports_of_file(const std::string& path,
                                                     const std::vector<std::string_view>& names) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto header = records_at<Elf64_Ehdr>(file, 0, 1);
  if (header.empty() || header[0].e_ident[EI_CLASS] != ELFCLASS64) return {};
  const auto segments = records_at<Elf64_Phdr>(file, header[0].e_phoff, header[0].e_phnum);
  const auto sections = records_at<Elf64_Shdr>(file, header[0].e_shoff, header[0].e_shnum);
  const auto first = std::ranges::find(segments, Elf64_Word{PT_LOAD}, &Elf64_Phdr::p_type);
  const auto table = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  if (first == segments.end() || table == sections.end() || table->sh_link >= sections.size()) return {};
  std::vector<char> strings =
      records_at<char>(file, sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);
  strings.push_back('\0');

  std::map<std::string_view, uint64_t> found;
  for (const Elf64_Sym& symbol :
       records_at<Elf64_Sym>(file, table->sh_offset, table->sh_size / sizeof(Elf64_Sym))) {
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= strings.size()) continue;
    const auto name = std::ranges::find(names, std::string_view(&strings[symbol.st_name]));
    if (name != names.end()) found[*name] = symbol.st_value - (first->p_vaddr - first->p_offset);
  }
  return found;
}

}  // namespace rollcage::support
