#include "data_set.hpp"

#include <cmath>
#include <numbers>
#include <utility>

#include <tidemark/scope.hpp>

namespace demo {
namespace {

constexpr std::size_t shard_count = 32;
constexpr ops::Index shard_size = 256;
constexpr ops::Index batch_size = 32;

/// Appends one image, with values between 0 and 1.
void draw_stripes(ops::Index direction, std::mt19937& random, std::vector<float>& pixels) {
  constexpr float pi = std::numbers::pi_v<float>;
  std::uniform_real_distribution<float> uniform;
  const float angle = pi * static_cast<float>(direction) / classes;
  const float frequency = 0.5F + 0.5F * uniform(random);
  const float across = frequency * std::cos(angle);
  const float down = frequency * std::sin(angle);
  const float phase = 2 * pi * uniform(random);

  for (ops::Index channel = 0; channel < channels; ++channel) {
    const float contrast = 0.05F + 0.15F * uniform(random);
    for (ops::Index y = 0; y < side; ++y) {
      for (ops::Index x = 0; x < side; ++x) {
        const float stripe = std::sin(phase + across * static_cast<float>(x) + down * static_cast<float>(y));
        pixels.push_back(0.2F + contrast * stripe + 0.6F * uniform(random));
      }
    }
  }
}

Batch make_shard(const tidemark::Stream& stream, std::mt19937& random) {
  std::vector<float> pixels;
  std::vector<float> answers;
  for (ops::Index image = 0; image < shard_size; ++image) {
    const ops::Index direction = std::uniform_int_distribution<ops::Index>{0, classes - 1}(random);
    draw_stripes(direction, random, pixels);
    for (ops::Index each = 0; each < classes; ++each) answers.push_back(each == direction ? 1 : 0);
  }

  ops::Tensor images = ops::from_values(stream, pixels, {shard_size, channels, side, side}, {.label = "images"});
  // This uploads them, and centres each picture. As nothing else holds them after the move, it does so in place.
  const ops::Tensor brightness = ops::mean(images, ops::keep({1, 2, 3}), stream);
  return {ops::subtract(std::move(images), brightness, stream),
          ops::from_values(stream, answers, {shard_size, classes}, {.label = "answers"})};
}

}  // namespace

DataSet::DataSet(const tidemark::Stream& stream, std::mt19937& random) {
  const tidemark::Scope scope{"load"};
  while (shards_.size() < shard_count) shards_.push_back(make_shard(stream, random));
}

std::size_t DataSet::bytes() const {
  const auto& [images, answers] = shards_.front();
  return shards_.size() * static_cast<std::size_t>(images.size() + answers.size()) * sizeof(float);
}

Batch DataSet::batch(std::size_t step) const {
  const auto& [images, answers] = shards_[step % shards_.size()];
  const ops::Index first = static_cast<ops::Index>(step / shards_.size()) * batch_size % shard_size;
  return {images.slice(0, first, first + batch_size), answers.slice(0, first, first + batch_size)};
}

}  // namespace demo
