#include <utility>

#include "tidemark/kernels.hpp"

#include "base/system.hpp"
#include "cupti/kernels/records.hpp"

namespace tidemark {
namespace {

constinit thread_local const events::Origin* launching_op = nullptr;

}  // namespace

LaunchingOp::LaunchingOp(Label op, Label stream, std::source_location where) noexcept
    : origin_{.label = op, .stream = stream, .where = where}, outer_{std::exchange(launching_op, &origin_)} {}

LaunchingOp::~LaunchingOp() { launching_op = outer_; }

kernels::Launch kernels::current_launch() noexcept {
  // A forked child, whose id differs, never traces if its parent has.
  static thread_local const std::uint32_t thread = events::this_thread_id();
  Launch launch{.thread = thread, .time = nanoseconds_at(call_clock.now())};
  if (launching_op != nullptr) launch.origin = *launching_op;
  launch.origin.scope = current_scope();
  return launch;
}

}  // namespace tidemark
