#pragma once

#include "tidemark/recording/event.hpp"

namespace tidemark::events {

/// Describes this process for a recording, with the present as time 0.
recording::Process this_process();

}  // namespace tidemark::events
