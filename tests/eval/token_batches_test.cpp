#include "eval/token_batches.h"

#include <gtest/gtest.h>

#include "base/indices.h"
#include "base/own_arrays.h"
#include "exec/context.h"
#include "graph/load.h"
#include "graph/save.h"
#include "support/models.h"

namespace onnxtune::test {
namespace {

/// How many batches 120 texts of three lengths take. Each must get the results that it has alone.
size_t batches_for(const std::string& nodes) {
  exec::Context context({.jobs = 1});
  const TempFolder folder;
  write_atomically(
      folder.path() / "model.onnx",
      serialize(make_model(
          "(int64[N, T] ids) => (float[N, T, 16] y) { e = Gather(table, ids) " + nodes + "}",
          {{"table", random_tensor({50, 16})}, {"w", random_weight({16, 16})}})));
  const pipeline::FloatModel source(graph::load_model(folder.path() / "model.onnx"), {},
                                    context.warnings);
  const auto read = [&](size_t index) {
    std::vector<int64_t> ids(3 + index % 3);
    for (Random random(index); int64_t& id : ids) id = static_cast<int64_t>(random.below(50));
    return to_arrays(source.inputs(), {Tensor({1, std::ssize(ids)}, ids)});
  };
  const auto session = source.load(engine(), 1);
  const data::Dataset data({.source = DataSource{.size = 120, .read = read}}, source.inputs(),
                           context.seed(), context.executor, context.warnings);
  const data::Samples samples = indices(data.size());
  const eval::TokenBatches batches(source, *session, data, samples, true, context.executor);
  const auto alone = [&](size_t sample) { return session->run(data.feed(sample)); };
  size_t seen = 0;
  const size_t count = batches.first_samples().size();
  for (size_t batch = 0; batch < count; ++batch) {
    for (const auto& [sample, outputs] :
         std::views::zip(batches.samples(batch), batches.run(batch, alone))) {
      EXPECT_EQ(outputs[0].shape(), alone(sample)[0].shape());
      EXPECT_EQ(elements(outputs[0]), elements(alone(sample)[0]));
      ++seen;
    }
  }
  EXPECT_EQ(seen, samples.size());
  return count;
}

TEST(TokenBatches, JoinsTextsOfOneLength) { EXPECT_EQ(batches_for("y = MatMul(e, w)"), 15); }

TEST(TokenBatches, LeavesAModelThatMixesItsRows) {
  EXPECT_EQ(batches_for("m = ReduceMax<axes = [0]>(e)  y = Add(e, m)"), 120);
}

}  // namespace
}  // namespace onnxtune::test
