#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "tidemark/extension.hpp"

namespace tidemark::detail {

/// Where a runtime's extension is found. The extension shares the runtime's core, so the core may keep it alive only
/// until the Runtime goes. From then on its users do.
class ExtensionSlot {
 public:
  template <class Make>
  std::shared_ptr<Extension> get(Make make) {
    const std::scoped_lock lock{mutex_};
    std::shared_ptr<Extension> extension = known_.lock();
    if (extension == nullptr) known_ = extension = make();
    if (!closed_) kept_ = extension;
    return extension;
  }

  /// Returns the slot's share, to be let go of with no lock held.
  std::shared_ptr<Extension> close() {
    const std::scoped_lock lock{mutex_};
    closed_ = true;
    return std::move(kept_);
  }

 private:
  std::mutex mutex_;
  std::weak_ptr<Extension> known_;
  std::shared_ptr<Extension> kept_;
  bool closed_ = false;
};

}  // namespace tidemark::detail
