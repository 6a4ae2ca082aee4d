#include "tidemark/scope.hpp"

#include "calls/nvtx.hpp"
#include "recorder/scope_paths.hpp"

namespace tidemark {

[[gnu::tls_model("initial-exec")]] constinit thread_local ScopePath detail::scope_path{};

std::string to_string(ScopePath path) {
  std::string text;
  for (; path != ScopePath{}; path = events::last_step(path).outer) {
    const events::ScopeStep& step = events::last_step(path);
    text.insert(0, step.name.text());
    if (step.depth > 1) text.insert(0, 1, '/');
  }
  return text;
}

Scope::Scope(Label name, std::source_location where) noexcept : name_{name}, where_{where}, outer_{current_scope()} {
  detail::scope_path = events::extend_path(outer_, name);
  // A label's text ends with a null.
  nvtx::push_text(name == Label{} ? "" : name.text().data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
}

Scope::~Scope() {
  nvtx::pop();
  detail::scope_path = outer_;
  if (stopwatch_.is_running()) [[unlikely]] {
    stopwatch_.report({.kind = events::Activity::Kind::scope,
                       .name = name_,
                       .origin = {.where = where_, .provenance = current_provenance()}});
  }
}

}  // namespace tidemark
