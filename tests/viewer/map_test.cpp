#include "compute/map.hpp"

#include <random>

#include "viewer/support.hpp"

namespace tidemark::viewer {
namespace {

class ViewerMap : public WithScript {
 protected:
  Shared<AddressSpace> space() const { return std::make_shared<AddressSpace>(address_space_of(inventory())); }
  MapPicture picture(ColourBy by, MapGrid grid = {2, 8}, MapWindow window = {}) const {
    return picture_of(space(), window, grid, by, {{"a", "b"}});
  }
  static Names described(const std::vector<Portion>& legend) {
    Names names;
    for (const Portion& portion : legend) names.push_back(portion.name + " " + format_size(portion.bytes));
    return names;
  }
};

TEST_F(ViewerMap, FindsBlocksAndHolesByPosition) {
  allocate(1_MiB, "a", 1);
  const std::uint64_t freed = allocate(2_MiB, "a", 1);
  allocate(512_KiB, "b", 2);
  script.free(freed);

  const Shared<AddressSpace> heap_space = space();
  EXPECT_EQ(heap_space->length, 4_MiB);
  EXPECT_EQ(heap_space->holes, 2);
  EXPECT_EQ(heap_space->largest_hole, 2_MiB);
  EXPECT_EQ(heap_space->block_at(1_MiB - 1, 0), 0);
  EXPECT_EQ(heap_space->block_at(1_MiB, 0), std::nullopt);
  EXPECT_EQ(heap_space->block_at(3_MiB - 10, 10), 1);
  EXPECT_EQ(heap_space->hole_at(freed + 5).address, freed);
  EXPECT_EQ(heap_space->hole_at(freed + 5).bytes, 2_MiB);
}

TEST_F(ViewerMap, ShortensAGapAndCoversBlocksThatHaveNoMapping) {
  const std::uint64_t far = allocate(2_MiB, "a", 1) + 1024_GiB;
  script.add(recording::Allocated{heap, far, 2_MiB});

  const Shared<AddressSpace> heap_space = space();
  EXPECT_LT(heap_space->length, 4.1 * 1_MiB);
  EXPECT_EQ(heap_space->address_at(2_MiB + 1), std::nullopt);
  EXPECT_EQ(heap_space->address_at(heap_space->position_of(far) + 0.5), far);
}

TEST_F(ViewerMap, ABlockWrapsFromRowToRow) {
  allocate(512_KiB, "a", 1);
  allocate(1_MiB, "b", 2);
  std::vector<std::tuple<std::uint32_t, float, float>> runs;
  for (const MapPicture::Run& run : picture(ColourBy::label).runs) {
    if (run.role == series_role(1)) runs.emplace_back(run.row, run.begin, run.end);
  }
  EXPECT_EQ(runs, (decltype(runs){{0, 4, 8}, {1, 0, 4}}));
}

TEST_F(ViewerMap, MarksThePartOfABlockThatIsOffTheDevice) {
  const std::uint64_t block = allocate(8_MiB, "a", 1);
  script.add(recording::Relocated{heap, block + 2_MiB, 4_MiB, Residency::host});
  std::vector<std::tuple<std::uint32_t, float, float>> runs;
  for (const MapPicture::Run& run : picture(ColourBy::age).off_device) runs.emplace_back(run.row, run.begin, run.end);
  EXPECT_EQ(runs, (decltype(runs){{0, 4, 8}, {1, 0, 4}}));
  EXPECT_EQ(described(picture(ColourBy::label).off_device_legend), Names{"overflowed 4.00 MiB"});
  EXPECT_EQ(inventory()->off_device(block + 5_MiB, 2_MiB).overflowed, 1_MiB);
}

TEST_F(ViewerMap, OneSmallBlockInALargeHoleStillShows) {
  const std::uint64_t hole = allocate(64_MiB, "a", 1);
  allocate(512, "b", 2);
  script.free(hole);
  const MapPicture::Run last = picture(ColourBy::label).runs.back();
  EXPECT_EQ(last.role, series_role(1));
  EXPECT_EQ(last.fill, 0.25F);
}

TEST_F(ViewerMap, TheLegendAddsUpToWhatIsReserved) {
  script.allocate(heap, 1_MiB - 100, at_line("a", 1), 100);
  script.free(allocate(256_KiB, "b", 2), true);
  script.allocate(heap, 256_KiB, script.origin({.label = "rare", .stream = "copy"}));
  EXPECT_EQ(described(picture(ColourBy::state).legend),
            (Names{"requested 1.25 MiB", "padding 100 B", "pending 256 KiB", "cached 512 KiB"}));
  EXPECT_EQ(described(picture(ColourBy::label).legend),
            (Names{"a 1.00 MiB", "other labels 256 KiB", "cached or pending 768 KiB"}));
  EXPECT_EQ(described(picture(ColourBy::stream).legend),
            (Names{"compute 1.00 MiB", "copy 256 KiB", "cached or pending 768 KiB"}));
}

TEST_F(ViewerMap, TheOldestAndTheYoungestAreAtTheEndsOfTheAges) {
  allocate(1_MiB, "a", 1);
  script.wait(10s);
  allocate(1_MiB, "a", 1);
  const std::vector<Portion> legend = picture(ColourBy::age).legend;
  ASSERT_EQ(legend.size(), 2);
  EXPECT_EQ(legend[0].role, age_role(0));
  EXPECT_EQ(legend[1].role, age_role(age_role_count - 1));
}

TEST_F(ViewerMap, RunsAreBoundedByTheGridAtAnyZoom) {
  std::mt19937 random{7};
  const std::array origins{at_line("a", 1), at_line("b", 2)};
  std::vector<std::uint64_t> blocks(3000);
  for (std::uint64_t& block : blocks) block = script.allocate(heap, 512U << random() % 10, origins[random() % 2]);
  for (std::size_t index = 0; index < blocks.size(); index += 3) script.free(blocks[index]);

  constexpr MapGrid grid{4, 50};
  for (MapWindow window; window.length > 1e-6; window = window.zoomed(0.2, 0.37, 1e-7)) {
    const MapPicture drawn = picture(ColourBy::label, grid, window);
    EXPECT_LE(drawn.runs.size(), 2 * grid.rows * grid.columns);
    EXPECT_FALSE(drawn.runs.empty());
    EXPECT_TRUE(std::ranges::all_of(drawn.runs, [](const MapPicture::Run& run) {
      return run.row < 4 && run.begin >= 0 && run.begin <= run.end && run.end <= 50;
    }));
  }
}

}  // namespace
}  // namespace tidemark::viewer
