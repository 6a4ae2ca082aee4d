#include "cupti/driver_hook.hpp"

#include <array>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <exception>
#include <mutex>
#include <string>
#include <string_view>

#include <cuda.h>
#include <dlfcn.h>

#include "tidemark/detours.hpp"
#include "tidemark/error.hpp"
#include "tidemark/fork.hpp"

#include "cupti/client.hpp"

namespace tidemark::cupti {
namespace {

/// NVIDIA does not publish it. It cannot change, as old versions of CUPTI must work with new drivers.
constexpr std::array<std::uint8_t, sizeof(CUuuid)> tool_callbacks_table{0x2c, 0x8e, 0x0a, 0xd8, 0x07, 0x10, 0xab, 0x4e,
                                                                        0x90, 0xdd, 0x54, 0x71, 0x9f, 0xe5, 0xf7, 0x4b};

/// As much of that table as is needed. Every version of CUPTI calls these entries at these places.
struct ToolCallbacksTable {
  std::size_t size;
  std::array<void*, 3> others;
  CUresult (*unsubscribe)(std::uint32_t subscriber);
};
/// The handle of the driver's one subscriber.
constexpr std::uint32_t only_subscriber = 1;

struct DriverHook {
  decltype(&cuGetExportTable) original = nullptr;
  BirthProcess birth;
  std::atomic<bool> has_seen_start = false;
  std::atomic<Client*> client = nullptr;
  std::recursive_mutex giving_way;  ///< CUPTI may ask for the table as it shuts down
};

/// Never destroyed.
constinit DriverHook* driver_hook = nullptr;

/// CUPTI's companion libraries ask for the table too, on behalf of a copy that has started already.
bool is_companion(const void* caller) {
  Dl_info library{};
  if (dladdr(caller, &library) == 0) return false;
  const std::string_view path = library.dli_fname;
  const std::string_view file = path.substr(path.rfind('/') + 1);
  return file.starts_with("libnvperf_") || file.starts_with("libcheckpoint.");
}

void note_start(const void* caller, const ToolCallbacksTable& table) noexcept {
  driver_hook->has_seen_start = true;
  Client* const client = driver_hook->client;
  if (client == nullptr || client->library().contains(caller) || !driver_hook->birth.is_current()) return;
  if (is_companion(caller)) return;
  try {
    const std::scoped_lock lock{driver_hook->giving_way};
    // CUPTI stays subscribed to the driver even after cuptiFinalize, and has no call that ends that.
    if (client->give_way() && table.size >= sizeof table) table.unsubscribe(only_subscriber);
  } catch (const std::exception& error) {
    diagnose(std::string{"CUPTI could not be left to the program: "} + error.what());
  }
}

CUresult CUDAAPI get_export_table(const void** table, const CUuuid* id) {
  const CUresult result = driver_hook->original(table, id);
  if (result == CUDA_SUCCESS && std::memcmp(id, tool_callbacks_table.data(), sizeof *id) == 0) {
    note_start(__builtin_return_address(0), *static_cast<const ToolCallbacksTable*>(*table));
  }
  return result;
}

}  // namespace

bool hook_driver() noexcept {
  if (driver_hook != nullptr) return driver_hook->original != nullptr;
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  void* const function = driver != nullptr ? dlsym(driver, "cuGetExportTable") : nullptr;
  if (function == nullptr) return false;
  try {
    driver_hook = new DriverHook;
    hooks::Detours detours;
    driver_hook->original = reinterpret_cast<decltype(&cuGetExportTable)>(
        detours.add("cuGetExportTable", function, reinterpret_cast<void*>(get_export_table)));
    detours.apply();
    return true;
  } catch (const std::exception& error) {
    diagnose(std::string{"a profiler that brings its own copy of CUPTI will be refused: "} + error.what());
    if (driver_hook != nullptr) driver_hook->original = nullptr;
    return false;
  }
}

bool has_seen_cupti_start() noexcept { return driver_hook != nullptr && driver_hook->has_seen_start; }

void give_way_to_other_copies(Client& client) noexcept {
  if (driver_hook != nullptr) driver_hook->client = &client;
}

}  // namespace tidemark::cupti
