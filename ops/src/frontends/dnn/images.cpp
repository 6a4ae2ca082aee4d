#include "frontends/dnn/images.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "frontends/dnn/pass.hpp"

namespace tidemark::ops::dnn {
namespace {

constexpr Index most_int = std::numeric_limits<int>::max();

}  // namespace

Channels channels_of(std::initializer_list<const Tensor*> images) {
  for (const Tensor* const image : images) {
    const auto& [extents, strides] = image->layout();
    for (std::size_t axis = extents.size() - 1; extents[1] > 1 && axis > 1; --axis) {
      if (extents[axis] > 1) return std::abs(strides[1]) < std::abs(strides[axis]) ? Channels::last : Channels::first;
    }
  }
  // Its elements are in the same places either way, but a result with more channels should be as the caller meant it.
  const Layout& first = (*images.begin())->layout();
  const bool has_pixels = std::ranges::max(spatial(first.extents)) > 1;
  return first.extents[1] == 1 && first.strides[1] == 1 && has_pixels ? Channels::last : Channels::first;
}

void require_image(const Op& op, const char* name, const Dims& extents) {
  op.require(extents.size() == 4 || extents.size() == 5, "{} must have 4 or 5 axes", name);
  require_splittable(op, extents);
}

Dims spatial(const Dims& extents) { return Dims{std::span{extents}.subspan(2)}; }

Dims for_each_axis(const Op& op, const char* name, const Dims& given, const Dims& image, Index least,
                   const Dims& otherwise) {
  const Dims& values = given.empty() ? otherwise : given;
  Dims each = spatial(image);
  op.require(values.size() == 1 || values.size() == each.size(), "the {} {} must have 1 or {} values", name, values,
             each.size());
  for (std::size_t axis = 0; axis < each.size(); ++axis) {
    each[axis] = values[values.size() == 1 ? 0 : axis];
    op.require(each[axis] >= least && each[axis] <= most_int, "the {} {} must be from {} to {}", name, values, least,
               most_int);
  }
  return each;
}

Dims window_places(const Op& op, const Dims& image, const Dims& window, const Dims& padding, const Dims& stride) {
  Dims places = image;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const Index padded = image[axis + 2] + 2 * padding[axis];
    op.require(padded <= most_int, "the padding {} makes an extent of more than {}", padding, most_int);
    op.require(window[axis] <= padded, "a window of {} does not fit in {} with the padding {}", window, spatial(image),
               padding);
    places[axis + 2] = (padded - window[axis]) / stride[axis] + 1;
  }
  return places;
}

}  // namespace tidemark::ops::dnn
