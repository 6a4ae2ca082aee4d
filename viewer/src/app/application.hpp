#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tidemark/recording/group.hpp"

#include "app/picker.hpp"
#include "compute/scene.hpp"
#include "screens/screen.hpp"

namespace tidemark::viewer {

/// The whole viewer, apart from where its frames go. It shows a feed, which may be one of a group, or else the list of
/// running programs.
class Application {
 public:
  using Group = recording::Group;
  /// Sets up a member's scene, when that is first shown.
  using Prepare = std::function<void(Scene&, const Source&)>;

  explicit Application(Worker& worker) : worker_{worker} {}

  Scene& open(Feed feed);
  /// Throws InvalidInput if `first` cannot be opened.
  void open(Shared<Group> group, const Group::Member& first, Prepare prepare = {});
  /// If that cannot be opened, the list of programs says why.
  void open(const std::string& target);

  /// Within a frame of the canvas. `now` is in seconds, from any start.
  void draw(double now);
  /// How many seconds may pass before the next frame, if neither the user nor the worker does anything.
  /// Nothing for any number.
  std::optional<double> idle_timeout() const;
  std::string title() const;

 private:
  struct OpenScene {
    OpenScene(Worker& worker, Feed feed);

    Scene scene;
    std::array<std::unique_ptr<Screen>, screen_infos.size()> screens;
  };

  /// The user's place in each member that has been shown is kept.
  struct GroupState {
    Shared<Group> group;
    Prepare prepare;
    std::vector<Group::Member> members;  ///< as they were at the start of the frame
    std::map<std::uint64_t, std::shared_ptr<OpenScene>> visited;
    std::uint64_t shown = 0;
  };

  void show(const Group::Member& member);
  void switch_to(const Group::Member& member);
  void follow_group();
  void draw_header(Box box);
  void draw_scene(Box box);

  Worker& worker_;
  std::shared_ptr<OpenScene> opened_;
  GroupState group_;
  Picker picker_;
  bool picking_ = true;
  bool helping_ = false;
};

}  // namespace tidemark::viewer
