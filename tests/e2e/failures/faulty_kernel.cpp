// Launches a kernel that writes to an illegal address, and carries on regardless. It prints how each later call ended.
//
// The argument names what meets the fault first: "synchronize", "op", "free" or "exit".

#include <algorithm>
#include <functional>
#include <iostream>
#include <string_view>
#include <vector>

#include "tidemark/cuda.hpp"
#include "tidemark/ops/blas.hpp"
#include "tidemark/ops/elementwise.hpp"
#include "tidemark/ops/host_data.hpp"
#include "tidemark/ops/settings.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"
#include "tidemark/workspace.hpp"

#include "runtime/allocator/kernels.hpp"

namespace tidemark::test {
namespace {

Allocation freed_at_exit;

void attempt(std::string_view name, const std::function<void()>& action) {
  std::cout << name << ": ";
  try {
    action();
    std::cout << "done\n";
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
  }
}

void fault_and_carry_on(std::string_view first) {
  Runtime runtime{{.device = "cuda:0", .max_cached = 64_MiB}};
  // So that an op makes no call of the driver before its library's.
  ops::configure(runtime, {.device_timing = ops::DeviceTiming::off});
  const Stream stream = runtime.make_stream("compute");
  freed_at_exit = runtime.allocate(1_MiB, stream);
  std::vector<Allocation> blocks(100);
  for (Allocation& block : blocks) block = runtime.allocate(4_MiB, runtime.make_stream());
  const Buffer<int> on_host = runtime.buffer<int>(1000);
  std::ranges::fill(on_host.overwrite(host), 7);
  on_host.prefetch(stream);
  const ops::Tensor matrix = ops::from_values(runtime, std::vector<float>(64, 1), {8, 8});
  const ops::Tensor product = ops::matmul(matrix, matrix, stream);
  const Workspace workspace{runtime, "step"};
  cudaDeviceSynchronize();

  launch_write_pattern(reinterpret_cast<void*>(64), 4, 0, native(stream));
  // As a program that does not check its errors.
  cudaDeviceSynchronize();
  if (first == "exit") return;
  const auto multiply = [&] { ops::gemm(1, matrix, matrix, 0, product, stream); };
  if (first == "op") return attempt("gemm", multiply);
  if (first == "free") blocks.clear();

  attempt("synchronize", [&] { stream.synchronize(); });
  attempt("allocate", [&] { blocks.push_back(runtime.allocate(1_GiB, stream)); });
  attempt("make_stream", [&] { runtime.make_stream(); });
  attempt("read what the host has", [&] { std::cout << on_host.read(host)[999] << ", "; });
  attempt("read what the device had", [&] { ops::to_vector<float>(product); });
  attempt("read it again", [&] { ops::to_vector<float>(product); });
  attempt("gemm", multiply);
  attempt("add", [&] { ops::add(product, 1, product, stream); });
  attempt("workspace", [&] { static_cast<void>(workspace.enter(stream).allocate(1_GiB)); });
  attempt("free", [&] { blocks.clear(); });
  attempt("trim", [&] { runtime.trim(); });
  attempt("validate", [&] { runtime.validate(); });
  attempt("scrape", [&] {
    std::cout << std::boolalpha << (metrics_text().find("state=\"requested\"") != std::string::npos) << ", ";
  });
}

}  // namespace
}  // namespace tidemark::test

int main(int argc, char** argv) try {
  tidemark::test::fault_and_carry_on(argc > 1 ? argv[1] : "synchronize");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
