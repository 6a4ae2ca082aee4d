#pragma once

#include "provider/provider.hpp"
#include "provider/view.hpp"

namespace tidemark::ops {

class Lapack : public Family {};

}  // namespace tidemark::ops
