#include "compute/worker.hpp"

#include <utility>

#include <pthread.h>

#include "tidemark/error_message.hpp"

namespace tidemark::viewer {

Worker::Worker(std::function<void()> wake) : wake_{std::move(wake)} {
  // Two, so that a long sort or a slow symbol table does not hold up the timeline.
  threads_.emplace_back([this] { serve(); });
  threads_.emplace_back([this] { serve(); });
}

Worker::~Worker() {
  const std::scoped_lock lock{mutex_};
  stopping_ = true;
  changed_.notify_all();
}

void Worker::post(std::function<void()> job) {
  {
    const std::scoped_lock lock{mutex_};
    jobs_.push_back(std::move(job));
    ++posted_;
  }
  changed_.notify_all();
}

void Worker::retire(Shared<void> value) {
  if (value) post([retired = std::move(value)] {});
}

std::uint64_t Worker::posted() const {
  const std::scoped_lock lock{mutex_};
  return posted_;
}

bool Worker::idle() const {
  const std::scoped_lock lock{mutex_};
  return finished_ == posted_;
}

void Worker::wait_until_idle() const {
  std::unique_lock lock{mutex_};
  changed_.wait(lock, [this] { return finished_ == posted_; });
}

std::string Worker::failure() const {
  try {
    rethrow_failure();
    return {};
  } catch (const std::exception& error) {
    return error_message(error);
  }
}

void Worker::rethrow_failure() const {
  const std::scoped_lock lock{mutex_};
  if (failure_) std::rethrow_exception(failure_);
}

void Worker::serve() {
  // So that waking a worker does not take the processor from the frame that woke it.
  const sched_param priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority);

  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    if (stopping_) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();

    std::exception_ptr failure;
    try {
      job();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    job = nullptr;

    lock.lock();
    if (failure) failure_ = std::move(failure);
    ++finished_;
    lock.unlock();
    changed_.notify_all();
    wake_();
    lock.lock();
  }
}

}  // namespace tidemark::viewer
