// Keeps `open_captures` up to date, by redirecting the driver's functions that begin and end a capture.
// cuGetProcAddress gives the addresses of the exported functions, so every CUDA runtime's calls pass through them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>

#include "tidemark/detours.hpp"
#include "tidemark/error.hpp"
#include "tidemark/open_captures.hpp"

namespace tidemark::open_captures {
namespace {

enum class Effect : std::uint8_t { begins, ends, destroys };

struct CaptureCall {
  const char* name;
  Effect effect;
};

/// The ends come first, so that they are redirected before any beginning is.
constexpr auto capture_calls = std::to_array<CaptureCall>({
    {"cuStreamDestroy", Effect::destroys},
    {"cuStreamDestroy_v2", Effect::destroys},
    {"cuStreamEndCapture", Effect::ends},
    {"cuStreamEndCapture_ptsz", Effect::ends},
    {"cuStreamBeginCapture", Effect::begins},
    {"cuStreamBeginCapture_ptsz", Effect::begins},
    {"cuStreamBeginCapture_v2", Effect::begins},
    {"cuStreamBeginCapture_v2_ptsz", Effect::begins},
    {"cuStreamBeginCaptureToGraph", Effect::begins},
    {"cuStreamBeginCaptureToGraph_ptsz", Effect::begins},
    {"cuStreamBeginRecaptureToGraph", Effect::begins},
    {"cuStreamBeginRecaptureToGraph_ptsz", Effect::begins},
});

/// Each of them takes the stream, and then at most five words, which all travel in registers.
using Word = std::uintptr_t;
using CaptureFunction = CUresult(Word stream, Word, Word, Word, Word, Word);

constinit std::array<CaptureFunction*, capture_calls.size()> original_calls{};

/// The only default stream that can be captured is the calling thread's own.
Word key_of(Word stream) { return stream > reinterpret_cast<Word>(CU_STREAM_PER_THREAD) ? stream : pthread_self(); }

template <std::size_t index>
CUresult follow_call(Word stream, Word a, Word b, Word c, Word d, Word e) {
  constexpr Effect effect = capture_calls[index].effect;
  if (effect == Effect::begins) add(key_of(stream));
  // Afterwards, another thread might have been given the handle and be capturing on it.
  if (effect == Effect::destroys) remove(stream);
  const CUresult result = original_calls[index](stream, a, b, c, d, e);
  const bool was_refused = effect == Effect::begins && result != CUDA_SUCCESS;
  const bool has_ended = effect == Effect::ends && result != CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
  if (was_refused || has_ended) remove(key_of(stream));
  return result;
}

template <std::size_t... indices>
void redirect_calls(void* driver, std::index_sequence<indices...> /*all*/) {
  constexpr std::array<CaptureFunction*, sizeof...(indices)> replacements{follow_call<indices>...};
  hooks::Detours detours;
  for (const std::size_t index : {indices...}) {
    const char* const name = capture_calls[index].name;
    if (void* const function = dlsym(driver, name)) {
      original_calls[index] =
          reinterpret_cast<CaptureFunction*>(detours.add(name, function, reinterpret_cast<void*>(replacements[index])));
    }
  }
  detours.apply();
}

}  // namespace

void follow_driver() noexcept { follow_driver(dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)); }

void follow_driver(void* driver) noexcept {
  if (driver == nullptr) return;
  [[maybe_unused]] static const bool is_following = [driver] {
    try {
      redirect_calls(driver, std::make_index_sequence<capture_calls.size()>{});
      return true;
    } catch (const std::exception& error) {
      diagnose(std::string{"the allocator may fail a graph capture on a stream that it does not know: "} +
               error.what());
      return false;
    }
  }();
}

}  // namespace tidemark::open_captures
