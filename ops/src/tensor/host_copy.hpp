#pragma once

#include "tidemark/api.hpp"

#include "tensor/view.hpp"

namespace tidemark::ops::detail {

/// As Copier::copy, but synchronous, for memory that this thread can access. It accepts empty views too. It is exported
/// for the host provider.
TIDEMARK_API void host_copy(const View& from, const View& to) noexcept;

}  // namespace tidemark::ops::detail
