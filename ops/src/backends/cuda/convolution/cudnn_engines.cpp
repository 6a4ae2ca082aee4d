// A problem as a graph of cuDNN's operations, and the plans that its engines offer for that.
//
// This is the graph API's C interface. NVIDIA's C++ frontend to it is packaged only inside a Python wheel.

#include <algorithm>
#include <array>
#include <optional>

#include <fmt/format.h>

#include "backends/cuda/convolution/algorithms.hpp"
#include "backends/cuda/convolution/backend_descriptor.hpp"

// The attributes that replace a graph's and a plan's handle are missing from early versions of cuDNN 9.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace tidemark::ops::convolution {
namespace {

/// Those before `convolved` are in memory. The others pass from one operation to the next.
enum class TensorId : Index { x, w, y, bias, residual, convolved, summed, biased };

/// Enough that some are left when those that the settings forbid are taken out.
constexpr std::size_t most_configurations = 64;

/// How a convolution's operation names its attributes.
struct OperationNames {
  cudnnBackendDescriptorType_t kind;
  BackendDescriptor::Name x, w, y, convolution, alpha, beta;
};

/// By Direction.
constexpr std::array<OperationNames, 3> operation_names{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
}};

class GraphBuilder {
 public:
  explicit GraphBuilder(const Problem& problem) : problem_{problem}, computed_in_{dnn::compute_type(problem.type)} {}

  /// Nothing if cuDNN does not support it.
  std::optional<BackendDescriptor> build(cudnnHandle_t handle) const {
    std::vector operations{convolution(problem_.epilogue ? TensorId::convolved : TensorId::y)};
    if (problem_.epilogue) {
      const bool has_relu = problem_.epilogue->is_relu();
      // The precompiled engines fuse only this very pattern. The residual's factor is 0, so it is not read.
      operations.push_back(pointwise(CUDNN_POINTWISE_ADD, TensorId::convolved, TensorId::residual, TensorId::summed));
      operations.push_back(
          pointwise(CUDNN_POINTWISE_ADD, TensorId::summed, TensorId::bias, has_relu ? TensorId::biased : TensorId::y));
      if (has_relu) {
        operations.push_back(pointwise(CUDNN_POINTWISE_RELU_FWD, TensorId::biased, std::nullopt, TensorId::y));
      }
    }
    if (!std::ranges::all_of(operations, &BackendDescriptor::try_finalize)) return std::nullopt;

    BackendDescriptor graph{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
    graph.link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
        .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
    return graph.try_finalize() ? std::optional{graph} : std::nullopt;
  }

 private:
  BackendDescriptor tensor(TensorId id) const {
    Dims extents = id == TensorId::x ? problem_.x : id == TensorId::w ? problem_.w : problem_.y;
    if (id == TensorId::bias) {
      std::ranges::fill(extents, 1);
      extents[1] = problem_.y[1];
    }
    const bool is_virtual = id >= TensorId::convolved;
    return BackendDescriptor{CUDNN_BACKEND_TENSOR_DESCRIPTOR}
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE,
             is_virtual ? computed_in_ : dnn::data_type(problem_.type))
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, extents)
        .set(CUDNN_ATTR_TENSOR_STRIDES, problem_.layout(extents).strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, static_cast<Index>(id))
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, widest_access)
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, is_virtual)
        .finalize();
  }

  void set_factor(BackendDescriptor& operation, BackendDescriptor::Name name, double value) const {
    if (computed_in_ == CUDNN_DATA_DOUBLE) {
      operation.set(name, CUDNN_TYPE_DOUBLE, value);
    } else {
      operation.set(name, CUDNN_TYPE_FLOAT, static_cast<float>(value));
    }
  }

  /// cuDNN infers the groups from the extents.
  BackendDescriptor convolution(TensorId y) const {
    const dnn::Convolution& how = problem_.how;
    BackendDescriptor parameters{CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR};
    parameters.set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, computed_in_)
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE,
             how.flipped ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::ssize(how.padding))
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, how.padding)
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, how.padding)
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, how.dilation)
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, how.stride)
        .finalize();

    const OperationNames& names = operation_names.at(static_cast<std::size_t>(problem_.direction));
    BackendDescriptor operation{names.kind};
    operation.link(names.x, tensor(TensorId::x)).link(names.w, tensor(TensorId::w)).link(names.y, tensor(y));
    operation.link(names.convolution, parameters);
    set_factor(operation, names.alpha, 1);
    set_factor(operation, names.beta, 0);
    return operation;
  }

  BackendDescriptor pointwise(cudnnPointwiseMode_t mode, TensorId first, std::optional<TensorId> second,
                              TensorId result) const {
    BackendDescriptor function{CUDNN_BACKEND_POINTWISE_DESCRIPTOR};
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, computed_in_);
    if (mode == CUDNN_POINTWISE_RELU_FWD) {
      function.set(CUDNN_ATTR_POINTWISE_NAN_PROPAGATION, CUDNN_TYPE_NAN_PROPOGATION, CUDNN_PROPAGATE_NAN);
    }

    BackendDescriptor operation{CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR};
    operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, tensor(first))
        .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, tensor(result));
    if (second) operation.link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, tensor(*second));
    if (second == TensorId::residual) set_factor(operation, CUDNN_ATTR_OPERATION_POINTWISE_ALPHA2, 0);
    return operation;
  }

  const Problem& problem_;
  cudnnDataType_t computed_in_;
};

