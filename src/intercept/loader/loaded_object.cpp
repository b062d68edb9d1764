#include "intercept/loader/loaded_object.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "intercept/loader/freestanding.hpp"

namespace rollcage::intercept {

LoadedObject::LoadedObject(const link_map& map) : map_(map) {
  for (const Elf64_Dyn* entry = map.l_ld; entry && entry->d_tag != DT_NULL; ++entry) {
    // The loader adds the load address to these entries only where the dynamic section is writable.
    const Elf64_Addr value = entry->d_un.d_ptr;
    void* pointer = reinterpret_cast<void*>(value < map.l_addr ? value + map.l_addr : value);
    switch (entry->d_tag) {
      case DT_SYMTAB: symbols_ = static_cast<Elf64_Sym*>(pointer); break;
      case DT_STRTAB: strings_ = static_cast<const char*>(pointer); break;
      case DT_HASH: hash_ = static_cast<const Elf64_Word*>(pointer); break;
      case DT_GNU_HASH: gnu_hash_ = static_cast<const Elf64_Word*>(pointer); break;
      case DT_VERSYM: versions_ = static_cast<const Elf64_Half*>(pointer); break;
      case DT_SONAME: soname_ = value; break;
      case DT_FLAGS: needs_static_tls_ = (value & DF_STATIC_TLS) != 0; break;
      default: break;
    }
  }
}

Elf64_Sym* LoadedObject::end() const {
  if (hash_) return symbols_ + hash_[1];
  if (!gnu_hash_) return symbols_;
  // The GNU table has no count: the last symbol ends the chain that starts highest.
  const Elf64_Word bucket_count = gnu_hash_[0];
  const Elf64_Word first_hashed = gnu_hash_[1];
  const Elf64_Word* buckets = gnu_hash_ + 4 + 2 * gnu_hash_[2];
  Elf64_Word last = 0;
  for (Elf64_Word index = 0; index < bucket_count; ++index)
    last = buckets[index] > last ? buckets[index] : last;
  if (last < first_hashed) return symbols_ + first_hashed;
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;
  return symbols_ + last + 1;
}

bool LoadedObject::exported(const Elf64_Sym& symbol) {
  return symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
}

void* LoadedObject::address(const Elf64_Sym& symbol) const {
  return reinterpret_cast<void*>(map_.l_addr + symbol.st_value);
}

Elf64_Sym* LoadedObject::find_symbol(const char* wanted, bool any_version) const {
  constexpr Elf64_Half kOlderVersion = 0x8000;
  const auto is_wanted = [&](size_t index) {
    return exported(symbols_[index]) && equal(name(symbols_[index]), wanted) &&
           (any_version || !versions_ || (versions_[index] & kOlderVersion) == 0);
  };
  if (!gnu_hash_) {
    for (Elf64_Sym& symbol : *this) {
      if (is_wanted(&symbol - symbols_)) return &symbol;
    }
    return nullptr;
  }
  Elf64_Word hash = 5381;
  for (const char* letter = wanted; *letter; ++letter) hash = hash * 33 + *letter;
  const Elf64_Word bucket_count = gnu_hash_[0];
  const Elf64_Word* buckets = gnu_hash_ + 4 + 2 * gnu_hash_[2];
  for (Elf64_Word index = bucket_count ? buckets[hash % bucket_count] : 0; index != 0; ++index) {
    const Elf64_Word link = buckets[bucket_count + index - gnu_hash_[1]];
    if ((link | 1) == (hash | 1) && is_wanted(index)) return symbols_ + index;
    if ((link & 1) != 0) break;
  }
  return nullptr;
}

Elf64_Phdr LoadedObject::segment(Elf64_Word type, const void* inside) const {
  const long file = system_call(SYS_open, map_.l_name, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  Elf64_Ehdr header{};
  Elf64_Phdr found{};
  system_call(SYS_pread64, file, &header, sizeof header, 0);
  constexpr size_t kAtOnce = 16;
  Elf64_Phdr some[kAtOnce];
  for (size_t index = 0; index < header.e_phnum && found.p_type == PT_NULL; ++index) {
    const Elf64_Phdr& next = some[index % kAtOnce];
    if (index % kAtOnce == 0 &&
        system_call(SYS_pread64, file, some, sizeof some, header.e_phoff + index * sizeof next) <= 0)
      break;
    const Elf64_Addr offset = reinterpret_cast<Elf64_Addr>(inside) - map_.l_addr - next.p_vaddr;
    if (next.p_type == type && (!inside || offset < next.p_memsz)) found = next;
  }
  system_call(SYS_close, file);
  return found;
}

WritableSymbols::WritableSymbols(const LoadedObject& object)
    : object_(object), flags_(object.segment(PT_LOAD, object.begin()).p_flags) {
  if (flags_ != 0 && !protect(PROT_READ | PROT_WRITE)) flags_ = 0;
}

WritableSymbols::~WritableSymbols() {
  if (flags_ != 0) protect(PROT_READ | (flags_ & PF_W ? PROT_WRITE : 0) | (flags_ & PF_X ? PROT_EXEC : 0));
}

bool WritableSymbols::protect(int protection) const {
  constexpr uintptr_t kPage = 4096;
  const auto start = reinterpret_cast<uintptr_t>(object_.begin()) & ~(kPage - 1);
  return system_call(SYS_mprotect, start, reinterpret_cast<uintptr_t>(object_.end()) - start, protection) ==
         0;
}

}  // namespace rollcage::intercept
