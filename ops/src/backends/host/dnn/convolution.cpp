// Convolution as a matrix product. The window at each place becomes a column, in the order in which a filter lies in
// memory, so that for one sample and group: output = filters · columns.

#include <algorithm>
#include <span>
#include <type_traits>

#include <cblas.h>

#include "backends/host/blas/gate.hpp"
#include "backends/host/dnn/host_dnn.hpp"
#include "backends/host/dnn/tiles.hpp"

namespace tidemark::ops::dnn {
namespace {

template <class T>
struct Matrix {
  Matrix transposed() const { return {data, columns, rows, leading, !by_rows}; }

  T* data;
  Index rows;
  Index columns;
  Index leading;
  bool by_rows = true;
};

/// c = a·b + beta·c
template <class T>
void multiply(const Matrix<T>& a, const Matrix<T>& b, T beta, const Matrix<T>& c) {
  const auto as_c_lies = [&](const Matrix<T>& each) { return each.by_rows == c.by_rows ? CblasNoTrans : CblasTrans; };
  const auto call = [&](auto gemm) {
    gemm(c.by_rows ? CblasRowMajor : CblasColMajor, as_c_lies(a), as_c_lies(b), static_cast<blasint>(c.rows),
         static_cast<blasint>(c.columns), static_cast<blasint>(a.columns), 1, a.data, static_cast<blasint>(a.leading),
         b.data, static_cast<blasint>(b.leading), beta, c.data, static_cast<blasint>(c.leading));
  };
  if constexpr (std::is_same_v<T, double>) {
    with_openblas([&] { call(cblas_dgemm); });
  } else {
    with_openblas([&] { call(cblas_sgemm); });
  }
}

/// One sample, group and tile.
template <class T>
struct Product {
  const Tile& tile;
  T* image;  ///< the group's first channel
  Matrix<T> filters;
  Matrix<T> columns;
  Matrix<T> output;
};

/// The same for all three directions, in which x, w or y is a gradient.
class Lowering {
 public:
  Lowering(Queue& queue, const Convolution& how, const View& x, const View& w, const View& y)
      : x_{x},
        w_{w},
        y_{y},
        groups_{how.groups},
        flipped_{how.flipped},
        tiles_{queue,
               {Dims{std::span{w.layout.extents}.subspan(2)}, how.padding, how.stride, how.dilation},
               x.layout,
               y.layout,
               column_bytes(w)},
        columns_{queue.scratch(column_bytes(w) * static_cast<std::size_t>(tiles_.capacity()))} {}

  template <class T, class Visit>
  void for_each_product(Visit visit) const {
    const Index filters = w_.extent(0) / groups_;
    const Index depth = w_.stride(0);
    const Index pixel_step = y_.layout.strides.back();
    tiles_.for_each([&](const Tile& tile) {
      for (Index sample = 0; sample < x_.extent(0); ++sample) {
        for (Index group = 0; group < groups_; ++group) {
          T* const output =
              y_.as<T>() + sample * y_.stride(0) + group * filters * y_.stride(1) + tile.first * pixel_step;
          visit(Product<T>{
              tile,
              x_.as<T>() + sample * x_.stride(0) + group * w_.extent(1) * x_.stride(1),
              {w_.as<T>() + group * filters * depth, filters, depth, depth},
              {static_cast<T*>(columns_), depth, tile.count, tile.count},
              {output, filters, tile.count, pixel_step == 1 ? tiles_.places() : pixel_step, pixel_step == 1}});
        }
      }
    });
  }

  template <class T>
  void gather(const Product<T>& product) const {
    for_each_entry(product, [](T& entry, const T* pixel) { entry = pixel != nullptr ? *pixel : 0; });
  }

  template <class T>
  void scatter(const Product<T>& product) const {
    for_each_entry(product, [](T entry, T* pixel) {
      if (pixel != nullptr) *pixel += entry;
    });
  }

 private:
  static std::size_t column_bytes(const View& w) {
    return static_cast<std::size_t>(w.stride(0)) * element_size(w.type);
  }

  /// Visits each entry of the columns with the pixel that it stands for, which is null in the padding.
  template <class T, class Visit>
  void for_each_entry(const Product<T>& product, Visit visit) const {
    const Index count = product.tile.count;
    for (Index channel = 0; channel < w_.extent(1); ++channel) {
      T* const plane = product.image + channel * x_.stride(1);
      for (Index tap = 0; tap < tiles_.taps(); ++tap) {
        const Index* const offsets = product.tile.offsets_of(flipped_ ? tiles_.taps() - 1 - tap : tap);
        T* const row = product.columns.data + (channel * w_.stride(1) + tap * w_.layout.strides.back()) * count;
        for (Index i = 0; i < count; ++i) visit(row[i], offsets[i] == Tile::outside ? nullptr : plane + offsets[i]);
      }
    }
  }

  View x_;
  View w_;
  View y_;
  Index groups_;
  bool flipped_;
  Tiles tiles_;
  void* columns_;
};

/// Of a packed view.
template <class T>
void clear(const View& view) {
  std::fill_n(view.as<T>(), view.layout.size(), T{0});
}

}  // namespace

void HostDnn::convolve(const Convolution& how, const View& x, const View& w, const View& y) {
  launch_for<"loop.convolve">(x, [lowering = Lowering{queue_, how, x, w, y}]<class T>(T) {
    lowering.for_each_product<T>([&](const Product<T>& product) {
      lowering.gather(product);
      multiply<T>(product.filters, product.columns, 0, product.output);
    });
  });
}

void HostDnn::convolve_backward_data(const Convolution& how, const View& dy, const View& w, const View& dx) {
  launch_for<"loop.convolve_backward_data">(dx, [dx, lowering = Lowering{queue_, how, dx, w, dy}]<class T>(T) {
    clear<T>(dx);
    lowering.for_each_product<T>([&](const Product<T>& product) {
      multiply<T>(product.filters.transposed(), product.output, 0, product.columns);
      lowering.scatter(product);
    });
  });
}

void HostDnn::convolve_backward_filter(const Convolution& how, const View& x, const View& dy, const View& dw) {
  launch_for<"loop.convolve_backward_filter">(x, [dw, lowering = Lowering{queue_, how, x, dw, dy}]<class T>(T) {
    clear<T>(dw);
    lowering.for_each_product<T>([&](const Product<T>& product) {
      lowering.gather(product);
      multiply<T>(product.output, product.columns.transposed(), 1, product.filters);
    });
  });
}

}  // namespace tidemark::ops::dnn
