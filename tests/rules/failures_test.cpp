#include "rules/failures.hpp"

#include "rules/fixture.hpp"

namespace rollcage::rules {
namespace {

class FailureRules : public RulesTest {
 protected:
  std::string cause_of(CUresult result) {
    call_.result = result;
    if (is_expected_failure(call_, world_)) return "expected";
    return rule_of(explain_failure(call_, world_, "CUDA_ERROR", [] { return Verdict(); }));
  }
};

TEST_F(FailureRules, OnlyStrictReportsAFailureWithNoCause) {
  constexpr CUresult kProbes[] = {CUDA_ERROR_NOT_FOUND};
  signature_.probes = kProbes;
  EXPECT_EQ(cause_of(CUDA_ERROR_INVALID_VALUE), "");
  world_.strict = true;
  EXPECT_EQ(cause_of(CUDA_ERROR_INVALID_VALUE), "call-failed");
  EXPECT_EQ(cause_of(CUDA_ERROR_NOT_FOUND), "expected");
  EXPECT_EQ(cause_of(CUDA_ERROR_OUT_OF_MEMORY), "expected");
}

TEST_F(FailureRules, TheRuntimeTriesCallsBeforeItHasAContext) {
  EXPECT_EQ(cause_of(CUDA_ERROR_INVALID_CONTEXT), "no-context");
  queries_.caller_is_runtime = [](uint64_t) { return true; };
  EXPECT_EQ(cause_of(CUDA_ERROR_INVALID_CONTEXT), "expected");
}

TEST_F(FailureRules, TheRuntimeMaySearchForCodeThatItDoesNotUse) {
  queries_.caller_is_runtime = [](uint64_t) { return true; };
  EXPECT_EQ(cause_of(CUDA_ERROR_NO_BINARY_FOR_GPU), "expected");
  queries_.runtime_is_using_code = [](uint64_t) { return true; };
  EXPECT_NE(cause_of(CUDA_ERROR_NO_BINARY_FOR_GPU), "expected");
}

TEST_F(FailureRules, AnUninitializedDriverIsAnErrorOnlyAfterAFork) {
  EXPECT_EQ(cause_of(CUDA_ERROR_NOT_INITIALIZED), "expected");
  tracker_.first_use = now();
  tracker_.forked_after_use = true;
  EXPECT_EQ(cause_of(CUDA_ERROR_NOT_INITIALIZED), "use-after-fork");
}

TEST_F(FailureRules, AFreedAddressAmongTheParametersIsTheCause) {
  constexpr Parameter kParameters[] = {{"dptr", Parameter::Use::device_address}};
  constexpr uint64_t kArguments[] = {kOnDevice + 8};
  signature_.parameters = kParameters;
  call_.arguments = kArguments;
  allocate(kOnDevice, kPage);
  EXPECT_EQ(cause_of(CUDA_ERROR_INVALID_VALUE), "");
  release(kOnDevice);
  EXPECT_EQ(cause_of(CUDA_ERROR_INVALID_VALUE), "device-memory-freed");
}

}  // namespace
}  // namespace rollcage::rules
