#include "frameworks/attribution/loaded_torch.hpp"

#include <atomic>
#include <cstddef>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <tuple>

#include <dlfcn.h>

#include "tidemark/error.hpp"

namespace tidemark::frameworks::attribution {
namespace {

/// Stands for a c10::intrusive_ptr<Node>. Its destructor makes a function return it as the real one is returned.
struct IntrusiveNode {
  IntrusiveNode(const IntrusiveNode&) = delete;
  IntrusiveNode& operator=(const IntrusiveNode&) = delete;
  // The engine's task and its thread both hold a running node. So this is never the last reference, nor the last but
  // one, at which PyTorch would release the node's Python object.
  ~IntrusiveNode() {
    if (node == nullptr) return;
    --std::atomic_ref{*reinterpret_cast<std::uint64_t*>(node + torch_abi::reference_count_offset)};
  }

  std::byte* node;
};

/// The real values are larger, which makes no difference to walking the map.
struct WorkspaceMap {
  std::map<std::tuple<void*, void*>, const void*> addresses;
  std::shared_mutex mutex;
};

/// Null if the library is not loaded, or lacks it.
void* loaded_symbol(const char* library, const char* name) {
  const std::unique_ptr<void, int (*)(void*)> handle{dlopen(library, RTLD_LAZY | RTLD_NOLOAD), dlclose};
  return handle != nullptr ? dlsym(handle.get(), name) : nullptr;
}

template <class Function>
Function* autograd_symbol(const char* name) {
  void* const symbol = loaded_symbol(torch_abi::autograd_library, name);
  if (symbol == nullptr) throw InvalidInput{std::string{torch_abi::autograd_library} + " has no " + name};
  return reinterpret_cast<Function*>(symbol);
}

std::uint64_t word_at(const void* object, std::size_t offset) {
  std::uint64_t word = 0;
  std::memcpy(&word, static_cast<const std::byte*>(object) + offset, sizeof word);
  return word;
}

}  // namespace

LoadedTorch::LoadedTorch(int minor)
    : thread_{autograd_symbol<std::uint64_t()>(torch_abi::current_thread_id)},
      nodes_made_{autograd_symbol<std::uint64_t()>(torch_abi::peek_sequence_number)},
      pass_{autograd_symbol<int()>(torch_abi::current_graph_task_id)},
      current_node_{autograd_symbol<void>(torch_abi::current_node)},
      has_workspace_mutex_{minor >= torch_abi::workspace_mutex_since} {
  for (const torch_abi::NodeLayout& layout : torch_abi::node_layouts) {
    if (layout.since <= minor) layout_ = layout;
  }
  for (const char* name : torch_abi::workspace_maps) {
    if (void* const map = loaded_symbol(torch_abi::blas_library, name)) workspace_maps_.push_back(map);
  }
}

NodeId LoadedTorch::id_of(const void* node) const noexcept {
  return {word_at(node, layout_.thread_id), word_at(node, layout_.sequence_nr)};
}

std::optional<NodeId> LoadedTorch::running_node() const noexcept {
  if (layout_.is_intrusive) {
    const IntrusiveNode running = reinterpret_cast<IntrusiveNode (*)()>(current_node_)();
    return running.node != nullptr ? std::optional{id_of(running.node)} : std::nullopt;
  }
  const std::shared_ptr<void> running = reinterpret_cast<std::shared_ptr<void> (*)()>(current_node_)();
  return running != nullptr ? std::optional{id_of(running.get())} : std::nullopt;
}

std::vector<const void*> LoadedTorch::blas_workspaces(bool is_at_rest) const {
  std::vector<const void*> workspaces;
  for (void* const getter : workspace_maps_) {
    WorkspaceMap& map = reinterpret_cast<WorkspaceMap& (*)()>(getter)();
    std::shared_lock<std::shared_mutex> lock;
    if (has_workspace_mutex_) lock = std::shared_lock{map.mutex, std::try_to_lock};
    if (!lock && (has_workspace_mutex_ || !is_at_rest)) continue;
    for (const auto& [user, address] : map.addresses) workspaces.push_back(address);
  }
  return workspaces;
}

}  // namespace tidemark::frameworks::attribution
