// What cuDNN itself does, where the provider relies on that or works around it. A failure here after an upgrade means
// that a workaround can go, or that another is needed.

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include <cudnn.h>

#include "tidemark/cuda.hpp"

#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

constexpr float one = 1;
constexpr float zero = 0;
using Four = std::array<int, 4>;

void succeed(cudnnStatus_t status) { EXPECT_EQ(status, CUDNN_STATUS_SUCCESS); }

class DnnVendor : public OpTest {
 protected:
  void SetUp() override {
    OpTest::SetUp();
    if (IsSkipped() || HasFatalFailure()) return;
    handle = create(cudnnCreate, cudnnDestroy);
    succeed(cudnnSetStream(handle, native(stream())));
  }

  void TearDown() override {
    while (!owned.empty()) owned.pop_back();
  }

  template <class Handle>
  Handle create(cudnnStatus_t (*make_one)(Handle*), cudnnStatus_t (*destroy)(Handle)) {
    Handle made{};
    succeed(make_one(&made));
    owned.emplace_back(made, destroy);
    return made;
  }

  cudnnTensorDescriptor_t tensor(cudnnDataType_t type, const Four& extents,
                                 cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW) {
    auto* const made = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    succeed(cudnnSetTensorNdDescriptorEx(made, format, type, 4, extents.data()));
    return made;
  }

  /// Device memory for the largest tensor here, with that f32 in every element.
  void* memory(double value = 0) {
    const auto block = std::make_shared<Allocation>(runtime().allocate(1_MiB, stream()));
    owned.push_back(block);
    ops::fill(Tensor::wrap(block->data(), ElementType::f32, ops::Layout::dense({1 << 18})), value, stream());
    return block->data();
  }

  template <class T>
  T first_of(const void* data) {
    T value{};
    stream().synchronize();
    EXPECT_EQ(cudaMemcpy(&value, data, sizeof value, cudaMemcpyDeviceToHost), cudaSuccess);
    return value;
  }

  cudnnHandle_t handle{};
  std::vector<std::shared_ptr<void>> owned;
};
INSTANTIATE_TEST_SUITE_P(, DnnVendor, testing::Values("cuda"), [](const auto& each) { return each.param; });

TEST_P(DnnVendor, DescriptorsRefuseHugeAndEmptyTensorsButNotNegativeStrides) {
  auto* const descriptor = tensor(CUDNN_DATA_FLOAT, {1, 1, 1, 1});
  const auto describe = [&](const Four& extents, const Four& strides) {
    return cudnnSetTensorNdDescriptor(descriptor, CUDNN_DATA_FLOAT, 4, extents.data(), strides.data());
  };
  EXPECT_EQ(describe({INT32_MAX, 1, 1, 1}, {1, 1, 1, 1}), CUDNN_STATUS_SUCCESS);
  EXPECT_EQ(describe({2, 1 << 30, 1, 1}, {1 << 30, 1, 1, 1}), CUDNN_STATUS_NOT_SUPPORTED);
  EXPECT_EQ(describe({0, 1, 1, 1}, {1, 1, 1, 1}), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(describe({2, 1, 1, 1}, {0, 1, 1, 1}), CUDNN_STATUS_BAD_PARAM);
  EXPECT_EQ(describe({2, 1, 1, 1}, {-1, 1, 1, 1}), CUDNN_STATUS_SUCCESS);
}

TEST_P(DnnVendor, FactorsAndValuesAreDoublesOnlyForF64) {
  void* const data = memory();
  const double wide = 3;
  const float narrow = 3;
  auto* const f64 = tensor(CUDNN_DATA_DOUBLE, {1, 1, 1, 1});
  succeed(cudnnSetTensor(handle, f64, data, &wide));
  succeed(cudnnScaleTensor(handle, f64, data, &wide));
  EXPECT_EQ(first_of<double>(data), 9);
  auto* const f16 = tensor(CUDNN_DATA_HALF, {1, 1, 1, 1});
  succeed(cudnnSetTensor(handle, f16, data, &narrow));
  succeed(cudnnScaleTensor(handle, f16, data, &narrow));
  EXPECT_EQ(first_of<Half>(data).to_float(), 9);
}

TEST_P(DnnVendor, LrnAndReduceLackBf16) {
  auto* const lrn = create(cudnnCreateLRNDescriptor, cudnnDestroyLRNDescriptor);
  auto* const sum = create(cudnnCreateReduceTensorDescriptor, cudnnDestroyReduceTensorDescriptor);
  succeed(cudnnSetReduceTensorDescriptor(sum, CUDNN_REDUCE_TENSOR_ADD, CUDNN_DATA_FLOAT, CUDNN_PROPAGATE_NAN,
                                         CUDNN_REDUCE_TENSOR_NO_INDICES, CUDNN_32BIT_INDICES));
  for (const auto type : {CUDNN_DATA_HALF, CUDNN_DATA_BFLOAT16}) {
    const cudnnStatus_t expected = type == CUDNN_DATA_HALF ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
    auto* const x = tensor(type, {2, 8, 4, 4});
    auto* const channels = tensor(type, {1, 8, 1, 1});
    EXPECT_EQ(
        cudnnLRNCrossChannelForward(handle, lrn, CUDNN_LRN_CROSS_CHANNEL_DIM1, &one, x, memory(), &zero, x, memory()),
        expected);
    EXPECT_EQ(cudnnReduceTensor(handle, sum, nullptr, 0, memory(), 1_MiB, &one, x, memory(), &zero, channels, memory()),
              expected);
  }
}

/// One of the graph API's objects.
class Node {
 public:
  explicit Node(cudnnBackendDescriptorType_t type) { succeed(cudnnBackendCreateDescriptor(type, &raw)); }
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() { cudnnBackendDestroyDescriptor(raw); }

  template <class T>
  const Node& set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, const T& value,
                  Index count = 1) const {
    succeed(cudnnBackendSetAttribute(raw, name, type, count, static_cast<const void*>(&value)));
    return *this;
  }
  const Node& link(cudnnBackendAttributeName_t name, const Node& other) const {
    return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, other.raw);
  }
  bool finish() const { return cudnnBackendFinalize(raw) == CUDNN_STATUS_SUCCESS; }

  cudnnBackendDescriptor_t raw{};
};

