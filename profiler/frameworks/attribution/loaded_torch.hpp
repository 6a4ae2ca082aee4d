#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "frameworks/attribution/autograd.hpp"
#include "frameworks/attribution/torch_abi.hpp"

namespace tidemark::frameworks::attribution {

/// The PyTorch that the process has loaded, read as torch_abi.hpp describes.
class LoadedTorch final : public Autograd {
 public:
  /// For release 2.`minor`, which must be one that was checked. Throws InvalidInput if a symbol is missing.
  explicit LoadedTorch(int minor);

  std::uint64_t thread() const noexcept override { return thread_(); }
  [[gnu::hot]] std::uint64_t nodes_made() const noexcept override { return nodes_made_(); }
  [[gnu::hot]] int pass() const noexcept override { return pass_(); }
  [[gnu::hot]] std::optional<NodeId> running_node() const noexcept override;

  /// Where cuBLAS's and cuBLASLt's workspaces start. It never waits, so it leaves out a list that is being changed, and
  /// all of them in a release that has no lock for them, unless the program `is_at_rest`.
  std::vector<const void*> blas_workspaces(bool is_at_rest = false) const;

 private:
  NodeId id_of(const void* node) const noexcept;

  torch_abi::NodeLayout layout_;
  std::uint64_t (*thread_)();
  std::uint64_t (*nodes_made_)();
  int (*pass_)();
  void* current_node_;  ///< a function, whose type depends on the layout
  bool has_workspace_mutex_;
  std::vector<void*> workspace_maps_;
};

}  // namespace tidemark::frameworks::attribution
