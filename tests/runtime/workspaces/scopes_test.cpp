// Nesting, copying out, threads, the manager, and the ends of lives.

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <thread>
#include <vector>

#include <sys/wait.h>
#include <unistd.h>

#include "tidemark/devices.hpp"
#include "tidemark/profiler.hpp"

#include "runtime/workspaces/fixture.hpp"

namespace tidemark::test {
namespace {

using testing::ElementsAre;
using testing::ExitedWithCode;
using testing::Field;

using Scopes = Workspaces;
using Manager = Workspaces;

std::string_view home_of(const AnyBuffer& buffer) { return buffer.info().workspace.value_or("none").text(); }

/// A scope that the test closes when it likes.
struct Entered {
  Entered(const Workspace& workspace, const Stream& stream) : scope{workspace.enter(stream)} {}
  WorkspaceScope scope;
};

TEST_F(Scopes, TheyNestAndCanBeSteppedOutOf) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const auto home = [&] { return home_of(runtime.buffer<float>(1)); };
  const Workspace outer{runtime, "outer"};
  const auto outer_scope = outer.enter(stream);
  {
    const auto inner_scope = Workspace{runtime, "inner"}.enter(stream);
    EXPECT_EQ(home(), "inner");
    EXPECT_EQ(home_of(runtime.buffer<float>(1, {.in_workspace = false})), "none");
    std::jthread{[&] { EXPECT_EQ(home(), "none"); }}.join();
    const OutsideWorkspaces outside;
    EXPECT_EQ(home(), "none");
    const auto again = outer.borrow(stream);
    EXPECT_EQ(home(), "outer");
  }
  EXPECT_EQ(home(), "outer");
  EXPECT_EQ(outer.stats().cycles, 0);
}

TEST_F(Scopes, AStaleBufferNamesItselfAndItsWorkspace) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "step"};
  cycle(workspace, stream, 1_MiB);
  std::vector<Bytes> stale;
  {
    const auto scope = workspace.enter(stream);
    use(stale.emplace_back(runtime.buffer<std::uint8_t>(4_KiB, "x")), stream);
    use(stale.emplace_back(runtime.buffer<std::uint8_t>(2_MiB, "x")), stream);
    stale.push_back(runtime.buffer<std::uint8_t>(4_KiB, "x"));
    stale.push_back(stale[0].view(1, 1));
  }
  const auto next = workspace.enter(stream);
  for (const Bytes& buffer : stale) {
    EXPECT_EQ(why_unusable(buffer),
              "buffer \"x\" is stale: it belongs to generation 2 of the workspace \"step\", whose scope has closed");
  }
}

TEST_F(Scopes, TheyMayCloseOutOfOrder) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace first{runtime, "first"};
  auto oldest = std::make_unique<Entered>(first, stream);
  auto middle = std::make_unique<Entered>(Workspace{runtime, "second"}, stream);
  const Bytes kept = [&] {
    const auto newest = first.borrow(stream);
    const Bytes buffer = runtime.buffer<std::uint8_t>(1);
    oldest.reset();
    middle.reset();
    use(buffer, stream);
    EXPECT_EQ(home_of(buffer.like()), "first");
    return buffer;
  }();
  EXPECT_THAT(why_unusable(kept), HasSubstr("scope has closed"));
  EXPECT_EQ(home_of(kept.like()), "none");
}

TEST_F(Scopes, ACopyOutlivesTheScopeInTheParentOrInOrdinaryMemory) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace inner{runtime, "inner", {.initial_size = 4_KiB}};
  const auto outer_scope = Workspace{runtime, "outer"}.enter(stream);
  std::vector<Bytes> copies;
  {
    const auto scope = inner.enter(stream);
    const auto again = inner.borrow(stream);
    const Bytes buffer = runtime.buffer<std::uint8_t>(100, "result");
    std::ranges::fill(buffer.overwrite(host), 7);
    copies = {copy_to_parent(buffer, stream), copy_out(buffer.view(10, 20), stream), copy_out(buffer, host)};
    EXPECT_EQ(copy_out(buffer.view(0, 0), stream).size(), 0);
  }
  cycle(inner, stream, 4_KiB);
  copies.push_back(copy_to_parent(copies[0], host));

  std::vector<std::string_view> homes;
  for (const Bytes& copy : copies) {
    homes.push_back(home_of(copy));
    EXPECT_EQ(std::ranges::count(copy.read(host), 7), copy.size());
    EXPECT_EQ(copy.info().label, Label{"result"});
  }
  EXPECT_THAT(homes, ElementsAre("outer", "none", "none", "none"));
}

