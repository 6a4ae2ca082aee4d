// The whole application, driven as a user would drive it and read through its text.

#include <random>

#include "app/offscreen.hpp"
#include "viewer/support.hpp"

namespace tidemark::viewer {
namespace {

class ViewerScreens : public WithScript {
 protected:
  void open(Source::Status now = {Source::State::finished}, bool is_file = true) {
    status = std::move(now);
    catch_up();
    scene = &viewer.application().open({"run.tidemark", is_file, history, [this] { return status; }});
    viewer.settle();
  }

  /// Gives the viewer what has been added to the script, and the time to notice.
  void catch_up() {
    for (const auto& chunks = script.chunks(); appended < chunks.size(); ++appended) history->append(chunks[appended]);
    viewer.frame(3);
    viewer.settle();
  }

  const std::string& after(std::string_view keys) {
    viewer.type(keys);
    return viewer.text();
  }

  void click(float x, float y) {
    ImGuiIO& io = ImGui::GetIO();
    io.AddMousePosEvent(x, y);
    viewer.settle();
    io.AddMouseButtonEvent(ImGuiMouseButton_Left, true);
    io.AddMouseButtonEvent(ImGuiMouseButton_Left, false);
    viewer.settle();
  }

  /// Something for every screen, all under one label.
  void misbehave(const std::string& label) {
    const recording::OriginId origin = script.origin({label, label, 9, label, label, label});
    script.buffer(origin, script.allocate(heap, 8_MiB, origin));
    allocate(1_MiB, "weights", 1);
    script.activity(recording::Activity::Kind::upload, label, 5ms, 8_MiB, origin);
    script.locality(origin, label, false);
    script.bounce(origin, 4, 32_MiB);
    script.reading("tidemark_cache_hits_total", {{"cache", label}, {"device", "cuda:0"}}, 3);
    script.reading("tidemark_calls_total", {{"call", label}}, 3);
    script.refuse(heap, 2_GiB, origin, "the cause\nis " + label);
  }

