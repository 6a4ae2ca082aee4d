#include "inject/tracker/call_origin.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "tidemark/events/provenance.hpp"

namespace tidemark::inject {
namespace {

/// Prefixes, as each comes in parts such as libcublasLt and libcudnn_graph.
constexpr auto workspace_users =
    std::to_array<std::string_view>({"libcublas", "libcudnn", "libcufft", "libcusolver", "libcusparse", "libnccl"});

}  // namespace

events::Origin origin_of(const Caller& caller, Unwind extent) {
  if (caller.self_reported) return {.where = {}};
  const Provenance provenance = current_provenance();
  events::Attribution attribution = events::attribution_of(provenance);
  const NativeCaller native = caller.native(attribution.frames == events::FramePath{} ? extent : Unwind::to_library);
  attribution.native_stack = native.stack;
  return {.label = native.library,
          .where = {},
          .provenance = native.stack != nullptr ? events::intern(attribution) : provenance};
}

events::Origin with_category(events::Origin origin) {
  const std::string_view library = origin.label.text();
  if (std::ranges::any_of(workspace_users, [&](std::string_view name) { return library.starts_with(name); })) {
    events::Attribution attribution = events::attribution_of(origin.provenance);
    attribution.category = Category::workspaces;
    origin.provenance = events::intern(attribution);
  }
  return origin;
}

}  // namespace tidemark::inject
