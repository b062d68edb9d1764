#pragma once

#include <link.h>

#include <cstddef>

namespace rollcage::intercept {

// A shared object as the loader has mapped it, before or after relocation.
class LoadedObject {
 public:
  explicit LoadedObject(const link_map& map);

  const char* soname() const { return soname_ ? strings_ + soname_ : ""; }
  bool needs_static_tls() const { return needs_static_tls_; }

  // The dynamic symbols. Only the defined functions are `exported`.
  Elf64_Sym* begin() const { return symbols_; }
  Elf64_Sym* end() const;
  static bool exported(const Elf64_Sym& symbol);
  const char* name(const Elf64_Sym& symbol) const { return strings_ + symbol.st_name; }
  void* address(const Elf64_Sym& symbol) const;
  // An exported function in its default version, or with `any_version` in the first that is found; or null.
  Elf64_Sym* find_symbol(const char* wanted, bool any_version = false) const;

  // The program header of this type, which must also hold `inside` if that is given. Read from the file,
  // since the loader shows an auditor no program headers. Its type is PT_NULL if there is none.
  Elf64_Phdr segment(Elf64_Word type, const void* inside = nullptr) const;

 private:
  const link_map& map_;
  Elf64_Sym* symbols_ = nullptr;
  const char* strings_ = nullptr;
  const Elf64_Word* hash_ = nullptr;
  const Elf64_Word* gnu_hash_ = nullptr;
  const Elf64_Half* versions_ = nullptr;
  size_t soname_ = 0;
  bool needs_static_tls_ = false;
};

// Lets an object's dynamic symbols be changed for as long as it lives, if it is true.
class WritableSymbols {
 public:
  explicit WritableSymbols(const LoadedObject& object);
  WritableSymbols(const WritableSymbols&) = delete;
  ~WritableSymbols();

  explicit operator bool() const { return flags_ != 0; }

 private:
  bool protect(int protection) const;

  const LoadedObject& object_;
  Elf64_Word flags_;
};

}  // namespace rollcage::intercept
