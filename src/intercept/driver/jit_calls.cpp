#include "intercept/driver/jit_calls.hpp"

#include <algorithm>

#include "intercept/driver/bind.hpp"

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
CUresult run_jit(Call& call, Work work) {
  JitCaller caller{guarded_driver(), call.moment().site};
  const CUresult result = work(caller);
  if (result != CUDA_SUCCESS && caller.cause) call.mark_explained(*caller.cause, result);
  return result;
}

std::optional<compile::Input> link_input(Call& call, bool from_file) {
  const Words words(call);
  const char* name = words.as<const char*>(from_file ? 2 : 4);
  if (name && !call.can_read(name, 1)) return std::nullopt;
  compile::Input input{
      name ? std::optional<std::string>(name) : std::nullopt, {}, static_cast<int>(words[1])};
  const bool is_ptx = input.type == CU_JIT_INPUT_PTX;
  if (from_file) {
    input.bytes = contents_of_file(name).value_or("");
  } else if (words[2] && words[3]) {
    // The driver reads PTX up to its NUL, whatever the size says.
    const std::string_view memory = rules::readable_memory(words.as<const void*>(2));
    input.bytes = memory.substr(0, is_ptx ? memory.find('\0') : words[3]);
  }
  if (input.bytes.empty()) return std::nullopt;
  if (is_ptx) input.bytes += '\0';
  return input;
}

}  // namespace

std::optional<CUresult> load_through_jit(Call& call, Kind loaded, std::string_view image, bool from_file) {
  const formats::ImageKind format = formats::image_kind(image);
  if (format != formats::ImageKind::ptx && format != formats::ImageKind::fatbin) return std::nullopt;
  Words words(call);
  const bool library = loaded == Kind::library;
  const bool has_options = call.arguments().size() > 2;
  const JitOptions options = library ? words.options(4, 2) : has_options ? words.options(2, 3) : JitOptions();
  const auto forward = [&](const std::string* replacement) {
    if (replacement) words[1] = word(replacement->c_str());
    if (!replacement || (has_options && !from_file)) return words.pass_to(*call.entry().original);
    return library ? words.pass_to(real.cuLibraryLoadData) : words.pass_to(real.cuModuleLoadData);
  };
  return run_jit(call, [&](JitCaller& caller) {
    return jit_load(caller, library ? LoadKind::library : LoadKind::module, image, options, forward);
  });
}

std::optional<CUresult> add_through_jit(Call& call, bool from_file) {
  const Words words(call);
  auto input = link_input(call, from_file);
  if (!input) return std::nullopt;
  const size_t count = from_file ? 3 : 5;
  const auto forward = [&](const std::string* replacement) {
    if (!replacement) return words.pass_to(*call.entry().original);
    return real.cuLinkAddData_v2(words.as<CUlinkState>(0), static_cast<CUjitInputType>(words[1]),
                                 const_cast<char*>(replacement->data()), replacement->size(),
                                 words.as<const char*>(count - 1), words[count],
                                 words.as<CUjit_option*>(count + 1), words.as<void**>(count + 2));
  };
  return run_jit(call, [&](JitCaller& caller) {
    return jit_link_add(caller, words.as<CUlinkState>(0), std::move(*input), words.options(count, count + 1),
                        forward);
  });
}

std::optional<CUresult> CreateJitLink::forward(Call& call) {
  options_ = Words(call).options(0, 1);
  return std::nullopt;
}

void CreateJitLink::update(Call& call) {
  CreateLink::update(call);
  jit_link_created(guarded_driver(), *Words(call).as<CUlinkState*>(3), options_);
}

std::optional<CUresult> CompleteJitLink::forward(Call& call) {
  const Words words(call);
  return run_jit(call, [&](JitCaller& caller) {
    return jit_link_complete(caller, words.as<CUlinkState>(0), words.as<void**>(1), words.as<size_t*>(2),
                             [&](const std::string*) { return words.pass_to(*call.entry().original); });
  });
}

std::optional<CUresult> look_up_repaired_name(Call& call) {
  Words words(call);
  const size_t name = call.arguments().size() - 1;
  if (!call.can_read(words.as<const char*>(name), 1)) return std::nullopt;
  const auto shortened = repaired_name(words.as<const char*>(name));
  if (!shortened) return std::nullopt;
  const CUresult result = words.pass_to(*call.entry().original);
  words[name] = word(shortened->c_str());
  return result == CUDA_ERROR_NOT_FOUND ? words.pass_to(*call.entry().original) : result;
}

}  // namespace rollcage::intercept::driver
