#include "intercept/compilers/identity.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>

#include <atomic>
#include <filesystem>
#include <map>

#include "compile/engine.hpp"
#include "formats/bytes.hpp"
#include "support/file.hpp"
#include "support/guest.hpp"
#include "support/mappings.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::intercept {
namespace {

using FileStamp = std::tuple<ino_t, off_t, time_t>;

struct KnownCompiler {
  uint32_t generation = 0;
  support::Result<compile::Compiler> compiler;
  FileStamp stamp;
};

struct KnownCompilers {
  support::ForkSafeMutex mutex;
  std::map<const LoadedLibrary*, KnownCompiler> by_library;
};

FileStamp stamp_of(const std::string& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return {status.st_ino, status.st_size, status.st_mtime};
}

// The loader's own path is best, since the library finds its companions from it. But that may be relative to
// a folder that the program has left, so the memory map has the last word.
std::string path_of(const std::string& loader_path, uintptr_t address) {
  for (const auto& mapping : support::read_mappings().value_or(std::vector<support::NamedMapping>())) {
    std::error_code ignored;
    if (mapping.holds(address) && mapping.inode != 0 &&
        std::filesystem::canonical(loader_path, ignored) != mapping.path)
      return mapping.path;
  }
  return support::absolute_path(loader_path);
}

// NVRTC loads these at its first compile, and goes on working when their folder is out of reach, as after
// setuid or chroot. That compile is now a worker's or the cache's, so they are loaded for it.
void load_nvrtc_builtins(const compile::Compiler& nvrtc) {
  const bool alternative = support::file_name(nvrtc.path).starts_with("libnvrtc.alt.");
  const std::string name =
      std::string("libnvrtc-builtins") + (alternative ? ".alt.so." : ".so.") + nvrtc.release.text();
  if (dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD)) return;
  for (const std::string& folder : nvrtc.search_path) {
    if (compile::Library::open(fmt::format("{}/{}", folder, name))) return;
  }
  (void)compile::Library::open(name);
}

KnownCompiler identify(const LoadedLibrary& library) {
  const std::string path = path_of(library.path, reinterpret_cast<uintptr_t>(library.exports[0].real));
  KnownCompiler known{library.generation, compile::identify_compiler(path), stamp_of(path)};
  if (known.compiler && library.kind == LibraryKind::nvrtc) load_nvrtc_builtins(*known.compiler);
  return known;
}

std::vector<std::string> loaded_nvrtc_builtins() {
  std::vector<std::string> paths;
  const std::lock_guard lock(support::forever<support::LoaderMutex>());
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t, void* found) {
        if (support::file_name(object->dlpi_name).starts_with("libnvrtc-builtins")) {
          static_cast<std::vector<std::string>*>(found)->push_back(support::absolute_path(object->dlpi_name));
        }
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace

std::optional<compile::Compiler> compiler_of(const LoadedLibrary& library) {
  auto& known = support::forever<KnownCompilers>();
  std::unique_lock lock(known.mutex);
  const auto entry = known.by_library.find(&library);
  if (entry == known.by_library.end() || entry->second.generation != library.generation) {
    lock.unlock();  // identifying it takes the loader's lock
    KnownCompiler identified = identify(library);
    lock.lock();
    known.by_library[&library] = std::move(identified);
  }
  KnownCompiler found = known.by_library[&library];
  lock.unlock();

  if (found.compiler && stamp_of(found.compiler->path) != found.stamp) {
    found.compiler = support::Error{"its file has changed, or is out of reach, since it was loaded"};
  }
  if (!found.compiler) {
    static std::atomic_flag said;
    if (!said.test_and_set())
      support::notice(std::string(library.path) + " is not isolated: " + found.compiler.error().message);
    return std::nullopt;
  }
  if (library.kind == LibraryKind::nvrtc) found.compiler->companions = loaded_nvrtc_builtins();
  return *found.compiler;
}

}  // namespace rollcage::intercept