TEST_F(Scopes, OneThreadAtATimeIsInAWorkspace) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "w"};
  {
    const auto scope = workspace.enter(stream);
    std::jthread{[&] {
      EXPECT_THAT(message_of<InvalidInput>([&] { return workspace.enter(stream); }), HasSubstr("another thread"));
      EXPECT_THAT(message_of<InvalidInput>([&] { return scope.allocate(1); }), HasSubstr("another thread"));
      EXPECT_EQ(home_of(runtime.buffer<float>(1)), "none");
    }}.join();
  }
  std::jthread{[&] { cycle(workspace, stream, 1); }}.join();
  EXPECT_EQ(workspace.stats().cycles, 2);
}

TEST_F(Scopes, AnotherThreadsFirstUsesShareTheArenaWithRawAllocations) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Stream other = runtime.make_stream();
  const Workspace workspace{runtime, "w", {.initial_size = 500_KiB, .overflow = Overflow::fail}};
  const auto scope = workspace.enter(stream);
  std::vector<Bytes> buffers;
  while (buffers.size() < 1000) buffers.push_back(runtime.buffer<std::uint8_t>(256));
  std::jthread borrower{[&] {
    for (const Bytes& buffer : buffers) use(buffer, other);
  }};
  for (int step = 0; step < 1000; ++step) use_raw(scope, stream, 256);
  borrower.join();
  EXPECT_EQ(workspace.stats().device.used, 500_KiB);
  EXPECT_EQ(workspace.stats().device.hits, 2000);
}

TEST_F(Scopes, AnotherRuntimesStreamIsRefusedAndItsBuffersAreOrdinary) {
  Runtime& runtime = start();
  Runtime other{device, {}};
  const Workspace workspace{runtime, "w"};
  EXPECT_THAT(message_of<InvalidInput>([&] { return workspace.enter(other.make_stream()); }),
              HasSubstr("another runtime"));
  const auto scope = workspace.enter(runtime.make_stream());
  EXPECT_EQ(home_of(other.buffer<float>(1)), "none");
  EXPECT_FALSE(find_workspace(other, "w"));
}

TEST_F(Scopes, AScopeAndItsBuffersOutliveEveryHandle) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  auto entered = std::make_unique<Entered>(Workspace{runtime, "w", {.min_size = 1_MiB, .reset = Reset::ring}}, stream);
  const Bytes buffer = runtime.buffer<std::uint8_t>(4_KiB);
  close();
  use_raw(entered->scope, stream, 4_KiB);
  use(buffer, stream);
  entered.reset();
  EXPECT_THAT(why_unusable(buffer), HasSubstr("has been destroyed"));
}

