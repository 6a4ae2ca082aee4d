#pragma once

#include "tidemark/events.hpp"

#include "inject/tracker/driver_call.hpp"

namespace tidemark::inject {

/// The calling library and the Python stack. Where there is no Python stack, `extent` says whether the native one is
/// wanted. It may unwind, so hold no lock.
events::Origin origin_of(const Caller& caller, Unwind extent = Unwind::whole_stack);

/// What one of NVIDIA's libraries allocates is its workspace.
events::Origin with_category(events::Origin origin);

inline events::Origin origin_of_allocation(const Caller& caller) { return with_category(origin_of(caller)); }

}  // namespace tidemark::inject
