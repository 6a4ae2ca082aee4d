#include "backends/cuda/blas/arguments.hpp"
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

class CudaLapack final : public Lapack {
 public:
  explicit CudaLapack(Queue& queue) : queue_{queue}, handle_{queue} {}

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

  // Its twin does not take the pivots.
  int getrf(const View& a, const View& pivots) override {
    const cudaDataType type = data_type(a.type);
    CusolverHandle::Workspaces work;
    TIDEMARK_VENDOR(cusolverDnXgetrf_bufferSize, handle_, nullptr, a.extent(0), a.extent(1), type, a.data, a.stride(1),
                    type, &work.device_bytes, &work.host_bytes);
    handle_.prepare("cusolverDnXgetrf", work);
    TIDEMARK_VENDOR(cusolverDnXgetrf, handle_, nullptr, a.extent(0), a.extent(1), type, a.data, a.stride(1),
                    pivots.as<Index>(), type, work.device, work.device_bytes, work.host, work.host_bytes, work.info);
    return handle_.wait();
  }

  void getrs(const View& factors, const View& pivots, const View& b) override {
    const cudaDataType type = data_type(b.type);
    CusolverHandle::Workspaces work;
    handle_.prepare("cusolverDnXgetrs", work);
    TIDEMARK_VENDOR(cusolverDnXgetrs, handle_, nullptr, CUBLAS_OP_N, b.extent(0), b.extent(1), type, factors.data,
                    factors.stride(1), pivots.as<Index>(), type, b.data, b.stride(1), work.info);
  }

  int potrf(const View& a) override {
    const cudaDataType type = data_type(a.type);
    TIDEMARK_CUSOLVER(cusolverDnXpotrf, CUBLAS_FILL_MODE_LOWER, a.extent(0), type, a.data, a.stride(1), type);
    return handle_.wait();
  }

  int gesvd(const View& a, const View& u, const View& s, const View& vt) override {
    const cudaDataType type = data_type(a.type);
    const signed char job = u.data != nullptr ? 'S' : 'N';
    TIDEMARK_CUSOLVER(cusolverDnXgesvd, job, job, a.extent(0), a.extent(1), type, a.data, a.stride(1), type, s.data,
                      type, u.data, u.stride(1), type, vt.data, vt.stride(1), type);
    return handle_.wait();
  }

  int syevd(const View& a, const View& values, bool with_vectors) override {
    const cudaDataType type = data_type(a.type);
    const cusolverEigMode_t job = with_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    TIDEMARK_CUSOLVER(cusolverDnXsyevd, job, CUBLAS_FILL_MODE_LOWER, a.extent(0), type, a.data, a.stride(1), type,
                      values.data, type);
    return handle_.wait();
  }

 private:
  Queue& queue_;
  CusolverHandle handle_;
};

}  // namespace

std::unique_ptr<Lapack> make_lapack(Queue& queue, Provider& /*provider*/) {
  return std::make_unique<CudaLapack>(queue);
}

}  // namespace tidemark::ops
