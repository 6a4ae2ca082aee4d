#pragma once

#include <bit>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/runtime.hpp"

#include "contender.hpp"

namespace tidemark::bench {

/// Tidemark through its C++ API. Its other interfaces override the calls.
class TidemarkContender : public Contender {
 public:
  TidemarkContender(std::shared_ptr<Runtime> runtime, std::vector<Stream> streams)
      : runtime_{std::move(runtime)}, streams_{std::move(streams)} {}
  TidemarkContender(std::shared_ptr<Device> device, const Setup& setup) {
    RuntimeOptions options;
    if (setup.limit) options.limit = *setup.limit;
    runtime_ = std::make_shared<Runtime>(std::move(device), options);
    while (streams_.size() < setup.streams) streams_.push_back(runtime_->make_stream());
  }

  void* allocate(std::size_t bytes, std::size_t stream) override {
    return runtime_->allocate_raw(bytes, streams_[stream]);
  }
  void free(void* block, std::size_t /*bytes*/, std::size_t /*stream*/) override { runtime_->free_raw(block); }
  void free_elsewhere(void* block, std::size_t /*bytes*/, std::size_t stream) override {
    runtime_->use_on(block, streams_[stream]);
    runtime_->free_raw(block);
  }

  void* native_stream(std::size_t stream) override { return std::bit_cast<void*>(streams_[stream].handle()); }
  std::optional<std::size_t> peak_reserved() override { return runtime_->stats().peak_reserved; }
  std::string device() override { return runtime_->device().info().name + ", " + runtime_->device().info().model; }

  Runtime& runtime() const { return *runtime_; }

 private:
  std::shared_ptr<Runtime> runtime_;
  std::vector<Stream> streams_;
};

}  // namespace tidemark::bench
