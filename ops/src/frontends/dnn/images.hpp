#pragma once

#include <initializer_list>

#include "backends/interface/image_layout.hpp"
#include "core/op.hpp"

// What convolution and pooling share: how an image lies in memory, and how a window moves over it.
namespace tidemark::ops::dnn {

/// The order that is nearest to that of the first image to have one. With one channel or one pixel, both are the same.
/// If that is so for all, it is last only if the first image has one channel with a stride of 1.
Channels channels_of(std::initializer_list<const Tensor*> images);

/// Refuses extents that are not those of a batch of images.
void require_image(const Op& op, const char* name, const Dims& extents);
/// The extents after N and C.
Dims spatial(const Dims& extents);

/// A parameter with one value for each of the image's spatial axes, each of them `least` or more.
/// It is `otherwise` if none is given.
Dims for_each_axis(const Op& op, const char* name, const Dims& given, const Dims& image, Index least,
                   const Dims& otherwise);

/// The image's extents, with the spatial ones replaced by how many places the window has along each.
Dims window_places(const Op& op, const Dims& image, const Dims& window, const Dims& padding, const Dims& stride);

}  // namespace tidemark::ops::dnn
