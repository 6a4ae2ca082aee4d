#pragma once

#include "cupti/activity_arbiter.hpp"
#include "cupti/library.hpp"
#include "cupti/subscription.hpp"

namespace tidemark::cupti {

/// Sends the program's calls of the library that would clash with Tidemark's use of it to the subscription and the
/// arbiter. Call it once. Throws SystemError, and then intercepts nothing.
void intercept_calls(Library& library, Subscription& subscription, ActivityArbiter& activity);

}  // namespace tidemark::cupti
