#pragma once

#include <functional>
#include <memory>
#include <string>

#include "compile/job.hpp"
#include "support/result.hpp"

namespace rollcage::compile {

// One of NVIDIA's libraries, opened in this process. Copies share the one reference, which is kept
// unless close() gives it up.
class Library {
 public:
  static support::Result<Library> open(const std::string& path);

  void close() const;

  // Null if there is none.
  void* find(const std::string& name) const;
  uintptr_t load_address() const;
  std::vector<std::string> search_path() const;

  // Every function that we call takes integers and pointers and returns a status.
  template <class... Arguments>
  int call(const std::string& name, Arguments... arguments) const {
    constexpr int kMissing = 999;
    void* function = find(name);
    return function ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : kMissing;
  }

 private:
  explicit Library(void* handle) : handle_(handle) {}
  void* handle_;
};

// Opens the library at `path` and asks it what it is.
support::Result<Compiler> identify_compiler(const std::string& path);

// Makes the calls of one job on a library in this process. The inputs must outlive it.
class Engine {
 public:
  virtual ~Engine() = default;
  virtual Reply run(const JobCall& call) = 0;
  virtual void* handle() const = 0;
};

// `cancelled` may be empty.
std::unique_ptr<Engine> make_compiler_engine(Library library, const Job& job,
                                             std::function<bool()> cancelled);
// Makes a context on the job's device.
support::Result<std::unique_ptr<Engine>> make_driver_engine(Library library, const Job& job);

// The names under which a Reply has outputs that are fetched by GetNAMESize and GetNAME.
bool is_sized_output(Family family, std::string_view name);

// An empty one if there is none, as there may not be in a stored job.
const Input& first_input(const JobCall& call);
inline const char* name_or_null(const Input& input) {
  return input.name ? input.name->c_str() : nullptr;
}

}  // namespace rollcage::compile