  Source::Status status;
  std::shared_ptr<History> history = std::make_shared<History>();
  std::size_t appended = 0;
  Offscreen viewer{test::prefix(), {}};
  Scene* scene = nullptr;
};

TEST_F(ViewerScreens, ALabelIsPlainTextOnEveryScreen) {
  misbehave("\"a\"\n%s%n##b###c 重み\xff");
  script.end();
  open();
  for (const char* screen : {"1", "2", "3", "4", "5", "6", "7", "8"}) {
    EXPECT_THAT(after(screen), HasSubstr(R"("a"\n%s%n##b###c 重み\xff)")) << screen;
  }
}

TEST_F(ViewerScreens, APythonProgramHasItsCategoriesLinesAndCache) {
  allocate(1_MiB, "cuBLAS", 1);
  const HeapId cache = script.cache(heap, "PyTorch");
  const auto tensor = [&](std::uint32_t line, const char* source, Category category, std::uint64_t bytes) {
    const test::Script::PythonPlace place{{{"/src/train.py", line, "main", source}}, category, "encoder.fc"};
    return script.allocate(cache, bytes, script.origin(place));
  };
  const std::uint64_t first = tensor(3, "warm_up()", Category::other, 2_MiB);
  tensor(4, "model.cuda()", Category::parameters, 10_MiB);
  script.free(tensor(3, "warm_up()", Category::other, 6_MiB));
  script.free(first);
  tensor(8, "loss.backward()", Category::gradients, 4_MiB);
  script.reading("tidemark_cache_hits_total", {{"cache", "PyTorch"}, {"device", "cuda:0"}}, 9);
  script.reading("tidemark_cache_misses_total", {{"cache", "PyTorch"}, {"device", "cuda:0"}}, 1);
  script.end();
  open();
  scene->go_to({NamedTime::Kind::end});

  EXPECT_THAT(after("1"), testing::ContainsRegex("└ PyTorch's cache +14.0 MiB +22.0 MiB +18.0 MiB +2 +90.0% +25.0%"));
  EXPECT_THAT(after("1"), testing::ContainsRegex("parameters +10.0 MiB +gradients +4.00 MiB +other +1.00 MiB"));
  EXPECT_THAT(after("1"), testing::ContainsRegex("14.0 MiB +parameters +encoder.fc"));
  EXPECT_THAT(after("2"), testing::ContainsRegex("gradients +4.00 MiB(.|\n)*parameters +10.0 MiB"));
  EXPECT_THAT(after("c"), testing::ContainsRegex("train.py:8 +4.00 MiB\n.*loss.backward"));
  EXPECT_THAT(after("4"),
              testing::AllOf(HasSubstr("main (train.py:4)"), HasSubstr("model.cuda()"), HasSubstr("encoder.fc")));
}

TEST_F(ViewerScreens, MemoryOffTheDeviceAndEachLimitAreShown) {
  const std::uint64_t model = allocate(1_GiB, "weights", 1);
  script.reading("tidemark_device_capacity_bytes", {{"device", "cuda:0"}}, 1_GiB);
  script.wait(1s);
  script.add(recording::Heap{.id = heap, .limit = 768_MiB});
  script.add(recording::Relocated{heap, model, 256_MiB, Residency::host});
  script.add(recording::Relocated{heap, model + 512_MiB, 512_MiB, Residency::asleep});
  script.wait(1s);
  script.add(recording::ExitBegan{});
  open();
  scene->go_to({NamedTime::Kind::end});

  EXPECT_THAT(after("1"),
              testing::ContainsRegex("reserved by this process +256 MiB(.|\n)*256 MiB overflowed, 512 MiB asleep"));
  const auto has_key = testing::ContainsRegex("asleep +512 MiB(.|\n)*overflowed +256 MiB");
  EXPECT_THAT(after("2"), testing::AllOf(has_key, HasSubstr("limit 1.00 GiB"), HasSubstr("limit 768 MiB")));
  EXPECT_THAT(after("3"), testing::ContainsRegex("overflowed +256 MiB(.|\n)*asleep +512 MiB"));
  click(400, 300);
  EXPECT_THAT(viewer.text(), testing::ContainsRegex("Off device +256 MiB overflowed"));

  const StackedCurve& curve = scene->info().states;
  EXPECT_TRUE(curve.off_device_at(500ms).empty());
  EXPECT_EQ(curve.off_device_at(1500ms).at(1).bytes, 512_MiB);
  EXPECT_EQ(curve.resident.back(), 256_MiB);
}

TEST_F(ViewerScreens, ALeakHasItsEvidenceAndItsHolder) {
  const HeapId cache = script.cache(heap, "PyTorch");
  const recording::OriginId kept =
      script.origin(test::Script::PythonPlace{{{"train.py", 38, "step", "out = model(x)"}}});
  for (std::uint64_t step = 1; step <= 40; ++step) {
    script.allocate(cache, 2_MiB, kept);
    script.add(recording::StepEnded{step});
  }
  open({Source::State::live}, false);
  EXPECT_THAT(after("8"), testing::ContainsRegex("growing +80.0 MiB +\\+2.00 MiB in each of 40 steps +train.py:38"));

  script.add(
      recording::HoldersFound{.holders = {{kept, 80_MiB, 40, "history", "a list of 40", "history\nhistory[0]"}}});
  script.end();
  status = {Source::State::finished};
  catch_up();
  EXPECT_THAT(after("8"),
              testing::ContainsRegex("leak +80.0 MiB.*out = model.x. +history, a list of 40(.|\n)*history.0."));
  EXPECT_THAT(after("1"), HasSubstr("held by history, a list of 40"));
}

TEST_F(ViewerScreens, GrowthIsShownAsItWasBeforeTheProgramShutDown) {
  const std::uint64_t kept = allocate(8_MiB, "history", 1);
  script.add(recording::ExitBegan{});
  script.free(kept);
  script.end();
  open();
  EXPECT_THAT(after("8"), HasSubstr("+8.00 MiB in all"));
}

TEST_F(ViewerScreens, ARecordingThatIsCutShortGivesNoAllClear) {
  allocate(1_MiB, "weights", 1);
  open({.state = Source::State::finished, .truncated = true});
  EXPECT_THAT(after("1"), testing::AllOf(HasSubstr("Cannot tell whether it leaks"), Not(HasSubstr("Nothing needs"))));
  EXPECT_THAT(after("8"), HasSubstr("cannot tell. The recording stops before the program's end."));
}

TEST_F(ViewerScreens, EveryScreenOfAnEmptyRecordingSaysWhyItIsEmpty) {
  script.end();
  open();
  const Names reasons{"Nothing needs attention",    "Nothing has been allocated", "Nothing has been allocated",
                      "Nothing has been allocated", "No cache has been asked",    "No pointer has been checked",
                      "No call has been counted",   "No allocation has failed"};
  for (std::size_t screen = 0; screen < reasons.size(); ++screen) {
    EXPECT_THAT(after(std::to_string(screen + 1)), HasSubstr(reasons[screen]));
  }
}

TEST_F(ViewerScreens, TheCursorDrivesEveryScreen) {
  const std::uint64_t block = allocate(8_MiB, "activations", 1);
  script.wait(1s);
  script.free(block);
  script.locality(at_line("", 2), "pageable", false);
  script.end();
  open();
  EXPECT_THAT(after("4"), HasSubstr("activations")) << "it rests at the peak";
  EXPECT_THAT(after("6"), HasSubstr("pageable")) << "and here at the end";
  EXPECT_THAT(after("p"), HasSubstr("Press End to count everything"));
  viewer.press(ImGuiKey_End);
  EXPECT_THAT(after("4"), HasSubstr("Nothing is live at the cursor"));

  click(800, 840);  // the middle of the strip
  EXPECT_NEAR(seconds(scene->navigator.cursor()), 0.5, 0.1);
  for (const char* screen : {"1", "2", "4", "8"}) EXPECT_THAT(after(screen), HasSubstr("train.cpp:1")) << screen;
  EXPECT_THAT(after("3"), HasSubstr("1 block and no holes"));
}

TEST_F(ViewerScreens, AFindingLeadsToItsHeapAndThenToItsBlocks) {
  script.free(allocate(64_MiB, "weights", 1));
  const HeapId pinned = script.heap("cuda:0", MemoryKind::pinned);
  script.allocate(pinned, 1_MiB, at_line("staging", 42));
  script.end();
  open();
  EXPECT_THAT(viewer.text(), HasSubstr("never freed  train.cpp:42"));
  EXPECT_THAT(after("\n"), HasSubstr("+1.00 MiB  +1  1.00 MiB  staging  train.cpp:42"));
  EXPECT_EQ(scene->heap(), pinned);
  EXPECT_THAT(after("\n"), HasSubstr("Only staging at train.cpp:42"));
  EXPECT_THAT(after("h"), HasSubstr("cuda:0 device"));
}

TEST_F(ViewerScreens, TheMouseSwitchesBetweenProcesses) {
  const test::TemporaryFolder folder;
  Names files;
  for (const std::uint32_t line : {7U, 8U}) {
    test::Script own;
    own.allocate(own.heap(), 1_MiB, own.origin("weights", "train.cpp", line));
    own.end();
    files.push_back(own.write(folder.path() / ("run" + std::to_string(line) + ".tidemark")));
  }
  const auto group = std::make_shared<recording::Group>(files);
  viewer.application().open(group, group->members().front(),
                            [](Scene& /*scene*/, const Source& source) { source.wait_until_ready(); });
  viewer.settle();
  EXPECT_THAT(viewer.text(), HasSubstr("train.cpp:7"));

  click(180, 22);  // the choice of process
  EXPECT_THAT(viewer.text(), HasSubstr("run8.tidemark"));
  click(200, 95);  // its second entry
  EXPECT_THAT(viewer.text(), HasSubstr("train.cpp:8"));
  EXPECT_THAT(viewer.text(), Not(HasSubstr("run7.tidemark")));
}

TEST_F(ViewerScreens, TypingInTheFilterIsNotACommand) {
  allocate(2_MiB, "layer 12", 1);
  allocate(1_MiB, "bias", 2);
  open();
  EXPECT_THAT(after("4/layer 12\n"), Not(HasSubstr("bias")));
  EXPECT_THAT(viewer.text(), HasSubstr("1 of 2 rows"));

  EXPECT_THAT(after("?"), HasSubstr("Go to the peak"));
  viewer.press(ImGuiKey_Escape);
  EXPECT_THAT(viewer.text(), testing::AllOf(Not(HasSubstr("Go to the peak")), Not(HasSubstr("bias"))));
  viewer.press(ImGuiKey_Escape);
  EXPECT_THAT(viewer.text(), HasSubstr("bias"));
}

TEST_F(ViewerScreens, ALiveViewFollowsPausesAndOutlastsTheProgram) {
  allocate(1_MiB, "first", 1);
  open({Source::State::live}, false);
  allocate(1_MiB, "second", 2);
  catch_up();
  EXPECT_THAT(after("4"), testing::AllOf(HasSubstr("Tidemark  Live"), HasSubstr("second")));

  viewer.type(" ");
  allocate(1_MiB, "third", 3);
  catch_up();
  EXPECT_THAT(viewer.text(), testing::AllOf(HasSubstr("Paused"), Not(HasSubstr("third"))));
  EXPECT_THAT(after(" "), HasSubstr("third"));

  status = {.state = Source::State::finished, .truncated = true};
  catch_up();
  EXPECT_THAT(viewer.text(), testing::AllOf(HasSubstr("Disconnected"), HasSubstr("third")));
  EXPECT_EQ(viewer.application().idle_timeout(), std::nullopt) << "nothing more can come, so it may sleep";
}

TEST_F(ViewerScreens, ARecordingPlaysOnlyAsTheClockMoves) {
  allocate(1_MiB, "weights", 1);
  script.wait(10s);
  script.end();
  open();
  EXPECT_THAT(after("4 "), HasSubstr("Pause"));
  viewer.frame(0.1);
  viewer.settle();
  EXPECT_THAT(viewer.text(), HasSubstr("Age  100 ms"));
}

TEST_F(ViewerScreens, AFileSaysHowItsReadingWent) {
  allocate(1_MiB, "weights", 1);
  open({.state = Source::State::loading, .progress = 0.25});
  EXPECT_THAT(viewer.text(), HasSubstr("Loading 25.0%"));
  status = {.state = Source::State::finished, .truncated = true};
  catch_up();
  EXPECT_THAT(viewer.text(), HasSubstr("This recording was cut short"));
  status.problems = {"a chunk is damaged"};
  catch_up();
  EXPECT_THAT(viewer.text(), HasSubstr("a chunk is damaged"));
}

TEST_F(ViewerScreens, WhatCannotBeOpenedIsExplainedBesideTheList) {
  viewer.settle();
  EXPECT_THAT(after("//no/such.tidemark\n"), HasSubstr("cannot open \"/no/such.tidemark\""));
}

TEST_F(ViewerScreens, RandomInputInAnyWindowBreaksNothing) {
  misbehave("label");
  open();
  std::mt19937 random{3};
  const auto up_to = [&](float most) { return static_cast<float>(random() % 1000) / 1000 * most; };
  constexpr std::string_view characters = "12345678 pomM+-+-adfhcjksr";
  constexpr std::array keys{ImGuiKey_Enter, ImGuiKey_Escape,   ImGuiKey_Tab,   ImGuiKey_Home,
                            ImGuiKey_End,   ImGuiKey_PageDown, ImGuiMod_Shift, ImGuiKey_LeftArrow};
  ImGuiIO& io = ImGui::GetIO();
  for (int step = 0; step < 300; ++step) {
    if (step % 30 == 0) io.DisplaySize = {100 + up_to(1500), 100 + up_to(1000)};
    io.AddMousePosEvent(up_to(io.DisplaySize.x), 44 + up_to(io.DisplaySize.y));  // below the way to other programs
    io.AddMouseButtonEvent(static_cast<int>(random() % 2), random() % 2 == 0);
    io.AddMouseWheelEvent(0, up_to(4) - 2);
    io.AddKeyEvent(keys[random() % keys.size()], random() % 2 == 0);
    io.AddInputCharacter(static_cast<unsigned char>(characters[random() % characters.size()]));
    for (int frame = 0; frame < 4; ++frame) {  // it need not settle, as a key may be held
      scene->worker().wait_until_idle();
      viewer.frame(0.01);
    }

    const Navigator& navigator = scene->navigator;
    ASSERT_LE(navigator.extent().begin, std::min(navigator.view().begin, navigator.cursor()));
    ASSERT_GE(navigator.extent().end, std::max(navigator.view().end, navigator.cursor()));
  }
  EXPECT_EQ(scene->worker().failure(), "");
}

}  // namespace
}  // namespace tidemark::viewer
