#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "inject/books/book.hpp"
#include "inject/books/gauges.hpp"

namespace tidemark::ledger {

/// A stream-ordered pool. Its blocks are known from the calls, but what it reserves only from a reading now and then:
/// it grows in steps of the driver's choosing, and shrinks whenever a stream is synchronised.
///
/// What it has to spare goes under the library that last allocated from it.
class Pool {
 public:
  /// A block, which keeps its pool alive as the driver's does.
  class Entry {
   public:
    Entry(std::shared_ptr<Pool> pool, const events::Block& block);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

   private:
    std::shared_ptr<Pool> pool_;
    std::size_t bytes_;
    std::optional<Book::Entry> entry_;
  };

  Pool(Place place, Book& book) : place_{place}, book_{book}, spare_{book} {}

  Place place() const noexcept { return place_; }
  /// Whether a block of it has ever been counted. One that an allocator reports for itself is not the ledger's.
  bool is_counted() const noexcept { return is_counted_; }
  void set_reserved(std::size_t bytes);

  Handle handle = 0;  ///< none for a default pool that the program has never asked after

 private:
  Place place_;
  Book& book_;
  Book::Spare spare_;
  Label library_;
  std::size_t reserved_ = 0;
  std::size_t live_ = 0;
  bool is_counted_ = false;
};

/// What the driver holds on one device for the allocations of graphs. Those come and go as the graphs run, with no
/// call, so all that is in use is shown as one block, which follows the readings.
class GraphMemory {
 public:
  GraphMemory(Book& book, const events::Origin& origin) : book_{book}, origin_{origin}, spare_{book} {}

  void update(Gauges::Graphs reading);

 private:
  Book& book_;
  events::Origin origin_;
  Book::Spare spare_;
  std::size_t used_ = 0;
  std::optional<Book::Entry> entry_;
};

}  // namespace tidemark::ledger
