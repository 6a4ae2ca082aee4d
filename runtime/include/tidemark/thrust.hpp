#pragma once

#include <cstddef>
#include <limits>
#include <source_location>
#include <string>

#include <cuda/std/type_traits>
#include <thrust/device_ptr.h>
#include <thrust/device_vector.h>
#include <thrust/execution_policy.h>

#include "tidemark/cuda.hpp"
#include "tidemark/runtime.hpp"

// Thrust's memory, from a runtime on a GPU, which must outlive the allocators and their blocks. Compile it with nvcc.
//
// There are two allocators because a container fills and copies its elements on the default stream, whatever stream
// its memory was meant for. So a container's must be ready for every stream, and only temporary storage can be ordered.
namespace tidemark {
namespace detail {

/// What both allocators keep. Thrust copies it in code that is also compiled for the device, so it is plain data.
struct ThrustSource {
  ThrustSource() = default;
  ThrustSource(Runtime& from, Label name, std::source_location line) : runtime{&from}, label{name}, where{line} {
    const std::string& device = from.device().info().name;
    if (!device.starts_with("cuda:")) throw InvalidInput{"Thrust needs a runtime on a GPU, and this is on " + device};
  }

  /// `stream` is a Stream or a StreamHandle.
  template <class AnyStream>
  void* allocate(std::size_t bytes, const AnyStream& stream) const {
    return runtime->allocate_raw(bytes, stream, {.label = label, .where = where});
  }

  Runtime* runtime = nullptr;
  Label label;
  std::source_location where;
};

}  // namespace detail

/// For containers. Any stream may use a block at once, and a freed one is reused only after all the work that the
/// device had by then. That is what cudaMalloc and cudaFree promise, but freeing does not block.
template <class T>
class ThrustAllocator {
 public:
  using value_type = T;
  using pointer = ::thrust::device_ptr<T>;
  using propagate_on_container_move_assignment = ::cuda::std::true_type;
  using propagate_on_container_swap = ::cuda::std::true_type;

  /// Only to explain the error, which would otherwise be a failed call deep inside Thrust.
  ThrustAllocator() {
    static_assert(sizeof(T) == 0,
                  "a DeviceVector needs a runtime: end its constructor's arguments with {runtime, label}. "
                  "Thrust's assign(count, value) forgets it, so use clear() and resize(count, value)");
  }
  /// Its blocks have this label, and recordings name this line for them.
  ThrustAllocator(Runtime& runtime, Label label = {}, std::source_location where = std::source_location::current())
      : source_{runtime, label, where} {}
  template <class U>
  __host__ __device__ ThrustAllocator(const ThrustAllocator<U>& other) noexcept : source_{other.source_} {}

  [[nodiscard]] pointer allocate(std::size_t count) const {
    if (count > std::numeric_limits<std::size_t>::max() / sizeof(T)) {
      throw InvalidInput{std::to_string(count) + " elements are larger than any memory"};
    }
    const Stream any = source_.runtime->bare_stream(StreamHandle::process_default);
    return pointer{static_cast<T*>(source_.allocate(count * sizeof(T), any))};
  }

  void deallocate(pointer block, std::size_t /*count*/) const noexcept { source_.runtime->free_raw(block.get()); }

  /// Whether each can free the other's blocks.
  __host__ __device__ bool operator==(const ThrustAllocator& other) const noexcept {
    return source_.runtime == other.source_.runtime;
  }

 private:
  template <class U>
  friend class ThrustAllocator;

  detail::ThrustSource source_;
};

/// `DeviceVector<float> values(n, {runtime, "values"});`
template <class T>
using DeviceVector = ::thrust::device_vector<T, ThrustAllocator<T>>;

/// For the temporary storage of algorithms that run on one stream, and on no other. It is allocated and freed in that
/// stream's order, so nothing waits. The stream is found as by Runtime::stream_for.
class ThrustScratch {
 public:
  using value_type = char;

  TIDEMARK_DETAIL_BY_NULL_STREAM ThrustScratch(Runtime& runtime, cudaStream_t stream,
                                               std::source_location where = std::source_location::current())
      : source_{runtime, "thrust scratch", where}, stream_{stream_handle(stream)} {}

  [[nodiscard]] char* allocate(std::size_t bytes) const { return static_cast<char*>(source_.allocate(bytes, stream_)); }

  void deallocate(char* block, std::size_t /*bytes*/) const noexcept { source_.runtime->free_raw(block); }

 private:
  detail::ThrustSource source_;
  StreamHandle stream_;
};

/// The policy that runs an algorithm on `stream` with such storage, and waits only if the host needs a result.
TIDEMARK_DETAIL_BY_NULL_STREAM inline auto thrust_policy(Runtime& runtime, cudaStream_t stream,
                                                         std::source_location where = std::source_location::current()) {
  return ::thrust::cuda::par_nosync(ThrustScratch{runtime, stream, where}).on(stream);
}

}  // namespace tidemark
