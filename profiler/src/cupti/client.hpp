#pragma once

#include "cupti/activity_arbiter.hpp"
#include "cupti/library.hpp"
#include "cupti/subscription.hpp"

namespace tidemark::cupti {

/// The kernel tracer's use of CUPTI, which it shares with the program's own profiler. A process has one, which is never
/// destroyed.
class Client {
 public:
  /// Loads CUPTI and subscribes, on the first call. Returns null, with one diagnostic, if CUPTI is missing or another
  /// tool holds it.
  static Client* get() noexcept;

  const Library& library() const noexcept { return library_; }
  Subscription& subscription() noexcept { return subscription_; }
  ActivityArbiter& activity() noexcept { return activity_; }

  /// Detaches from CUPTI permanently, because another copy of CUPTI is starting and the driver serves only one. Returns
  /// false if it has already detached, or if the program has used this copy.
  bool give_way();

 private:
  explicit Client(Library library);

  Library library_;
  Subscription subscription_;
  ActivityArbiter activity_;
};

}  // namespace tidemark::cupti
