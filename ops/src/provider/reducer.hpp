#pragma once

#include "provider/provider.hpp"
#include "provider/view.hpp"

namespace tidemark::ops {

class Reducer : public Family {};

}  // namespace tidemark::ops
