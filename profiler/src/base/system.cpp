#include "base/system.hpp"

#include <cerrno>
#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tidemark/error.hpp"

namespace tidemark::events {
namespace {

/// A new thread inherits its mask, so it is never open to a signal.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Descriptor::Descriptor(int number) : number_{number} {
  require_success(number);
  close_on_fork_.emplace(number);
}

Descriptor::~Descriptor() {
  close_on_fork_.reset();
  close(number_);
}

std::string last_error() { return std::generic_category().message(errno); }

void require_success(long result) {
  if (result < 0) throw SystemError{last_error()};
}

std::thread start_joinable_thread(const char* name, std::function<void()> work) {
  const SignalsBlocked blocked;
  try {
    return std::thread{[name, work = std::move(work)] {
      pthread_setname_np(pthread_self(), name);
      work();
    }};
  } catch (const std::system_error& error) {
    throw SystemError{std::string{"cannot start a thread: "} + error.what()};
  }
}

void start_thread(const char* name, std::function<void()> work) {
  start_joinable_thread(name, std::move(work)).detach();
}

std::uint32_t this_thread_id() noexcept { return static_cast<std::uint32_t>(syscall(SYS_gettid)); }

}  // namespace tidemark::events
