#include "rules/handles.hpp"

#include "rules/fixture.hpp"

namespace rollcage::rules {
namespace {

class HandleRules : public RulesTest {
 protected:
  Check use(Kind kind, uint64_t handle) {
    Check check(call_, world_);
    check_handle(check, kind, handle, "handle");
    return check;
  }
};

TEST_F(HandleRules, EveryKindOfAddressIsRefusedOnceItHasEnded) {
  for (size_t index = 0; index < tracker::kKinds; ++index) {
    const auto kind = static_cast<Kind>(index);
    if (has(kind, tracker::kNumber)) continue;
    const uint64_t handle = make(kind);
    EXPECT_FALSE(use(kind, handle).refusal) << name(kind);
    end(kind, handle);
    const Check check = use(kind, handle);
    ASSERT_TRUE(check.refusal) << name(kind);
    EXPECT_EQ(check.findings.at(0).find(findings::Detail::Kind::ended)->call, "cuEarlier");
  }
}

TEST_F(HandleRules, ALiveObjectOfAnotherKindIsRefusedUnlessItCanHaveEndedUnseen) {
  EXPECT_EQ(rule_of(use(Kind::graph, make(Kind::graph_exec))), "handle-invalid");
  EXPECT_EQ(rule_of(use(Kind::graph, make(Kind::module))), "");
  queries_.caller_is_nvidia = [](uint64_t) { return true; };
  EXPECT_EQ(rule_of(use(Kind::function, make(Kind::event))), "");
}

TEST_F(HandleRules, AskingAfterAContextWhoseAddressHasGoneToAnEventFailsInSilence) {
  signature_.asks_after_context = true;
  const Check check = use(Kind::context, make(Kind::event));
  EXPECT_EQ(check.refusal, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  EXPECT_EQ(rule_of(check), "");
}

TEST_F(HandleRules, AskingAfterADestroyedContextReachesTheDriverUnlessItIsUnmapped) {
  signature_.asks_after_context = true;
  const uint64_t context = make(Kind::context);
  end(Kind::context, context);
  EXPECT_FALSE(use(Kind::context, context).refusal);
  mprotect(reinterpret_cast<void*>(context), kPage, PROT_NONE);
  const Check check = use(Kind::context, context);
  EXPECT_EQ(check.refusal, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  EXPECT_EQ(rule_of(check), "");
}

TEST_F(HandleRules, ANullSemaphoreIsRefused) {
  const CUexternalSemaphore semaphores[] = {
      reinterpret_cast<CUexternalSemaphore>(make(Kind::external_semaphore)), nullptr};
  Check check(call_, world_);
  check_semaphores(check, {semaphores, 1});
  EXPECT_FALSE(check.refusal);
  check_semaphores(check, semaphores);
  EXPECT_EQ(rule_of(check), "handle-invalid");
}

TEST_F(HandleRules, TheCodeSaysWhetherAStreamWentWithItsContext) {
  const uint64_t context = make(Kind::context);
  const uint64_t destroyed = make(Kind::stream, context);
  const uint64_t orphaned = make(Kind::stream, context);
  end(Kind::stream, destroyed);
  end(Kind::context, context);
  EXPECT_EQ(rule_of(use(Kind::stream, destroyed)), "stream-destroyed");
  EXPECT_EQ(use(Kind::stream, destroyed).refusal, CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(use(Kind::stream, orphaned).refusal, CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

TEST_F(HandleRules, AnEndedHandlePassesWhereItMayHaveBeenIssuedAgain) {
  const uint64_t module = make(Kind::module);
  const uint64_t event = make(Kind::event);
  end(Kind::module, module);
  end(Kind::event, event);
  queries_.caller_is_nvidia = [](uint64_t) { return true; };
  EXPECT_FALSE(use(Kind::module, module).refusal);
  EXPECT_TRUE(use(Kind::event, event).refusal);
  tracker_.made_unseen[index_of(Kind::event)] = true;
  EXPECT_FALSE(use(Kind::event, event).refusal);
}

TEST_F(HandleRules, APrimaryContextKeepsItsHandle) {
  const uint64_t context = make(Kind::context);
  end(Kind::context, context);
  EXPECT_EQ(rule_of(use(Kind::context, context)), "context-destroyed");
  tracker_.primary_contexts[3] = context;
  EXPECT_EQ(rule_of(use(Kind::context, context)), "");
}

TEST_F(HandleRules, AnUnknownHandleIsRefusedOnlyIfItCannotBeOne) {
  const uint64_t readable = address_of(last_page());
  EXPECT_EQ(rule_of(use(Kind::stream, readable)), "handle-invalid");
  EXPECT_EQ(rule_of(use(Kind::stream, make(Kind::event))), "handle-invalid");
  EXPECT_EQ(rule_of(use(Kind::module, readable + kPage)), "handle-invalid");
  EXPECT_EQ(rule_of(use(Kind::module, readable)), "");
  EXPECT_TRUE(use(Kind::module, readable).met_unknown_handle);
  EXPECT_EQ(rule_of(use(Kind::stream, 2)), "");
  EXPECT_EQ(rule_of(use(Kind::function, make(Kind::kernel))), "");
}

}  // namespace
}  // namespace rollcage::rules
