#pragma once

#include "tidemark/tidemark.h"

namespace tidemark::c {

/// The status for the exception that is being handled, whose message becomes the thread's last error.
tidemark_status report_exception() noexcept;

/// Runs the body of a C function, out of which no exception may pass.
template <class Body>
tidemark_status guarded(Body body) noexcept {
  try {
    body();
    return TIDEMARK_OK;
  } catch (...) {
    return report_exception();
  }
}

}  // namespace tidemark::c
