#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "tidemark/runtime.hpp"

#include "runtime/buffer_programs/readback.hpp"
#include "runtime/buffer_programs/rig.hpp"

namespace tidemark::test {

/// One thread of a correct program that does random things to a rig's buffers, and the same to their vectors. Its
/// kernels are fills and copies, which move real bytes on every device.
class Actor {
 public:
  Actor(Rig& rig, unsigned seed);

  /// Does one thing, unless memory is full or a pin is in the way. If the driver fails it throws, and can go on.
  void step();
  /// Compares what its streams have read, and lets go of its pins and raw blocks.
  void finish();

  std::size_t refused_steps() const { return refused_steps_; }

 private:
  /// The host, or a stream of one of the two runtimes.
  struct Site {
    std::size_t runtime = 0;
    std::optional<Stream> stream;

    Place place() const { return stream ? Place{*stream} : Place{host}; }
  };
  /// A view, and the same part of the vector.
  struct Part {
    AnyBuffer view;
    std::span<std::byte> expected;

    Part narrow(std::size_t offset, std::size_t size) const {
      return {view.view(offset, size), expected.subspan(offset, size)};
    }
  };
  struct Pinned {
    std::shared_ptr<Subject> subject;
    Pin pin;
    const void* address;  ///< null if it had no device side when it was pinned
  };
  struct Raw {
    Allocation block;
    std::size_t runtime;
    Stream stream;
    std::byte value;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::byte any_byte() { return static_cast<std::byte>(random_()); }
  std::size_t any_size(bool large);
  std::size_t runtime_for(std::size_t slot);
  const Stream& any_stream(std::size_t runtime) { return streams_[runtime][below(streams_[runtime].size())]; }
  Site any_site(std::size_t slot);
  Part any_part(Subject& subject);
  Part at_most(const Part& part, std::size_t size);
  Device& device_of(const Site& site) { return rig_.runtime(site.runtime).device(); }

  void act();
  void create(std::size_t slot);
  void read(const Part& part, const Site& site);
  void write(const Part& part, const Site& site);
  void overwrite(const Part& part, const Site& site);
  void copy(const Part& from, const Part& to, const Site& site);
  void pin(std::shared_ptr<Subject> subject);
  void unpin();
  void allocate_raw(std::size_t runtime, const Stream& stream);
  void free_raw();
  void jostle(Device& device, StreamHandle stream);

  void check(const Part& part, const std::byte* data, const Site& site);
  void fill(const Part& part, std::byte* data, const Site& site);

  Rig& rig_;
  std::mt19937_64 random_;
  std::array<Readback, 2> readbacks_;
  std::array<std::vector<Stream>, 2> streams_;  ///< by runtime; the owned ones come first
  std::optional<Pinned> pinned_;
  std::optional<Raw> raw_;
  std::size_t refused_steps_ = 0;
};

}  // namespace tidemark::test
