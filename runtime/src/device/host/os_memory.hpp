#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <vector>

#include "tidemark/device.hpp"
#include "tidemark/fork.hpp"

// A GPU's memory calls, made of mmap. Only bytes that are touched take RAM, and a forked child inherits none of them.
// Nothing here locks or checks an address. Failures throw OutOfMemory or SystemError.
namespace tidemark::os {

/// Addresses that fault when touched.
std::byte* reserve(std::size_t bytes, std::size_t alignment);
/// Takes the memory away from reserved addresses, which stay reserved.
void vacate(std::byte* start, std::size_t bytes);
/// Zeroed memory at addresses of its own.
std::byte* allocate(std::size_t bytes);
/// Undoes `reserve` or `allocate`.
void release(std::byte* start, std::size_t bytes) noexcept;

/// Pages that exist apart from any address: the slots of one sparse file in RAM. Handles count up from 1.
class PageFile {
 public:
  /// The file starts with room for `capacity`, and grows if the live pages need more.
  PageFile(std::size_t capacity, std::size_t page_size);

  /// Takes the lowest free slots, each of the smallest page's size. Pages made together are then neighbours, and
  /// neighbours share one of the process's mappings, of which vm.max_map_count allows about 65,000.
  Page create(std::size_t bytes);
  /// Gives the page's RAM back.
  void destroy(Page page);
  bool holds(Page page) const;

  /// Puts `pages` one after another at reserved addresses: all of them or none.
  void map(std::byte* start, std::span<const Page> pages) const;

 private:
  struct Descriptor {
    Descriptor();
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    int number;
  };

  void resize(std::size_t bytes);

  std::size_t page_size_;
  Descriptor file_;
  CloseOnFork close_on_fork_{file_.number};
  std::size_t size_ = 0;
  std::size_t end_ = 0;  // of the slots ever used. A slot is known by its offset in the file
  std::set<std::size_t> free_;
  std::uint64_t last_handle_ = 0;
  std::map<std::uint64_t, std::vector<std::size_t>> slots_;  // of each page
};

}  // namespace tidemark::os
