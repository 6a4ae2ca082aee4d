#include <png.h>
#include <unistd.h>

#include "tidemark/profiler.hpp"
#include "tidemark/runtime.hpp"

#include "support/gpu.hpp"
#include "viewer/support.hpp"
#include "widgets/theme.hpp"

namespace tidemark::viewer {
namespace {

/// With no display.
test::Outcome run_view(Names arguments) {
  arguments.insert(arguments.begin(),
                   {"env", "-u", "DISPLAY", "-u", "WAYLAND_DISPLAY", test::prefix() / "bin/tidemark", "view"});
  return test::run(std::move(arguments));
}

std::string text_of(Names arguments) {
  arguments.emplace_back("--text");
  const test::Outcome outcome = run_view(std::move(arguments));
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

class ViewerCommand : public WithScript {
 protected:
  std::string saved() { return script.write(folder.path() / "run.tidemark"); }

  const test::TemporaryFolder folder;
};

TEST_F(ViewerCommand, TakesAScreenshotWithNoDisplay) {
  allocate(2_MiB, "weights", 1);
  script.wait(1s);
  script.end();
  const std::string file = folder.path() / "picture.png";
  const test::Outcome outcome =
      run_view({saved(), "--screenshot", file, "--screen", "timeline", "--size", "800x600", "--scale", "1.5"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;

  png_image png{.version = PNG_IMAGE_VERSION};
  ASSERT_NE(png_image_begin_read_from_file(&png, file.c_str()), 0) << png.message;
  png.format = PNG_FORMAT_RGBA;
  std::vector<Colour> pixels(std::size_t{png.width} * png.height);
  ASSERT_NE(png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr), 0) << png.message;
  ASSERT_EQ(png.width, 1200);
  ASSERT_EQ(png.height, 900);
  EXPECT_EQ(pixels.front(), palette::background);
  // The block fills the plot, with no seam between the triangles of its steps.
  const auto row = pixels.begin() + std::ptrdiff_t{400} * 1200;
  EXPECT_EQ(std::count(row + 300, row + 700, colour_of(ColourRole::requested)), 400);
}

TEST_F(ViewerCommand, PutsTheCursorAndTheMarkWhereItIsTold) {
  for (const char* label : {"first", "second", "third"}) {
    allocate(1_MiB, label, 1);
    script.wait(1s);
  }
  const std::string text = text_of({saved(), "--screen", "leaks", "--since", "500ms", "--at", "1.5"});
  EXPECT_THAT(text, testing::AllOf(HasSubstr("second"), Not(HasSubstr("first")), Not(HasSubstr("third"))));
  EXPECT_THAT(text, HasSubstr("Cut short"));
  EXPECT_THAT(text, Not(HasSubstr("/"))) << "no folder shows";
}

TEST_F(ViewerCommand, ListsNoMoreBlocksThanTheReadLimitAllows) {
  for (std::uint64_t block = 1; block <= 70'000; ++block) {
    script.add(recording::Held{{heap, block * 512, 512}, recording::Time{-1}});
  }
  const test::ScopedVariable limit{"TIDEMARK_READ_LIMIT", "1MiB"};
  const std::string file = saved();
  EXPECT_THAT(text_of({file}), HasSubstr("34.2 MiB"));
  const test::Outcome map = run_view({file, "--text", "--screen", "map"});
  EXPECT_EQ(map.status, 2);
  EXPECT_THAT(map.err, HasSubstr("raise TIDEMARK_READ_LIMIT"));
}

TEST_F(ViewerCommand, RefusesBadInputAndNamesIt) {
  const std::string file = saved();
  for (const auto& [arguments, cause] : std::vector<std::pair<Names, std::string>>{
           {{file, "--screen", "heap"}, "choose from overview, timeline"},
           {{file, "--size", "100000x900"}, "is not a size"},
           {{file, "--scale", "nan"}, "--scale"},
           {{file, "--at", "noon"}, "\"noon\" is not a moment"},
           {{folder.write("notes.txt", "These are not the events of any program.")}, "notes.txt"},
       }) {
    const test::Outcome outcome = run_view(arguments);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

TEST_F(ViewerCommand, AWordThatIsLeftOutCostsNoRecording) {
  const std::string file = saved();
  const test::Outcome outcome = run_view({"--screenshot", file});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("is a recording"));
  EXPECT_EQ(test::read_file(file), script.bytes());
  for (const char* flag : {"--at", "--since", "--screenshot"})
    EXPECT_EQ(run_view({file, "--text", flag, ""}).status, 2);
}

TEST_F(ViewerCommand, SaysWhatToDoWithNoDisplayOrNowhereToWrite) {
  const test::Outcome windowless = run_view({saved()});
  EXPECT_EQ(windowless.status, 1);
  EXPECT_THAT(windowless.err, testing::AllOf(HasSubstr("no display"), HasSubstr("--screenshot")));

  const test::Outcome unwritten = run_view({saved(), "--size", "640x400", "--screenshot", folder.path() / "no/a.png"});
  EXPECT_EQ(unwritten.status, 2);
  EXPECT_THAT(unwritten.err, HasSubstr("cannot write"));
}

TEST_F(ViewerCommand, ListsARunningProgramAndShowsItsWholeHeap) {
  const test::ScopedVariable sockets{"TIDEMARK_SOCKET_FOLDER", folder.path().c_str()};
  EXPECT_THAT(text_of({}), HasSubstr("None of your programs"));

  Runtime runtime{{.device = "host"}};
  const Stream stream = runtime.make_stream("compute");
  const Allocation block = runtime.allocate(3_MiB, stream, "made before attaching");
  const Profiler profiler{{.attach = true}};
  const std::string process = std::to_string(getpid());
  EXPECT_THAT(text_of({}), HasSubstr(process + "  viewer_test"));
  EXPECT_THAT(text_of({process, "--screen", "allocations"}), HasSubstr("made before attaching  3.00 MiB"));
}

class ViewerPlantedFaults : public testing::TestWithParam<std::string> {};

TEST_P(ViewerPlantedFaults, AreEachNamedByTheirLine) {
  if (GetParam() == "cuda:0") TIDEMARK_NEED_GPU();
  const test::TemporaryFolder folder;
  const std::string file = folder.path() / "faults.tidemark";
  const test::Outcome outcome = test::run({"env", "TIDEMARK_RECORD=" + file, "TIDEMARK_DEVICE=" + GetParam(),
                                           test::prefix() / "libexec/tidemark/planted_faults_example"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const auto at = [](int line) { return "planted_faults.cpp:" + std::to_string(line); };

  const std::string overview = text_of({file});
  EXPECT_THAT(overview, HasSubstr("refused  " + at(OOM_LINE)));
  EXPECT_THAT(overview, HasSubstr("pageable pointer  " + at(PAGEABLE_LINE)));
  EXPECT_THAT(overview, HasSubstr("never freed  " + at(LEAK_LINE)));
  EXPECT_THAT(overview, HasSubstr("copied  " + at(BOUNCE_LINE)));

  const std::string locality = text_of({file, "--screen", "locality"});
  EXPECT_THAT(locality, HasSubstr(at(PAGEABLE_LINE) + "  pageable"));
  EXPECT_THAT(locality.substr(locality.find("All copies")), HasSubstr(at(BOUNCE_LINE) + "  scores"));

  const std::string leaks = text_of({file, "--screen", "leaks"});
  EXPECT_THAT(leaks, HasSubstr("history  " + at(LEAK_LINE)));
  EXPECT_THAT(leaks, HasSubstr("refused  " + at(OOM_LINE)));
}

INSTANTIATE_TEST_SUITE_P(On, ViewerPlantedFaults, testing::Values("host:0", "cuda:0"),
                         [](const auto& device) { return device.param.substr(0, 4); });

}  // namespace
}  // namespace tidemark::viewer
