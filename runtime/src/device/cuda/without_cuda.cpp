#include "tidemark/error.hpp"

#include "device/cuda/cuda_device.hpp"

namespace tidemark::cuda {

constexpr const char* reason = "this build of Tidemark has no CUDA support (TIDEMARK_CUDA=OFF)";

void check_driver() { throw InvalidInput{reason}; }

unsigned count_gpus() { throw InvalidInput{reason}; }

std::shared_ptr<Device> open_gpu(unsigned /*ordinal*/) { throw InvalidInput{reason}; }

}  // namespace tidemark::cuda
