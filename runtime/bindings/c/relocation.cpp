// What may leave the device: the limit, advice, and sleep.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bindings/c/arguments.hpp"
#include "bindings/c/handles.hpp"
#include "bindings/c/status.hpp"

namespace tidemark::c {
namespace {

/// The C API numbers them as the enumerators are.
template <class Enum>
Enum read_enum(std::int32_t value, Enum last, const char* name) {
  if (value < 0 || value > static_cast<std::int32_t>(last)) {
    throw InvalidInput{fmt::format("{}: {} is not one of its values", name, value)};
  }
  return static_cast<Enum>(value);
}

Category read_category(std::string_view name) {
  const auto* const found = std::ranges::find(category_names, name);
  if (found != category_names.end()) return static_cast<Category>(found - category_names.begin());
  throw InvalidInput{fmt::format("category: {} is not one of {}", quote(name), fmt::join(category_names, ", "))};
}

std::vector<std::string> read_names(const char* const* names) {
  std::vector<std::string> all;
  for (; names != nullptr && *names != nullptr; ++names) all.emplace_back(*names);
  return all;
}

}  // namespace
}  // namespace tidemark::c

using namespace tidemark;
using namespace tidemark::c;

tidemark_status tidemark_set_limit(tidemark_runtime* runtime, const char* limit) {
  return guarded([&] {
    const std::optional<Limit> parsed = read_parsed(limit, "limit", Limit::parse);
    if (!parsed) refuse_null("limit");
    from_c(runtime).set_limit(*parsed);
  });
}

tidemark_status tidemark_advise(tidemark_runtime* runtime, const void* address, tidemark_advice advice) {
  return guarded([&] { from_c(runtime).advise(address, read_enum(advice, Advice::hot, "advice")); });
}

tidemark_status tidemark_advise_all(tidemark_runtime* runtime, const char* name, tidemark_advice advice) {
  return guarded(
      [&] { from_c(runtime).advise_all(&required(name, "name"), read_enum(advice, Advice::hot, "advice")); });
}

tidemark_status tidemark_categorize(tidemark_runtime* runtime, const void* address, const char* category) {
  return guarded([&] { from_c(runtime).categorize(address, read_category(&required(category, "category"))); });
}

tidemark_status tidemark_has_name(tidemark_runtime* runtime, const char* name, int32_t* answer) {
  return guarded([&] { required(answer, "answer") = from_c(runtime).has_name(&required(name, "name")) ? 1 : 0; });
}

tidemark_status tidemark_sleep(tidemark_runtime* runtime, const tidemark_sleep_options* options, size_t* bytes) {
  return guarded([&] {
    const tidemark_sleep_options given = read_options(options);
    const std::size_t slept =
        from_c(runtime).sleep({.keep = read_names(given.keep),
                               .save = read_names(given.save),
                               .discard = read_names(given.discard),
                               .otherwise = read_enum(given.otherwise, SleepAction::discard, "otherwise")});
    if (bytes != nullptr) *bytes = slept;
  });
}

tidemark_status tidemark_wake(tidemark_runtime* runtime, const char* const* names, size_t* bytes) {
  return guarded([&] {
    const std::size_t woken = from_c(runtime).wake(read_names(names));
    if (bytes != nullptr) *bytes = woken;
  });
}
