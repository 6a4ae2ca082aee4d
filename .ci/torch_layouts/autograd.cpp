// Compares what attribution assumes with one PyTorch's real headers. check_torch.py compiles it with no access control.

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <ATen/SequenceNumber.h>
#include <ATen/cuda/CUDAContextLight.h>
#include <ATen/record_function.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/graph_task.h>

#include "frameworks/attribution/torch_abi.hpp"

namespace {

namespace ours = tidemark::frameworks::attribution::torch_abi;
using torch::autograd::Node;

constexpr ours::NodeLayout node = [] {
  ours::NodeLayout latest;
  for (const ours::NodeLayout& layout : ours::node_layouts) {
    if (layout.since <= TORCH_MINOR) latest = layout;
  }
  return latest;
}();

static_assert(offsetof(Node, sequence_nr_) == node.sequence_nr && sizeof(Node::sequence_nr_) == sizeof(std::uint64_t));
static_assert(offsetof(Node, thread_id_) == node.thread_id && sizeof(Node::thread_id_) == sizeof(std::uint64_t));

static_assert(std::is_same_v<decltype(at::sequence_number::peek), std::uint64_t()>);
static_assert(std::is_same_v<decltype(at::RecordFunction::currentThreadId), std::uint64_t()>);
static_assert(std::is_same_v<decltype(torch::autograd::get_current_graph_task_id), int()>);

template <class RealNode, class Target = c10::intrusive_ptr_target>
constexpr bool is_returned_as_assumed() {
  using Returned = decltype(torch::autograd::get_current_node());
  if constexpr (node.is_intrusive && std::is_base_of_v<Target, RealNode>) {
    return std::is_same_v<Returned, c10::intrusive_ptr<RealNode>> &&
           offsetof(RealNode, combined_refcount_) == ours::reference_count_offset &&
           sizeof(Target::combined_refcount_) == sizeof(std::uint64_t);
  } else {
    return !node.is_intrusive && std::is_same_v<Returned, std::shared_ptr<RealNode>>;
  }
}
static_assert(is_returned_as_assumed<Node>());

template <class Workspaces>
constexpr bool is_walked_as_assumed() {
  if constexpr (TORCH_MINOR >= ours::workspace_mutex_since) {
    using Map = decltype(Workspaces::map);
    using Value = typename Map::mapped_type;
    return std::is_same_v<Map, std::map<std::tuple<void*, void*>, Value>> &&
           (std::is_same_v<Value, at::DataPtr> || std::is_same_v<Value, std::pair<at::DataPtr, std::size_t>>) &&
           std::is_same_v<decltype(Workspaces::mutex), std::shared_mutex> && offsetof(Workspaces, mutex) == sizeof(Map);
  }
  return true;
}
static_assert(is_walked_as_assumed<std::remove_reference_t<decltype(at::cuda::cublas_handle_stream_to_workspace())>>());
static_assert(offsetof(at::DataPtr, ptr_.data_) == 0);

}  // namespace
