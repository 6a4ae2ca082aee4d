#include "recorder/recorder.hpp"

#include <exception>
#include <string>
#include <utility>

#include <pthread.h>
#include <sys/eventfd.h>

#include "tidemark/error.hpp"
#include "tidemark/events.hpp"
#include "tidemark/events/annotations.hpp"
#include "tidemark/invariant.hpp"

#include "base/locks.hpp"

namespace tidemark::events {
namespace {

constinit std::atomic<Recorder*> process_recorder = nullptr;

/// A forked child has none of the recorder's threads, and has closed its descriptors. The rest is leaked.
void forget_recorder() noexcept {
  process_recorder.store(nullptr);
  EventQueues::forget_parent();
}

[[gnu::constructor]] void watch_for_children() {
  invariant(pthread_atfork(nullptr, nullptr, forget_recorder) == 0, "fork handlers are installed");
}

/// This runs after the destructors of the program's static objects, so what they free is no leak.
[[gnu::destructor]] void finish_at_exit() { finish(); }

/// Runs `work`, and sends a diagnostic if it throws.
bool survive(const auto& work) noexcept {
  try {
    work();
    return true;
  } catch (const std::exception& error) {
    diagnose(std::string{"recording has failed: "} + error.what());
    return false;
  }
}

}  // namespace

Recorder::Recorder() : wake_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {}

Recorder& Recorder::of_process() {
  const std::scoped_lock lock{server_mutex};
  if (if_any() == nullptr) process_recorder.store(new Recorder);
  return *if_any();
}

Recorder* Recorder::if_any() noexcept { return process_recorder.load(); }

void Recorder::catch_up() noexcept {
  if (wanted()) survive([] { if_any()->submit(&Dispatcher::flush); });
}

void flush() noexcept {
  if (wanted()) Recorder::if_any()->sample_and_submit(&Dispatcher::flush);
}

void finish() noexcept {
  if (Recorder* recorder = Recorder::if_any()) recorder->sample_and_submit(&Dispatcher::finish_all);
}

void Recorder::sample_and_submit(const std::function<void(Dispatcher&)>& request) noexcept {
  survive([&] {
    sampler_.refresh();
    if (const std::scoped_lock lock{mutex_}; !has_thread_) return;
    submit(request);
  });
}

void Recorder::submit(std::function<void(Dispatcher&)> request) {
  std::unique_lock lock{mutex_};
  if (!has_thread_) start_thread("tidemark-record", [this] { run(); });
  has_thread_ = true;
  requests_.push_back(std::move(request));
  const std::uint64_t ticket = ++asked_;
  eventfd_write(wake_.get(), 1);

  for (std::uint64_t seen = progress_; seen != stuck_at_; seen = progress_) {
    if (served_.wait_for(lock, stall_timeout, [&] { return answered_ >= ticket; })) return;
    if (seen == progress_) stuck_at_ = seen;
  }
}

bool Recorder::serve() {
  eventfd_t count = 0;
  eventfd_read(wake_.get(), &count);
  std::unique_lock lock{mutex_};
  // Requests that arrive meanwhile wait for the next round, so that they cannot starve the viewers.
  for (std::size_t left = requests_.size(); left > 0; --left) {
    std::function<void(Dispatcher&)> request = std::move(requests_.front());
    requests_.pop_front();
    lock.unlock();
    if (!survive([&] { request(dispatcher_); })) dispatcher_.abandon();
    request = nullptr;  // releases what the request owns before its caller resumes
    lock.lock();
    ++answered_;
    ++progress_;
    served_.notify_all();
  }
  has_thread_ = !requests_.empty() || !dispatcher_.is_idle();
  return has_thread_;
}

void Recorder::run() noexcept {
  while (serve()) {
    if (!survive([&] { dispatcher_.run_round(wake_); })) dispatcher_.abandon();
  }
}

}  // namespace tidemark::events
