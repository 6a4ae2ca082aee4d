#pragma once

#include <atomic>
#include <memory>

#include "tidemark/fork.hpp"

namespace tidemark::detail {

/// The calling process's one `T`. A forked child gets a new one, since its parent's may be locked or half changed.
/// It is never destroyed, so it works while the process exits.
template <class T>
T& per_process() {
  struct Instance {
    BirthProcess birth;
    T value;
  };
  static std::atomic<Instance*> latest = nullptr;

  Instance* instance = latest.load();
  if (instance == nullptr || !instance->birth.is_current()) {
    auto fresh = std::make_unique<Instance>();
    if (latest.compare_exchange_strong(instance, fresh.get())) instance = fresh.release();
  }
  return instance->value;
}

}  // namespace tidemark::detail
