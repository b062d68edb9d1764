#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <functional>

#include "rollcage/runtime.hpp"
#include "runtime/kernels.hpp"

// A suite's name says what it needs: Host* nothing, Compile* a toolkit, Driver* either driver, Gpu* the real
// one.
namespace rollcage::runtime {

// Whether `action` throws an Error of that rule whose text has `words` in it.
inline testing::AssertionResult throws(const std::function<void()>& action, std::string_view rule,
                                       std::string_view words = {}) {
  try {
    action();
  } catch (const Error& error) {
    if (error.rule() == rule && std::string_view(error.what()).find(words) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}
#define EXPECT_RULE(statement, ...) EXPECT_TRUE(throws([&] { statement; }, __VA_ARGS__))

// A call on the driver behind the library's back.
template <class... Arguments>
int raw(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), name))(
      arguments...);
}

struct Objects {
  Context context;
  Stream stream{context};
  Pool pool{context};
  Module module{context, kTestKernels};
  Kernel store{module, "store"};
  Kernel spin{module, "spin"};
  Kernel nothing{module, "nothing"};

  uint32_t first_of(const Buffer& buffer) const {
    uint32_t value = 0;
    stream.read({&value, 1}, buffer.view<uint32_t>(0, 1));
    return value;
  }
};

struct OnDriver : testing::Test, Objects {};

constexpr uint64_t kMillisecond = 1'000'000;

}  // namespace rollcage::runtime
