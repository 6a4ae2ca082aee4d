// Brightens video frames, and passes over the ones that are not key frames.

#include <cstdio>
#include <cstdlib>

constexpr int pixels = 2048 * 1024;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
  std::exit(1);
}

__global__ void brighten(const float* in, float* out) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  out[index] = in[index] * 1.1f + 0.05f;
}

bool process(float* frame, int number) {
  float* scratch = nullptr;
  check(cudaMalloc(&scratch, pixels * sizeof(float)));
  brighten<<<pixels / 256, 256>>>(frame, scratch);
  check(cudaDeviceSynchronize());
  if (number % 3 != 0) return false;

  check(cudaMemcpy(frame, scratch, pixels * sizeof(float), cudaMemcpyDeviceToDevice));
  check(cudaFree(scratch));
  return true;
}

int main() {
  float* frame = nullptr;
  check(cudaMalloc(&frame, pixels * sizeof(float)));
  check(cudaMemset(frame, 0, pixels * sizeof(float)));

  int key_frames = 0;
  for (int number = 0; number < 60; ++number) key_frames += process(frame, number);

  check(cudaFree(frame));
  std::printf("%d key frames\n", key_frames);
}
