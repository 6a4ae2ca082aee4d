#include "app/offscreen.hpp"

namespace tidemark::viewer {

Offscreen::Offscreen(const std::filesystem::path& prefix, Geometry geometry) : canvas_{prefix} {
  canvas_.set_scale(geometry.scale);
  ImGuiIO& io = ImGui::GetIO();
  io.DisplaySize = {px(static_cast<float>(geometry.width)), px(static_cast<float>(geometry.height))};
  io.BackendFlags |= ImGuiBackendFlags_RendererHasTextures | ImGuiBackendFlags_RendererHasVtxOffset;
}

void Offscreen::frame(double elapsed) {
  now_ += elapsed;
  canvas_.begin_frame();
  application_.draw(now_);
  ImGui::Render();
  // The rasteriser reads the atlas where ImGui keeps it, so there is nothing to upload.
  for (ImTextureData* texture : ImGui::GetPlatformIO().Textures) {
    const bool going = texture->Status == ImTextureStatus_WantDestroy || texture->Status == ImTextureStatus_Destroyed;
    texture->SetStatus(going ? ImTextureStatus_Destroyed : ImTextureStatus_OK);
  }
}

void Offscreen::settle() {
  constexpr int frames_to_lay_out = 3;  // ImGui sizes tooltips and scroll bars from the frame before
  for (int quiet = 0; quiet < frames_to_lay_out;) {
    worker_.wait_until_idle();
    worker_.rethrow_failure();
    const std::uint64_t before = worker_.posted();
    frame();
    quiet = worker_.posted() == before ? quiet + 1 : 0;
  }
}

void Offscreen::type(std::string_view keys) {
  for (std::size_t start = 0; start < keys.size();) {
    std::size_t end = start + 1;
    while (end < keys.size() && (keys[end] & 0xc0) == 0x80) ++end;  // the rest of a UTF-8 character
    if (keys[start] == '\n') {
      press(ImGuiKey_Enter);
    } else {
      ImGui::GetIO().AddInputCharactersUTF8(std::string{keys.substr(start, end - start)}.c_str());
      settle();
    }
    start = end;
  }
}

void Offscreen::press(ImGuiKey key) {
  ImGui::GetIO().AddKeyEvent(key, true);
  ImGui::GetIO().AddKeyEvent(key, false);
  settle();
}

}  // namespace tidemark::viewer
