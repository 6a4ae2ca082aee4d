#include "backends/cuda/blas/arguments.hpp"
#include "backends/cuda/lapack/clear_non_finite.hpp"
#include "backends/cuda/lapack/clear_triangle.hpp"
#include "backends/cuda/lapack/handle.hpp"
#include "backends/interface/lazy_provider.hpp"

/// Queues one of the 64-bit routines with its default options. Each has a twin that takes the same arguments and says
/// how much workspace it needs.
#define TIDEMARK_CUSOLVER(routine, ...)                                                                         \
  [&] {                                                                                                         \
    CusolverHandle::Workspaces work;                                                                            \
    TIDEMARK_VENDOR(routine##_bufferSize, handle_, nullptr, __VA_ARGS__, &work.device_bytes, &work.host_bytes); \
    handle_.prepare(#routine, work);                                                                            \
    TIDEMARK_VENDOR(routine, handle_, nullptr, __VA_ARGS__, work.device, work.device_bytes, work.host,          \
                    work.host_bytes, work.info);                                                                \
  }()

/// The same for a routine that has only its older forms, one for each type, whose workspace counts elements.
#define TIDEMARK_CUSOLVER_TYPED(type, routine, ...)                                                         \
  [&] {                                                                                                     \
    int size = 0;                                                                                           \
    TIDEMARK_VENDOR_EITHER((type) == ElementType::f32, cusolverDnS##routine##_bufferSize,                   \
                           cusolverDnD##routine##_bufferSize, handle_, __VA_ARGS__, &size);                 \
    if (size < 0) throw SystemError{#routine " needs a workspace of 2^31 elements or more"};                \
    CusolverHandle::Workspaces work{.device_bytes = static_cast<std::size_t>(size) * element_size(type)};   \
    handle_.prepare(#routine, work);                                                                        \
    TIDEMARK_VENDOR_EITHER((type) == ElementType::f32, cusolverDnS##routine, cusolverDnD##routine, handle_, \
                           __VA_ARGS__, Untyped{work.device}, size, work.info);                             \
  }()

namespace tidemark::ops {
namespace {

/// For the older routines. The front end has refused what does not fit.
struct SmallMatrix {
  explicit SmallMatrix(const View& view)
      : data{view.data},
        rows{static_cast<int>(view.extent(0))},
        columns{static_cast<int>(view.extent(1))},
        leading{static_cast<int>(view.stride(1))} {}

  Untyped data;
  int rows;
  int columns;
  int leading;
};

/// gesvd iterates on the host, so Jacobi's method is up to four times as fast. But gesvd has a fast path for the values
/// of a tiny matrix, and its cost and its error grow more slowly.
bool suits_jacobi(const View& a, bool with_vectors) {
  constexpr Index tiny = 32;
  constexpr Index most_columns = 1024;
  return a.extent(1) <= most_columns && a.layout.size() <= Index{1} << 24 && (with_vectors || a.extent(1) > tiny);
}

class CudaLapack final : public Lapack {
 public:
  CudaLapack(Queue& queue, Provider& provider) : queue_{queue}, provider_{provider}, handle_{queue} {}

  void wait() override { handle_.wait(); }

  void clear(const View& a, Part part) override {
    const Columns columns{a.extent(0), a.extent(1), a.stride(1)};
    const bool above = part == Part::above_diagonal;
    vendor_call<"kernel.clear_triangle">([&] {
      return a.type == ElementType::f32 ? clear_triangle(a.as<float>(), columns, above, native_stream(queue_))
                                        : clear_triangle(a.as<double>(), columns, above, native_stream(queue_));
    });
  }

  void geqrf(const View& a, const View& tau) override {
    const cudaDataType type = data_type(a.type);
    TIDEMARK_CUSOLVER(cusolverDnXgeqrf, a.extent(0), a.extent(1), type, a.data, a.stride(1), type, tau.data, type);
  }

  void orgqr(const View& reflectors, const View& tau) override {
    const SmallMatrix q{reflectors};
    TIDEMARK_CUSOLVER_TYPED(tau.type, orgqr, q.rows, q.columns, q.columns, q.data, q.leading, Untyped{tau.data});
  }

  void ormqr(const View& reflectors, const View& tau, bool transposed, const View& b) override {
    const SmallMatrix q{reflectors};
    const SmallMatrix sides{b};
    const cublasOperation_t operation = transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    TIDEMARK_CUSOLVER_TYPED(tau.type, ormqr, CUBLAS_SIDE_LEFT, operation, sides.rows, sides.columns, q.columns, q.data,
                            q.leading, Untyped{tau.data}, sides.data, sides.leading);
  }

  ElementType pivot_type() const override { return ElementType::i64; }

  int getrf(const View& a, const View& pivots) override {
    return screened(a, [&] { queue_getrf(a, pivots); });
  }

  // Substituting with singular factors does no harm, so it does not wait to hear of those.
  int gesv(const View& a, const View& pivots, const View& b) override {
    return screened(a, [&] {
      queue_getrf(a, pivots);
      queue_getrs(a, pivots, b);
    });
  }

  int potrf(const View& a) override {
    const cudaDataType type = data_type(a.type);
    handle_.wait();  // for what an op that threw has left
    TIDEMARK_CUSOLVER(cusolverDnXpotrf, CUBLAS_FILL_MODE_LOWER, a.extent(0), type, a.data, a.stride(1), type);
    return handle_.wait().front();
  }

  int gesvd(const View& a, const View& u, const View& s, const View& vt) override {
    if (suits_jacobi(a, u.data != nullptr)) {
      // Jacobi's method fails to converge on some ill-conditioned matrices, so it works on a copy.
      const View copy = room_for(a);
      provider_.copier().copy(a, copy);
      if (const int info = gesvdj(copy, u, s, vt); info <= 0) return info;
    }
    const cudaDataType type = data_type(a.type);
    const signed char job = u.data != nullptr ? 'S' : 'N';
    return screened(a, [&] {
      TIDEMARK_CUSOLVER(cusolverDnXgesvd, job, job, a.extent(0), a.extent(1), type, a.data, a.stride(1), type, s.data,
                        type, u.data, u.stride(1), type, vt.data, vt.stride(1), type);
    });
  }

  int syevd(const View& a, const View& values, bool with_vectors) override {
    const cudaDataType type = data_type(a.type);
    const cusolverEigMode_t job = with_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    return screened(a, [&] {
      TIDEMARK_CUSOLVER(cusolverDnXsyevd, job, CUBLAS_FILL_MODE_LOWER, a.extent(0), type, a.data, a.stride(1), type,
                        values.data, type);
    });
  }

 private:
  /// Gives `not_finite`, or the `info` of the first routine that `queue_routines` calls. It waits only once, as a wait
  /// costs as much as factoring a small matrix. So the routines run in any case, with zeros in place of NaN and Inf.
  int screened(const View& a, auto queue_routines) {
    handle_.wait();  // for what an op that threw has left
    CusolverHandle::Workspaces work;
    handle_.prepare("kernel.clear_non_finite", work);
    vendor_call<"kernel.clear_non_finite">([&] {
      const Index count = a.layout.size();
      return a.type == ElementType::f32 ? clear_non_finite(a.as<float>(), count, work.info, native_stream(queue_))
                                        : clear_non_finite(a.as<double>(), count, work.info, native_stream(queue_));
    });
    queue_routines();
    const CusolverHandle::Infos infos = handle_.wait();
    return infos[0] != 0 ? not_finite : infos[1];
  }

  View room_for(const View& like) {
    return {queue_.scratch(static_cast<std::size_t>(like.layout.size()) * element_size(like.type)), like.type,
            like.layout};
  }

  int gesvdj(const View& a, const View& u, const View& s, const View& vt) {
    // It gives V and not its transpose, and needs room for the vectors even if they are not wanted.
    const bool with_vectors = u.data != nullptr;
    const View v = room_for(vt);
    const SmallMatrix matrix{a};
    const SmallMatrix left{with_vectors ? u : room_for(u)};
    const SmallMatrix right{v};
    gesvdjInfo_t options = nullptr;
    TIDEMARK_VENDOR(cusolverDnCreateGesvdjInfo, &options);
    const std::unique_ptr<gesvdjInfo, decltype(&cusolverDnDestroyGesvdjInfo)> owner{options,
                                                                                    cusolverDnDestroyGesvdjInfo};

    const cusolverEigMode_t job = with_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    const int thin = 1;
    return screened(a, [&] {
      int size = 0;
      TIDEMARK_VENDOR_EITHER(a.type == ElementType::f32, cusolverDnSgesvdj_bufferSize, cusolverDnDgesvdj_bufferSize,
                             handle_, job, thin, matrix.rows, matrix.columns, matrix.data, matrix.leading,
                             Untyped{s.data}, left.data, left.leading, right.data, right.leading, &size, options);
      CusolverHandle::Workspaces work{.device_bytes = static_cast<std::size_t>(size) * element_size(a.type)};
      handle_.prepare("gesvdj", work);
      TIDEMARK_VENDOR_EITHER(a.type == ElementType::f32, cusolverDnSgesvdj, cusolverDnDgesvdj, handle_, job, thin,
                             matrix.rows, matrix.columns, matrix.data, matrix.leading, Untyped{s.data}, left.data,
                             left.leading, right.data, right.leading, Untyped{work.device}, size, work.info, options);
      if (with_vectors) provider_.copier().copy(v.with_layout(Layout::dense(v.layout.extents)), vt);
    });
  }

  // Its twin does not take the pivots.
  void queue_getrf(const View& a, const View& pivots) {
    const cudaDataType type = data_type(a.type);
    CusolverHandle::Workspaces work;
    TIDEMARK_VENDOR(cusolverDnXgetrf_bufferSize, handle_, nullptr, a.extent(0), a.extent(1), type, a.data, a.stride(1),
                    type, &work.device_bytes, &work.host_bytes);
    handle_.prepare("cusolverDnXgetrf", work);
    TIDEMARK_VENDOR(cusolverDnXgetrf, handle_, nullptr, a.extent(0), a.extent(1), type, a.data, a.stride(1),
                    pivots.as<Index>(), type, work.device, work.device_bytes, work.host, work.host_bytes, work.info);
  }

  void queue_getrs(const View& factors, const View& pivots, const View& b) {
    const cudaDataType type = data_type(b.type);
    CusolverHandle::Workspaces work;
    handle_.prepare("cusolverDnXgetrs", work);
    TIDEMARK_VENDOR(cusolverDnXgetrs, handle_, nullptr, CUBLAS_OP_N, b.extent(0), b.extent(1), type, factors.data,
                    factors.stride(1), pivots.as<Index>(), type, b.data, b.stride(1), work.info);
  }

  Queue& queue_;
  Provider& provider_;
  CusolverHandle handle_;
};

}  // namespace

std::unique_ptr<Lapack> make_lapack(Queue& queue, Provider& provider) {
  return std::make_unique<CudaLapack>(queue, provider);
}

}  // namespace tidemark::ops
