// Seeded random programs: whatever can still be read holds what was written, and the simulator sees no race.

#include <algorithm>
#include <array>
#include <list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "tidemark/devices.hpp"
#include "tidemark/environment.hpp"

#include "runtime/workspaces/fixture.hpp"
#include "support/gpu.hpp"

namespace tidemark::test {
namespace {

/// It moves real bytes with fills and copies, so it runs on any device.
class Program {
 public:
  Program(const std::shared_ptr<Device>& device, unsigned seed) : runtime_{device, {}}, random_{seed} {
    streams_ = {runtime_.make_stream(), runtime_.make_stream(), runtime_.make_stream()};
    if (pick(2) == 0) streams_.push_back(runtime_.bare_stream(streams_[0].handle()));
    for (const char* name : {"first", "second"}) workspaces_.emplace_back(runtime_, name, any_policy());
  }

  void step() {
    constexpr std::array actions{&Program::open,     &Program::close,     &Program::close,       &Program::make_buffer,
                                 &Program::use_raw,  &Program::stage,     &Program::make_buffer, &Program::use_buffer,
                                 &Program::copy_one, &Program::use_buffer};
    try {
      (this->*(scopes_.empty() ? &Program::open : actions.at(pick(actions.size()))))();
    } catch (const OutOfMemory& error) {
      EXPECT_THAT(error.what(), HasSubstr("may not overflow"));
    } catch (const InvalidInput& error) {
      EXPECT_THAT(error.what(), HasSubstr("is stale"));
    }
  }

  /// Returns how many results it has checked.
  std::size_t finish() {
    scopes_.clear();
    for (const Known& result : results_) check(result);
    runtime_.validate();
    return results_.size();
  }

 private:
  struct Scope {
    Scope(const Workspace& workspace, const Stream& on, bool borrows)
        : stream{on}, scope{borrows ? workspace.borrow(on) : workspace.enter(on)} {}
    Stream stream;
    WorkspaceScope scope;
  };
  struct Known {
    Bytes buffer;
    std::uint8_t value;
  };

  std::size_t pick(std::size_t count) { return random_() % count; }
  std::size_t any_size() { return 1 + pick(pick(8) == 0 ? 40_KiB : 6_KiB); }
  std::uint8_t any_value() { return static_cast<std::uint8_t>(random_()); }
  const Stream& any_stream() { return streams_[pick(streams_.size())]; }
  auto any_scope() { return std::next(scopes_.begin(), static_cast<std::ptrdiff_t>(pick(scopes_.size()))); }

  WorkspacePolicy any_policy() {
    return {.sizing = static_cast<Sizing>(pick(2)),
            .initial_size = pick(2) * 32_KiB,
            .min_size = 16_KiB,
            .learning = static_cast<Learning>(pick(3)),
            .overflow = static_cast<Overflow>(pick(3)),
            .reset = static_cast<Reset>(pick(2)),
            .mirroring = pick(4) == 0 ? Mirroring::host_only : Mirroring::host_and_device};
  }

  void open() {
    if (scopes_.size() < 3) scopes_.emplace_back(workspaces_[pick(2)], any_stream(), pick(4) == 0);
  }
  void close() { scopes_.erase(any_scope()); }

  void use_raw() {
    const auto& [stream, scope] = *any_scope();
    const std::size_t bytes = any_size();
    const std::uint8_t value = any_value();
    void* data = scope.allocate(bytes, std::size_t{1} << pick(13));
    runtime_.device().fill(data, std::byte{value}, bytes, stream.handle());
    keep(data, bytes, value, stream);
  }

  void stage() {
    const auto& [stream, scope] = *any_scope();
    const std::size_t bytes = any_size();
    const std::uint8_t value = any_value();
    auto* data = static_cast<std::uint8_t*>(scope.allocate_host(bytes));
    std::fill_n(data, bytes, value);
    keep(data, bytes, value, stream);
  }

  /// Queues a copy that is checked only at the end, by when the bytes have been reused many times.
  void keep(const void* data, std::size_t bytes, std::uint8_t value, const Stream& stream) {
    const Bytes result = runtime_.buffer<std::uint8_t>(bytes, {.in_workspace = false});
    const auto access = result.overwrite(stream);
    runtime_.device().copy(access.data(), data, bytes, stream.handle());
    results_.push_back({result, value});
  }

