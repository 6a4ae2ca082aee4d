#include "tidemark/error.hpp"

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>

#include "tidemark/invariant.hpp"

#include "base/locks.hpp"

namespace tidemark {
namespace {

// Shared, so that a handler runs outside the lock and may be replaced meanwhile. Guarded by table_mutex.
auto& current_handler = *new std::shared_ptr<const DiagnosticHandler>;

}  // namespace

DiagnosticHandler set_diagnostic_handler(DiagnosticHandler handler) {
  auto other = std::make_shared<const DiagnosticHandler>(std::move(handler));
  {
    const std::scoped_lock lock{table_mutex};
    current_handler.swap(other);
  }
  return other ? *other : nullptr;
}

void diagnose(std::string_view message) noexcept {
  const auto handler = [] {
    const std::scoped_lock lock{table_mutex};
    return current_handler;
  }();
  if (handler && *handler) {
    (*handler)(message);
  } else {
    std::fprintf(stderr, "tidemark: %.*s\n", static_cast<int>(message.size()), message.data());
  }
}

void broken_invariant(const char* what, std::source_location where) noexcept {
  std::fprintf(stderr, "tidemark: broken invariant at %s:%u: %s\n", where.file_name(), where.line(), what);
  std::abort();
}

}  // namespace tidemark
