#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "backends/host/launch.hpp"
#include "backends/host/numbers.hpp"
#include "backends/interface/arithmetic.hpp"
#include "backends/interface/lazy_provider.hpp"
#include "backends/interface/sum_of_squares.hpp"
#include "tensor/loops.hpp"

namespace tidemark::ops {
namespace {

/// Where Reducer::reduce writes.
struct Outputs {
  void* results;
  void* values;
};

/// What is known of one TAD, whose elements come in C order. One long sum takes them all, so it needs the precision of
/// f64.
template <class T>
class FoldAccumulator {
 public:
  using Value = std::conditional_t<std::is_integral_v<T>, Index, double>;

  void add(Fold fold, Value element, Index position) {
    if (fold.magnitudes) element = std::abs(element);
    if (fold.multiplied) {
      value_ = position == 0 ? element : value_ * element;
    } else if (fold.kind == Fold::Kind::sum) {
      value_ = static_cast<Value>(static_cast<Wrapping<Value>>(value_) + static_cast<Wrapping<Value>>(element));
    } else if (fold.kind == Fold::Kind::euclidean) {
      squares_ = squares_ + SumOfSquares::of(static_cast<double>(element));
    } else if (position == 0 || (!std::isnan(value_) && !(fold.reversed ? element >= value_ : element <= value_))) {
      value_ = element;
      position_ = position;
    }
  }

  void store(Fold fold, Index count, Outputs outputs, Index index) const {
    const auto [results, values] = outputs;
    if (values != nullptr) {
      static_cast<std::int32_t*>(results)[index] = static_cast<std::int32_t>(position_);
      static_cast<T*>(values)[index] = stored<T>(value_);
    } else if (fold.kind == Fold::Kind::position) {
      static_cast<Index*>(results)[index] = position_;
    } else if (fold.kind == Fold::Kind::greatest) {
      static_cast<T*>(results)[index] = stored<T>(value_);
    } else if constexpr (std::is_integral_v<T>) {
      static_cast<Index*>(results)[index] = value_;
    } else {
      const double sum = fold.kind == Fold::Kind::euclidean ? squares_.root() : value_;
      static_cast<T*>(results)[index] = stored<T>(fold.averaged ? sum / static_cast<double>(count) : sum);
    }
  }

 private:
  Value value_ = 0;
  Index position_ = 0;
  SumOfSquares squares_{};
};

/// The results from `next` on, for the run that starts at `first`.
template <class T>
void reduce_run(Fold fold, const TadRuns& tads, const Loops<1>& tad, const T* first, Outputs outputs, Index next) {
  // TADs that lie side by side, as columns do, are taken together, so that memory is read in order.
  constexpr Index max_side_by_side = 256;
  const Index side_by_side = std::abs(tads.run_stride) < std::abs(tad.step(0)) ? max_side_by_side : 1;
  std::array<FoldAccumulator<T>, max_side_by_side> storage;
  for (Index done = 0; done < tads.run_length; done += side_by_side) {
    const Index count = std::min(side_by_side, tads.run_length - done);
    FoldAccumulator<T>* const accumulators = storage.data();
    std::fill_n(accumulators, count, FoldAccumulator<T>{});
    Index position = 0;
    tad.for_each_run([&](const Loops<1>::Offsets& start) {
      for (Index i = 0; i < tad.run(); ++i, ++position) {
        const T* const elements = first + done * tads.run_stride + start[0] + i * tad.step(0);
        for (Index j = 0; j < count; ++j) accumulators[j].add(fold, worked(elements[j * tads.run_stride]), position);
      }
    });
    for (Index j = 0; j < count; ++j) accumulators[j].store(fold, position, outputs, next + done + j);
  }
}

void reduce_now(Fold fold, const TadRuns& tads, Outputs outputs) {
  const Loops<1> tad = loops_in_c_order(tads.first.layout);
  const Loops<1> repeats = loops_in_c_order(tads.repeats);
  Index next = 0;
  repeats.for_each_run([&](const Loops<1>::Offsets& start) {
    for (Index run = 0; run < repeats.run() * tads.start_count; ++run, next += tads.run_length) {
      const Index offset = start[0] + run / tads.start_count * repeats.step(0) + tads.starts[run % tads.start_count];
      with_number_type(tads.first.type,
                       [&]<class T>(T) { reduce_run(fold, tads, tad, tads.first.as<T>() + offset, outputs, next); });
    }
  });
}

class HostReducer final : public Reducer {
 public:
  explicit HostReducer(Queue& queue) : queue_{queue} {}

  void reduce(Fold fold, const TadRuns& tads, void* results, void* values) override {
    launch<"loop.reduce">(queue_, [=] { reduce_now(fold, tads, {results, values}); });
  }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<Reducer> make_reducer(Queue& queue) { return std::make_unique<HostReducer>(queue); }

}  // namespace tidemark::ops
