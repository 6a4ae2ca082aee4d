#include "inject/driver/host_memory.hpp"

#include <cerrno>
#include <utility>

#include <sys/uio.h>
#include <unistd.h>

namespace tidemark::inject {

// The kernel reads a byte on our behalf, and answers with an error where a load would raise a signal.
bool is_host_memory(Address address) noexcept {
  char byte = 0;
  const iovec to{&byte, 1};
  const iovec from{reinterpret_cast<void*>(address), 1};
  const int programs_errno = errno;
  const bool is_read = process_vm_readv(getpid(), &to, 1, &from, 1, 0) == 1;
  return std::exchange(errno, programs_errno) != EFAULT || is_read;
}

}  // namespace tidemark::inject
