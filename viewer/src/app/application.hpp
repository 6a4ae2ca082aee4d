#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>

#include "app/picker.hpp"
#include "compute/scene.hpp"
#include "screens/screen.hpp"

namespace tidemark::viewer {

/// The whole viewer, apart from where its frames go. It shows a feed, or else the list of running programs.
class Application {
 public:
  explicit Application(Worker& worker) : worker_{worker} {}

  Scene& open(Feed feed);
  /// If that cannot be opened, the list of programs says why.
  void open(const std::string& target);

  /// Within a frame of the canvas. `now` is in seconds, from any start.
  void draw(double now);
  /// How many seconds may pass before the next frame, if neither the user nor the worker does anything.
  /// Nothing for any number.
  std::optional<double> patience() const;
  std::string title() const;

 private:
  struct Opened {
    Opened(Worker& worker, Feed feed);

    Scene scene;
    std::array<std::unique_ptr<Screen>, screen_facts.size()> screens;
  };

  void draw_header(Box box);
  void draw_scene(Box box);

  Worker& worker_;
  std::shared_ptr<Opened> opened_;
  Picker picker_;
  bool picking_ = true;
  bool helping_ = false;
};

}  // namespace tidemark::viewer
