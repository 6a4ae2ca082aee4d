#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// All that attribution knows of PyTorch's binary interface. Each entry can be checked against a release's headers and
// libraries, and a release is used only once it has been.
namespace tidemark::frameworks::attribution::torch_abi {

/// Of torch::autograd::Node.
struct NodeLayout {
  int since = 0;              ///< the first release 2.x that has it
  bool is_intrusive = false;  ///< whether `get_current_node` returns a c10::intrusive_ptr, or else a std::shared_ptr
  std::size_t sequence_nr = 0;
  std::size_t thread_id = 0;
};

inline constexpr std::array node_layouts{NodeLayout{8, false, 24, 48}, NodeLayout{13, true, 16, 40}};

/// Of c10::intrusive_ptr_target::combined_refcount_, a 64-bit word in which a strong reference counts 1.
inline constexpr std::size_t reference_count_offset = 8;

inline constexpr const char* autograd_library = "libtorch_cpu.so";
inline constexpr const char* peek_sequence_number = "_ZN2at15sequence_number4peekEv";
inline constexpr const char* current_thread_id = "_ZN2at14RecordFunction15currentThreadIdEv";
inline constexpr const char* current_graph_task_id = "_ZN5torch8autograd25get_current_graph_task_idEv";
inline constexpr const char* current_node = "_ZN5torch8autograd16get_current_nodeEv";

/// Each returns a reference to a std::map from a handle and a stream to a value that starts with an at::DataPtr, which
/// starts with the address. From `workspace_mutex_since` on, a std::shared_mutex follows the map.
inline constexpr const char* blas_library = "libtorch_cuda.so";
inline constexpr std::array workspace_maps{"_ZN2at4cuda33cublas_handle_stream_to_workspaceEv",
                                           "_ZN2at4cuda35cublaslt_handle_stream_to_workspaceEv"};
inline constexpr int workspace_mutex_since = 10;

}  // namespace tidemark::frameworks::attribution::torch_abi
