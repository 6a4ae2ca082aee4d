#include "tidemark/fork.hpp"

#include <vector>

#include <pthread.h>
#include <unistd.h>

#include "tidemark/invariant.hpp"

#include "base/locks.hpp"

namespace tidemark {

constinit std::atomic<std::uint32_t> detail::fork_depth{0};
constinit std::mutex server_mutex;
constinit std::mutex table_mutex;

namespace {

auto& descriptors = *new std::vector<int>;  // guarded by table_mutex

void lock_all() {
  server_mutex.lock();
  table_mutex.lock();
}

void unlock_all() {
  table_mutex.unlock();
  server_mutex.unlock();
}

void start_child() {
  detail::fork_depth.fetch_add(1, std::memory_order_relaxed);
  for (const int descriptor : descriptors) close(descriptor);
  descriptors.clear();
  unlock_all();
}

[[gnu::constructor]] void watch_forks() {
  invariant(pthread_atfork(lock_all, unlock_all, start_child) == 0, "fork handlers are installed");
}

}  // namespace

CloseOnFork::CloseOnFork(int descriptor) : descriptor_{descriptor} {
  const std::scoped_lock lock{table_mutex};
  descriptors.push_back(descriptor);
}

CloseOnFork::~CloseOnFork() {
  if (!birth_.is_current()) return;  // by now the number may be another file's
  const std::scoped_lock lock{table_mutex};
  std::erase(descriptors, descriptor_);
}

}  // namespace tidemark
