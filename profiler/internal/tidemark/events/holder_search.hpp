#pragma once

#include "tidemark/api.hpp"

// How an allocator or a tool asks an interpreter what holds memory. The answer goes to `report_holders`.
namespace tidemark::events {

/// Both functions may take the interpreter's lock, and return within a few seconds.
struct HolderSearch {
  /// On the thread whose allocation has failed.
  void (*after_oom)() = nullptr;
  /// On a thread of Tidemark's. False if there will be no answer.
  bool (*on_request)() = nullptr;
};

/// `search` must last until the process exits.
TIDEMARK_API void set_holder_search(const HolderSearch& search) noexcept;

/// Call it before the error reaches the program, and under no allocator's lock. Does nothing with no interpreter.
TIDEMARK_API void search_for_holders_after_oom();

/// Answers a tool, on a thread of its own. With no interpreter, the answer is that there are no holders.
void request_holders() noexcept;

}  // namespace tidemark::events
