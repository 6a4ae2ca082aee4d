#pragma once

#include <tidemark/runtime.hpp>

namespace demo {

/// Makes three common mistakes on purpose, so that the report and the viewer have something to find. None does harm,
/// provided that the runtime's locality checks are not off.
void make_mistakes(tidemark::Runtime& runtime);

}  // namespace demo
