#include <gtest/gtest.h>

#include "tracker/tracker.hpp"

namespace rollcage::tracker {
namespace {

constexpr uint64_t kBlock = uint64_t{1} << 40;
constexpr uint64_t kSize = 4096;

class GraphsTest : public testing::Test {
 protected:
  // A copy from a new block, which is the `index`th.
  SharedNode copy_node(uint64_t index) {
    tracker_.device.add({tracker_.begin_life({}), Memory::device, kBlock + index * kSize, kSize});
    auto node = std::make_shared<Node>(Node{Node::Type::copy});
    node->others = std::make_unique<Node::Others>();
    node->others->transfers.push_back({{}, {Side::Space::device, {kBlock + index * kSize, 8}}});
    return node;
  }
  SharedNode kernel_node() {
    tracker_.objects.add({tracker_.begin_life({}), Kind::function, 0x100, 0, 0, false,
                          std::make_shared<KernelFacts>("k", nullptr)});
    return std::make_shared<Node>(
        Node{Node::Type::kernel, true, {}, nullptr, tracker_.objects.fate_of(0x100, Kind::function)});
  }
  void free_block(uint64_t index) {
    tracker_.device.end_range(kBlock + index * kSize, 1, {}, tracker_.next_serial());
  }

  void instantiate(const GraphCensus& census = {}) {
    tracker_.executables.update(executable_, tracker_.graphs.all_nodes(graph_), census);
  }
  // How many nodes it had to check.
  size_t launch() {
    if (executable_.is_settled(tracker_.endings)) return 0;
    const size_t due = tracker_.executables.due(executable_).size();
    tracker_.executables.settle(executable_);
    return due;
  }
  size_t kernels_of(uint64_t version) { return tracker_.executables.launched(version).kernels.size(); }

  Tracker tracker_;
  Graph graph_;
  Executable executable_;
};

TEST_F(GraphsTest, ALaunchChecksOnlyTheNodesThatAnEndingTouches) {
  for (uint64_t index = 0; index < 1000; ++index) tracker_.graphs.add(graph_, copy_node(index), 1 + index);
  instantiate();
  EXPECT_EQ(launch(), 1000U);
  copy_node(5000);
  free_block(5000);
  EXPECT_TRUE(executable_.is_settled(tracker_.endings));
  free_block(7);
  EXPECT_EQ(launch(), 1U);
  const PlacedNode changed{.node = copy_node(5001)};
  tracker_.executables.replace(executable_, tracker_.graphs.id_of(graph_, 9), {&changed, 1});
  EXPECT_EQ(launch(), 1U);
  EXPECT_EQ(launch(), 0U);
}

TEST_F(GraphsTest, MoreEndingsThanAreKeptLoseNone) {
  for (uint64_t index = 0; index < 1000; ++index) tracker_.graphs.add(graph_, copy_node(index), 1 + index);
  instantiate();
  launch();
  for (uint64_t index = 0; index < 900; ++index) free_block(index);
  EXPECT_EQ(launch(), 1000U);
}

TEST_F(GraphsTest, ANodeThatWasRefusedStaysDue) {
  tracker_.graphs.add(graph_, copy_node(0), 1);
  instantiate();
  launch();
  free_block(0);
  EXPECT_EQ(tracker_.executables.due(executable_).size(), 1U);
  EXPECT_EQ(launch(), 1U);
}

TEST_F(GraphsTest, CapturedNodesGetHandlesOnlyIfTheyAreAllThereInOrder) {
  const auto id_after_listing = [&](std::vector<Graphs::ListedNode> listed, uint32_t second_thread,
                                    bool match) {
    Graph graph;
    tracker_.graphs.add_captured(graph, copy_node(0), 1);
    tracker_.graphs.add_captured(graph, copy_node(1), second_thread);
    tracker_.graphs.learn_handles(graph, listed, [&](uint64_t, const Node&) { return match; });
    return tracker_.graphs.id_of(graph, 2) - tracker_.graphs.id_of(graph, 1);
  };
  const std::vector<Graphs::ListedNode> both{
      {1, Node::Type::copy}, {9, Node::Type::other}, {2, Node::Type::copy}};
  EXPECT_EQ(id_after_listing(both, 1, true), 1U);
  EXPECT_EQ(id_after_listing(both, 1, false), 0U);
  EXPECT_EQ(id_after_listing(both, 2, true), 0U);
  EXPECT_EQ(id_after_listing({both[0], both[2], {3, Node::Type::copy}}, 1, true), 0U);
}

TEST_F(GraphsTest, AChangeToAnUnknownNodeDropsAllThatItMayBe) {
  tracker_.graphs.add_captured(graph_, copy_node(0), 1);
  tracker_.graphs.add(graph_, copy_node(1), 1);
  tracker_.graphs.remove(graph_, 2);
  EXPECT_EQ(tracker_.graphs.all_nodes(graph_).size(), 1U);
  tracker_.graphs.forget_all_nodes();
  EXPECT_TRUE(tracker_.graphs.all_nodes(*tracker_.graphs.clone(graph_)).empty());
}

TEST_F(GraphsTest, AFailedRecaptureLeavesItsGraph) {
  tracker_.objects.add({tracker_.begin_life({}), Kind::graph, 0x200});
  Capture capture{.fate = tracker_.objects.fate_of(0x200, Kind::graph), .is_recapture = true};
  tracker_.end_failed_capture(capture, {}, tracker_.next_serial());
  EXPECT_FALSE(capture.fate->has_ended);
  capture.is_recapture = false;
  tracker_.end_failed_capture(capture, {}, tracker_.next_serial());
  EXPECT_TRUE(capture.fate->has_ended);
}

TEST_F(GraphsTest, AFaultsNodesAreKnownOnlyIfTheyAreAllThere) {
  for (int index = 0; index < 2; ++index) tracker_.graphs.add_captured(graph_, kernel_node(), 1);
  for (const auto& [census, known] : {std::pair<GraphCensus, size_t>{{.kernels = 3}, 0},
                                      {{.kernels = 2, .graphs = 1}, 0},
                                      {{.kernels = 2, .others = 1, .transfers = 1}, 0},
                                      {{.kernels = 2}, 2}}) {
    instantiate(census);
    EXPECT_EQ(kernels_of(executable_.version().number), known);
  }
}

TEST_F(GraphsTest, ALaunchKeepsTheNodesThatItHadUntilManyMoreHaveEnded) {
  for (int index = 0; index < 1000; ++index) tracker_.graphs.add_captured(graph_, kernel_node(), 1);
  instantiate({.kernels = 1000});
  const uint64_t launched = executable_.version().number;
  instantiate({.kernels = 1000});
  EXPECT_EQ(kernels_of(launched), 1000U);
  for (int update = 0; update < 20; ++update) instantiate({.kernels = 1000});
  EXPECT_EQ(kernels_of(launched), 0U);
}

}  // namespace
}  // namespace rollcage::tracker