TEST_F(Scopes, InAForkedChildClosingDoesNothingAndAllocatingSaysWhyItCannot) {
  Runtime& runtime = start();
  auto entered = std::make_unique<Entered>(Workspace{runtime, "w", {.initial_size = 1_MiB}}, runtime.make_stream());
  const pid_t child = fork();
  if (child == 0) {
    const std::size_t calls = device->calls();
    const std::string message = message_of<SystemError>([&] { return entered->scope.allocate(1); });
    entered.reset();
    _exit(message.find("forked") != std::string::npos && device->calls() == calls ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

/// Ends the process with a scope open and work in flight.
[[noreturn]] void exit_inside_a_scope() {
  static std::unique_ptr<Entered> entered;  // made first, so it outlives the runtime
  static Runtime runtime{make_host_device(256_MiB), {}};
  const Stream stream = runtime.make_stream();
  entered = std::make_unique<Entered>(Workspace{runtime, "w"}, stream);
  static const Bytes buffer = runtime.buffer<std::uint8_t>(1_MiB, {.zeroed = true});
  runtime.device().copy(entered->scope.allocate(1_MiB), buffer.read(stream).data(), 1_MiB, stream.handle());
  std::exit(0);  // NOLINT(concurrency-mt-unsafe): it is what is tested
}

TEST(ScopesDeathTest, AStaticScopeClosesCleanlyAtExit) { EXPECT_EXIT(exit_inside_a_scope(), ExitedWithCode(0), "^$"); }

/// In a process of its own, since nothing can close the scope afterwards.
[[noreturn]] void destroy_a_scope_on_another_thread() {
  Runtime runtime{make_host_device(256_MiB), {}};
  auto entered = std::make_unique<Entered>(Workspace{runtime, "w"}, runtime.make_stream());
  std::jthread{[&] { entered.reset(); }}.join();
  _exit(home_of(runtime.buffer<float>(1)) == "w" ? 0 : 1);
}

TEST(ScopesDeathTest, AScopeThatAnotherThreadDestroysStaysOpen) {
  EXPECT_EXIT(destroy_a_scope_on_another_thread(), ExitedWithCode(0), "so it stays open");
}

TEST_F(Manager, ItFindsListsAndDestroysByName) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace second{runtime, "b", {.initial_size = 1_MiB}};
  const Workspace first{runtime, "a"};
  EXPECT_THAT(message_of<InvalidInput>([&] { return Workspace{runtime, "a"}; }), HasSubstr("already has"));
  EXPECT_THAT(list_workspaces(runtime),
              ElementsAre(Field(&WorkspaceStats::name, "a"), Field(&WorkspaceStats::name, "b")));
  {
    const auto scope = find_workspace(runtime, "b").value_or(first).enter(stream);
    use_raw(scope, stream, 4_KiB);
    EXPECT_THAT(message_of<InvalidInput>([&] { destroy_workspace(runtime, "b"); }), HasSubstr("a scope is open"));
  }
  EXPECT_EQ(second.stats().cycles, 1);

  destroy_workspace(runtime, "b");
  EXPECT_EQ(usage().requested + usage(MemoryKind::pinned).requested, 0);
  EXPECT_FALSE(find_workspace(runtime, "b"));
  EXPECT_THAT(message_of<InvalidInput>([&] { return second.enter(stream); }), HasSubstr("has been destroyed"));
  EXPECT_THAT(message_of<InvalidInput>([&] { destroy_workspace(runtime, "b"); }), HasSubstr("no workspace \"b\""));
  cycle(Workspace{runtime, "b", {.initial_size = 1_MiB}}, runtime.make_stream(), 1_MiB);
}

TEST_F(Manager, DestroyingUnderAnOpenAccessKeepsTheMemoryAndSaysSo) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Diagnostics diagnostics;
  const auto access = [&] {
    const auto scope = Workspace{runtime, "w"}.enter(stream);
    return runtime.buffer<std::uint8_t>(4_MiB).overwrite(stream);
  }();
  runtime.trim();
  device->launch(stream.handle(), access.data(), access.size());
  EXPECT_THAT(diagnostics.messages, ElementsAre(HasSubstr("under an open access")));
}

TEST_F(Manager, ItsFiguresArePrintedAndScraped) {
  Runtime& runtime = start();
  const Stream stream = runtime.make_stream();
  const Workspace workspace{runtime, "a\nb", {.initial_size = 4_KiB, .learning = Learning::none}};
  cycle(workspace, stream, 8_KiB);
  const auto scope = workspace.enter(stream);
  use_raw(scope, stream, 1_KiB);

  EXPECT_EQ(format_workspace_table(list_workspaces(runtime)),
            R"(workspace side      cycles      size      used      peak  overflow        hits    misses
"a\nb"    device         1  4.00 KiB  1.00 KiB  8.00 KiB  8.00 KiB           1         1
"a\nb"    host           1  4.00 KiB       0 B       0 B       0 B           0         0
)");

  const std::string on = "{device=\"" + device->info().name + "\",";
  const std::string side = on + R"(workspace="a\\nb",side="device"} )";
  const std::string text = metrics_text();
  for (const std::string& line :
       {"workspace_size_bytes" + side + "4096", "workspace_used_bytes" + side + "1024",
        "workspace_peak_used_bytes" + side + "8192", "workspace_overflow_bytes_total" + side + "8192",
        "workspace_cycles_total" + on + R"(workspace="a\\nb"} 1)", "cache_hits_total" + on + R"(cache="workspace"} 1)",
        "cache_misses_total" + on + R"(cache="workspace"} 1)"}) {
    EXPECT_THAT(text, HasSubstr("tidemark_" + line + "\n"));
  }
}

}  // namespace
}  // namespace tidemark::test
