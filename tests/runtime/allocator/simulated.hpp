#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include "tidemark/runtime.hpp"

#include "runtime/simulator/simulator.hpp"

namespace tidemark::test {

/// Collects diagnostics while it lives.
class Diagnostics {
 public:
  Diagnostics() : previous_{set_diagnostic_handler([this](std::string_view text) { messages.emplace_back(text); })} {}
  Diagnostics(const Diagnostics&) = delete;
  Diagnostics& operator=(const Diagnostics&) = delete;
  ~Diagnostics() { set_diagnostic_handler(std::move(previous_)); }

  std::vector<std::string> messages;

 private:
  DiagnosticHandler previous_;
};

/// The message of the exception that `action` must throw.
template <class Exception, class Action>
std::string message_of(Action action) {
  try {
    static_cast<void>(action());
  } catch (const Exception& error) {
    return error.what();
  }
  ADD_FAILURE() << "nothing was thrown";
  return {};
}

/// A runtime on the simulator. Every test ends by checking that nothing was unordered and nothing leaked.
class Simulated : public testing::Test {
 protected:
  Runtime& start(const RuntimeOptions& options = {}, Simulator::Options hardware = {}) {
    device = std::make_shared<Simulator>(hardware);
    runtime_ = std::make_unique<Runtime>(device, options);
    return *runtime_;
  }

  void close() {
    if (runtime_ != nullptr) runtime_->validate();
    runtime_.reset();
  }

  void TearDown() override {
    close();
    if (device == nullptr) return;
    EXPECT_THAT(device->violations(), testing::IsEmpty());
    EXPECT_THAT(device->leaks(), testing::IsEmpty());
  }

  /// Queues a kernel that writes the whole block. It does not run until something forces it.
  void write(const Stream& stream, const Allocation& block) {
    device->launch(stream.handle(), block.data(), block.size());
  }

  /// A block with a kernel queued on it.
  Allocation busy(std::size_t bytes, const Stream& stream) {
    Allocation block = runtime_->allocate(bytes, stream);
    write(stream, block);
    return block;
  }

  /// What a program does before it hands a block to another stream.
  void follow(const Stream& later, const Stream& earlier) {
    const EventHandle event = device->create_event();
    device->record(event, earlier.handle());
    device->wait(later.handle(), event);
    device->destroy_event(event);
  }

  Ledger usage(MemoryKind kind = MemoryKind::device) const { return runtime_->stats(kind).bytes; }

  std::string oom(std::size_t bytes, const Stream& stream, const AllocationOptions& options = {}) {
    return message_of<OutOfMemory>([&] { return runtime_->allocate(bytes, stream, options); });
  }

  std::shared_ptr<Simulator> device;

 private:
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace tidemark::test
