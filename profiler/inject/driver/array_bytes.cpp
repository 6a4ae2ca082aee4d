#include <algorithm>
#include <bit>

#include "inject/driver/decode.hpp"

namespace tidemark::inject {
namespace {

/// The smallest square of elements that takes whole bytes.
struct Tile {
  std::size_t side = 1;
  std::size_t bytes = 0;
};

Tile tile_of(CUarray_format format, std::size_t channels) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_UNORM_INT8X1:
    case CU_AD_FORMAT_UNORM_INT8X2:
    case CU_AD_FORMAT_UNORM_INT8X4:
    case CU_AD_FORMAT_SNORM_INT8X1:
    case CU_AD_FORMAT_SNORM_INT8X2:
    case CU_AD_FORMAT_SNORM_INT8X4:
      return {1, channels};
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1:
    case CU_AD_FORMAT_UNORM_INT16X2:
    case CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1:
    case CU_AD_FORMAT_SNORM_INT16X2:
    case CU_AD_FORMAT_SNORM_INT16X4:
      return {1, 2 * channels};
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return {1, 4 * channels};
    case CU_AD_FORMAT_UNORM_INT_101010_2:
      return {1, 4};
    case CU_AD_FORMAT_BC1_UNORM:
    case CU_AD_FORMAT_BC1_UNORM_SRGB:
    case CU_AD_FORMAT_BC4_UNORM:
    case CU_AD_FORMAT_BC4_SNORM:
      return {4, 8};
    case CU_AD_FORMAT_BC2_UNORM:
    case CU_AD_FORMAT_BC2_UNORM_SRGB:
    case CU_AD_FORMAT_BC3_UNORM:
    case CU_AD_FORMAT_BC3_UNORM_SRGB:
    case CU_AD_FORMAT_BC5_UNORM:
    case CU_AD_FORMAT_BC5_SNORM:
    case CU_AD_FORMAT_BC6H_UF16:
    case CU_AD_FORMAT_BC6H_SF16:
    case CU_AD_FORMAT_BC7_UNORM:
    case CU_AD_FORMAT_BC7_UNORM_SRGB:
      return {4, 16};
    case CU_AD_FORMAT_NV12:
      return {2, 6};
    case CU_AD_FORMAT_P010:
    case CU_AD_FORMAT_P016:
      return {2, 12};
    default:  // the other formats of video stay unattributed
      return {};
  }
}

}  // namespace

std::size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels) {
  if ((array.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const Tile tile = tile_of(array.Format, array.NumChannels);
  // Layers and the faces of a cube are counted in the depth, and every level has them all.
  const bool has_layers = (array.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const std::size_t longest = std::max({array.Width, array.Height, has_layers ? 1 : array.Depth, std::size_t{1}});

  std::size_t bytes = 0;
  for (unsigned level = 0; level < std::clamp(levels, 1U, static_cast<unsigned>(std::bit_width(longest))); ++level) {
    const auto halved = [level](std::size_t extent) { return std::max<std::size_t>(extent >> level, 1); };
    const auto tiles = [&](std::size_t extent) { return (halved(extent) + tile.side - 1) / tile.side; };
    bytes += tiles(array.Width) * tiles(array.Height) * (has_layers ? array.Depth : halved(array.Depth)) * tile.bytes;
  }
  return bytes;
}

}  // namespace tidemark::inject
