#include <algorithm>

#include "backends/host/launch.hpp"
#include "backends/interface/lazy_provider.hpp"
#include "tensor/host_copy.hpp"

namespace tidemark::ops {
namespace {

class HostCopier final : public Copier {
 public:
  explicit HostCopier(Queue& queue) : queue_{queue} {}

  void copy(const View& from, const View& to) override {
    launch<"loop.copy">(queue_, [=] { detail::host_copy(from, to); });
  }

  void fill(const View& to, Bits value) override {
    launch<"loop.fill">(queue_, [=] {
      alignas(double) Bits element = value;
      View repeated{element.data(), to.type, to.layout};
      std::ranges::fill(repeated.layout.strides, 0);
      detail::host_copy(repeated, to);
    });
  }

 private:
  Queue& queue_;
};

}  // namespace

std::unique_ptr<Copier> make_copier(Queue& queue) { return std::make_unique<HostCopier>(queue); }

}  // namespace tidemark::ops
