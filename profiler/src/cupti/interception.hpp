#pragma once

#include "cupti/activity_arbiter.hpp"
#include "cupti/library.hpp"
#include "cupti/subscription.hpp"

namespace tidemark::cupti {

/// Intercepts those of the program's CUPTI calls that would clash with Tidemark's, and redirects them to the
/// subscription and the arbiter. Call it once. If it throws SystemError, nothing is intercepted.
void intercept_calls(Library& library, Subscription& subscription, ActivityArbiter& activity);

}  // namespace tidemark::cupti
