#pragma once

#include "rules/check.hpp"

// What the nodes of a graph refer to. Each meets the rules of the call that it stands for, as soon as the
// driver would follow it: until then the program may still put it right.
namespace rollcage::rules {

// Every use follows a node's function and context. With driver 580, these follow more.
enum class GraphUse {
  copy,         // nothing. An upload is like it
  print,        // the allocations that a copy was given
  update,       // those that have moved, and every handle
  instantiate,  // all of those
  run,          // all memory, by its address
};

// These return whether the call may go on.
bool check_nodes(Check& check, std::span<const tracker::PlacedNode> nodes, GraphUse use);
bool check_graph(Check& check, uint64_t graph, GraphUse use);
// Before a graph is freed.
bool check_bodies(Check& check, uint64_t graph);
// Before the call's stream ends its capture, if it has begun one. With `discards`, it does so by being
// destroyed.
void check_end_of_capture(Check& check, bool discards);

// After the driver has rejected a graph.
Verdict explain_graph(const CallFacts& call, const World& world, uint64_t graph);

}  // namespace rollcage::rules
