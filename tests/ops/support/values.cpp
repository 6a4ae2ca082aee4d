#include "ops/support/values.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tidemark/ops/host_data.hpp"

#include "support/process.hpp"

namespace tidemark::test {

Values values_of(const ops::Tensor& tensor) { return {tensor.extents(), ops::to_vector<double>(tensor)}; }

Values random_values(const ops::Dims& extents, std::uint32_t seed, double low, double high) {
  std::mt19937 engine{seed};
  std::uniform_real_distribution<double> uniform{low, high};
  Values values{extents, std::vector<double>(static_cast<std::size_t>(ops::Layout::dense(extents).size()))};
  std::ranges::generate(values.data, [&] { return uniform(engine); });
  return values;
}

std::map<std::string, Values> load_reference(const std::string& family) {
  const auto file = nlohmann::json::parse(read_file(prefix() / "libexec/tidemark/reference" / (family + ".json")));
  std::map<std::string, Values> reference;
  for (const auto& [name, entry] : file.items()) {
    reference[name] = {ops::Dims{entry.at("extents").get<std::vector<ops::Index>>()}, entry.at("values")};
  }
  return reference;
}

double tolerance(ElementType type) {
  switch (type) {
    case ElementType::f64:
      return 1e-12;
    case ElementType::f32:
      return 1e-5;
    case ElementType::f16:
      return 2e-3;
    case ElementType::bf16:
      return 1.6e-2;
    default:
      return 0;
  }
}

testing::AssertionResult near(const Values& actual, const Values& expected, double relative) {
  if (actual.extents != expected.extents) {
    return testing::AssertionFailure() << "the extents are " << to_string(actual.extents) << ", not "
                                       << to_string(expected.extents);
  }
  double scale = 0;
  for (const double value : expected.data) scale = std::max(scale, std::isfinite(value) ? std::abs(value) : 0);
  for (std::size_t i = 0; i < expected.data.size(); ++i) {
    const double got = actual.data[i];
    const double wanted = expected.data[i];
    if (got == wanted || std::abs(got - wanted) <= relative * scale || (std::isnan(got) && std::isnan(wanted)))
      continue;
    return testing::AssertionFailure() << fmt::format("element {} of {} is {}, not {} within {}", i,
                                                      to_string(actual.extents), got, wanted, relative * scale);
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult near(const ops::Tensor& actual, const Values& expected, double slack) {
  return near(values_of(actual), expected, slack * tolerance(actual.type()));
}

}  // namespace tidemark::test
