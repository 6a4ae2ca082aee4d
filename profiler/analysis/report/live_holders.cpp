#include "analysis/report/live_holders.hpp"

#include <algorithm>
#include <chrono>
#include <thread>
#include <variant>

#include "tidemark/recording/attach.hpp"

namespace tidemark::recording {
namespace {

/// A search takes 2 s at most, once the program's main thread has paused.
constexpr std::chrono::seconds holders_timeout{4};

/// An answer may equal the one before, so only the count tells that it has come.
std::size_t answers_in(const History& history) {
  std::size_t count = 0;
  history.replay([&](const Event& event, const HeapModel& /*before*/) {
    const auto* found = std::get_if<HoldersFound>(&event.body);
    if (found != nullptr && found->occasion == HoldersFound::Occasion::request) ++count;
  });
  return count;
}

}  // namespace

void await_live_holders(const Source& source) {
  if (source.is_file()) return;
  const History& history = source.history();
  const auto has_blocks = [](const HeapFigures& heap) { return heap.bytes.requested != 0; };
  if (std::ranges::none_of(history.latest()->heaps(), has_blocks)) return;

  const std::size_t earlier = answers_in(history);
  source.request(holders_request);
  const auto deadline = std::chrono::steady_clock::now() + holders_timeout;
  while (source.status().state == Source::State::live && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds{25});
    if (answers_in(history) > earlier) return;
  }
}

}  // namespace tidemark::recording
