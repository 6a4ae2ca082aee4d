#include "app/application.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "tidemark/error.hpp"

#include "app/chrome.hpp"
#include "widgets/controls.hpp"
#include "widgets/shapes.hpp"

namespace tidemark::viewer {

Application::OpenScene::OpenScene(Worker& worker, Feed feed)
    : scene{worker, std::move(feed)},
      screens{make_overview_screen(), make_timeline_screen(), make_map_screen(),   make_allocations_screen(),
              make_caches_screen(),   make_locality_screen(), make_calls_screen(), make_leaks_screen()} {}

Scene& Application::open(Feed feed) {
  worker_.retire(std::make_shared<GroupState>(std::exchange(group_, {})));
  worker_.retire(std::exchange(opened_, std::make_shared<OpenScene>(worker_, std::move(feed))));
  picking_ = false;
  picker_.problem.clear();
  return opened_->scene;
}

void Application::open(Shared<Group> group, const Group::Member& first, Prepare prepare) {
  const Shared<Source> source = group->open(first);
  Scene& scene = open(feed_from(source));
  if (prepare) prepare(scene, *source);
  group_ = {std::move(group), std::move(prepare), {}, {{first.key, opened_}}, first.key};
}

void Application::open(const std::string& target) {
  try {
    const auto group = std::make_shared<Group>(std::array{target});
    const std::optional<Group::Member> first = group->await_first({});
    if (!first) throw InvalidInput{"no process of that run is using CUDA yet"};
    open(group, *first);
  } catch (const Error& error) {
    picking_ = true;
    picker_.problem = printable(error.what());
  }
}

void Application::show(const Group::Member& member) {
  if (!group_.visited.contains(member.key)) {
    const Shared<Source> source = group_.group->open(member);
    const auto opened = std::make_shared<OpenScene>(worker_, feed_from(source));
    if (group_.prepare) group_.prepare(opened->scene, *source);
    group_.visited.emplace(member.key, opened);
  }
  const ScreenId screen = opened_->scene.screen;
  opened_ = group_.visited.at(member.key);
  opened_->scene.screen = screen;
  group_.shown = member.key;
}

void Application::switch_to(const Group::Member& member) {
  try {
    show(member);
  } catch (const Error& error) {
    picking_ = true;
    picker_.problem = printable(error.what());
  }
}

void Application::follow_group() {
  if (!group_.group) return;
  const std::vector<Group::Member>& members = group_.members = group_.group->members();
  std::erase_if(group_.visited,
                [&](const auto& entry) { return std::ranges::count(members, entry.first, &Group::Member::key) == 0; });
  const int step = static_cast<int>(typed('n')) - static_cast<int>(typed('N'));
  if (step != 0) switch_to(recording::neighbour(members, group_.shown, step));
}

void Application::draw(double now) {
  const ImVec2 size = ImGui::GetIO().DisplaySize;
  const Box window{0, 0, size.x, size.y};
  ImGui::SetNextWindowPos(window.min());
  ImGui::SetNextWindowSize(size);
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, {0, 0});
  ImGui::Begin("tidemark", nullptr,
               ImGuiWindowFlags_NoDecoration | ImGuiWindowFlags_NoMove | ImGuiWindowFlags_NoScrollWithMouse |
                   ImGuiWindowFlags_NoBringToFrontOnFocus);
  ImGui::PopStyleVar();

  if (typed('?') || pressed(ImGuiKey_F1)) helping_ = !helping_;
  if (helping_ && pressed(ImGuiKey_Escape)) {
    helping_ = false;
    ImGui::GetIO().ClearInputKeys();  // or it would clear a filter too
  }
  if (opened_ && (typed('l') || (picking_ && pressed(ImGuiKey_Escape)))) picking_ = !picking_;
  if (!picking_) follow_group();
  if (!picking_) {
    if (opened_->scene.ready()) take_scene_keys(opened_->scene);
    opened_->scene.update(now);
  }

  Box box = window.inset(gutter(), 0);
  box.take_bottom(gutter());
  draw_header(box.take_top(px(44)).inset(px(12), px(8)));
  if (!picking_) {
    draw_scene(box);
  } else if (const std::optional<std::string> target = picker_.draw(worker_, box, now)) {
    open(*target);
  }
  ImGui::End();

  if (helping_) helping_ = draw_help(window);
}

std::optional<double> Application::idle_timeout() const {
  if (picking_) return 1;
  if (opened_->scene.navigator.playing()) return 0;
  const bool may_grow = group_.group && group_.group->may_grow();
  return opened_->scene.expects_more() || may_grow || !worker_.idle() ? std::optional{0.25} : std::nullopt;
}

std::string Application::title() const {
  return picking_ ? "Tidemark" : without_folders(opened_->scene.feed().name) + " – Tidemark";
}

void Application::draw_header(Box box) {
  draw_brand(box);
  Box buttons = box.take_right(button_width("Programs") + button_width("Keys") + px(6), px(16));
  if (!picking_) {
    if (const Group::Member* chosen = draw_process_choice(group_.members, group_.shown, box)) switch_to(*chosen);
    draw_source(opened_->scene, group_.members.size() > 1, box);
  }
  if (button(buttons, "Programs", "List the running programs, or open a recording (L)", picking_) && opened_) {
    picking_ = !picking_;
  }
  if (button(buttons, "Keys", "Show what the keys and the mouse do (?)")) helping_ = true;
}

void Application::draw_scene(Box box) {
  Scene& scene = opened_->scene;
  draw_tabs(scene, box.take_top(px(32), gutter()));
  draw_notices(scene, box);
  if (!scene.ready()) {
    draw_loading(scene, box);
    return;
  }
  const Box strip = box.take_bottom(px(76), gutter());
  const auto index = static_cast<std::size_t>(scene.screen);
  ImGui::PushID(static_cast<int>(index));
  opened_->screens[index]->draw(scene, box);
  ImGui::PopID();
  draw_strip(scene, strip);
}

}  // namespace tidemark::viewer
