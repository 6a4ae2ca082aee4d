#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include <lapacke.h>

#include "backends/host/blas/openblas.hpp"
#include "backends/interface/lazy_provider.hpp"

/// Runs LAPACKE's routine for that type, and gives its `info`. The `_work` ones neither allocate nor look for NaN.
#define TIDEMARK_LAPACKE(type, routine, ...)                                                                      \
  wait_for(#routine, [&](int* info) {                                                                             \
    TIDEMARK_OPENBLAS(queue_, type, info, LAPACKE_s##routine##_work, LAPACKE_d##routine##_work, LAPACK_COL_MAJOR, \
                      __VA_ARGS__);                                                                               \
  })

namespace tidemark::ops {
namespace {

class HostLapack final : public Lapack {
 public:
  explicit HostLapack(Queue& queue) : queue_{queue} {}

  void wait() override {}  // each routine has

  void clear(const View& a, Part part) override {
    launch<"loop.clear_triangle">(queue_, [=] {
      const auto width = static_cast<Index>(element_size(a.type));
      const Index rows = a.extent(0);
      for (Index column = 0; column < a.extent(1); ++column) {
        const Index first = part == Part::above_diagonal ? 0 : std::min(column + 1, rows);
        const Index end = part == Part::above_diagonal ? std::min(column, rows) : rows;
        std::memset(a.as<std::byte>() + (column * a.stride(1) + first) * width, 0,
                    static_cast<std::size_t>((end - first) * width));
      }
    });
  }

  void geqrf(const View& a, const View& tau) override {
    with_workspace(a.type, [&](void* work, Index size) {
      return TIDEMARK_LAPACKE(a.type, geqrf, a.extent(0), a.extent(1), a.data, a.stride(1), tau.data, work, size);
    });
  }

  void orgqr(const View& reflectors, const View& tau) override {
    const Index k = reflectors.extent(1);
    with_workspace(tau.type, [&](void* work, Index size) {
      return TIDEMARK_LAPACKE(tau.type, orgqr, reflectors.extent(0), k, k, reflectors.data, reflectors.stride(1),
                              tau.data, work, size);
    });
  }

  void ormqr(const View& reflectors, const View& tau, bool transposed, const View& b) override {
    with_workspace(b.type, [&](void* work, Index size) {
      return TIDEMARK_LAPACKE(b.type, ormqr, 'L', transposed ? 'T' : 'N', b.extent(0), b.extent(1),
                              reflectors.extent(1), reflectors.data, reflectors.stride(1), tau.data, b.data,
                              b.stride(1), work, size);
    });
  }

  ElementType pivot_type() const override { return element_type_of<lapack_int>; }

  int getrf(const View& a, const View& pivots) override {
    if (!is_finite(a)) return not_finite;
    return TIDEMARK_LAPACKE(a.type, getrf, a.extent(0), a.extent(1), a.data, a.stride(1), pivots.data);
  }

  int gesv(const View& a, const View& pivots, const View& b) override {
    if (const int info = getrf(a, pivots); info != 0) return info;
    return TIDEMARK_LAPACKE(b.type, getrs, 'N', b.extent(0), b.extent(1), a.data, a.stride(1), pivots.data, b.data,
                            b.stride(1));
  }

  int potrf(const View& a) override { return TIDEMARK_LAPACKE(a.type, potrf, 'L', a.extent(0), a.data, a.stride(1)); }

  // For these two LAPACK works out the workspace's size in an `int`, so its leading terms are checked first.

  int gesvd(const View& a, const View& u, const View& s, const View& vt) override {
    if (!is_finite(a)) return not_finite;
    const Index n = a.extent(1);
    if (u.data != nullptr) openblas_int(Index{openblas_int(n * n)} * 4 + 7 * n);
    void* const integers = integer_workspace(8 * n);
    return with_workspace(a.type, [&](void* work, Index size) {
      return TIDEMARK_LAPACKE(a.type, gesdd, u.data != nullptr ? 'S' : 'N', a.extent(0), n, a.data, a.stride(1), s.data,
                              u.data, u.stride(1), vt.data, vt.stride(1), work, size, integers);
    });
  }

  int syevd(const View& a, const View& values, bool with_vectors) override {
    if (!is_finite(a)) return not_finite;
    const Index n = a.extent(0);
    if (with_vectors) openblas_int(Index{openblas_int(n * n)} * 2 + 6 * n + 1);
    const Index integer_count = 5 * n + 3;
    void* const integers = integer_workspace(integer_count);
    return with_workspace(a.type, [&](void* work, Index size) {
      return TIDEMARK_LAPACKE(a.type, syevd, with_vectors ? 'V' : 'N', 'L', n, a.data, a.stride(1), values.data, work,
                              size, integers, integer_count);
    });
  }

 private:
  bool is_finite(const View& a) {
    const auto all_finite = [size = a.layout.size()](const auto* first) {
      return std::all_of(first, first + size, [](auto value) { return std::isfinite(value); });
    };
    bool finite = false;
    launch<"loop.is_finite">(queue_, [=, &finite] {
      finite = a.type == ElementType::f32 ? all_finite(a.as<float>()) : all_finite(a.as<double>());
    });
    queue_.device().synchronize(queue_.handle());
    return finite;
  }

  int wait_for(const char* routine, auto enqueue) {
    int info = 0;
    enqueue(&info);
    queue_.device().synchronize(queue_.handle());
    if (info < 0) throw SystemError{std::string{routine} + " refused its argument " + std::to_string(-info)};
    return info;
  }

  /// Calls the routine twice: with a size of −1 it only stores the size that it wants, as the first element.
  int with_workspace(ElementType type, auto routine) {
    float as_f32 = 0;
    double as_f64 = 0;
    routine(type == ElementType::f32 ? static_cast<void*>(&as_f32) : &as_f64, -1);
    const auto size = static_cast<Index>(type == ElementType::f32 ? double{as_f32} : as_f64);
    return routine(queue_.scratch(static_cast<std::size_t>(size) * element_size(type)), size);
  }

  void* integer_workspace(Index count) { return queue_.scratch(static_cast<std::size_t>(count) * sizeof(lapack_int)); }

  Queue& queue_;
};

}  // namespace

std::unique_ptr<Lapack> make_lapack(Queue& queue, Provider& /*provider*/) {
  return std::make_unique<HostLapack>(queue);
}

}  // namespace tidemark::ops
