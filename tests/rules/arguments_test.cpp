#include "rules/arguments.hpp"

#include "rules/fixture.hpp"

namespace rollcage::rules {
namespace {

// store(target, number), whose PTX writes through the first and only adds the second.
class ArgumentRules : public RulesTest {
 protected:
  ArgumentRules() {
    queries_.kernel_name = [](uint64_t, bool) { return "store"; };
    queries_.kernel_parameters = [](uint64_t, bool) { return Parameters{{0, 8}, {8, 8}}; };
    allocate(kOnDevice, kPage);
    allocate(kFreed, kPage);
    release(kFreed);
  }

  Check launch(void* const* array, void* const* extra = nullptr) {
    const std::string ptx = R"(.version 8.0 .target sm_75 .address_size 64
      .entry store(.param .u64 target, .param .u64 number) {
        ld.param.u64 a, [target]; ld.param.u64 n, [number]; )" +
                            before_store_ + "st.global.u64 [a], n; }";
    auto kernel = std::make_shared<tracker::KernelFacts>("store", std::make_shared<tracker::ImageFacts>(ptx));
    kernel->prepare({"store", Parameters{{0, 8}, {8, 8}}}, from_library_,
                    [](const std::string&) { return 1; });
    const KernelCall call(kHandle, Kind::function, kernel, array, extra, thread_.arguments, call_.started);
    Check check(call_, world_);
    call.check_readable(check);
    call.check_pointers(check);
    return check;
  }
  Check launch_with(uint64_t target, uint64_t number = 0) {
    void* const array[] = {&target, &number};
    return launch(array);
  }
  Check launch_packed(uint64_t target, size_t size) {
    uint64_t buffer[] = {target, 0};
    void* const extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                           nullptr};
    return launch(nullptr, extra);
  }

