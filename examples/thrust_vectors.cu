// Thrust's vectors and its temporary storage, both from Tidemark. It needs a GPU, and checks its own results.

#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>

#include <thrust/scan.h>
#include <tidemark/thrust.hpp>

namespace {

void check(bool holds, const char* what) {
  if (!holds) throw std::runtime_error{std::string{"it is not so that "} + what};
}

void run() {
  constexpr int n = 1 << 20;
  tidemark::Runtime runtime;
  const tidemark::Stream stream = runtime.make_stream("compute");
  {
    const tidemark::DeviceVector<int> ones(n, 1, {runtime, "ones"});
    tidemark::DeviceVector<int> counts(n, {runtime, "counts"});
    check(runtime.stats().bytes.requested == 2 * n * sizeof(int), "the vectors are in the runtime's pool");

    const auto count = [&] {
      thrust::inclusive_scan(thrust_policy(runtime, native(stream)), ones.begin(), ones.end(), counts.begin());
    };
    count();
    const tidemark::PoolStats warm = runtime.stats();
    for (int step = 0; step < 100; ++step) count();  // the host runs ahead
    check(runtime.stats().allocations >= warm.allocations + 100, "temporary storage is in the runtime's pool");
    check(runtime.stats().peak_reserved == warm.peak_reserved, "temporary storage is reused");

    stream.synchronize();  // as a vector's own operations are on the default stream
    counts.resize(2 * n, -1);
    const tidemark::DeviceVector<int> moved = std::move(counts);
    check(moved[0] == 1 && moved[n - 1] == n && moved[n] == -1, "the counts are right");
  }
  check(runtime.stats().bytes.requested == 0, "everything was freed");
  std::cout << "On " << runtime.device().info().name << ", Thrust made " << runtime.stats().allocations
            << " allocations in " << tidemark::format_size(runtime.stats().peak_reserved) << ".\n";
}

}  // namespace

int main() {
  try {
    run();
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
