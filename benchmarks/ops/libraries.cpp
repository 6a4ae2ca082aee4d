// Ops against the bare library calls that they come down to, on the same inputs, with everything else made beforehand.

#include <array>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <vector>

#include <cublas_v2.h>
#include <cudnn.h>
#include <cusolverDn.h>

#include "tidemark/call_stats.hpp"
#include "tidemark/ops.hpp"

#include "ops/cases.hpp"

namespace tidemark::bench {
namespace {

void require_success(auto status) {
  if (static_cast<int>(status) != 0) throw std::runtime_error{"a bare call gave status " + std::to_string(status)};
}

template <class Object, class Status>
std::shared_ptr<Object> create(Status (*make)(Object**), Status (*destroy)(Object*)) {
  Object* object = nullptr;
  require_success(make(&object));
  return {object, destroy};
}

/// Nothing is spilled here, so the address stays good. Both sides work on the one stream.
void* address_of(const ops::Tensor& tensor, const Stream& stream) {
  const std::optional<AnyBuffer>& buffer = tensor.buffer();
  return buffer ? buffer->write_bytes(stream).data() : tensor.wrapped();
}

std::uint64_t driver_allocations() {
  std::uint64_t count = 0;
  for (const CallStats& call : call_stats()) {
    if (call.name == "cuMemCreate" || call.name == "cuMemMap" || call.name.find("Alloc") != std::string::npos)
      count += call.count;
  }
  return count;
}

void compare(benchmark::State& state, const Trial& op, const Trial& bare) {
  op();
  const std::uint64_t warm = driver_allocations();
  contest(state, op, bare);
  state.counters["driver_allocations"] = static_cast<double>(driver_allocations() - warm);
}

struct BareCublas {
  explicit BareCublas(const Stream& stream) {
    require_success(cublasSetStream(handle.get(), native(stream)));
    require_success(cublasSetWorkspace(handle.get(), workspace.get(), 32_MiB));
  }

  CudaMemory workspace = make_device_memory(32_MiB);
  std::shared_ptr<cublasContext> handle = create(cublasCreate, cublasDestroy);
};

void axpy(benchmark::State& state, const Stream& stream) {
  constexpr int size = 1024;
  constexpr int calls = 2048;  // so that every trial has its share of those that are timed on the device
  constexpr float alpha = 1e-6F;
  const ops::Tensor x = random_tensor(ElementType::f32, {size}, stream);
  const ops::Tensor y = random_tensor(ElementType::f32, {size}, stream);
  const auto* const from = static_cast<const float*>(address_of(x, stream));
  auto* const to = static_cast<float*>(address_of(y, stream));
  const BareCublas cublas{stream};

  const auto wall_seconds = [&](auto call) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < calls; ++i) call();
    check(cudaStreamSynchronize(native(stream)));
    return seconds_since(start) / calls;
  };
  const auto bare = [&] { require_success(cublasSaxpy(cublas.handle.get(), size, &alpha, from, 1, to, 1)); };
  compare(
      state, [&] { return wall_seconds([&] { ops::axpy(alpha, x, y, stream); }); }, [&] { return wall_seconds(bare); });
}

