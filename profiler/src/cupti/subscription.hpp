#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include <cupti.h>

#include "cupti/library.hpp"

namespace tidemark::cupti {

/// The process's subscription to CUPTI's callbacks, shared by the kernel tracer and the program.
///
/// CUPTI allows one subscriber. So a program that subscribes is given Tidemark's handle, and is forwarded exactly the
/// callbacks that it has enabled. Thread-safe.
///
/// From CUPTI 13.2 the first subscriber may allow others, and Tidemark joins one that does. Tidemark does not allow
/// others itself: the choice is permanent, and makes CUPTI refuse older functions that PyTorch's profiler calls.
class Subscription {
 public:
  /// Runs on the program's thread, inside the driver. It calls no CUDA.
  using Handler = void (*)(const CUpti_CallbackData& call) noexcept;

  /// All ids of callbacks are below this.
  static constexpr std::size_t max_ids = 2048;

  /// Throws SystemError, as it does if another tool holds CUPTI.
  explicit Subscription(const Library& library);

  /// Sends the callbacks of those driver calls to `handler` from now on, apart from any that this CUPTI lacks. They
  /// replace its earlier ones.
  void listen(std::span<const CUpti_CallbackId> ids, Handler handler);

  /// Whether a subscriber with these parameters, which may be null, allows others beside it, as from CUPTI 13.2.
  bool asks_for_multiple(const CUpti_SubscriberParams* parameters) const;
  bool was_used_by_program() const noexcept { return has_been_lent_ || is_one_of_several_; }
  /// Unsubscribes for good.
  void end();
  bool has_ended() const noexcept { return has_ended_; }

  // The program's calls of CUPTI's functions of the same names.

  CUptiResult subscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc callback, void* data,
                        CUpti_SubscriberParams* parameters);
  CUptiResult unsubscribe(CUpti_SubscriberHandle handle);
  CUptiResult enable_callback(std::uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                              CUpti_CallbackId id);
  CUptiResult enable_domain(std::uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain);
  CUptiResult enable_all_domains(std::uint32_t on, CUpti_SubscriberHandle handle);
  CUptiResult get_callback_state(std::uint32_t* on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                 CUpti_CallbackId id);
  /// Ends the program's subscription, as cuptiFinalize would.
  void drop_program();

 private:
  using Ids = std::array<std::atomic<bool>, max_ids>;
  /// Later versions of CUPTI have more than these headers know.
  static constexpr std::size_t max_domains = 16;

  static void CUPTIAPI dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);
  void open(bool allow_multiple);
  bool is_wanted_by_tidemark(CUpti_CallbackDomain domain, CUpti_CallbackId id) const;
  void pass_to_program(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) const;

  // These need the lock.
  CUptiResult enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) const;
  void enable_if_known(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) const;
  /// Enables or disables a whole domain. False if CUPTI knows none of its callbacks.
  bool enable_for_program(std::size_t index, bool on);

  const Library& library_;
  std::mutex mutex_;
  CUpti_SubscriberHandle handle_ = nullptr;
  std::atomic<bool> has_ended_ = false;
  bool is_one_of_several_ = false;  // then CUPTI itself gives the program subscriptions of its own

  std::atomic<Handler> handler_ = nullptr;
  Ids listened_{};

  bool is_lent_ = false;  // whether the program has subscribed, and has `handle_`
  std::atomic<bool> has_been_lent_ = false;
  std::atomic<CUpti_CallbackFunc> program_callback_ = nullptr;
  std::atomic<void*> program_data_ = nullptr;
  std::array<Ids, max_domains> enabled_by_program_{};
};

}  // namespace tidemark::cupti
