#include "interfaces.hpp"

#include <stdexcept>
#include <utility>

#include "tidemark/c_handles.hpp"
#include "tidemark/tidemark.h"
#if TIDEMARK_CUDA
#include "tidemark/cccl.hpp"
#endif

#include "tidemark_contender.hpp"

namespace tidemark::bench {
namespace {

void require(tidemark_status status) {
  if (status != TIDEMARK_OK) throw std::runtime_error{tidemark_last_error()};
}

using CStream = std::unique_ptr<tidemark_stream, decltype(&tidemark_stream_destroy)>;

class CContender final : public TidemarkContender {
 public:
  CContender(const std::shared_ptr<tidemark_runtime>& runtime, std::vector<Stream> streams,
             std::vector<CStream> handles)
      : TidemarkContender{{runtime, &from_c(runtime.get())}, std::move(streams)},
        handle_{runtime.get()},
        stream_handles_{std::move(handles)} {}

  void* allocate(std::size_t bytes, std::size_t stream) override {
    void* block = nullptr;
    require(tidemark_allocate(handle_, bytes, stream_handles_[stream].get(), nullptr, &block));
    return block;
  }
  void free(void* block, std::size_t /*bytes*/, std::size_t /*stream*/) override {
    require(tidemark_free(handle_, block));
  }
  void free_elsewhere(void* block, std::size_t /*bytes*/, std::size_t stream) override {
    require(tidemark_use_on(handle_, block, stream_handles_[stream].get()));
    require(tidemark_free(handle_, block));
  }

 private:
  tidemark_runtime* handle_;
  std::vector<CStream> stream_handles_;
};

#if TIDEMARK_CUDA
class ResourceContender : public TidemarkContender {
 public:
  ResourceContender(const std::shared_ptr<Runtime>& runtime, const std::vector<Stream>& streams)
      : TidemarkContender{runtime, streams}, resource_{*runtime} {
    for (const Stream& stream : streams) natives_.push_back(native(stream));
  }

  void* allocate(std::size_t bytes, std::size_t stream) override {
    return resource_.allocate(::cuda::stream_ref{natives_[stream]}, bytes, alignment);
  }
  void free(void* block, std::size_t bytes, std::size_t stream) override {
    resource_.deallocate(::cuda::stream_ref{natives_[stream]}, block, bytes, alignment);
  }
  void free_elsewhere(void* block, std::size_t bytes, std::size_t stream) override { free(block, bytes, stream); }

 private:
  static constexpr std::size_t alignment = 256;  // what CCCL's and RMM's containers ask for

  MemoryResource resource_;
  std::vector<cudaStream_t> natives_;
};

/// Streams that the program has made for itself.
class ProgramStreams {
 public:
  ProgramStreams(std::shared_ptr<Runtime> runtime, std::size_t count) : owner_{std::move(runtime)} {
    while (handles_.size() < count) handles_.push_back(owner_->device().create_stream());
  }
  ProgramStreams(const ProgramStreams&) = delete;
  ProgramStreams& operator=(const ProgramStreams&) = delete;
  ~ProgramStreams() {
    for (const StreamHandle handle : handles_) owner_->device().destroy_stream(handle);
  }

  std::vector<Stream> wrapped(bool borrow) const {
    std::vector<Stream> wrappers;
    wrappers.reserve(handles_.size());
    for (const StreamHandle handle : handles_) {
      wrappers.push_back(borrow ? owner_->borrow_stream(handle) : owner_->bare_stream(handle));
    }
    return wrappers;
  }

 private:
  std::shared_ptr<Runtime> owner_;
  std::vector<StreamHandle> handles_;
};

/// The streams are a base, so that they outlive their wrappers.
// NOLINTNEXTLINE(misc-multiple-inheritance)
class ResourceOnOwnStreams final : ProgramStreams, public ResourceContender {
 public:
  ResourceOnOwnStreams(const std::shared_ptr<Runtime>& runtime, std::size_t count, bool borrow)
      : ProgramStreams{runtime, count}, ResourceContender{runtime, wrapped(borrow)} {}
};
#endif

}  // namespace

std::vector<Interface> make_interfaces(std::size_t streams) {
  tidemark_runtime* created = nullptr;
  require(tidemark_runtime_create(nullptr, &created));
  const std::shared_ptr<tidemark_runtime> handle{created, tidemark_runtime_destroy};
  const std::shared_ptr<Runtime> runtime{handle, &from_c(created)};

  std::vector<CStream> stream_handles;
  std::vector<Stream> made;
  while (made.size() < streams) {
    tidemark_stream* stream = nullptr;
    require(tidemark_stream_create(created, nullptr, &stream));
    made.push_back(from_c(stream_handles.emplace_back(stream, tidemark_stream_destroy).get()));
  }

  std::vector<Interface> interfaces;
  interfaces.push_back({"cpp", std::make_unique<TidemarkContender>(runtime, made)});
  interfaces.push_back({"c", std::make_unique<CContender>(handle, made, std::move(stream_handles))});
#if TIDEMARK_CUDA
  interfaces.push_back({"mr", std::make_unique<ResourceContender>(runtime, made)});
  interfaces.push_back({"mr_borrowed", std::make_unique<ResourceOnOwnStreams>(runtime, streams, true), false});
  interfaces.push_back({"mr_bare", std::make_unique<ResourceOnOwnStreams>(runtime, streams, false), false});
#endif
  return interfaces;
}

}  // namespace tidemark::bench
