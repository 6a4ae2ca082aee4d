#pragma once

#include <atomic>
#include <concepts>
#include <memory>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "compute/worker.hpp"

namespace tidemark::viewer {

namespace detail {

/// Tells shared objects apart without keeping them alive.
struct Identity {
  std::weak_ptr<const void> of;

  bool operator==(const Identity& other) const { return !of.owner_before(other.of) && !other.of.owner_before(of); }
};

/// A parameter that has no ==, such as a model, is given as a shared pointer, and has changed when the pointer has.
template <class Parameter>
struct Input {
  using Given = std::shared_ptr<std::remove_reference_t<Parameter>>;
  using Key = Identity;
  static Parameter pass(const Given& given) { return *given; }
};

template <class Parameter>
  requires std::equality_comparable<std::remove_cvref_t<Parameter>>
struct Input<Parameter> {
  using Given = std::remove_cvref_t<Parameter>;
  using Key = Given;
  static Given pass(const Given& given) { return given; }
};

template <class Parameter>
using Given = Input<Parameter>::Given;

}  // namespace detail

/// The latest result of the function `compute`, which runs on a worker, and only when its arguments have changed.
/// It belongs to the thread that draws.
template <auto compute>
class AsyncMemo;

template <class Value, class... Parameters, Value (*compute)(Parameters...)>
class AsyncMemo<compute> {
 public:
  /// Never waits: the result is for earlier arguments until the worker has caught up, and null at first.
  /// There is one job at a time, so arguments that come and go while it runs cost nothing.
  const Shared<Value>& get(Worker& worker, const detail::Given<Parameters>&... arguments) {
    if (job_ && job_->done.load(std::memory_order_acquire)) {
      if (job_->result) worker.retire(std::exchange(value_, std::move(job_->result)));
      job_.reset();
    }
    if (job_) return value_;

    Key key{typename detail::Input<Parameters>::Key{arguments}...};
    if (key != key_) {
      key_ = std::move(key);
      job_ = std::make_shared<Job>();
      worker.post([job = job_, arguments...] {
        const Finisher finisher{*job};
        job->result = std::make_shared<const Value>(compute(detail::Input<Parameters>::pass(arguments)...));
      });
    }
    return value_;
  }

  /// What `get` last returned.
  const Shared<Value>& value() const { return value_; }

 private:
  using Key = std::tuple<typename detail::Input<Parameters>::Key...>;

  struct Job {
    Shared<Value> result;  ///< stays null if the function throws
    std::atomic<bool> done = false;
  };

  struct Finisher {
    Job& job;
    ~Finisher() { job.done.store(true, std::memory_order_release); }
  };

  std::optional<Key> key_;
  std::shared_ptr<Job> job_;
  Shared<Value> value_;
};

}  // namespace tidemark::viewer
