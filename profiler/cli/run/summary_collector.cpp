#include "cli/run/summary_collector.hpp"

#include <exception>
#include <optional>
#include <string>

#include "tidemark/error.hpp"

namespace tidemark::launcher {
namespace {

/// Ranks end together, and somebody is waiting for the summary.
constexpr std::size_t reader_count = 4;

}  // namespace

SummaryCollector::SummaryCollector(const RunFolder& folder, EarlierRecordings& earlier)
    : folder_{folder}, earlier_{earlier} {
  while (readers_.size() < reader_count) readers_.emplace_back([this](const std::stop_token& stop) { read(stop); });
}

void SummaryCollector::add(run::Handshake process, bool has_ended) {
  const std::scoped_lock lock{mutex_};
  waiting_.emplace_back(std::move(process), has_ended);
  ++unread_;
  changed_.notify_all();
}

bool SummaryCollector::wait_for(std::chrono::milliseconds time) {
  std::unique_lock lock{mutex_};
  return changed_.wait_for(lock, time, [this] { return unread_ == 0; });
}

RunSummary SummaryCollector::summary() {
  const std::scoped_lock lock{mutex_};
  return summary_;
}

void SummaryCollector::read(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  while (changed_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
    const auto [process, has_ended] = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    summarise(process, has_ended);
    lock.lock();
    --unread_;
    changed_.notify_all();
  }
}

void SummaryCollector::summarise(const run::Handshake& process, bool has_ended) {
  ProcessSummary outcome{process, has_ended};
  if (outcome.has_worked) earlier_.supersede(process.recording);
  std::unique_lock lock{mutex_};
  const std::optional<run::Handshake> left_out = summary_.add(std::move(outcome));
  lock.unlock();
  try {
    if (has_ended) clear_up_after(process);
    if (left_out) folder_.discard(left_out->recording);
  } catch (const std::exception& error) {
    diagnose(std::string{"a process's files stay until the run ends: "} + error.what());
  }
}

}  // namespace tidemark::launcher
