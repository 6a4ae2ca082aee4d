#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tidemark/runtime.hpp"

#include "contender.hpp"

namespace tidemark::bench {

class TidemarkContender final : public Contender {
 public:
  TidemarkContender(std::shared_ptr<Device> device, std::size_t streams, const RuntimeOptions& options = {})
      : runtime_{std::move(device), options} {
    while (streams_.size() < streams) streams_.push_back(runtime_.make_stream());
  }

  void* allocate(std::size_t bytes, std::size_t stream) override {
    return runtime_.allocate_raw(bytes, streams_[stream]);
  }
  void free(void* block, std::size_t /*stream*/) override { runtime_.free_raw(block); }
  void free_elsewhere(void* block, std::size_t stream) override {
    runtime_.use_on(block, streams_[stream]);
    runtime_.free_raw(block);
  }

  std::size_t peak_reserved() override { return stats().peak_reserved; }
  std::string device() override { return runtime_.device().info().name + ", " + runtime_.device().info().model; }

  PoolStats stats() const { return runtime_.stats(); }

 private:
  Runtime runtime_;
  std::vector<Stream> streams_;
};

}  // namespace tidemark::bench
