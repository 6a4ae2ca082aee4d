// Events name the user's line, and all else that is known of who did a thing.

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <dlfcn.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "tidemark/checks.hpp"
#include "tidemark/devices.hpp"
#include "tidemark/ops/convert.hpp"
#include "tidemark/ops/host_data.hpp"
#include "tidemark/profiler.hpp"
#include "tidemark/scope.hpp"
#include "tidemark/workspace.hpp"

#include "profiler/events/reader.hpp"

namespace tidemark::test {
namespace {

/// Each test runs with the recording started first, and with it started after the work.
// NOLINTNEXTLINE(misc-multiple-inheritance): this is how a fixture takes a parameter
class Origins : public RecordingTest, public testing::WithParamInterface<bool> {
 protected:
  Origins() {
    if (!is_late()) profiler_.emplace(ProfilerOptions{.record = path});
  }

  static bool is_late() { return GetParam(); }

  /// Only the first call flushes.
  const recording::HeapModel& model() {
    if (!profiler_) profiler_.emplace(ProfilerOptions{.record = path});
    return reader_ ? reader_->read() : reader_.emplace(path).catch_up();
  }

  /// 0 unless it is in this file.
  std::uint32_t line_of(recording::OriginId id) {
    const recording::Origin origin = model().origin(id);
    return model().text(origin.file) == __FILE__ ? origin.line : 0;
  }
  recording::OriginId owner(std::string_view label) { return block_of(model(), label).block.origin; }

  std::string scopes_of(recording::OriginId id) {
    const recording::HeapModel& now = model();
    std::string text;
    for (recording::ScopeId scope = now.origin(id).scope; scope != recording::ScopeId{};
         scope = now.scope(scope).parent) {
      text.insert(0, "/" + std::string{now.text(now.scope(scope).name)});
    }
    return text;
  }