  void make_buffer() {
    if (buffers_.size() == 6) buffers_.erase(buffers_.begin());
    buffers_.push_back({runtime_.buffer<std::uint8_t>(any_size(), {.zeroed = true}), 0});
    write(buffers_.back());
  }

  void write(Known& known) {
    const std::uint8_t value = any_value();
    if (pick(3) == 0) {
      std::ranges::fill(known.buffer.overwrite(host), value);
    } else {
      const Stream& stream = any_stream();
      const auto access = known.buffer.write(stream);
      runtime_.device().fill(access.data(), std::byte{value}, access.size(), stream.handle());
    }
    known.value = value;
  }

  void use_buffer() {
    if (buffers_.empty()) return;
    Known& known = buffers_[pick(buffers_.size())];
    const std::size_t choice = pick(4);
    if (choice == 0) return check(known);
    if (choice == 1) return known.buffer.prefetch(any_stream());
    write(known);
  }

  void copy_one() {
    if (buffers_.empty()) return;
    const Known& known = buffers_[pick(buffers_.size())];
    results_.push_back({copy_out(known.buffer, any_stream()), known.value});
  }

  static void check(const Known& known) {
    EXPECT_EQ(std::ranges::count(known.buffer.read(host), known.value), known.buffer.size());
  }

  Runtime runtime_;
  std::mt19937 random_;
  std::vector<Stream> streams_;
  std::vector<Workspace> workspaces_;
  std::list<Scope> scopes_;
  std::vector<Known> buffers_;
  std::vector<Known> results_;
};

template <class Check>
void for_each_seed(const Check& check) {
  const auto parse = [](std::string_view text) { return std::stoul(std::string{text}); };
  const auto seeds = from_environment("TIDEMARK_TEST_SEEDS", parse).value_or(42);
  for (unsigned seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    check(seed);
  }
}

void run(const std::shared_ptr<Device>& device, unsigned seed) {
  Program program{device, seed};
  for (int step = 0; step < 600; ++step) program.step();
  EXPECT_GT(program.finish(), 0);
}

TEST(RandomWorkspaces, NothingIsUnorderedOrLeakedOnTheSimulator) {
  for_each_seed([](unsigned seed) {
    const auto device = std::make_shared<Simulator>();
    run(device, seed);
    EXPECT_THAT(device->violations(), testing::IsEmpty());
    EXPECT_THAT(device->leaks(), testing::IsEmpty());
  });
}

/// Returns whether the program got as far as its failing call.
bool run_with_failure(unsigned seed, std::size_t call) {
  const auto device = std::make_shared<Simulator>();
  bool fired = false;
  {
    Program program{device, seed};
    device->fail_call(call);
    for (int step = 0; step < 100; ++step) {
      try {
        program.step();
      } catch (const SystemError& error) {
        EXPECT_TRUE(device->failure_fired()) << error.what();
      }
    }
    fired = device->failure_fired();
    device->fail_call(0);
    program.finish();
  }
  EXPECT_THAT(device->violations(), testing::IsEmpty()) << "seed " << seed << ", call " << call;
  EXPECT_THAT(device->leaks(), testing::IsEmpty()) << "seed " << seed << ", call " << call;
  return fired;
}

TEST(RandomWorkspaces, FailingEachDriverCallInTurnLosesNothing) {
  const Diagnostics expected_if_the_driver_fails;
  for (unsigned seed = 0; seed < 2; ++seed) {
    std::size_t call = 1;
    while (run_with_failure(seed, call) && !HasFailure()) ++call;
    EXPECT_GT(call, 1);
  }
}

TEST(RandomWorkspaces, EveryByteIsRightOnTheHostDevice) {
  for_each_seed([](unsigned seed) { run(make_host_device(256_MiB), seed); });
}

TEST(RandomWorkspaces, EveryByteIsRightOnAGpu) {
  TIDEMARK_NEED_GPU();
  for_each_seed([device = open_device("cuda:0")](unsigned seed) { run(device, seed); });
}

}  // namespace
}  // namespace tidemark::test
