#include "rules/copies.hpp"

#include "rules/fixture.hpp"
#include "rules/memory.hpp"

namespace rollcage::rules {
namespace {

class CopyRules : public RulesTest {
 protected:
  static Side on_host(const char* start, uint64_t size) {
    return {Side::Space::host, {address_of(start), size}};
  }
  static Side on_device(uint64_t start, uint64_t size) { return {Side::Space::device, {start, size}}; }

  std::string before(const Side& target, const Side& source) {
    Check check(call_, world_);
    check_transfer(check, {target, source});
    return rule_of(check);
  }
  std::string after(const Side& target) {
    call_.result = CUDA_ERROR_INVALID_VALUE;
    return rule_of(explain_transfer(call_, world_, {target, {}}));
  }
};

TEST_F(CopyRules, TheCpuMustReachEveryByte) {
  EXPECT_EQ(before({}, on_host(last_page(), kPage)), "");
  EXPECT_EQ(before({}, on_host(last_page(), kPage + 1)), "host-range-invalid");
  EXPECT_EQ(before({}, on_host(last_page(PROT_READ), 8)), "");
  EXPECT_EQ(before(on_host(last_page(PROT_READ), 8), {}), "host-range-invalid");
}

TEST_F(CopyRules, AStalePointerIsShownTheFreedBlockThatFits) {
  allocate(kOnDevice, 2048);
  release(kOnDevice);
  allocate(kOnDevice, 8);
  call_.result = CUDA_ERROR_INVALID_VALUE;
  const auto earlier = [&](uint64_t size) {
    const Verdict verdict = explain_transfer(call_, world_, {on_device(kOnDevice, size), {}});
    const auto found = std::ranges::find(verdict->details, "earlier", &findings::Detail::label);
    return found == verdict->details.end() ? "" : found->text;
  };
  EXPECT_NE(earlier(2048).find("2,048 bytes, which would fit"), std::string::npos);
  EXPECT_EQ(earlier(2049), "");
  release(kOnDevice);
  EXPECT_NE(earlier(2048), "");
  EXPECT_EQ(earlier(8), "");
}

TEST_F(CopyRules, TheGuardAndTheLibraryAgree) {
  for (const bool unknown : {true, false}) {
    queries_.is_unknown_address = [=](uint64_t) { return unknown; };
    const Side side = on_host(last_page(PROT_NONE), 8);
    EXPECT_EQ(before(side, {}), unknown ? "host-range-invalid" : "");
    EXPECT_EQ(rule_of(check_host_range("write", side.region, support::Access::write, queries_)),
              before(side, {}));
  }
}

TEST_F(CopyRules, ACapturedCopyTouchesNothingYet) {
  call_.stream = call_.drivers_stream = make(Kind::stream);
  queries_.is_capturing = [](uint64_t) { return true; };
  EXPECT_EQ(before(on_host(last_page(PROT_NONE), 8), {}), "");
}

TEST_F(CopyRules, ARejectedCopyIsHeldAgainstItsBlock) {
  allocate(kOnDevice, 100);
  EXPECT_EQ(after(on_device(kOnDevice, 100)), "");
  EXPECT_EQ(after(on_device(kOnDevice + 1, 100)), "device-range-invalid");
  EXPECT_EQ(after(on_device(address_of(last_page()), 8)), "copy-direction");
  release(kOnDevice);
  EXPECT_EQ(after(on_device(kOnDevice, 100)), "device-memory-freed");
}

TEST_F(CopyRules, ARejectedFreeIsExplainedUnlessOnlyTheDriverKnowsTheAddress) {
  call_.result = CUDA_ERROR_INVALID_VALUE;
  EXPECT_EQ(rule_of(explain_free(call_, world_, kOnDevice)), "device-range-invalid");
  queries_.is_unknown_address = [](uint64_t) { return false; };
  EXPECT_EQ(rule_of(explain_free(call_, world_, kOnDevice)), "");
  allocate(kOnDevice, 100);
  release(kOnDevice);
  EXPECT_EQ(rule_of(explain_free(call_, world_, kOnDevice)), "device-memory-freed");
}

}  // namespace
}  // namespace rollcage::rules