  Runtime runtime{make_host_device(1_GiB), {.limit = 16_MiB}};
  Stream stream = runtime.make_stream("compute");
  std::optional<Profiler> profiler_;
  std::optional<Reader> reader_;
};

TEST_P(Origins, EveryWayToGetMemoryNamesTheCaller) {
  const std::uint32_t first = __LINE__ + 1;
  const Allocation labelled = runtime.allocate(100, stream, "0");
  const Allocation with_options = runtime.allocate(2_MiB, stream, {.label = "1"});
  void* raw = runtime.allocate_raw(100, stream, {.label = "2", .kind = MemoryKind::pinned});
  const Allocation plain = runtime.allocate(100, stream);
  const auto typed = runtime.buffer<float>(10, "4");
  const auto similar = typed.like({.label = "5"});
  const AnyBuffer by_reference = RuntimeRef{stream}.buffer(ElementType::f32, 10, {.label = "6"});
  const ops::Tensor made = ops::make_tensor(runtime, ElementType::f32, {2}, {.label = "7"});
  const ops::Tensor given = ops::from_values(runtime, std::vector{1.0F, 2.0F}, {2}, {.label = "8"});
  const ops::Tensor result = ops::clone(given, stream);
  const Workspace workspace{runtime, "10", {.initial_size = 4096}};
  for (const AnyBuffer& buffer : std::vector<AnyBuffer>{typed, similar, by_reference})
    static_cast<void>(buffer.overwrite_bytes(stream));
  ops::fill(made, 1, stream);

  std::uint32_t line = first;
  for (const char* label : {"0", "1", "2", "", "4", "5", "6", "7", "8", "clone", "10"}) {
    EXPECT_EQ(line_of(owner(label)), line++) << label;
  }
  runtime.free_raw(raw);
}

TEST_P(Origins, ABlockHasItsScopesStreamAndThread) {
  const std::string odd = "\"%s\n##\xff \xe6\xbd\xae";
  std::optional<Buffer<float>> buffer;
  Allocation inner;
  {
    const Scope step{"step"};
    buffer = runtime.buffer<float>(10, "made in step");
    const Scope forward{odd};
    inner = runtime.allocate(100, stream, odd);
  }
  const Allocation outer = runtime.allocate(100, stream, "outer");
  static_cast<void>(buffer->overwrite(host));

  EXPECT_EQ(scopes_of(owner(odd)), "/step/" + odd);
  EXPECT_EQ(scopes_of(owner("made in step")), "/step");
  EXPECT_EQ(scopes_of(owner("outer")), "");
  const recording::Origin origin = model().origin(owner("outer"));
  EXPECT_EQ(model().text(origin.stream), "compute");
  EXPECT_EQ(origin.thread, is_late() ? 0 : getpid());
  EXPECT_EQ(block_of(model(), "outer").born < recording::Time{}, is_late());
}

TEST_P(Origins, ScopesPastTheDepthLimitFileNothing) {
  std::vector<std::unique_ptr<Scope>> scopes;
  while (scopes.size() < 2 * Scope::max_depth) scopes.push_back(std::make_unique<Scope>("s"));
  const Allocation block = runtime.allocate(100, stream, "deep");
  while (!scopes.empty()) scopes.pop_back();
  EXPECT_EQ(scopes_of(owner("deep")).size(), 2 * Scope::max_depth);
  EXPECT_EQ(current_scope(), ScopePath{});
}

TEST_P(Origins, ABlockOutlivesTheLibraryThatAllocatedIt) {
  void* library = dlopen((prefix() / "libexec/tidemark/libpassing_library.so").c_str(), RTLD_NOW);
  ASSERT_NE(library, nullptr);
  void* block =
      reinterpret_cast<void* (*)(Runtime&, const Stream&)>(dlsym(library, "allocate_in_library"))(runtime, stream);
  events::flush();
  dlclose(library);
  const recording::Origin origin = model().origin(owner("orphan"));
  EXPECT_EQ(model().text(origin.file).ends_with("passing_library.cpp"), !is_late());
  runtime.free_raw(block);
}

TEST_P(Origins, ABufferHasItsLastUsesAndItsBounces) {
  const auto buffer = runtime.buffer<float>(10, {.label = "state", .zeroed = true});
  const std::uint32_t line = __LINE__ + 2;
  for (int round = 0; round < 10; ++round) {
    static_cast<void>(buffer.write(stream));
    static_cast<void>(buffer.write(host));
  }

  std::vector<recording::BufferRecord> records;
  model().for_each_buffer([&](const recording::BufferRecord& record) { records.push_back(record); });
  ASSERT_EQ(records.size(), 1);
  const recording::BufferRecord::Use never;
  EXPECT_EQ(line_of(records[0].last_on_device.write.value_or(never).origin), line);
  EXPECT_EQ(line_of(records[0].last_on_host.write.value_or(never).origin), line + 1);
  EXPECT_FALSE(records[0].last_on_host.read);

  std::set<std::pair<std::uint32_t, std::uint64_t>> recorded;
  std::set<std::pair<std::uint32_t, std::uint64_t>> counted;
  for (const recording::Bounced& bounce : model().bounces()) recorded.emplace(line_of(bounce.origin), bounce.bytes);
  for (const Bounce& bounce : runtime.buffer_stats().bounces) counted.emplace(bounce.where.line(), bounce.bytes);
  EXPECT_EQ(recorded.size(), 2);
  EXPECT_EQ(recorded, counted);
}

TEST_P(Origins, APageablePointerIsCountedAtTheOpsLine) {
  float value = 0;
  const auto wrapped = ops::Tensor::wrap(&value, ElementType::f32, ops::Layout::dense({1}));
  const std::uint32_t line = __LINE__ + 1;
  const auto misuse = [&] { EXPECT_THROW(ops::fill(wrapped, 1, stream), CheckFailed); };
  misuse();
  misuse();
  model();
  misuse();
  events::flush();

  const std::vector<recording::LocalityChecked> checks = model().locality();
  ASSERT_EQ(checks.size(), 1);
  EXPECT_EQ(line_of(checks[0].origin), line);
  EXPECT_EQ(model().text(checks[0].verdict), "pageable");
  EXPECT_FALSE(checks[0].usable);
  EXPECT_EQ(checks[0].count, 3);
}

INSTANTIATE_TEST_SUITE_P(Start, Origins, testing::Bool(), [](const auto& run) { return run.param ? "Late" : "Early"; });

using RecordedActivities = RecordingTest;

TEST_F(RecordedActivities, ShowScopesOpsTransfersAndSpills) {
  const Profiler profiler{{.record = path}};
  Runtime runtime{make_host_device(1_GiB), {.limit = 4_MiB}};
  const Stream stream = runtime.make_stream();
  {
    const Scope step{"step"};
    const auto buffer = runtime.buffer<char8_t>(3_MiB);
    static_cast<void>(buffer.overwrite(host));
    static_cast<void>(buffer.write(stream));
    ops::fill(ops::make_tensor(runtime, ElementType::u8, {3 << 20}), 1, stream);
  }

  Reader reader{path};
  const recording::HeapModel& model = reader.catch_up();
  std::vector<std::string> seen;
  for (const recording::Activity& one : reader.activities()) {
    seen.push_back(fmt::format("{} {} {} {}", static_cast<int>(one.kind), model.text(one.name), model.text(one.device),
                               one.bytes >> 20));
    EXPECT_GT(one.duration, recording::Time{});
  }
  EXPECT_EQ(seen, (std::vector<std::string>{"2 demand host:0 3", "3 spill host:0 3", "5 buffer host:0 3",
                                            "1 fill host:0 0", "0 step  0"}));
}

using RecordedStacks = RecordingTest;

TEST_F(RecordedStacks, LeadIntoTheModuleOfTheCaller) {
  const Profiler profiler{{.record = path, .stacks = true}};
  Runtime runtime{make_host_device(1_GiB), {}};
  const Allocation block = runtime.allocate(100, runtime.make_stream(), "traced");

  Reader reader{path};
  const recording::HeapModel& model = reader.catch_up();
  const std::vector<std::uint64_t>& returns =
      model.stack(model.origin(block_of(model, "traced").block.origin).stack).returns;
  const auto self = std::ranges::find(model.modules(), std::filesystem::canonical("/proc/self/exe").string(),
                                      &recording::Module::path);
  ASSERT_NE(self, model.modules().end());
  EXPECT_TRUE(std::ranges::any_of(returns, [&](std::uint64_t at) { return self->begin <= at && at < self->end; }));
}

}  // namespace
}  // namespace tidemark::test
