#include "api/alike_ranks.h"

#include "base/cpu.h"
#include "exec/team.h"
#include "graph/load.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::api {
namespace {

/// The greatest codes times the greatest weights: a kernel that adds in 16 bits gives half the sum.
constexpr const char* kSaturatingModel = R"(
  <ir_version: 8, opset_import: ["" : 13]>
  probe (float[1, 4, 1, 1] x) => (float[1, 1, 1, 1] y)
  <int8[1, 4, 1, 1] w = {127, 127, 127, 127}, int8 w_zero = {0}, uint8 zero = {0},
   float one = {1}, float step = {600}> {
    q = QuantizeLinear(x, one, zero)
    d = DequantizeLinear(q, one, zero)
    k = DequantizeLinear(w, one, w_zero)
    c = Conv(d, k)
    r = QuantizeLinear(c, step, zero)
    y = DequantizeLinear(r, step, zero)
  })";

std::string int8_sum_on(const engine::Engine& engine) {
  try {
    const Tensor input({1, 4, 1, 1}, std::vector(4, 255.0F));
    const Tensors sum = engine.load(graph::parse_model_text(kSaturatingModel), 1)->run({input});
    return text("{}", static_cast<double>(numbers_of(sum.at(0)).at(0)));
  } catch (const Error&) {
    return "none";
  }
}

}  // namespace

void require_alike_ranks(exec::Context& context, const Json& models,
                         std::span<const engine::Engine* const> engines) {
  exec::Team& team = context.executor.team();
  if (team.size() == 1) return;
  std::vector<std::string> descriptions;
  std::vector<std::string> sums;
  for (const engine::Engine* engine : engines) {
    descriptions.push_back(engine ? engine->traits().description : "none");
    sums.push_back(engine ? int8_sum_on(*engine) : "none");
  }
  const Json own{{"onnxtune version", version()},
                 {"model", models.dump()},
                 {"CPU instructions", instruction_sets()},
                 {"engine", join(descriptions)},
                 {"int8 sum", join(sums)}};
  const std::vector<exec::Records> all = team.gather("a check of the ranks", {{own}});
  const Json& first = all.front().at(0).fields;
  for (size_t rank = 1; rank < all.size(); ++rank) {
    for (const auto& fact : all[rank].at(0).fields.items()) {
      if (fact.value() == first.value(fact.key(), Json())) continue;
      throw input_error(
          "rank {} on {} would give other results than rank 0: it has the {} {}, against {}; use "
          "machines of one kind",
          rank, team.work()[rank].host, fact.key(), fact.value().get<std::string>(),
          first.value(fact.key(), ""));
    }
  }
}

}  // namespace onnxtune::api
