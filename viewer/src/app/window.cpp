#include "app/window.hpp"

#include <algorithm>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#define GLFW_INCLUDE_NONE
#include <GLFW/glfw3.h>
#include <imgui_impl_glfw.h>
#include <imgui_impl_opengl3.h>

#include "tidemark/environment.hpp"
#include "tidemark/error.hpp"

namespace tidemark::viewer {
namespace {

[[noreturn]] void give_up(const std::string& problem) {
  const char* cause = nullptr;
  glfwGetError(&cause);
  throw SystemError{
      problem + (cause != nullptr ? std::string{" ("} + cause + ")" : "") +
      ".\nWithout one, try --screenshot F.png, --text, `tidemark top` or `tidemark report`; or run the "
      "viewer on your own machine,\nwith a copy of the recording or the program's socket forwarded by SSH."};
}

struct Glfw {
  Glfw() {
    // GLFW would try Wayland first, whose library complains on standard error.
    if (!environment_text("WAYLAND_DISPLAY")) glfwInitHint(GLFW_PLATFORM, GLFW_PLATFORM_X11);
    if (glfwInit() == GLFW_FALSE) give_up("there is no display to open a window on");
  }
  Glfw(const Glfw&) = delete;
  Glfw& operator=(const Glfw&) = delete;
  ~Glfw() { glfwTerminate(); }
};

using WindowHandle = std::unique_ptr<GLFWwindow, decltype(&glfwDestroyWindow)>;

WindowHandle create_window(Geometry geometry) {
  glfwWindowHint(GLFW_CONTEXT_VERSION_MAJOR, 3);
  glfwWindowHint(GLFW_SCALE_TO_MONITOR, GLFW_TRUE);
  const auto scaled = [&](int points) { return static_cast<int>(static_cast<float>(points) * geometry.scale); };
  WindowHandle window{glfwCreateWindow(scaled(geometry.width), scaled(geometry.height), "Tidemark", nullptr, nullptr),
                      glfwDestroyWindow};
  if (!window) give_up("this display cannot give a window with OpenGL 3");
  glfwSetWindowSizeLimits(window.get(), 640, 400, GLFW_DONT_CARE, GLFW_DONT_CARE);
  glfwMakeContextCurrent(window.get());
  glfwSwapInterval(1);
  return window;
}

/// What the user has done since the loop last looked. ImGui's callbacks, which come later, call these too.
class Stirrings {
 public:
  explicit Stirrings(GLFWwindow* window) {
    glfwSetWindowUserPointer(window, this);
    // ImGui takes a press and its release in separate frames, and lays out what they open in the frames after.
    const auto queue = [](GLFWwindow* from, auto...) { of(from).frames_due = std::max(of(from).frames_due + 1, 4); };
    const auto stir = [](GLFWwindow* from, auto...) { of(from).frames_due = std::max(of(from).frames_due, 3); };
    glfwSetKeyCallback(window, queue);
    glfwSetMouseButtonCallback(window, queue);
    glfwSetScrollCallback(window, stir);
    glfwSetCursorPosCallback(window, stir);
    glfwSetFramebufferSizeCallback(window, stir);
    glfwSetDropCallback(window, [](GLFWwindow* from, int count, const char** paths) {
      if (count > 0) of(from).dropped = paths[0];
    });
  }
  Stirrings(const Stirrings&) = delete;
  Stirrings& operator=(const Stirrings&) = delete;

  int frames_due = 3;
  std::optional<std::string> dropped;

 private:
  static Stirrings& of(GLFWwindow* window) { return *static_cast<Stirrings*>(glfwGetWindowUserPointer(window)); }
};

struct Backends {
  explicit Backends(GLFWwindow* window) {
    if (!ImGui_ImplOpenGL3_Init("#version 130")) give_up("this display's OpenGL cannot be loaded");
    ImGui_ImplGlfw_InitForOpenGL(window, true);
  }
  Backends(const Backends&) = delete;
  Backends& operator=(const Backends&) = delete;
  ~Backends() {
    ImGui_ImplGlfw_Shutdown();
    ImGui_ImplOpenGL3_Shutdown();
  }
};

/// X11 leaves all of a dense display's scale to the program. Wayland puts it in the framebuffer, which ImGui handles.
float display_scale(GLFWwindow* window) {
  float content = 1;
  glfwGetWindowContentScale(window, &content, nullptr);
  return content / std::max(ImGui::GetIO().DisplayFramebufferScale.x, 1.0F);
}

void take_window_keys(GLFWwindow* window, float& zoom) {
  if (!ImGui::GetIO().KeyCtrl) return;
  if (ImGui::IsKeyPressed(ImGuiKey_Q)) glfwSetWindowShouldClose(window, GLFW_TRUE);
  if (ImGui::IsKeyPressed(ImGuiKey_Equal) || ImGui::IsKeyPressed(ImGuiKey_KeypadAdd)) zoom += 0.125F;
  if (ImGui::IsKeyPressed(ImGuiKey_Minus) || ImGui::IsKeyPressed(ImGuiKey_KeypadSubtract)) zoom -= 0.125F;
  zoom = std::clamp(zoom, Geometry::least_scale, Geometry::most_scale);
}

/// Returns whether something came before the time was up.
bool wait_for_events(std::optional<double> idle_timeout) {
  const double began = glfwGetTime();
  if (idle_timeout) {
    glfwWaitEventsTimeout(*idle_timeout);
  } else {
    glfwWaitEvents();
  }
  return !idle_timeout || glfwGetTime() - began < *idle_timeout;
}

}  // namespace

void run_window(const std::filesystem::path& prefix, Geometry geometry,
                const std::function<void(Application&)>& start) {
  const Glfw glfw;
  const WindowHandle window = create_window(geometry);
  Stirrings stirrings{window.get()};
  Canvas canvas{prefix};
  const Backends backends{window.get()};
  Worker worker{glfwPostEmptyEvent};
  Application application{worker};
  start(application);

  std::string title;
  bool woken = false;
  while (glfwWindowShouldClose(window.get()) == GLFW_FALSE) {
    // Not every display makes a swap wait.
    const auto next_frame = std::chrono::steady_clock::now() + std::chrono::milliseconds{12};
    if (const auto file = std::exchange(stirrings.dropped, std::nullopt)) application.open(*file);
    ImGui_ImplOpenGL3_NewFrame();
    ImGui_ImplGlfw_NewFrame();
    canvas.set_scale(geometry.scale * display_scale(window.get()));
    canvas.begin_frame();
    take_window_keys(window.get(), geometry.scale);
    application.draw(glfwGetTime());
    ImGui::Render();
    ImGui_ImplOpenGL3_RenderDrawData(ImGui::GetDrawData());
    glfwSwapBuffers(window.get());
    if (application.title() != title) glfwSetWindowTitle(window.get(), (title = application.title()).c_str());
    std::this_thread::sleep_until(next_frame);

    std::optional<double> idle_timeout = application.idle_timeout();
    if (woken)
      idle_timeout = std::min(idle_timeout.value_or(0.25), 0.25);  // one more frame, for the layout of new results
    if (stirrings.frames_due > 0) {
      --stirrings.frames_due;
      idle_timeout = 0;
    }
    if (glfwGetWindowAttrib(window.get(), GLFW_ICONIFIED) == GLFW_TRUE) idle_timeout.reset();
    woken = wait_for_events(idle_timeout);
  }
}

}  // namespace tidemark::viewer
