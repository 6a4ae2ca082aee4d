#include "tidemark/recording/stacks.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "profiler/recording/checks.hpp"
#include "profiler/recording/library/caller.hpp"
#include "profiler/recording/script.hpp"
#include "support/process.hpp"

namespace tidemark::test {
namespace {

using namespace recording;

class Stacks : public testing::Test {
 protected:
  Stacks() {
    Dl_info loaded{};
    dladdr(reinterpret_cast<const void*>(call.address), &loaded);
    const auto base = reinterpret_cast<std::uint64_t>(loaded.dli_fbase);
    library = {std::filesystem::canonical(loaded.dli_fname), "0123456789abcdef", base, base, call.address + 1};
  }

  std::vector<Frame> resolve(const std::vector<std::uint64_t>& returns) {
    script.add(library);
    return resolver.resolve(script.model(), script.model().origin(script.origin({.stack = returns})).stack);
  }

  void expect_only_an_offset() {
    const std::string name = std::filesystem::path{library.path}.filename();
    const std::vector<Frame> frames = resolve({call.address});
    ASSERT_EQ(frames.size(), 1);
    EXPECT_EQ(frames[0].function, fmt::format("{}+{:#x}", name, call.address - library.bias));
    EXPECT_EQ(frames[0].file, "");
  }

  ReturnPlace call = make_a_call();
  Module library;
  Script script;
  StackResolver resolver;
};

TEST_F(Stacks, NameTheFunctionAndTheLineOfTheCall) {
  const std::vector<Frame> frames = resolve({call.address, 0x10});
  ASSERT_EQ(frames.size(), 2);
  EXPECT_TRUE(mentions(frames[0].function, "make_a_call"));
  EXPECT_EQ(frames[1].function, "0x10");
  if (read_file(library.path).find(".debug_line") == std::string::npos) GTEST_SKIP() << "the library is stripped";
  EXPECT_TRUE(frames[0].file.ends_with("caller.cpp")) << frames[0].file;
  EXPECT_EQ(frames[0].line, call.line);
}

TEST_F(Stacks, ThatEndAtOneLineAreOneLayerOfACurve) {
  if (read_file(library.path).find(".debug_line") == std::string::npos) GTEST_SKIP() << "the library is stripped";
  script.add(library);
  const HeapId heap = script.heap();
  script.allocate(heap, 300, script.origin({.stack = {call.address, 0x10}}));
  script.allocate(heap, 20, script.origin({.stack = {call.address, 0x20}}));
  script.allocate(heap, 1, script.origin({.stack = {0x30}}));
  const auto lines = script.history()->memory(heap, {script.now(), script.now()}, 1).by_line;
  ASSERT_EQ(lines.size(), 3);
  EXPECT_TRUE(lines[0].name.ends_with(fmt::format("caller.cpp:{}", call.line))) << lines[0].name;
  EXPECT_EQ(lines[0].bytes[0], 320);
  EXPECT_EQ(lines[1].name, "");
}

TEST_F(Stacks, BeginWhereTheProgramCalledTidemark) {
  script.add(Module{.path = "/opt/lib/libtidemark_runtime.so.0", .bias = 0x1000, .begin = 0x1000, .end = 0x2000});
  const std::vector<Frame> frames = resolve({0x1100, 0x1200, call.address, 0x1300});
  ASSERT_EQ(frames.size(), 2);
  EXPECT_TRUE(mentions(frames[0].function, "make_a_call"));
  EXPECT_EQ(frames[1].function, "libtidemark_runtime.so.0+0x300");
  EXPECT_TRUE(resolve({}).empty());
}

TEST_F(Stacks, GiveNoNamesFromAnotherBuild) {
  EXPECT_TRUE(mentions(resolve({call.address}).at(0).function, "make_a_call"));
  for (const char* build_id : {"fedcba9876543210", ""}) {
    library.build_id = build_id;
    expect_only_an_offset();
  }
}

TEST_F(Stacks, GoByTheDateOfAFileWithNoBuildId) {
  const TemporaryFolder folder;
  std::string bytes = read_file(library.path);
  bytes.at(bytes.find("GNU\0\x01\x23\x45", 0, 7)) = 'X';
  library.path = folder.write("libplain.so", bytes);
  library.build_id = "";
  expect_only_an_offset();
  script.add(recording::Process{.started_at = Time{std::chrono::system_clock::now().time_since_epoch()}.count()});
  EXPECT_TRUE(mentions(resolve({call.address}).at(0).function, "make_a_call"));
}

TEST_F(Stacks, PassOverWhatIsNotALibrary) {
  const TemporaryFolder folder;
  ASSERT_EQ(mkfifo((folder.path() / "pipe").c_str(), S_IRWXU), 0);
  const std::string cut = read_file(library.path).substr(0, 100) + std::string(5000, '\xFF');
  for (const auto& path : {folder.path() / "pipe", folder.path() / "absent", folder.path(), folder.write("cut", cut),
                           folder.write("text", std::string(5000, 'x')), std::filesystem::path{"relative"}}) {
    library.path = path;
    expect_only_an_offset();
  }
}

}  // namespace
}  // namespace tidemark::test
