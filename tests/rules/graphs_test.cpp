#include "rules/graphs.hpp"

#include "rules/fixture.hpp"

namespace rollcage::rules {
namespace {

using tracker::Memory;
using tracker::Node;

class GraphRules : public RulesTest {
 protected:
  // The rule that each use trips, from `copy` to `run`, as a letter; "-" for none.
  std::string verdicts() {
    std::string letters;
    for (const GraphUse use :
         {GraphUse::copy, GraphUse::print, GraphUse::update, GraphUse::instantiate, GraphUse::run}) {
      Check check(call_, world_);
      const tracker::PlacedNode placed{1, node_};
      check_nodes(check, {&placed, 1}, use);
      letters += check.refusal ? rule_of(check)[0] : '-';
      if (check.refusal) last_ = check.findings.back();
    }
    return letters;
  }

  // A copy that is given a block, which is then freed. With `again`, another takes its address.
  void copy_from(Memory memory, bool again) {
    const bool on_host = memory == Memory::pinned;
    tracker::Blocks& blocks = on_host ? tracker_.host : tracker_.device;
    blocks.add({tracker_.begin_life(now()), memory, kOnDevice, kPage});
    node_->made = now();
    node_->others->transfers = {{{}, {Side::Space::device, {kOnDevice, kPage}}}};
    node_->others->blocks = {{kOnDevice, blocks.hold(kOnDevice), on_host}};
    blocks.end_range(kOnDevice, 1, {"cuFree", 77, support::ticks()}, tracker_.next_serial());
    if (again) blocks.add({tracker_.begin_life(now()), memory, kOnDevice, kPage});
    queries_.is_unknown_address = [=](uint64_t) { return !again; };
  }

  std::shared_ptr<Node> node_ = std::make_shared<Node>(
      Node{.type = Node::Type::copy, .made = now(), .others = std::make_unique<Node::Others>()});
  Finding last_;
};

TEST_F(GraphRules, FreedMemoryIsRefusedWhereTheDriverWouldFollowIt) {
  copy_from(Memory::device, false);
  EXPECT_EQ(verdicts(), "-dddd");
  copy_from(Memory::pooled, false);
  EXPECT_EQ(verdicts(), "----d");
}

TEST_F(GraphRules, AnAddressThatIsIssuedAgainServesOnlyAnExecutableGraphOnTheDevice) {
  copy_from(Memory::device, true);
  EXPECT_EQ(verdicts(), "-d-d-");
  EXPECT_EQ(last_.find(findings::Detail::Kind::ended)->site.id, 77U);
  copy_from(Memory::pooled, true);
  EXPECT_EQ(verdicts(), "-----");
  copy_from(Memory::pinned, true);
  EXPECT_EQ(verdicts(), "-pppp");
}

TEST_F(GraphRules, ASmallerBlockAtTheSameAddressIsOverrun) {
  copy_from(Memory::pooled, true);
  allocate(kOnDevice, kPage / 2);
  EXPECT_EQ(verdicts(), "----d");
  EXPECT_EQ(last_.rule, "device-range-invalid");
}

TEST_F(GraphRules, AHandleThatIsIssuedAgainIsStillTheOldOneToTheNode) {
  const uint64_t event = make(Kind::event);
  node_->others->handles = {tracker_.objects.fate_of(event, Kind::event)};
  EXPECT_EQ(verdicts(), "-----");
  end(Kind::event, event);
  tracker_.objects.add({tracker_.begin_life(now()), Kind::event, event});
  EXPECT_EQ(verdicts(), "--eee");
  tracker_.assume_all_made_unseen();
  EXPECT_EQ(verdicts(), "-----");
}

TEST_F(GraphRules, AGraphsOwnMemoryIsNotTakenForTheHosts) {
  node_->others->transfers = {{{}, {Side::Space::unified, {kOnDevice, kPage}}}};
  EXPECT_EQ(verdicts(), "----h");
  tracker_.give_to_graph(kOnDevice, kPage);
  EXPECT_EQ(verdicts(), "-----");
}

}  // namespace
}  // namespace rollcage::rules
