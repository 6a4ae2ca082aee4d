#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <string>
#include <type_traits>
#include <vector>

#include "tidemark/error.hpp"
#include "tidemark/limit_notice.hpp"

#include "cupti/client.hpp"
#include "cupti/kernels/cupti_records.hpp"
#include "cupti/kernels/feed.hpp"

namespace tidemark::kernels::feed {
namespace {

/// CUPTI holds a buffer back while any of its work is unfinished, which on a busy GPU is until it is full. So a small
/// one keeps the figures fresh.
constexpr std::size_t buffer_bytes = std::size_t{128} << 10;
/// 128 MiB. Past that CUPTI is refused, and counts what it drops.
constexpr std::size_t max_buffers_lent = 1024;

/// The plain kind for kernels is not among them: it would make them run one at a time.
constexpr std::array activity_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                    CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

/// It is set once, before CUPTI can call back.
struct Link {
  cupti::Client* client;
  Callbacks callbacks;
  decltype(&cuptiActivityGetNextRecord) next_record;
};

constinit Link cupti_link{};
constinit std::atomic<std::size_t> buffers_lent = 0;
constinit LimitNotice buffers_full;
constinit std::atomic_flag has_lent;
constinit std::atomic<bool> holds_activity_api = false;

template <class... Parameters>
void call_checked(CUptiResult (*function)(Parameters...), const char* name,
                  std::type_identity_t<Parameters>... arguments) {
  cupti_link.client->library().check(function(arguments...), name);
}

#define TIDEMARK_CALL_CUPTI(function, ...) \
  call_checked(TIDEMARK_CUPTI(cupti_link.client->library(), function), #function, __VA_ARGS__)

std::uint64_t CUPTIAPI timestamp() { return nanoseconds_at(call_clock.now()); }

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  // Exit handlers run in reverse, and by now the driver and CUPTI have registered all of theirs.
  if (!has_lent.test_and_set()) std::atexit(cupti_link.callbacks.exiting);
  const bool is_full = buffers_lent >= max_buffers_lent;
  if (is_full)
    buffers_full.send(max_buffers_lent, "buffers of kernels' records", "records are dropped until some are read");
  *buffer = holds_activity_api && !is_full ? static_cast<std::uint8_t*>(std::malloc(buffer_bytes)) : nullptr;
  *size = *buffer != nullptr ? buffer_bytes : 0;
  *max_records = 0;
  if (*buffer != nullptr) ++buffers_lent;
}

void CUPTIAPI take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                          std::size_t filled) {
  if (buffer == nullptr) return;
  try {
    std::vector<ActivityRecord> runs;
    for (CUpti_Activity* record = nullptr; cupti_link.next_record(buffer, filled, &record) == CUPTI_SUCCESS;) {
      if (const std::optional<ActivityRecord> run = read_record(*record)) runs.push_back(*run);
    }
    cupti_link.callbacks.ran(runs);
  } catch (const std::exception& error) {
    diagnose(std::string{"some kernels are missing from the trace: "} + error.what());
  }
  std::free(buffer);
  --buffers_lent;
}

/// Those that queue work. They are known by name, so that this holds for calls that are newer than it.
std::vector<CUpti_CallbackId> launching_calls() {
  constexpr std::array<std::string_view, 4> stems{"cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset"};
  const auto name_of = TIDEMARK_CUPTI(cupti_link.client->library(), cuptiGetCallbackName);
  std::vector<CUpti_CallbackId> ids;
  for (CUpti_CallbackId id = 1; id < cupti::Subscription::max_ids; ++id) {
    const char* name = nullptr;
    if (name_of(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS) continue;
    if (std::ranges::any_of(stems, [&](auto stem) { return std::string_view{name}.starts_with(stem); })) {
      ids.push_back(id);
    }
  }
  return ids;
}

/// A callback, and not CUPTI's external correlation: this sees scopes that were opened before tracing began, and
/// costs scopes nothing. Nor does CUPTI 13.0 record single calls that are enabled after CUDA has started.
void on_launching_call(const CUpti_CallbackData& call) noexcept {
  if (call.callbackSite == CUPTI_API_ENTER) cupti_link.callbacks.launching(Correlation{call.correlationId});
}

}  // namespace

bool open(const Callbacks& callbacks) {
  cupti::Client* client = cupti::Client::get();
  if (client == nullptr) return false;
  if (cupti_link.client == nullptr) {
    cupti_link = {client, callbacks, TIDEMARK_CUPTI(client->library(), cuptiActivityGetNextRecord)};
    std::atexit(callbacks.exiting);
  }
  return true;
}

bool try_start() {
  if (!cupti_link.client->activity().try_acquire(cupti_link.callbacks.preempted)) return false;
  holds_activity_api = true;
  TIDEMARK_CALL_CUPTI(cuptiActivityRegisterTimestampCallback, timestamp);
  TIDEMARK_CALL_CUPTI(cuptiActivityRegisterCallbacks, lend_buffer, take_buffer);
  // First, so that all work that is traced has its launch.
  cupti_link.client->subscription().listen(launching_calls(), on_launching_call);
  for (const CUpti_ActivityKind kind : activity_kinds) TIDEMARK_CALL_CUPTI(cuptiActivityEnable, kind);
  return true;
}

// CUPTI keeps a hook on launches that only cuptiFinalize removes. A running program can be finalised only from a
// callback, and subscribing again after that crashes in CUPTI 13.0.
void stop() {
  if (!holds_activity_api) return;
  for (const CUpti_ActivityKind kind : activity_kinds) TIDEMARK_CALL_CUPTI(cuptiActivityDisable, kind);
  cupti_link.client->subscription().listen({}, on_launching_call);
}

void release() {
  if (!holds_activity_api.exchange(false)) return;
  // A launch that raced with the stop may have had one more buffer, which must not go to the program.
  if (buffers_lent > 0)
    TIDEMARK_CUPTI(cupti_link.client->library(), cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  cupti_link.client->activity().release();
}

bool flush(bool force) {
  TIDEMARK_CALL_CUPTI(cuptiActivityFlushAll, force ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : CUPTI_ACTIVITY_FLAG_NONE);
  return buffers_lent == 0;
}

std::uint64_t take_dropped() {
  std::size_t dropped = 0;
  TIDEMARK_CALL_CUPTI(cuptiActivityGetNumDroppedRecords, nullptr, 0, &dropped);
  return dropped;
}

}  // namespace tidemark::kernels::feed