/// Whether the graph API can plan a tanh of that type.
bool graph_has_tanh(cudnnHandle_t handle, cudnnDataType_t type) {
  const Node x{CUDNN_BACKEND_TENSOR_DESCRIPTOR};
  const Node y{CUDNN_BACKEND_TENSOR_DESCRIPTOR};
  for (const Node* const each : {&x, &y}) {
    EXPECT_TRUE(each->set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
                    .set(CUDNN_ATTR_TENSOR_DIMENSIONS, CUDNN_TYPE_INT64, std::array<Index, 4>{2, 8, 4, 4}, 4)
                    .set(CUDNN_ATTR_TENSOR_STRIDES, CUDNN_TYPE_INT64, std::array<Index, 4>{128, 1, 32, 8}, 4)
                    .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, Index{each == &x ? 1 : 2})
                    .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, Index{16})
                    .finish());
  }
  const Node tanh{CUDNN_BACKEND_POINTWISE_DESCRIPTOR};
  const Node operation{CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR};
  const Node graph{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
  const Node heuristic{CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR};
  const Node engine{CUDNN_BACKEND_ENGINECFG_DESCRIPTOR};
  const Node plan{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
  cudnnBackendDescriptor_t best = engine.raw;
  Index count = 0;
  return tanh.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, CUDNN_POINTWISE_TANH_FWD)
             .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, type)
             .finish() &&
         operation.link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, tanh)
             .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, x)
             .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y)
             .finish() &&
         graph.link(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
             .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
             .finish() &&
         heuristic.link(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
             .set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, CUDNN_HEUR_MODE_A)
             .finish() &&
         cudnnBackendGetAttribute(heuristic.raw, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                  &count, static_cast<void*>(&best)) == CUDNN_STATUS_SUCCESS &&
         count > 0 &&
         plan.link(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine)
             .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, handle)
             .finish();
}

TEST_P(DnnVendor, TheGraphApiHasNoActivationInF64) {
  EXPECT_TRUE(graph_has_tanh(handle, CUDNN_DATA_FLOAT));
  EXPECT_FALSE(graph_has_tanh(handle, CUDNN_DATA_DOUBLE));
}

}  // namespace
}  // namespace tidemark::test
