#include "device/host/os_memory.hpp"

#include <algorithm>
#include <cerrno>
#include <iterator>
#include <string>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tidemark/error.hpp"
#include "tidemark/units.hpp"

namespace tidemark::os {
namespace {

constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

void check(bool succeeded, const char* call) {
  if (succeeded) return;
  const int error = errno;
  const std::string message = std::string{call} + " failed: " + std::generic_category().message(error);
  if (error == ENOMEM) throw OutOfMemory{message + " (the limits are ulimit -v and vm.max_map_count)"};
  throw SystemError{message};
}

std::byte* map_addresses(std::byte* start, std::size_t bytes, int protection, int flags, int file = -1,
                         std::size_t offset = 0) {
  void* const result = mmap(start, bytes, protection, flags, file, static_cast<off_t>(offset));
  check(result != MAP_FAILED, "mmap");
  return static_cast<std::byte*>(result);
}

void keep_from_children(std::byte* start, std::size_t bytes) {
  check(madvise(start, bytes, MADV_DONTFORK) == 0, "madvise");
}

/// Visits the offset and size of each stretch of neighbouring slots, which one system call can cover.
template <class Visit>
void for_each_stretch(std::span<const std::size_t> slots, std::size_t slot_size, Visit visit) {
  while (!slots.empty()) {
    std::size_t count = 1;
    while (count < slots.size() && slots[count] == slots.front() + count * slot_size) ++count;
    visit(slots.front(), count * slot_size);
    slots = slots.subspan(count);
  }
}

}  // namespace

std::byte* reserve(std::size_t bytes, std::size_t alignment) {
  std::byte* const padded = map_addresses(nullptr, bytes + alignment, PROT_NONE, anonymous);
  const std::size_t excess = reinterpret_cast<std::uintptr_t>(padded) % alignment;
  std::byte* const start = padded + (alignment - excess);
  release(padded, alignment - excess);
  if (excess != 0) release(start + bytes, excess);
  return start;
}

void vacate(std::byte* start, std::size_t bytes) { map_addresses(start, bytes, PROT_NONE, anonymous | MAP_FIXED); }

std::byte* allocate(std::size_t bytes) {
  std::byte* const start = map_addresses(nullptr, bytes, PROT_READ | PROT_WRITE, anonymous);
  try {
    keep_from_children(start, bytes);
  } catch (const Error&) {
    release(start, bytes);
    throw;
  }
  return start;
}

void release(std::byte* start, std::size_t bytes) noexcept {
  try {
    check(munmap(start, bytes) == 0, "munmap");
  } catch (const Error& error) {
    diagnose(error.what());
  }
}

PageFile::Descriptor::Descriptor() : number{memfd_create("tidemark", MFD_CLOEXEC)} {
  check(number >= 0, "memfd_create");
}

PageFile::Descriptor::~Descriptor() { close(number); }

PageFile::PageFile(std::size_t capacity, std::size_t page_size) : page_size_{page_size} { resize(capacity); }

void PageFile::resize(std::size_t bytes) {
  // The system would end the process with SIGXFSZ, and say no more.
  if (rlimit most{}; getrlimit(RLIMIT_FSIZE, &most) == 0 && most.rlim_cur < bytes) {
    throw SystemError{"a host device's memory is a file of " + format_size(bytes) + ", but ulimit -f allows " +
                      format_size(most.rlim_cur) + ": raise that, or lower TIDEMARK_HOST_CAPACITY"};
  }
  check(ftruncate(file_.number, static_cast<off_t>(bytes)) == 0, "ftruncate");
  size_ = bytes;
}

Page PageFile::create(std::size_t bytes) {
  const std::size_t live = end_ - free_.size() * page_size_;
  if (live + bytes > size_) resize(live + bytes);
  std::vector<std::size_t>& slots = slots_[++last_handle_];
  while (slots.size() * page_size_ < bytes) {
    slots.push_back(free_.empty() ? std::exchange(end_, end_ + page_size_) : free_.extract(free_.begin()).value());
  }
  return {last_handle_, bytes};
}

void PageFile::destroy(Page page) {
  const std::vector<std::size_t>& slots = slots_.at(page.handle);
  for_each_stretch(slots, page_size_, [&](std::size_t offset, std::size_t bytes) {
    constexpr int punch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    check(fallocate(file_.number, punch, static_cast<off_t>(offset), static_cast<off_t>(bytes)) == 0, "fallocate");
  });
  free_.insert(slots.begin(), slots.end());
  slots_.erase(page.handle);
}

bool PageFile::holds(Page page) const {
  const auto slots = slots_.find(page.handle);
  return slots != slots_.end() && slots->second.size() * page_size_ == page.bytes;
}

void PageFile::map(std::byte* start, std::span<const Page> pages) const {
  std::vector<std::size_t> all;
  for (const Page& page : pages) std::ranges::copy(slots_.at(page.handle), std::back_inserter(all));
  std::size_t mapped = 0;
  try {
    for_each_stretch(all, page_size_, [&](std::size_t offset, std::size_t bytes) {
      map_addresses(start + mapped, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file_.number, offset);
      mapped += bytes;
    });
    keep_from_children(start, mapped);
  } catch (const Error&) {
    if (mapped != 0) vacate(start, mapped);
    throw;
  }
}

}  // namespace tidemark::os
