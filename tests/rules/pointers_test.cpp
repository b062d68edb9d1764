#include "rules/pointers.hpp"

#include "rules/fixture.hpp"

namespace rollcage::rules {
namespace {

class PointerRules : public RulesTest {
 protected:
  using Use = Parameter::Use;

  // For a call of the pointer and its count.
  std::string verdict(const Parameter& parameter, const void* pointer, uint64_t count = 1) {
    const Parameter parameters[] = {parameter, {"count", Use::value}};
    const uint64_t arguments[] = {address_of(pointer), count};
    const Signature signature{.name = "cuCall", .parameters = parameters, .pointers = 1};
    const CallFacts call{.signature = signature, .arguments = arguments, .started = support::ticks()};
    Check check(call, world_);
    check_pointers(check);
    return rule_of(check);
  }
};

TEST_F(PointerRules, OnlyAResultMustBeWritable) {
  const char* constant = last_page(PROT_READ);
  EXPECT_EQ(verdict({"in", Use::value, {}, {8}}, constant), "");
  EXPECT_EQ(verdict({"out", Use::value, {}, {8, true}}, constant), "host-range-invalid");
  EXPECT_EQ(verdict({"out", Use::value, {}, {8, true}}, last_page()), "");
  EXPECT_EQ(verdict({"out", Use::value, {}, {8, true}}, nullptr), "");
}

TEST_F(PointerRules, AnArrayIsCheckedForAsLongAsItIs) {
  const char* last_two = last_page() + kPage - 16;
  EXPECT_EQ(verdict({"in", Use::value, {}, {8, false, 1}}, last_two, 2), "");
  EXPECT_EQ(verdict({"in", Use::value, {}, {8, false, 1}}, last_two, 3), "host-range-invalid");
  EXPECT_EQ(verdict({"in", Use::value, {}, {8, false, 1, 1}}, last_two, 3), "");
  EXPECT_EQ(verdict({"in", Use::value, {}, {8, false, 1}}, last_two + 16, 0), "");
}

TEST_F(PointerRules, EachHandleOfAnArrayIsChecked) {
  const uint64_t nodes[] = {make(Kind::graph_node), make(Kind::graph_node)};
  end(Kind::graph_node, nodes[1]);
  const Parameter dependencies{"dependencies", Use::handles, Kind::graph_node, {8, false, 1}};
  EXPECT_EQ(verdict(dependencies, nodes, 1), "");
  EXPECT_EQ(verdict(dependencies, nodes, 2), "graph-destroyed");
}

TEST_F(PointerRules, ACallbackMustBeInCode) {
  const Parameter function{"fn", Use::function, {}, {1}};
  EXPECT_EQ(verdict(function, last_page(PROT_READ | PROT_EXEC)), "");
  EXPECT_EQ(verdict(function, last_page(PROT_NONE)), "host-range-invalid");
}

}  // namespace
}  // namespace rollcage::rules
