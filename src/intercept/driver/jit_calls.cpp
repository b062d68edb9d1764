#include "intercept/driver/jit_calls.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "intercept/driver/bind.hpp"
#include "support/file.hpp"

namespace rollcage::intercept::driver {
namespace {

// The arguments of a call, to be changed and passed on. None of these functions takes more than eight.
struct Words : std::array<uint64_t, 8> {
  explicit Words(const Call& call) : array{} { std::ranges::copy(call.arguments(), begin()); }

  template <class Function>
  CUresult pass_to(Function function) const {
    const auto pass = [&](auto... each) {
      return reinterpret_cast<CUresult (*)(decltype(each)...)>(word(function))(each...);
    };
    return std::apply(pass, static_cast<const array&>(*this));
  }

  template <class Pointer>
  Pointer as(size_t index) const {
    return reinterpret_cast<Pointer>((*this)[index]);
  }

  JitOptions options(size_t count, size_t names) const {
    return {static_cast<unsigned>((*this)[count]), as<CUjit_option*>(names), as<void**>(names + 1)};
  }
};

template <class Work>
void answer_from_jit(Call& call, Work work) {
  JitCaller caller{guarded_driver(), call.moment().site};
  const CUresult result = work(caller);
  call.answer(result);
  if (result != CUDA_SUCCESS && caller.cause) call.mark_explained(*caller.cause);
}

// Nothing for what is no plain file: reading a pipe would take the bytes from the driver.
std::optional<std::string> contents_of_file(const char* path) {
  struct stat status {};
  if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  auto bytes = support::read_file(path);
  return bytes ? std::optional(std::move(*bytes)) : std::nullopt;
}

std::optional<compile::Input> link_input(Call& call, bool from_file) {
  const Words words(call);
  const char* name = words.as<const char*>(from_file ? 2 : 4);
  if (name && !call.check_readable(name, 1, from_file ? "path" : "name")) return std::nullopt;
  compile::Input input{
      name ? std::optional<std::string>(name) : std::nullopt, {}, static_cast<int>(words[1])};
  const bool is_ptx = input.type == CU_JIT_INPUT_PTX;
  if (from_file) {
    input.bytes = contents_of_file(name).value_or("");
  } else if (words[2] && words[3]) {
    // The driver reads PTX up to its NUL, whatever the size says.
    const std::string_view memory = readable_memory(words.as<const void*>(2));
    input.bytes = memory.substr(0, is_ptx ? memory.find('\0') : words[3]);
  }
  if (input.bytes.empty()) return std::nullopt;
  if (is_ptx) input.bytes += '\0';
  return input;
}

}  // namespace

void load_through_jit(Call& call, std::string_view image, bool from_file) {
  const formats::ImageKind format = formats::image_kind(image);
  if (format != formats::ImageKind::ptx && format != formats::ImageKind::fatbin) return;
  Words words(call);
  const bool library = call.entry().symbol.starts_with("cuLibrary");
  const bool has_options = call.arguments().size() > 2;
  const JitOptions options = library ? words.options(4, 2) : has_options ? words.options(2, 3) : JitOptions();
  const auto forward = [&](const std::string* replacement) {
    if (replacement) words[1] = word(replacement->c_str());
    if (!replacement || (has_options && !from_file)) return words.pass_to(*call.entry().original);
    return library ? words.pass_to(real.cuLibraryLoadData) : words.pass_to(real.cuModuleLoadData);
  };
  answer_from_jit(call, [&](JitCaller& caller) {
    return jit_load(caller, library ? LoadKind::library : LoadKind::module, image, options, forward);
  });
}

void add_through_jit(Call& call, bool from_file) {
  const Words words(call);
  auto input = link_input(call, from_file);
  if (!input) return;
  const size_t count = from_file ? 3 : 5;
  const auto forward = [&](const std::string* replacement) {
    if (!replacement) return words.pass_to(*call.entry().original);
    return real.cuLinkAddData_v2(words.as<CUlinkState>(0), static_cast<CUjitInputType>(words[1]),
                                 const_cast<char*>(replacement->data()), replacement->size(),
                                 words.as<const char*>(count - 1), words[count],
                                 words.as<CUjit_option*>(count + 1), words.as<void**>(count + 2));
  };
  answer_from_jit(call, [&](JitCaller& caller) {
    return jit_link_add(caller, words.as<CUlinkState>(0), std::move(*input), words.options(count, count + 1),
                        forward);
  });
}

void CreateJitLink::check(Call& call) {
  CreateLink::check(call);
  options_ = Words(call).options(0, 1);
}

void CreateJitLink::update(Call& call) {
  CreateLink::update(call);
  jit_link_created(guarded_driver(), *Words(call).as<CUlinkState*>(3), options_);
}

void CompleteJitLink::check(Call& call) {
  const Words words(call);
  answer_from_jit(call, [&](JitCaller& caller) {
    return jit_link_complete(caller, words.as<CUlinkState>(0), words.as<void**>(1), words.as<size_t*>(2),
                             [&](const std::string*) { return words.pass_to(*call.entry().original); });
  });
}

void look_up_repaired_name(Call& call) {
  Words words(call);
  const size_t name = call.arguments().size() - 1;
  const auto shortened = repaired_name(words.as<const char*>(name));
  if (!shortened) return;
  call.answer(words.pass_to(*call.entry().original));
  words[name] = word(shortened->c_str());
  if (call.result() == CUDA_ERROR_NOT_FOUND) call.answer(words.pass_to(*call.entry().original));
}

}  // namespace rollcage::intercept::driver
