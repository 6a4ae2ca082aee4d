#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <span>

#include <cupti.h>

#include "tidemark/api.hpp"

namespace tidemark::cupti {

/// The process's one subscription to CUPTI, which the ledger and the kernel tracer share. It is never given up.
class TIDEMARK_API Client {
 public:
  /// Runs on the program's thread, inside the driver. It calls no CUDA.
  using Handler = void (*)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) noexcept;

  /// All ids of callbacks are below this.
  static constexpr std::size_t max_ids = 2048;

  /// Loads CUPTI and subscribes, the first time. Null if CUPTI is missing or another tool holds it, which one
  /// diagnostic has then said.
  static Client* get() noexcept;

  /// A function of CUPTI 13.0; see TIDEMARK_CUPTI. Throws SystemError if the library lacks it.
  void* find(const char* name) const;
  /// Throws SystemError, naming the call, unless it succeeded.
  void check(CUptiResult result, const char* call) const;

  /// Sends those callbacks to `handler` from now on. A domain has one handler.
  void listen(CUpti_CallbackDomain domain, std::span<const CUpti_CallbackId> ids, Handler handler);
  /// Gives the driver's calls a second handler, which runs after the first. These ids replace its earlier ones.
  void overhear(std::span<const CUpti_CallbackId> ids, Handler handler);

 private:
  using Ids = std::array<std::atomic<bool>, max_ids>;

  Client();

  void enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on);

  static void CUPTIAPI dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

  void* library_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::array<std::atomic<Handler>, CUPTI_CB_DOMAIN_SIZE> handlers_{};
  std::array<Ids, CUPTI_CB_DOMAIN_SIZE> listened_{};
  std::atomic<Handler> second_handler_ = nullptr;
  Ids overheard_{};
};

}  // namespace tidemark::cupti

/// That function of the client's library, with its own type. Nothing links CUPTI, so programs start without it.
#define TIDEMARK_CUPTI(client, function) reinterpret_cast<decltype(&(function))>((client).find(#function))
