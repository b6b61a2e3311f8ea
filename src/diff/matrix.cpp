#include "diff/matrix.h"

#include <array>
#include <atomic>
#include <cmath>

#include "base/cpu.h"
#include "base/hash.h"
#include "base/indices.h"
#include "tasks/difference.h"

namespace onnxtune::diffing {
namespace {

/// Of one cell's outputs: past the first they go to a file, and past the second they are not kept
/// for resuming.
constexpr size_t kOutputsInMemory = size_t{4} << 20U;
constexpr size_t kOutputsInJournal = size_t{256} << 20U;

constexpr size_t kLeastRounds = 9;
constexpr size_t kMostRounds = 101;
constexpr double kTurnSeconds = 0.002;
constexpr double kSecondsPerCell = 0.15;

/// The outputs; and as fields, whether a later run varied, and by how much.
exec::Record run_sample(const engine::Session& session, const Tensors& feed, size_t repeat) {
  exec::Record record{.tensors = as_numbers(session.run(feed))};
  tasks::Difference total;
  for (size_t run = 1; run < repeat; ++run) {
    const Tensors again = as_numbers(session.run(feed));
    for (size_t i = 0; i < again.size(); ++i) {
      if (again[i].defined()) total += tasks::difference_of(record.tensors[i], again[i]);
    }
  }
  record.fields = {total.ratio() > 0, total.largest};
  return record;
}

/// If one rank cannot, the cell fails on all.
void load_everywhere(const MatrixCell& cell, exec::Executor& executor) {
  const auto load = [&](size_t) {
    cell.session->load();
    return exec::Record();
  };
  executor.map({.name = "loading",
                .items = indices(executor.processes()),
                .compute = load,
                .take = [](size_t, const exec::Record&) {},
                .pinned = true,
                .counts_steps = false});
}

void run_samples(MatrixCell& cell, const BridgedDataset& samples, size_t repeat,
                 exec::Executor& executor) {
  const std::string prefix = text("outputs/{}/{}/", cell.key(samples), repeat);
  const auto key = [&](size_t sample) { return prefix + std::to_string(sample); };
  executor.begin_stage(cell.engine->name.substr(0, 22), samples.size());
  std::vector<Json> repeats(samples.size());
  auto outputs = std::make_unique<TensorStore>(kOutputsInMemory);
  std::atomic<size_t> bytes = 0;
  const auto run_one = [&](size_t sample) {
    return about(samples.example(sample).name, [&] {
      try {
        return run_sample(*cell.session, samples.feed(cell.feed, sample), repeat);
      } catch (const EngineDown&) {  // about() makes a plain EngineError of it.
        std::atomic_ref(cell.engine_is_down) = true;
        throw;
      }
    });
  };
  const auto take = [&](size_t sample, const exec::Record& record) {
    for (const Tensor& output : record.tensors) bytes += output.bytes().size();
    outputs->put(sample, record.tensors);
    repeats[sample] = record.fields;
  };
  const std::array last{key(samples.size() - 1)};
  if (executor.recall(last).front().is_null()) load_everywhere(cell, executor);
  executor.map({.name = text("{} on {}, {} times", cell.model->hash, cell.engine->name, repeat),
                .items = indices(samples.size()),
                .compute = run_one,
                .take = take,
                .key = key,
                .is_kept = [&](const exec::Record&) { return bytes <= kOutputsInJournal; },
                .width = std::max<size_t>(1, executor.jobs() / cell.engine->threads)});
  for (const Json& fields : repeats) {
    cell.repeatability.varying_samples += fields[0].get<bool>() ? 1 : 0;
    cell.repeatability.largest = std::max(cell.repeatability.largest, fields[1].get<double>());
  }
  cell.outputs = std::move(outputs);
}

/// The seconds of each cell in each round; none for one that failed on the way.
Json time_in_rounds(std::span<MatrixCell* const> cells, const BridgedDataset& samples,
                    exec::Executor& executor, exec::Warnings& warnings) {
  std::vector<std::vector<double>> seconds(cells.size());
  std::vector<size_t> turns(cells.size());
  std::vector<Tensors> feeds;
  for (const MatrixCell* cell : cells) feeds.push_back(samples.feed(cell->feed, 0));
  double spent = 0;
  const double allowed = kSecondsPerCell * static_cast<double>(cells.size());
  executor.begin_stage("timing", kLeastRounds);
  for (size_t round = 0; round < kMostRounds && (round < kLeastRounds || spent < allowed);
       ++round) {
    for (size_t turn = 0; turn < cells.size(); ++turn) {
      executor.deadline().throw_if_stopped();
      const size_t i = (round + turn) % cells.size();
      if (round > seconds[i].size()) continue;
      try {
        const engine::Session& session = *cells[i]->session;
        if (round == 0) {
          const double once = std::max(session.repeat(feeds[i], 2).seconds.back(), 1e-6);
          turns[i] = static_cast<size_t>(std::ceil(kTurnSeconds / once));
        }
        seconds[i].push_back(session.time(feeds[i], turns[i]));
        spent += seconds[i].back() * static_cast<double>(turns[i]);
      } catch (const EngineError& error) {
        warnings.warn(text("{} could not be timed: {}", cells[i]->name(), error.what()));
        seconds[i].clear();
      }
    }
    executor.step();
  }
  return seconds;
}

}  // namespace

Tensors as_numbers(Tensors outputs) {
  for (Tensor& output : outputs) {
    if (is_narrow(output.type())) output = convert(output, DataType::kFloat);
    if (output.type() != DataType::kString) continue;
    std::vector<int64_t> hashes;
    for (const std::string& string : strings_of(output))
      hashes.push_back(static_cast<int64_t>(hash_bytes(string)));
    output = Tensor(output.shape(), std::move(hashes));
  }
  return outputs;
}

std::string MatrixCell::key(const BridgedDataset& samples) const {
  const engine::EngineTraits& traits = engine->instance->traits();
  return hash_name(hash_bytes(join({model->hash, samples.hash(feed), engine->spec,
                                    traits.description, traits.cpu, cpu_field("flags")})));
}

MatrixCell run_cell(const DiffModel& model, size_t feed, const DiffEngine& engine,
                    const BridgedDataset& samples, size_t repeat, exec::Executor& executor) {
  MatrixCell cell{.model = &model, .feed = feed, .engine = &engine, .error = engine.error};
  if (!engine.may_take(model)) {
    cell.error.clear();
    cell.skipped = engine.instance && !engine.instance->traits().can_take(model.kind)
                       ? text("it does not take {}", describe(model.kind))
                       : "it is there for another model";
    return cell;
  }
  if (!engine.instance) return cell;
  cell.error = samples.problem(feed);
  if (!cell.error.empty()) return cell;
  cell.session = std::make_unique<engine::DeferredSession>(
      [&] { return model.load(*engine.instance, engine.threads); });
  try {
    if (!model.signature) {
      cell.session->load();
      throw engine_error("it loads only now and then");
    }
    run_samples(cell, samples, repeat, executor);
  } catch (const EngineError& error) {
    cell.error = error.what();
    if (dynamic_cast<const EngineDown*>(&error)) cell.engine_is_down = true;
    cell.session.reset();
  }
  return cell;
}

void time_cells(std::span<MatrixCell> cells, const BridgedDataset& samples,
                exec::Executor& executor, exec::Warnings& warnings) {
  std::vector<MatrixCell*> timed;
  std::string key = "timing";
  for (MatrixCell& cell : cells) {
    if (!cell.ran() || cell.engine->instance->traits().emulated) continue;
    timed.push_back(&cell);
    key += "/" + cell.key(samples);
  }
  // Not Executor::once(), since the key names the CPU, and so may differ between ranks.
  Json seconds;
  executor.map(
      {.name = "timing",
       .items = indices(1),
       .compute =
           [&](size_t) { return exec::Record{time_in_rounds(timed, samples, executor, warnings)}; },
       .take = [&](size_t, const exec::Record& record) { seconds = record.fields; },
       .key = [&](size_t) { return key; },
       .pinned = true,
       .counts_steps = false});
  for (size_t i = 0; i < timed.size(); ++i) {
    seconds[i].get_to(timed[i]->seconds);
    timed[i]->session.reset();
  }
}

}  // namespace onnxtune::diffing
