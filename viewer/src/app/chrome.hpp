#pragma once

#include <cstdint>
#include <span>

#include "tidemark/recording/group.hpp"

#include "compute/scene.hpp"
#include "widgets/box.hpp"

// What surrounds every screen.
namespace tidemark::viewer {

/// Cuts the product's name from the left of a row.
void draw_brand(Box& row);
/// Draws the process menu at the left of a row, if there are several processes. Returns the one just picked, or null.
const recording::Group::Member* draw_process_choice(std::span<const recording::Group::Member> members,
                                                    std::uint64_t shown, Box& row);
/// What is being shown, how its reading is going, and the choice of heap.
void draw_source(Scene& scene, bool is_one_of_several, Box row);
void draw_tabs(Scene& scene, Box row);
/// Cuts a line from the top of the box for whatever is wrong with the feed.
void draw_notices(const Scene& scene, Box& box);
void draw_loading(const Scene& scene, const Box& box);

/// The whole history, with the cursor and the controls that move it.
void draw_strip(Scene& scene, Box box);

/// Handles the keys that work on every screen.
void take_scene_keys(Scene& scene);
/// In front of everything. Returns false once the user has clicked it away.
bool draw_help(const Box& window);

}  // namespace tidemark::viewer
