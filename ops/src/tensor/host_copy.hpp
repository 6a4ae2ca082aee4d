#pragma once

#include "tidemark/api.hpp"

#include "provider/view.hpp"

namespace tidemark::ops {

/// As Copier::copy, but at once, in memory that this thread can reach. It takes empty views too.
TIDEMARK_API void host_copy(const View& from, const View& to) noexcept;

}  // namespace tidemark::ops
