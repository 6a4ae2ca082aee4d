#pragma once

#include "tidemark/recording/source.hpp"

namespace tidemark::recording {

/// Asks a running program what holds its memory, and waits a few seconds at most for the answer to reach the source's
/// history. Does nothing for a file, or for a program with no live blocks.
void await_live_holders(const Source& source);

}  // namespace tidemark::recording