  using Parameters = std::vector<std::pair<uint32_t, uint32_t>>;
  static constexpr uint64_t kFreed = kOnDevice + kPage;
  static constexpr uint64_t kHandle = 0x7000;
  bool from_library_ = false;
  std::string before_store_;
};

TEST_F(ArgumentRules, AFreedPointerThatTheKernelFollowsIsAWarning) {
  EXPECT_EQ(rule_of(launch_with(kOnDevice)), "");
  EXPECT_EQ(rule_of(launch_with(kFreed + 8)), "argument-freed");
  EXPECT_EQ(rule_of(launch_packed(kFreed + 8, 16)), "argument-freed");
  EXPECT_FALSE(launch_with(kFreed + 8).refusal);
}

TEST_F(ArgumentRules, OneThatItDoesNotFollowMattersOnlyUnderStrict) {
  EXPECT_EQ(rule_of(launch_with(kOnDevice, kFreed + 8)), "");
  world_.strict = true;
  EXPECT_EQ(rule_of(launch_with(kOnDevice, kFreed + 8)), "argument-freed");
}

TEST_F(ArgumentRules, ALaunchOverNoElementsMayBeGivenAnyPointer) {
  before_store_ = "cvt.u64.u32 i, %tid.x; setp.ge.u64 past, i, n; @past ret;";
  for (const bool strict : {false, true}) {
    world_.strict = strict;
    EXPECT_EQ(rule_of(launch_with(kFreed + 8, 0)), "");
    EXPECT_EQ(rule_of(launch_packed(kFreed + 8, 16)), "");
    EXPECT_EQ(rule_of(launch_with(address_of(last_page()), 0)), "");
    EXPECT_EQ(rule_of(launch_with(kFreed + 8, 1)), "argument-freed");
  }
}

TEST_F(ArgumentRules, PointersJustOutsideALiveBlockPass) {
  EXPECT_EQ(rule_of(launch_with(kFreed, kOnDevice)), "");
  EXPECT_EQ(rule_of(launch_with(kFreed, 0)), "argument-freed");
  allocate(kFreed + kPage, kPage);
  EXPECT_EQ(rule_of(launch_with(kFreed + kPage - 4)), "");
}

TEST_F(ArgumentRules, TheBaseOfASparseArrayPasses) {
  tracker_.reserved.add({{}, tracker::Memory::reserved, kFreed, 8 * kPage});
  EXPECT_EQ(rule_of(launch_with(kFreed + 8)), "argument-freed");
  allocate(kFreed + 4 * kPage, kPage);
  EXPECT_EQ(rule_of(launch_with(kFreed + 8)), "");
}

TEST_F(ArgumentRules, ASparseArrayMayGoOnInTheNextReservation) {
  tracker_.reserved.add({{}, tracker::Memory::reserved, kFreed, 2 * kPage});
  tracker_.reserved.add({{}, tracker::Memory::reserved, kFreed + 4 * kPage, 2 * kPage});
  allocate(kFreed + 4 * kPage, kPage);
  EXPECT_EQ(rule_of(launch_with(kFreed + 8)), "argument-freed");
  tracker_.reserved.add({{}, tracker::Memory::reserved, kFreed + 2 * kPage, 2 * kPage});
  EXPECT_EQ(rule_of(launch_with(kFreed + 8)), "");
}

TEST_F(ArgumentRules, HostMemoryPassesWhereItMayBeMeant) {
  const uint64_t host = address_of(last_page());
  EXPECT_EQ(rule_of(launch_with(host)), "argument-host-memory");
  from_library_ = true;
  EXPECT_EQ(rule_of(launch_with(host)), "");
  from_library_ = false;
  queries_.device_attribute = [](CUdevice_attribute which, CUdevice) {
    return which == CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS;
  };
  EXPECT_EQ(rule_of(launch_with(host)), "");
}

TEST_F(ArgumentRules, WhatTheDriverCouldNotReadIsRefused) {
  uint64_t target = kOnDevice;
  void* const too_few[] = {&target, nullptr};
  EXPECT_EQ(rule_of(launch(too_few)), "launch-arguments-invalid");
  EXPECT_EQ(launch(too_few).refusal, CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(rule_of(launch_packed(kOnDevice, 16)), "");
  EXPECT_EQ(rule_of(launch_packed(kOnDevice, 8)), "launch-buffer-size");
}

TEST_F(ArgumentRules, NothingIsHeldAgainstAHandleThatIsAnotherKernelNow) {
  queries_.kernel_name = [](uint64_t, bool) { return "other"; };
  const Check check = launch_with(kFreed + 8);
  EXPECT_EQ(rule_of(check), "");
  EXPECT_EQ(check.stale_kernel, kHandle);
}

TEST_F(ArgumentRules, ASuspectWasFreedBeforeItsLaunch) {
  const auto evidence = [&](uint64_t launched) {
    const PastArgument argument{"store", 0, kFreed, 0, launched, false};
    Finding finding;
    add_suspects(finding, {&argument, 1}, 0, world_);
    return finding.details.size();
  };
  EXPECT_GT(evidence(support::ticks()), 0);
  EXPECT_EQ(evidence(0), 0);
}

TEST_F(ArgumentRules, APointerJustOutsideALiveBlockIsNoSuspect) {
  const auto has_suspect = [&, launched = support::ticks()](uint64_t first, uint64_t second) {
    const PastArgument arguments[] = {{"store", 0, first, 0, launched, false},
                                      {"store", 1, second, 0, launched, false}};
    Finding finding;
    add_suspects(finding, arguments, 0, world_);
    return !finding.details.empty();
  };
  EXPECT_FALSE(has_suspect(kOnDevice, kFreed));
  EXPECT_TRUE(has_suspect(kOnDevice, kFreed + kPage - 4));
  allocate(kFreed + kPage, kPage);
  EXPECT_FALSE(has_suspect(kOnDevice, kFreed + kPage - 4));
}

}  // namespace
}  // namespace rollcage::rules
