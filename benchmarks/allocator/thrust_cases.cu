#include <chrono>

#include <thrust/device_vector.h>
#include <thrust/scan.h>

#include "tidemark/thrust.hpp"

#include "plain_cuda.hpp"
#include "thrust_cases.hpp"
#include "tidemark_contender.hpp"

namespace tidemark::bench {
namespace {

template <class T, class Pointer>
struct PeerAllocator {
  using value_type = T;
  using pointer = Pointer;

  pointer allocate(std::size_t count) const { return pointer{static_cast<T*>(peer->allocate(count * sizeof(T), 0))}; }
  void deallocate(pointer block, std::size_t count) const {
    peer->free(::thrust::raw_pointer_cast(block), count * sizeof(T), 0);
  }

  Contender* peer;
};

template <class Call>
double seconds_per_call(Call call) {
  constexpr int calls = 300;
  const auto time = [&](int count) {
    const auto start = std::chrono::steady_clock::now();
    for (int made = 0; made < count; ++made) call();
    check(cudaDeviceSynchronize());
    return std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count() / count;
  };
  time(calls / 4);
  return time(calls);
}

}  // namespace

double time_thrust_scan(Contender& contender, std::size_t count) {
  const auto stream = static_cast<cudaStream_t>(contender.native_stream(0));
  const CudaMemory memory = make_device_memory(count * sizeof(float));
  auto* const values = static_cast<float*>(memory.get());
  check(cudaMemsetAsync(values, 0, count * sizeof(float), stream));
  const auto scan = [&](auto policy) { ::thrust::inclusive_scan(policy, values, values + count, values); };
  if (const auto* ours = dynamic_cast<TidemarkContender*>(&contender)) {
    return seconds_per_call([&] { scan(thrust_policy(ours->runtime(), stream)); });
  }
  return seconds_per_call([&] { scan(::thrust::cuda::par_nosync(PeerAllocator<char, char*>{&contender}).on(stream)); });
}

double time_thrust_vector(Contender& contender, std::size_t count) {
  if (const auto* ours = dynamic_cast<TidemarkContender*>(&contender)) {
    return seconds_per_call([&] { const DeviceVector<float> zeros(count, {ours->runtime()}); });
  }
  // The vector is filled on the default stream, so the peer's memory must be there already. Thrust waits for the fill.
  using Allocator = PeerAllocator<float, ::thrust::device_ptr<float>>;
  contender.free(contender.allocate(count * sizeof(float), 0), count * sizeof(float), 0);
  check(cudaDeviceSynchronize());
  return seconds_per_call([&] { const ::thrust::device_vector<float, Allocator> zeros(count, Allocator{&contender}); });
}

}  // namespace tidemark::bench
