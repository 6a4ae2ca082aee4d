#include <cmath>

#include "tidemark/ops/elementwise.hpp"
#include "tidemark/ops/reduce.hpp"

#include "ops/dnn/layer_cases.hpp"

namespace tidemark::test {
namespace {

TIDEMARK_OP_SUITE(DnnTensorOps);

constexpr std::array all_operations{dnn::Operation::add, dnn::Operation::multiply, dnn::Operation::min,
                                    dnn::Operation::max, dnn::Operation::sqrt,     dnn::Operation::complement};
constexpr std::array all_statistics{dnn::Statistic::sum,     dnn::Statistic::product, dnn::Statistic::mean,
                                    dnn::Statistic::min,     dnn::Statistic::max,     dnn::Statistic::norm_inf,
                                    dnn::Statistic::norm_l1, dnn::Statistic::norm_l2};

bool selects(dnn::Statistic statistic) {
  return statistic >= dnn::Statistic::min && statistic <= dnn::Statistic::norm_inf;
}

TEST_P(DnnTensorOps, MatchPyTorch) {
  const auto reference = load_reference("dnn");
  const auto operand = [&](const std::string& name) { return make(reference.at("blend." + name), ElementType::f64); };
  const auto numbered = [&](const std::string& name, auto each) {
    return reference.at(name + "." + std::to_string(static_cast<int>(each)));
  };

  Tensor c = operand("c");
  dnn::add(operand("b"), c, {2, 0.5}, stream());
  EXPECT_TRUE(near(c, reference.at("blend.add")));
  c = operand("c");
  dnn::transform(operand("a"), c, {2, 0.5}, stream());
  EXPECT_TRUE(near(c, reference.at("blend.transform")));
  for (const dnn::Operation operation : all_operations) {
    c = operand("c");
    dnn::op_tensor(operand("a"), operand("b"), c, {operation, 2, 3, 0.5}, stream());
    EXPECT_TRUE(near(c, numbered("operation", operation)));
  }
  for (const dnn::Statistic statistic : all_statistics) {
    const auto [values, indices] = dnn::reduce(operand("c"), {statistic, {-1, 0}, selects(statistic)}, stream());
    EXPECT_TRUE(near(values, numbered("statistic", statistic)));
    EXPECT_TRUE(selects(statistic) ? near(indices, numbered("indices", statistic)) : near(indices, {{0}, {}}));
  }
}

TEST_P(DnnTensorOps, ArithmeticAgreesInEveryTypeAndLayout) {
  const std::vector<std::array<Dims, 2>> shapes{
      {{{}, {}}}, {{{7}, {1}}}, {{{3, 5, 1, 7}, {5, 1, 1}}}, {{{2, 3, 2, 3, 5}, {2, 1, 2, 1, 5}}}, {{{4, 0}, {4, 1}}}};
  for (const auto& [large, small] : shapes) {
    SCOPED_TRACE(to_string(large));
    std::vector<Values> inputs{random_values(large, 1, 1, 2), random_values(small, 2, 0, 2)};
    for (std::uint32_t seed = 3; seed < 7; ++seed) inputs.push_back(random_values(large, seed, 0, 1));
    expect_agreement(floating, inputs, [](const Tensors& in, const Stream& on) {
      dnn::add(in[1], in[2], {2, 0.5}, on);
      dnn::transform(in[0], in[3], {2, 0.5}, on);
      dnn::set(in[4], 0.1, on);
      dnn::op_tensor(in[0], in[1], in[5], {dnn::Operation::multiply, 2, 3, 0.5}, on);
      Tensors results = in;
      for (const auto operation : all_operations)
        results.push_back(dnn::op_tensor(in[0], in[1], {operation, 2, 3}, on));
      return results;
    });
  }
}

TEST_P(DnnTensorOps, ReductionsAgreeInEveryTypeAndLayout) {
  // The magnitudes differ and are exact in every type, so that there is one right index.
  Values x = filled({2, 3, 1, 5}, 0);
  for (std::size_t i = 0; i < x.data.size(); ++i)
    x.data[i] = (static_cast<double>(i * 7 % 30) + 17) / (i % 3 == 0 ? -32 : 32);
  for (const Dims& axes : {Dims{}, Dims{1}, Dims{0, 3}, Dims{2}}) {
    SCOPED_TRACE(to_string(axes));
    expect_agreement(floating, {x}, [&](const Tensors& in, const Stream& on) {
      Tensors results;
      for (const dnn::Statistic statistic : all_statistics) {
        results.push_back(dnn::reduce(in[0], {statistic, axes}, on).values);
        if (selects(statistic)) results.push_back(dnn::reduce(in[0], {statistic, axes, true}, on).indices);
      }
      return results;
    });
  }
}

TEST_P(DnnTensorOps, EveryKernelGivesProductsAndValuesWithTheirIndices) {
  // Short rows, long rows, columns, and few columns of very many rows.
  for (const auto& [extents, axis] :
       {std::pair{Dims{5000, 5}, 1}, {Dims{3, 70001}, 1}, {Dims{300, 64}, 0}, {Dims{350001, 3}, 0}}) {
    SCOPED_TRACE(to_string(extents));
    Values x = random_values(extents, 1);
    for (double& value : x.data) value = std::copysign(std::abs(value) < 1e-4 ? 2 : 1, value);
    const Stream host = Runtime{{.device = "host"}}.make_stream();
    const Tensor exact = ops::from_values(host, x.data, extents);
    const Tensor given = make(x);
    const dnn::Reduce product{dnn::Statistic::product, {axis}};
    EXPECT_TRUE(
        near(dnn::reduce(given, product, stream()).values, values_of(dnn::reduce(exact, product, host).values)));
    const auto [values, indices] = dnn::reduce(given, {dnn::Statistic::norm_inf, {axis}, true}, stream());
    EXPECT_TRUE(near(values, values_of(ops::norm_inf(exact, ops::keep(axis), host))));
    EXPECT_TRUE(near(indices, values_of(ops::argmax(ops::abs(exact, host), ops::keep(axis), host))));
  }
}

TEST_P(DnnTensorOps, ReductionsTakeOneElementOrNone) {
  EXPECT_TRUE(near(dnn::reduce(make({{}, {-2}}), {dnn::Statistic::norm_l2}, stream()).values, {{}, {2}}));
  const Tensor x = make(filled({2, 0}, 0));
  const auto of = [&](dnn::Statistic statistic, Index axis) {
    return dnn::reduce(x, {statistic, {axis}}, stream()).values;
  };
  EXPECT_TRUE(near(of(dnn::Statistic::sum, 1), filled({2, 1}, 0)));
  EXPECT_TRUE(near(of(dnn::Statistic::product, 1), filled({2, 1}, 1)));
  EXPECT_TRUE(near(of(dnn::Statistic::mean, 1), filled({2, 1}, std::nan(""))));
  EXPECT_TRUE(near(of(dnn::Statistic::max, 0), filled({1, 0}, 0)));
  EXPECT_THAT([&] { of(dnn::Statistic::max, 1); }, is_refused("there is no element to select"));
}

TEST_P(DnnTensorOps, AnOutputWithABetaOfZeroIsNotRead) {
  const Tensor a = make({{2}, {1, 2}});
  const Tensor x = make(filled({3, 2}, std::nan("")));
  dnn::add(a, x.select(0, 0), {.beta = 0}, stream());
  dnn::transform(a, x.select(0, 1), {}, stream());
  dnn::op_tensor(a, a, x.select(0, 2), {}, stream());
  EXPECT_TRUE(near(x, {{3, 2}, {1, 2, 1, 2, 2, 4}}));
}

TEST_P(DnnTensorOps, GapsAndWorkInPlaceNeedNoCopy) {
  const Tensor a = make({{2, 2}, {1, 2, 3, 4}}, ElementType::f32, Arrangement::gaps);
  const Tensor b = make(filled({2, 2}, 0), ElementType::f32, Arrangement::fortran);
  EXPECT_EQ(copies_in([&] {
              dnn::set(b, 10, stream());
              dnn::add(a, b, {}, stream());
              dnn::op_tensor(a, b, b, {.alpha_a = -2}, stream());
              dnn::op_tensor(a, b, a, {dnn::Operation::multiply}, stream());
              dnn::transform(a, b, {.beta = 1}, stream());
              EXPECT_EQ(ops::item<float>(dnn::reduce(a, {}, stream()).values), 70);
            }),
            0U);
  EXPECT_TRUE(near(b, {{2, 2}, {18, 24, 28, 30}}));
}

TEST_P(DnnTensorOps, OverlapsAreCopiedAndRepeatsAreNot) {
  const Tensor x = make({{2, 2}, {1, 2, 3, 4}});
  EXPECT_EQ(copies_in([&] { dnn::transform(x.transpose(), x, {}, stream()); }), 1U);
  EXPECT_EQ(copies_in([&] { dnn::add(make({{1}, {10}}).broadcast_to({2, 2}), x, {}, stream()); }), 0U);
  EXPECT_TRUE(near(x, {{2, 2}, {11, 13, 12, 14}}));
}

TEST_P(DnnTensorOps, RefuseWhatDoesNotFit) {
  const Tensor x = make(filled({2, 3}, 1));
  const Tensor v = make(filled({2}, 1));
  EXPECT_THAT([&] { dnn::add(v, x, {}, stream()); },
              is_refused("dnn_add(from: f32[2], to: f32[2, 3]): [2] cannot be broadcast to [2, 3]"));
  EXPECT_THAT([&] { dnn::transform(v, x, {}, stream()); }, is_refused("the extents must be the same"));
  EXPECT_THAT([&] { dnn::op_tensor(x, x, v, {}, stream()); }, is_refused("a and c must have the same extents"));
  EXPECT_THAT([&] { dnn::op_tensor(x, x, {.beta = 1}, stream()); }, is_refused("beta must be 0"));
  EXPECT_THAT([&] { dnn::reduce(x, {.axes = {1, -1}}, stream()); }, is_refused("the axes [1, -1] name axis 1 twice"));
  EXPECT_THAT([&] { dnn::reduce(v.broadcast_to({1 << 30, 2}), {dnn::Statistic::max, {}, true}, stream()); },
              is_refused("an i32 cannot count"));
  EXPECT_THAT([&] { dnn::reduce(x, {.axes = {2}}, stream()); }, is_refused("have no axis 2"));
  EXPECT_THAT([&] { dnn::reduce(x, {.indices = true}, stream()); },
              is_refused("only a minimum or a maximum has indices"));
}

}  // namespace
}  // namespace tidemark::test
