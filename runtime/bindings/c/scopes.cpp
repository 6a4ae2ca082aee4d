#include <forward_list>
#include <source_location>
#include <variant>

#include <fmt/format.h>

#include "tidemark/scope.hpp"

#include "bindings/c/arguments.hpp"
#include "bindings/c/per_thread.hpp"
#include "bindings/c/status.hpp"

using namespace tidemark;
using namespace tidemark::c;

namespace {

/// The innermost is first, which is also the order in which a thread that ends destroys them.
using OpenScopes = std::forward_list<std::variant<Scope, ResumedScope>>;

}  // namespace

tidemark_status tidemark_scope_push(const char* name) {
  return guarded([&] {
    if (name == nullptr) refuse_null("name");
    per_thread<OpenScopes>().emplace_front(std::in_place_type<Scope>, Label{name}, std::source_location{});
  });
}

tidemark_status tidemark_scope_resume(tidemark_scope_path path) {
  return guarded([&] {
    if (!detail::was_issued(ScopePath{path})) {
      throw InvalidInput{fmt::format("path: {} is not from tidemark_scope_current", path)};
    }
    per_thread<OpenScopes>().emplace_front(std::in_place_type<ResumedScope>, ScopePath{path});
  });
}

tidemark_status tidemark_scope_pop() {
  return guarded([] {
    auto& open = per_thread<OpenScopes>();
    if (open.empty()) throw InvalidInput{"this thread has no scope to pop"};
    open.pop_front();
  });
}

tidemark_scope_path tidemark_scope_current() { return static_cast<tidemark_scope_path>(current_scope()); }
