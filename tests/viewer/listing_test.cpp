#include "compute/listing.hpp"

#include "compute/flame.hpp"
#include "viewer/support.hpp"

namespace tidemark::viewer {
namespace {

class ViewerListing : public WithScript {
 protected:
  Names listed(const Filter& filter, Order order = {Listing::size}) const {
    const Listing listing = listing_of(inventory(), filter, order);
    Names labels;
    for (const std::uint32_t item : listing.rows) {
      labels.push_back(listing.inventory->origins[listing.inventory->items[item].origin].site.label);
    }
    return labels;
  }

  void allocate_three() {
    allocate(2_MiB, "Weights", 1);
    allocate(4_MiB, "bias", 20);
    script.free(allocate(1_KiB, "scratch", 3), true);
  }
};

TEST_F(ViewerListing, SortsEitherWayByFiguresAndTexts) {
  allocate_three();
  EXPECT_EQ(listed({}), (Names{"bias", "Weights", "scratch"}));
  EXPECT_EQ(listed({}, {Listing::age, true}), (Names{"Weights", "bias", "scratch"}));
  EXPECT_EQ(listed({}, {Listing::age, false}), (Names{"scratch", "bias", "Weights"}));
  EXPECT_EQ(listed({}, {Listing::status, false}), (Names{"scratch", "Weights", "bias"}));
}

TEST_F(ViewerListing, EveryWordOfAFilterMustHold) {
  allocate_three();
  EXPECT_EQ(listed({"weiGHTS"}), (Names{"Weights"}));
  EXPECT_EQ(listed({" train.cpp  pending "}), (Names{"scratch"}));
  EXPECT_EQ(listed({"-pending -bias"}), (Names{"Weights"}));
  EXPECT_EQ(listed({">1KiB <4MiB"}), (Names{"Weights"}));
  EXPECT_EQ(listed({.site = site_text(recording::site_of(script.model(), at_line("bias", 20)))}), (Names{"bias"}));
}

TEST_F(ViewerListing, ABadSizeIsExplainedAndTheRestApplies) {
  allocate_three();
  const Listing listing = listing_of(inventory(), {">12G -bias"}, {});
  EXPECT_THAT(listing.problem, HasSubstr("12G"));
  EXPECT_EQ(listing.rows.size(), 2);
  EXPECT_EQ(listing.bytes, 2_MiB) << "a pending block is not live";
}

TEST_F(ViewerListing, ABufferSharesItsBlocksRowOrElseHasItsOwn) {
  const std::uint64_t arena = allocate(8_MiB, "arena", 1);
  const recording::BufferChanged resident = script.buffer(at_line("resident", 2), allocate(1_MiB, "resident", 2));
  script.access(resident.id, at_line("resident", 30), true);
  script.access(resident.id, at_line("resident", 31), false);
  script.add(recording::BufferChanged{.id = 90,
                                      .origin = at_line("away", 3),
                                      .device = resident.device,
                                      .bytes = 2_MiB,
                                      .status = script.text("spilled"),
                                      .on_host = {0x1000, true}});
  script.add(recording::BufferChanged{.id = 91,
                                      .origin = at_line("lent", 4),
                                      .device = resident.device,
                                      .bytes = 512,
                                      .workspace = script.text("step"),
                                      .on_device = {arena, true}});

  const Shared<Inventory> all = inventory();
  Names states;
  for (std::size_t index = 0; index < all->items.size(); ++index) {
    const Inventory::Item& item = all->items[index];
    const std::string_view current = item.buffer == Inventory::none ? "" : all->buffers[item.buffer].current;
    states.push_back(all->statuses[item.status] + "/" + std::string{current});
    EXPECT_EQ(all->find(all->key_of(index)), index);
  }
  EXPECT_EQ(states, (Names{"raw/", "device/device", "spilled/host", "workspace/device"}));
  const Inventory::Use last = all->buffers[all->items[1].buffer].on_device.at(0);
  EXPECT_EQ(all->origins[last.origin].site.place, "train.cpp:31");
  EXPECT_EQ(listing_of(all, {}, {}).bytes, 9_MiB);
}

TEST_F(ViewerListing, ANewBlockAtAnOldAddressIsAnotherItem) {
  const std::uint64_t address = allocate(1_MiB, "first", 1);
  const Inventory::Key key = inventory()->key_of(0);
  script.free(address);
  ASSERT_EQ(allocate(1_MiB, "second", 2), address);
  EXPECT_EQ(inventory()->find(key), std::nullopt);
}

TEST_F(ViewerListing, AFlameAddsUpTheListedBytesByScopeLineAndLabel) {
  const auto in_scope = [&](const char* scopes, const char* label, std::uint64_t bytes) {
    script.allocate(heap, bytes, script.origin({.label = label, .file = "net.cpp", .line = 7, .scopes = scopes}));
  };
  in_scope("step/forward", "activations", 1_MiB);
  in_scope("step/backward", "gradients", 3_MiB);
  in_scope("step/backward", "gradients", 2_MiB);
  in_scope("step", "hidden", 9_MiB);

  recording::StackResolver resolver;
  const Flame flame = flame_of(listing_of(inventory(), {"-hidden"}, {}), script.model(), resolver, {{"gradients"}},
                               LibraryFrames::folded);
  const std::vector<std::uint32_t> path = flame.follow({"step", "backward", "net.cpp:7", "gradients", "no more"});
  ASSERT_EQ(path.size(), 5);
  EXPECT_EQ(flame.nodes[0].bytes, 6_MiB);
  EXPECT_EQ(flame.nodes[path[1]].children.front(), path[2]);
  EXPECT_EQ(flame.nodes[path[4]].bytes, 5_MiB);
  EXPECT_EQ(flame.nodes[path[4]].blocks, 2);
  EXPECT_EQ(flame.nodes[path[4]].role, series_role(0));
}

TEST_F(ViewerListing, AFlameFollowsPythonStacksAndFoldsLibraries) {
  const auto under = [&](const char* innermost, Category category, std::uint64_t bytes) {
    const test::Script::PythonPlace place{{{"/src/train.py", 9, "<module>", "main()"},
                                           {"/src/train.py", 5, "main", "model(batch)"},
                                           {"/env/site-packages/peft/model.py", 7, "forward"},
                                           {"/env/site-packages/torch/nn/linear.py", 1, innermost}},
                                          category};
    script.allocate(heap, bytes, script.origin(place));
  };
  under("linear", Category::activations, 3_MiB);
  under("dropout", Category::activations, 2_MiB);
  under("linear", Category::workspaces, 1_MiB);

  recording::StackResolver resolver;
  const Listing listing = listing_of(inventory(), {}, {});
  const Flame folded = flame_of(listing, script.model(), resolver, {}, LibraryFrames::folded);
  const auto path = folded.follow({"<module> (train.py:9)", "main (train.py:5)", "[peft, torch]", "activations"});
  ASSERT_EQ(path.size(), 5);
  EXPECT_EQ(folded.nodes[path[2]].source, "model(batch)");
  EXPECT_EQ(folded.nodes[path[4]].bytes, 5_MiB);
  EXPECT_EQ(folded.nodes[path[4]].role, category_role("activations"));

  const Flame whole = flame_of(listing, script.model(), resolver, {}, LibraryFrames::all);
  const auto deep =
      whole.follow({"<module> (train.py:9)", "main (train.py:5)", "forward (model.py:7)", "linear (linear.py:1)"});
  ASSERT_EQ(deep.size(), 5);
  EXPECT_EQ(whole.nodes[deep[4]].bytes, 4_MiB);
}

}  // namespace
}  // namespace tidemark::viewer
