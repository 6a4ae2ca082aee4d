#include "launcher/outcomes.hpp"

#include <algorithm>
#include <functional>

namespace tidemark::launcher {
namespace {

/// Ranks end together, and somebody is waiting for the summary.
constexpr std::size_t reader_count = 4;

}  // namespace

void Tally::add(Outcome outcome) {
  if (!outcome.process.recording.empty()) ++recordings;
  ++(outcome.is_idle() ? idle : active);
  if (outcome.is_idle()) return;
  const auto place = std::ranges::upper_bound(fullest, outcome.highest_peak(), std::greater{}, &Outcome::highest_peak);
  fullest.insert(place, std::move(outcome));
  if (fullest.size() > most_kept) fullest.pop_back();
}

Outcomes::Outcomes(const RunFolder& folder) : folder_{folder} {
  while (readers_.size() < reader_count) readers_.emplace_back([this](const std::stop_token& stop) { read(stop); });
}

void Outcomes::add(run::Greeting process, bool has_ended) {
  const std::scoped_lock lock{mutex_};
  waiting_.emplace_back(std::move(process), has_ended);
  ++unread_;
  changed_.notify_all();
}

bool Outcomes::wait_for(std::chrono::milliseconds time) {
  std::unique_lock lock{mutex_};
  return changed_.wait_for(lock, time, [this] { return unread_ == 0; });
}

Tally Outcomes::tally() {
  const std::scoped_lock lock{mutex_};
  return tally_;
}

void Outcomes::read(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    auto [process, has_ended] = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    Outcome outcome{std::move(process), has_ended};
    folder_.discard(outcome.process.recording);
    lock.lock();
    tally_.add(std::move(outcome));
    --unread_;
    changed_.notify_all();
  }
}

}  // namespace tidemark::launcher
