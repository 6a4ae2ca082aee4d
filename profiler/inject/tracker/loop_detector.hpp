#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "tidemark/units.hpp"

#include "inject/tracker/driver_call.hpp"

namespace tidemark::inject {

/// What is known of one pageable copy, and of the program as it is made.
struct CopyFacts {
  bool is_upload = false;
  std::size_t bytes = 0;
  Address on_device = 0;  ///< 0 for an array
  Address on_host = 0;
  std::optional<std::uint64_t> block_ticket;  ///< when the memory at `on_device` was allocated, if that was seen
  std::uint64_t ticket = 0;                   ///< now
  std::size_t device_bytes = 0;               ///< all the device memory that the process has from the driver
  std::uint64_t uploaded_bytes = 0;           ///< by all sites so far
  std::uint64_t steps = 0;                    ///< that the program has ended
  decltype(Caller::fingerprint) fingerprint = nullptr;
};

/// Tells whether one site's copies in one direction are those of a loop, as opposed to loading or saving something.
/// Timing could not, as loading a model may take minutes, so it goes by what only a loop does:
///
/// - It copies in one step after another.
/// - It uploads the same data again.
/// - It comes back to a device address. That does not count while device memory grows in proportion, as it does when
///   weights are converted through a temporary.
/// - It downloads from memory that is allocated as it goes. A checkpoint's tensors are all there before the first copy.
class LoopDetector {
 public:
  static constexpr std::size_t max_addresses = 1024;
  /// Smaller uploads are not worth a system call.
  static constexpr std::size_t min_fingerprinted_bytes = 256_KiB;

  /// Whether this copy shows that the site is in a loop. A loop's first few cannot.
  bool shows_a_loop(const CopyFacts& copy);

 private:
  struct Visits {
    std::uint64_t last_copy = 0;
    std::uint64_t score = 0;
  };

  // Each takes account of the copy, so each is called for every copy.
  bool is_in_every_step(const CopyFacts& copy);
  bool has_the_same_data(const CopyFacts& copy);
  bool revisits(Address address);
  bool is_explained_by_growth(const CopyFacts& copy, std::size_t growth);
  bool is_from_new_memory(const CopyFacts& copy, std::size_t growth);

  std::uint64_t copies_ = 0;
  std::uint64_t bytes_ = 0;
  CopyFacts first_;
  CopyFacts last_;
  std::uint64_t steps_in_a_row_ = 0;
  std::optional<std::uint64_t> last_fingerprint_;
  std::uint64_t same_data_in_a_row_ = 0;
  std::unordered_map<Address, Visits> visits_;
  std::size_t explained_bytes_ = 0;  ///< of the uploads to come
  std::size_t excess_growth_ = 0;    ///< beyond what any conversion would make of the uploads
  std::uint64_t growths_ = 0;
  std::uint64_t last_growth_ = 0;  ///< the number of the copy that followed it
};

}  // namespace tidemark::inject
