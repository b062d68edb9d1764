#pragma once

#include "intercept/driver/launches.hpp"
#include "intercept/driver/nodes.hpp"
#include "intercept/driver/objects.hpp"
#include "recorder/callbacks.hpp"

// Handlers for the calls that add, change, list and end the nodes of graphs.
namespace rollcage::intercept::driver {

// Each older description of a node, as the one that serves for every type.
CUgraphNodeParams general_form(const CUDA_KERNEL_NODE_PARAMS_v1& kernel);
CUgraphNodeParams general_form(const CUDA_KERNEL_NODE_PARAMS_v2& kernel);
CUgraphNodeParams general_form(const CUDA_MEMCPY3D& copy);
CUgraphNodeParams general_form(const CUDA_MEMSET_NODE_PARAMS& set);
CUgraphNodeParams general_form(const CUDA_HOST_NODE_PARAMS& host);
CUgraphNodeParams general_form(const CUDA_EXT_SEM_SIGNAL_NODE_PARAMS& signal);
CUgraphNodeParams general_form(const CUDA_EXT_SEM_WAIT_NODE_PARAMS& wait);
CUgraphNodeParams general_form(const CUDA_MEM_ALLOC_NODE_PARAMS& allocation);
CUgraphNodeParams general_form(const CUDA_BATCH_MEM_OP_NODE_PARAMS& operations);
inline CUgraphNodeParams general_form(const CUgraphNodeParams& node) {
  return node;
}

// For a call that adds a node to a graph, or describes one anew in a graph or in an executable graph.
class SetNode : public Handler {
 public:
  explicit SetNode(CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY) : node_{type} {}
  SetNode(CUgraphNodeType type, CUevent event) : node_{type} { node_.eventRecord.event = event; }
  explicit SetNode(CUgraph child) : node_{CU_GRAPH_NODE_TYPE_GRAPH} { node_.graph.graph = child; }

  void record(Call& call) override;
  void check(Check& check) const override;
  std::optional<CUresult> forward(Call& call) override;
  void update(Call& call) override;

 protected:
  CUgraphNodeParams node_;
  CUcontext context_ = nullptr;  // where it is a parameter of the call

 private:
  CUcontext context() const;
  tracker::SharedNode describe(Call& call) const;
  tracker::Graphs::Inner inner_graphs(Call& call) const;

  rules::KernelCall kernel_;
  std::shared_ptr<Graph> graph_;
  tracker::SharedNode described_;
};

// The same for a node that is described by a structure.
template <class Description>
class DescribeNode final : public SetNode {
 public:
  explicit DescribeNode(Description*& given, CUcontext context = nullptr) : given_(given) {
    context_ = context;
  }

  void record(Call& call) override {
    if (call.can_read(given_, sizeof *given_)) node_ = general_form(*given_);
    SetNode::record(call);
  }

  std::optional<CUresult> forward(Call& call) override {
    if constexpr (requires { given_->fn; }) {
      if (given_) given_ = &(copy_ = {stand_in(call), given_->userData});
    } else if constexpr (requires { given_->host; }) {
      if (node_.type == CU_GRAPH_NODE_TYPE_HOST) (given_ = &(copy_ = node_))->host.fn = stand_in(call);
    }
    return SetNode::forward(call);
  }

  // The driver adds an allocation's address and a conditional's bodies.
  void update(Call& call) override {
    if (node_.type != CU_GRAPH_NODE_TYPE_HOST) node_ = general_form(*given_);
    SetNode::update(call);
  }

 private:
  CUhostFn stand_in(Call& call) const { return recorder::stand_in_for(node_.host.fn, call.moment().site); }

  Description*& given_;
  std::remove_const_t<Description> copy_{};
};

// What the driver has said of a node. Its event or context may have ended, so neither is taken to be alive.
class GetNode : public Handler {
 public:
  explicit GetNode(CUgraphNodeParams* node) : node_(node) {}
  void update(Call& call) override;

 private:
  CUgraphNodeParams* node_;
};

template <class Description>
class GetKernelNode : public Handler {
 public:
  explicit GetKernelNode(const Description* node) : node_(node) {}

  void update(Call& call) override {
    call.note_returned(Kind::function, word(node_->func));
    if constexpr (requires { node_->kern; }) call.note_returned(Kind::kernel, word(node_->kern));
  }

 private:
  const Description* node_;
};

class GetHostNode : public Handler {
 public:
  explicit GetHostNode(CUDA_HOST_NODE_PARAMS* node) : node_(node) {}
  void update(Call& /*call*/) override { node_->fn = recorder::behind_stand_in(node_->fn); }

 private:
  CUDA_HOST_NODE_PARAMS* node_;
};

class GetChild : public Handler {
 public:
  GetChild(CUgraphNode node, const CUgraph* child) : node_(word(node)), child_(child) {}
  void update(Call& call) override { note_inner_graphs(call, node_, {child_, 1}); }

 private:
  uint64_t node_;
  const CUgraph* child_;
};

// For nodes of the graph, or of the node's graph, that is the call's last handle.
class ListNodes : public Handler {
 public:
  explicit ListNodes(const CUgraphNode* nodes, const size_t* count = &kOne, const CUgraphNode* more = nullptr)
      : nodes_(nodes), more_(more), count_(count) {}
  void record(Call& call) override { room_ = call.can_read(count_, sizeof *count_) ? *count_ : 0; }
  void update(Call& call) override;

 private:
  static constexpr size_t kOne = 1;

  const CUgraphNode* nodes_;
  const CUgraphNode* more_;
  const size_t* count_;
  size_t room_ = 0;
};

// For a call that changes a node without describing it.
class ChangeNode : public Handler {
 public:
  explicit ChangeNode(CUgraphNode node, bool matters = true) : node_(matters ? word(node) : 0) {}
  std::optional<CUresult> forward(Call& call) override;

 protected:
  uint64_t node_;
  std::shared_ptr<Graph> graph_;
};

class DestroyNode : public ChangeNode {
 public:
  using ChangeNode::ChangeNode;
  void update(Call& call) override;
};

class EnableNode : public ChangeNode {
 public:
  EnableNode(CUgraphExec executable, CUgraphNode node, bool enabled)
      : ChangeNode(node), executable_(word(executable)), enabled_(enabled) {}
  void update(Call& call) override;

 private:
  uint64_t executable_;
  bool enabled_;
};

// From now on the device can give it other arguments, or disable it.
class HandOverNode : public ChangeNode {
 public:
  using ChangeNode::ChangeNode;
  void update(Call& call) override {
    if (graph_) call.tracker().graphs.replace(*graph_, node_, nullptr);
  }
};

}  // namespace rollcage::intercept::driver
