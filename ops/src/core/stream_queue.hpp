#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "tidemark/extension.hpp"
#include "tidemark/ops/on.hpp"

#include "backends/interface/provider.hpp"
#include "core/device_timer.hpp"
#include "core/op_name.hpp"

namespace tidemark::ops {

class Context;

/// The ops' state for one stream: its provider, and the state of the op that holds the Lock.
class StreamQueue final : public tidemark::detail::Extension, public Queue {
 public:
  /// Gives one op exclusive use of the queue, as a library's handle serves one thread at a time.
  class Lock {
   public:
    Lock(StreamQueue& queue, const OpName& op, const On& stream, bool is_captured);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

    StreamQueue& queue() const { return queue_; }

   private:
    StreamQueue& queue_;
    std::scoped_lock<std::mutex> lock_;
  };

  /// Throws SystemError if the provider's module cannot be loaded.
  static StreamQueue& of(const Stream& stream);
  explicit StreamQueue(const Stream& stream);

  Context& context() const { return *context_; }
  Device& device() const override { return device_; }
  StreamHandle handle() const override { return handle_; }

  // The rest needs the Lock.

  Provider& provider() const { return *provider_; }
  /// Whether this call of the op is one to time on the device.
  bool should_time(const OpName& op);
  /// Says what `restart_timing` acts on, until the Lock is released.
  void set_measurement(DeviceTimer::Measurement& measurement) { measurement_ = &measurement; }
  /// A new buffer and its address, open for writing until the Lock is released. It is from the thread's workspace if
  /// there is one, unless the op is captured: a graph outlasts the cycle.
  std::pair<AnyBuffer, void*> open_new(ElementType type, std::size_t size, Label label);

  const Settings& settings() const override { return settings_; }
  bool is_captured() const override { return is_captured_; }
  void* scratch(std::size_t bytes) override;
  void* shared_scratch(std::size_t bytes) override;
  Access<std::byte> keep(std::size_t bytes, Label label) override;
  std::size_t room() override;
  void restart_timing() override;
  void count_lookup(std::string_view cache, bool hit) override;
  void count_copy(std::size_t bytes) override;

 private:
  struct Sampling {
    unsigned left = 1;  ///< calls until one is timed
    unsigned next_gap = 1;
  };

  const std::shared_ptr<Context> context_;
  Device& device_;
  const StreamHandle handle_;

  std::mutex mutex_;
  const OpName* op_ = nullptr;
  const On* stream_ = nullptr;  // the op's, since a copy would keep the stream alive for ever
  bool is_captured_ = false;
  DeviceTimer::Measurement* measurement_ = nullptr;  // the op's, if it is timed
  std::vector<Access<std::byte>> opened_;
  std::span<std::byte> shared_scratch_;
  Settings settings_;
  std::uint64_t settings_version_ = 0;
  std::array<Sampling, OpName::max_count> sampling_;

  const std::unique_ptr<Provider> provider_;  // last, as it uses the rest
};

}  // namespace tidemark::ops
