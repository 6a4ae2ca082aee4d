// The annotations that need an answer from the recorder's thread, or are too large for a queue.

#include "tidemark/events/annotations.hpp"

#include <chrono>
#include <future>
#include <memory>
#include <utility>

#include "recorder/recorder.hpp"

namespace tidemark::events {

std::vector<LiveBlock> live_blocks() {
  if (!wanted()) return {};
  // The request may outlive this call, if the recorder's thread stalls.
  const auto answer = std::make_shared<std::promise<std::vector<LiveBlock>>>();
  std::future<std::vector<LiveBlock>> blocks = answer->get_future();
  Recorder::if_any()->submit([answer](Dispatcher& dispatcher) {
    dispatcher.with_encoder([&](EventEncoder& encoder) { answer->set_value(encoder.live_blocks()); });
  });
  return blocks.wait_for(std::chrono::seconds{}) == std::future_status::ready ? blocks.get() : std::vector<LiveBlock>{};
}

void report_holders(recording::HoldersFound::Occasion occasion, std::vector<HeldBlocks> holders) {
  if (!wanted()) return;
  Recorder::if_any()->submit([occasion, holders = std::move(holders)](Dispatcher& dispatcher) {
    dispatcher.with_encoder([&](EventEncoder& encoder) { encoder.encode(occasion, holders); });
  });
}

}  // namespace tidemark::events
