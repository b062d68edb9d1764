#include "runtime/toolkit.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <filesystem>

#include "compile/engine.hpp"
#include "findings/catalogue/library.hpp"
#include "runtime/access.hpp"
#include "support/path.hpp"
#include "support/text.hpp"

namespace rollcage::runtime::detail {
namespace {

namespace fs = std::filesystem;

// By compile::Family, newest first.
constexpr std::string_view kLibraryNames[] = {"libnvvm.so.4", "libnvrtc.so.13 libnvrtc.so.12",
                                              "libnvJitLink.so.13 libnvJitLink.so.12"};
constexpr const char* kLibraryFolders[] = {"lib64", "lib", "nvvm/lib64", "targets/x86_64-linux/lib"};

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string on_loader_path(const std::string& name) {
  void* library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!library) return dlerror(), "";
  link_map* map = nullptr;
  std::string path = dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
  dlclose(library);
  return path.empty() ? path : support::absolute_path(path);
}

std::string in_root(const fs::path& root, const std::string& name) {
  for (const char* folder : kLibraryFolders) {
    if (is_there(root / folder / name)) return root / folder / name;
  }
  return {};
}

fs::path above(const compile::Compiler& compiler) {
  return fs::path(compiler.path).parent_path().parent_path();
}

}  // namespace

Toolkit::Toolkit(std::string_view root) {
  if (!root.empty()) {
    roots_ = {support::absolute_path(root)};
    return;
  }
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const char* value = std::getenv(variable); value && *value)
      roots_.push_back(support::absolute_path(value));
  }
  roots_.insert(roots_.end(), {"", "/usr/local/cuda"});
}

std::string Toolkit::find(compile::Family family) const {
  const std::string_view names = kLibraryNames[static_cast<size_t>(family)];
  std::vector<std::string> searched;
  for (const std::string& root : roots_) {
    for (const std::string_view name : support::split(names, ' ')) {
      std::string path = root.empty() ? on_loader_path(std::string(name)) : in_root(root, std::string(name));
      if (!path.empty()) return path;
    }
    searched.push_back(root.empty() ? "the loader's path" : root);
  }
  fail(findings::Finding(findings::kCudaUnavailable,
                         fmt::format("{} was not found", compile::traits(family).title))
           .add("names", std::string(names))
           .add("searched", support::join(searched, "\n")));
}

const compile::Compiler& Toolkit::compiler(compile::Family family) {
  const std::lock_guard lock(mutex_);
  std::optional<compile::Compiler>& known = compilers_.at(static_cast<size_t>(family));
  if (known) return *known;
  auto found = compile::identify_compiler(find(family));
  if (!found) fail({findings::kCudaUnavailable, found.error().message});
  // NVRTC opens this by name, and has no run path by which to find it.
  const fs::path builtins =
      fs::path(found->path).replace_filename("libnvrtc-builtins.so." + found->release.text());
  if (family == compile::Family::nvrtc && is_there(builtins)) found->companions.push_back(builtins);
  return known.emplace(std::move(*found));
}

std::vector<std::string> Toolkit::include_folders(const compile::Compiler& compiler) {
  std::vector<std::string> folders;
  for (const fs::path& root : {above(compiler), above(compiler) / "targets/x86_64-linux"}) {
    if (!is_there(root / "include/cuda_runtime.h")) continue;
    folders.push_back(root / "include");
    if (is_there(root / "include/cccl")) folders.push_back(root / "include/cccl");
    break;
  }
  return folders;
}

std::optional<std::string> Toolkit::libdevice(const compile::Compiler& compiler) {
  for (const fs::path& root : {above(compiler), above(compiler) / "nvvm"}) {
    if (fs::path path = root / "libdevice/libdevice.10.bc"; is_there(path)) return path;
  }
  return std::nullopt;
}

}  // namespace rollcage::runtime::detail