/// Configurations of engines, best first.
std::vector<BackendDescriptor> suggestions(const BackendDescriptor& graph, cudnnBackendHeurMode_t mode) {
  BackendDescriptor heuristic{CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR};
  heuristic.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode);
  if (!heuristic.try_finalize()) return {};
  return heuristic.get_linked(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, most_configurations);
}

/// Some of cuDNN 9.19's tensor-core engines get x's gradient wrong if it is padded and the windows do not overlap.
bool suits_tensor_core_engines(const Problem& problem) {
  if (problem.type == ElementType::f32 && !problem.tf32) return false;
  const dnn::Convolution& how = problem.how;
  for (std::size_t axis = 0; problem.direction == Direction::backward_data && axis < how.stride.size(); ++axis) {
    if (how.padding[axis] > 0 && how.stride[axis] >= problem.w[axis + 2]) return false;
  }
  return true;
}

bool is_allowed(const BackendDescriptor& engine, const Problem& problem, bool is_favourite) {
  const auto numerics = engine.get<cudnnBackendNumericalNote_t>(
      CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto behaviour = engine.get<cudnnBackendBehaviorNote_t>(
      CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  const auto has = [](const auto& notes, auto note) { return std::ranges::find(notes, note) != notes.end(); };
  // Compiling takes a second or more. That pays only where the precompiled engines are far behind, as with depthwise
  // filters, and the heuristic then puts the compiled one first.
  if (has(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) && (!is_favourite || problem.epilogue)) return false;
  if (has(numerics, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) return false;
  if (problem.deterministic && has(numerics, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)) return false;
  return suits_tensor_core_engines(problem) || !has(numerics, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
}

void execute(cudnnHandle_t handle, const BackendDescriptor& plan, bool has_epilogue, const Operands& operands) {
  static constexpr std::array ids{TensorId::x, TensorId::w, TensorId::y, TensorId::bias, TensorId::residual};
  const std::array<const void*, ids.size()> addresses{operands.x, operands.w, operands.y, operands.bias, operands.y};
  const std::size_t count = has_epilogue ? ids.size() : 3;
  BackendDescriptor pack{CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR};
  pack.set_array(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, ids.data(), count)
      .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, static_cast<const void*>(addresses.data()),
                 count)
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.scratch)
      .finalize();
  TIDEMARK_VENDOR(cudnnBackendExecute, handle, plan.raw(), pack.raw());
}

}  // namespace

Algorithms cudnn_algorithms(const Problem& problem, const Libraries& libraries, std::size_t breadth) {
  if (problem.epilogue && !problem.epilogue->is_relu() && !problem.epilogue->is_identity()) return {};
  const std::optional<BackendDescriptor> graph = GraphBuilder{problem}.build(libraries.cudnn);
  if (!graph) return {};

  Algorithms found;
  const auto gather = [&](cudnnBackendHeurMode_t mode, const char* list) {
    int rank = 0;
    for (const BackendDescriptor& configuration : suggestions(*graph, mode)) {
      ++rank;
      if (found.size() == breadth) return;
      const BackendDescriptor engine =
          configuration.get_linked(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
      if (!is_allowed(engine, problem, rank == 1)) continue;

      BackendDescriptor plan{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
      plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, libraries.cudnn)
          .link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
      if (!plan.try_finalize()) continue;
      const auto bytes =
          static_cast<std::size_t>(plan.get<Index>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64).at(0));
      if (bytes > problem.scratch_limit) continue;

      const Index number = engine.get<Index>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64).at(0);
      const auto run = [handle = libraries.cudnn, plan, fused = problem.epilogue.has_value()](
                           const Operands& operands) { execute(handle, plan, fused, operands); };
      found.push_back({fmt::format("cuDNN {} {} (engine {})", list, rank, number), bytes, run,
                       problem.epilogue && problem.epilogue->is_relu()});
    }
  };
  gather(CUDNN_HEUR_MODE_A, "heuristic");
  // These take any shape, slowly. An epilogue is better left to a pass of its own.
  if (found.empty() && !problem.epilogue) gather(CUDNN_HEUR_MODE_FALLBACK, "fallback");
  return found;
}

}  // namespace tidemark::ops::convolution

#pragma GCC diagnostic pop
