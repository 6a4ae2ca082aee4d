#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include "tidemark/extension.hpp"

namespace tidemark::detail {

/// Holds a runtime's Extension. The extension shares ownership of the Core, so a permanent strong reference here would
/// be a cycle. The slot owns the extension until the Runtime is destroyed; after that only the extension's users do.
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

  /// Gives up the slot's ownership. The caller must drop the result with no lock held.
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
