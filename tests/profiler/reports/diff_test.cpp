#include "support.hpp"

namespace tidemark::test {
namespace {

class Diff : public Scripted {
 protected:
  std::string later_ended() {
    later.end();
    return later.write(path_of("later.tidemark"));
  }

  Script later;
  recording::HeapId later_heap = later.heap();
};

TEST_F(Diff, ShowsWhatGrewAndWhatLeaks) {
  script.free(allocate(4_MiB, "logits", 20));
  script.reading("tidemark_cache_hits_total", {{"device", "cuda:0"}, {"cache", "small"}}, 10);
  later.allocate(later_heap, 1_MiB, later.origin("history", "src/train.cpp", 30));
  later.free(later.allocate(later_heap, 1_MiB, later.origin("logits", "src/train.cpp", 20)));
  later.reading("tidemark_cache_hits_total", {{"device", "cuda:1"}, {"cache", "small"}}, 5);
  later.reading("tidemark_cache_misses_total", {{"device", "cuda:1"}, {"cache", "small"}}, 5);
  later.reading("tidemark_calls_total", {{"call", "trim"}}, 7);
  const std::vector<std::string> diff{"diff", ended(), later_ended()};

  const std::string text = squeezed(output_of(diff));
  EXPECT_THAT(text, HasSubstr("peak live 4.00 MiB 2.00 MiB -2.00 MiB"));
  EXPECT_THAT(text, HasSubstr("-3.00 MiB 0 train.cpp:20 logits\n +1.00 MiB +1 train.cpp:30 history"));
  EXPECT_THAT(text, HasSubstr("small 100% 50.0% 0 5"));

  const Json json = json_of(diff);
  EXPECT_EQ(json["change"]["peak_live_bytes"], -2 * 1024 * 1024);
  EXPECT_EQ(json["b"]["leaked_bytes"], 1_MiB);
  EXPECT_EQ(json["leaks"][0]["line"], 30);
  EXPECT_EQ(json["calls"][0]["a"], nullptr);
  EXPECT_EQ(json["calls"][0]["b"]["count"], 7);
}

TEST_F(Diff, FollowsLinesThatAnEditHasMoved) {
  allocate(100, "x", 10);
  allocate(200, "x", 12);
  later.allocate(later_heap, 100, later.origin("x", "elsewhere/train.cpp", 12));
  later.allocate(later_heap, 250, later.origin("x", "elsewhere/train.cpp", 14));
  const Json changes = json_of({"diff", ended(), later_ended()})["peak_owners"];
  ASSERT_EQ(changes.size(), 1U);
  EXPECT_EQ(changes[0]["line"], 14);
  EXPECT_EQ(changes[0]["bytes"], 50);
}

TEST_F(Diff, WhatIsHeldAtExitIsNoLeak) {
  const recording::HeapId kept{2};
  later.add(recording::Heap{.id = kept, .device = later.text("cuda:0"), .held_at_exit = true});
  later.add(recording::Allocated{kept, 4096, 1_MiB, 0, later.origin("weights", "train.cpp", 10)});
  const std::string file = later_ended();
  EXPECT_EQ(json_of({"diff", ended(), file})["leaks"], Json::array());
  EXPECT_THAT(output_of({"check", file, "--no-leaks"}), HasSubstr("1.00 MiB is held"));
}

TEST_F(Diff, WarnsOfARecordingThatIsCutShort) {
  allocate(100, "x", 10);
  const std::string text = output_of({"diff", saved(), saved()});
  EXPECT_THAT(text, HasSubstr("need not be a leak"));
  EXPECT_THAT(text, HasSubstr("Owners at the peak: the same"));
}

}  // namespace
}  // namespace tidemark::test