template <ElementType type>
void gemm(benchmark::State& state, const Stream& stream) {
  constexpr int n = 8192;
  constexpr float one = 1;
  constexpr float zero = 0;
  constexpr cudaDataType data = type == ElementType::f32 ? CUDA_R_32F : CUDA_R_16BF;
  const ops::Tensor a = random_tensor(type, {n, n}, stream);
  const ops::Tensor c = random_tensor(type, {n, n}, stream);
  const void* const in = address_of(a, stream);
  void* const out = address_of(c, stream);
  const BareCublas cublas{stream};

  const auto bare = [&] {
    require_success(cublasGemmEx(cublas.handle.get(), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, in, data, n, in, data, n,
                                 &zero, out, data, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  };
  compare(
      state, [&] { return seconds_per_call(stream, [&] { ops::gemm(1, a, a, 0, c, stream); }, 2); },
      [&] { return seconds_per_call(stream, bare, 2); });
}

/// f32 with the channels first, and f16 with them last.
template <ElementType type>
void convolution(benchmark::State& state, const Stream& stream) {
  constexpr int batch = 128;
  constexpr int depth = 256;
  constexpr int side = 56;
  constexpr bool last = type == ElementType::f16;
  constexpr cudnnDataType_t data = last ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT;
  constexpr cudnnTensorFormat_t format = last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  constexpr cudnnMathType_t math = last ? CUDNN_TENSOR_OP_MATH : CUDNN_FMA_MATH;
  const auto images = [&](int count, int width) {
    return last ? random_tensor(type, {count, width, width, depth}, stream).permute({0, 3, 1, 2})
                : random_tensor(type, {count, depth, width, width}, stream);
  };
  const ops::Tensor x = images(batch, side);
  const ops::Tensor w = images(depth, 3);
  const ops::Tensor y = images(batch, side);
  const std::array at{address_of(x, stream), address_of(w, stream), address_of(y, stream)};

  const auto cudnn = create(cudnnCreate, cudnnDestroy);
  const auto image = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
  const auto filter = create(cudnnCreateFilterDescriptor, cudnnDestroyFilterDescriptor);
  const auto how = create(cudnnCreateConvolutionDescriptor, cudnnDestroyConvolutionDescriptor);
  require_success(cudnnSetStream(cudnn.get(), native(stream)));
  require_success(cudnnSetTensor4dDescriptor(image.get(), format, data, batch, depth, side, side));
  require_success(cudnnSetFilter4dDescriptor(filter.get(), data, format, depth, depth, 3, 3));
  require_success(
      cudnnSetConvolution2dDescriptor(how.get(), 1, 1, 1, 1, 1, 1, CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
  require_success(cudnnSetConvolutionMathType(how.get(), math));

  // The first that cuDNN proposes with that arithmetic, in as much scratch as the op may have.
  std::array<cudnnConvolutionFwdAlgoPerf_t, 32> ranked{};
  int count = 0;
  require_success(cudnnGetConvolutionForwardAlgorithm_v7(cudnn.get(), image.get(), filter.get(), how.get(), image.get(),
                                                         ranked.size(), &count, ranked.data()));
  const std::size_t limit = ops::settings(stream).scratch_limit;
  const auto* const best = std::find_if(ranked.data(), ranked.data() + count, [&](const auto& each) {
    return each.status == CUDNN_STATUS_SUCCESS && each.mathType == math && each.memory <= limit;
  });
  if (best == ranked.data() + count) throw std::runtime_error{"cuDNN has no algorithm"};
  const CudaMemory scratch = make_device_memory(limit);

  const auto bare = [&, one = 1.0F, zero = 0.0F] {
    require_success(cudnnConvolutionForward(cudnn.get(), &one, image.get(), at[0], filter.get(), at[1], how.get(),
                                            best->algo, scratch.get(), limit, &zero, image.get(), at[2]));
  };
  compare(
      state, [&] { return seconds_per_call(stream, [&] { ops::dnn::convolve(x, w, {.padding = {1}}, stream); }, 4); },
      [&] { return seconds_per_call(stream, bare, 4); });
}

/// The op also copies its input, gathers R and waits for `info`. The bare calls do none of that.
void qr(benchmark::State& state, const Stream& stream) {
  constexpr int rows = 8192;
  constexpr int columns = 4096;
  const ops::Tensor a = random_tensor(ElementType::f32, {columns, rows + 1}, stream).slice(1, 0, rows).transpose();
  const ops::Tensor work = ops::clone(a, stream);
  auto* const matrix = static_cast<float*>(address_of(work, stream));

  const auto cusolver = create(cusolverDnCreate, cusolverDnDestroy);
  const auto parameters = create(cusolverDnCreateParams, cusolverDnDestroyParams);
  require_success(cusolverDnSetStream(cusolver.get(), native(stream)));
  const CudaMemory tau = make_device_memory(columns * sizeof(float));
  const CudaMemory info = make_device_memory(sizeof(int));
  const auto* const factors = static_cast<const float*>(tau.get());
  std::size_t device_bytes = 0;
  std::size_t host_bytes = 0;
  int floats = 0;
  require_success(cusolverDnXgeqrf_bufferSize(cusolver.get(), parameters.get(), rows, columns, CUDA_R_32F, matrix, rows,
                                              CUDA_R_32F, factors, CUDA_R_32F, &device_bytes, &host_bytes));
  require_success(cusolverDnSorgqr_bufferSize(cusolver.get(), rows, columns, columns, matrix, rows, factors, &floats));
  const CudaMemory scratch =
      make_device_memory(std::max(device_bytes, static_cast<std::size_t>(floats) * sizeof(float)));
  std::vector<std::byte> host_scratch(host_bytes);

  const auto wall_seconds = [&](auto call) {
    ops::copy(a, work, stream);
    stream.synchronize();
    const Clock::time_point start = Clock::now();
    call();
    check(cudaStreamSynchronize(native(stream)));
    return seconds_since(start);
  };
  const auto bare = [&] {
    require_success(cusolverDnXgeqrf(cusolver.get(), parameters.get(), rows, columns, CUDA_R_32F, matrix, rows,
                                     CUDA_R_32F, tau.get(), CUDA_R_32F, scratch.get(), device_bytes,
                                     host_scratch.data(), host_bytes, static_cast<int*>(info.get())));
    require_success(cusolverDnSorgqr(cusolver.get(), rows, columns, columns, matrix, rows, factors,
                                     static_cast<float*>(scratch.get()), floats, static_cast<int*>(info.get())));
  };
  compare(state, [&] { return wall_seconds([&] { ops::qr(a, stream); }); }, [&] { return wall_seconds(bare); });
}

}  // namespace

std::vector<LibraryCase> library_cases() {
  return {{"axpy/f32/1024", 31, axpy},
          {"gemm/f32/8192", 5, gemm<ElementType::f32>},
          {"gemm/bf16/8192", 31, gemm<ElementType::bf16>},
          {"convolve/f32/128x256x56x56", 7, convolution<ElementType::f32>},
          {"convolve/f16/128x256x56x56", 31, convolution<ElementType::f16>},
          {"qr/f32/8192x4096", 5, qr}};
}

}  // namespace tidemark::bench
