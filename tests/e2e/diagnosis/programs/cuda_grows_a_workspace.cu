// Scales batches of varying size through a pinned buffer, in a workspace that grows to fit the largest so far.

#include <algorithm>
#include <cstdio>
#include <cstdlib>

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

class Workspace {
 public:
  Workspace() = default;
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace() { cudaFree(data_); }

  float* reserve(int count) {
    if (count > capacity_) {
      check(cudaFree(data_));
      check(cudaMalloc(&data_, count * sizeof(float)));
      capacity_ = count;
    }
    return data_;
  }

 private:
  float* data_ = nullptr;
  int capacity_ = 0;
};

__global__ void halve(float* values) { values[blockIdx.x * blockDim.x + threadIdx.x] *= 0.5f; }

int main() {
  constexpr int unit = 1 << 20;
  constexpr int most_units = 16;
  float* staging = nullptr;
  check(cudaMallocHost(&staging, most_units * unit * sizeof(float)));
  std::fill_n(staging, most_units * unit, 1.0f);

  Workspace workspace;
  for (int batch = 0; batch < 60; ++batch) {
    const int count = (batch * 3 % most_units + 1) * unit;
    float* values = workspace.reserve(count);
    check(cudaMemcpy(values, staging, count * sizeof(float), cudaMemcpyHostToDevice));
    halve<<<count / 256, 256>>>(values);
    check(cudaMemcpy(staging, values, count * sizeof(float), cudaMemcpyDeviceToHost));
  }

  std::printf("first value: %g\n", staging[0]);
  check(cudaFreeHost(staging));
}
