#pragma once

#include "tidemark/api.hpp"

// How a tool asks an interpreter what holds memory. The answer goes to `report_holders`.
namespace tidemark::events {

struct HolderSearch {
  /// Runs on a thread of Tidemark's, may take the interpreter's lock, and returns within a few seconds. False if there
  /// will be no answer.
  bool (*on_request)() = nullptr;
};

/// `search` must last until the process exits.
TIDEMARK_API void set_holder_search(const HolderSearch& search) noexcept;

/// Answers a tool, on a thread of its own. With no interpreter, the answer is that there are no holders.
void request_holders() noexcept;

}  // namespace tidemark::events
