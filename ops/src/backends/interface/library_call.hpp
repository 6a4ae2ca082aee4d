#pragma once

#include "tidemark/call.hpp"
#include "tidemark/literal.hpp"

namespace tidemark::ops {

/// The timed name of a library's function or of a kernel, made as the module loads.
template <Literal name>
inline const Call library_call{name.text.data(), CallKind::library};

}  // namespace tidemark::ops
