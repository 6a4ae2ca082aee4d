#pragma once

#include <memory>

#include "backends/interface/blas.hpp"
#include "backends/interface/copier.hpp"
#include "backends/interface/dnn.hpp"
#include "backends/interface/elementwise.hpp"
#include "backends/interface/lapack.hpp"
#include "backends/interface/provider.hpp"
#include "backends/interface/reducer.hpp"

namespace tidemark::ops {

// Each module defines these for itself, beside the family's code.
std::unique_ptr<Copier> make_copier(Queue& queue);
std::unique_ptr<Elementwise> make_elementwise(Queue& queue);
std::unique_ptr<Reducer> make_reducer(Queue& queue);
std::unique_ptr<Blas> make_blas(Queue& queue);
std::unique_ptr<Lapack> make_lapack(Queue& queue, Provider& provider);
std::unique_ptr<Dnn> make_dnn(Queue& queue, Provider& provider);

/// What both providers have in common. A library's handle takes long to make, so none is made before it is needed.
class LazyProvider : public Provider {
 public:
  explicit LazyProvider(Queue& queue) : queue_{queue} {}

  Copier& copier() final { return get(copier_, make_copier); }
  Elementwise& elementwise() final { return get(elementwise_, make_elementwise); }
  Reducer& reducer() final { return get(reducer_, make_reducer); }
  Blas& blas() final { return get(blas_, make_blas); }
  Lapack& lapack() final { return get(lapack_, make_lapack, *this); }
  Dnn& dnn() final { return get(dnn_, make_dnn, *this); }

 private:
  template <class Made, class... Arguments>
  Made& get(std::unique_ptr<Made>& family, auto make, Arguments&... arguments) {
    if (family == nullptr) [[unlikely]] {
      family = make(queue_, arguments...);
    }
    return *family;
  }

  Queue& queue_;
  std::unique_ptr<Copier> copier_;
  std::unique_ptr<Elementwise> elementwise_;
  std::unique_ptr<Reducer> reducer_;
  std::unique_ptr<Blas> blas_;
  std::unique_ptr<Lapack> lapack_;
  std::unique_ptr<Dnn> dnn_;
};

}  // namespace tidemark::ops
