#include "diff/matrix.h"

#include <cmath>

#include "base/cpu.h"
#include "base/hash.h"
#include "base/indices.h"
#include "exec/context.h"
#include "exec/journal.h"
#include "exec/team.h"
#include "tasks/difference.h"

namespace onnxtune {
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
Record run_sample(const Session& session, const Tensors& feed, size_t repeat) {
  Record record{.tensors = as_numbers(session.run(feed))};
  Difference total;
  for (size_t run = 1; run < repeat; ++run) {
    const Tensors again = as_numbers(session.run(feed));
    for (size_t i = 0; i < again.size(); ++i) {
      if (again[i].defined()) total += difference_of(record.tensors[i], again[i]);
    }
  }
  record.fields = {total.ratio() > 0, total.largest};
  return record;
}

/// If one rank cannot, the cell fails on all.
void load_everywhere(const MatrixCell& cell, Context& context) {
  const auto load = [&](size_t) {
    cell.session->load();
    return Record();
  };
  context.executor.map({.name = "loading",
                        .items = indices(context.executor.team().size()),
                        .compute = load,
                        .take = [](size_t, const Record&) {},
                        .pinned = true,
                        .counts_steps = false});
}

void run_samples(MatrixCell& cell, const SharedSamples& samples, size_t repeat, Context& context) {
  const std::string prefix = text("outputs/{}/{}/", cell.key(samples), repeat);
  const auto key = [&](size_t sample) { return prefix + std::to_string(sample); };
  context.executor.begin_stage(cell.venue->name.substr(0, 22), samples.size());
  std::vector<Json> repeats(samples.size());
  auto outputs = std::make_unique<TensorStore>(kOutputsInMemory);
  std::atomic<size_t> bytes = 0;
  const auto run_one = [&](size_t sample) {
    return about(samples.all()[sample].name, [&] {
      return run_sample(*cell.session, samples.feed(cell.feed, sample), repeat);
    });
  };
  const auto take = [&](size_t sample, const Record& record) {
    for (const Tensor& output : record.tensors) bytes += output.bytes().size();
    outputs->put(sample, record.tensors);
    repeats[sample] = record.fields;
  };
  const auto is_new = [&] {
    return Json(!context.executor.journal().has(key(samples.size() - 1)));
  };
  if (context.executor.team().from_leader("a cell", is_new).get<bool>())
    load_everywhere(cell, context);
  context.executor.map(
      {.name = text("{} on {}, {} times", cell.model->hash, cell.venue->name, repeat),
       .items = indices(samples.size()),
       .compute = run_one,
       .take = take,
       .key = key,
       .is_kept = [&](const Record&) { return bytes <= kOutputsInJournal; },
       .width = std::max<size_t>(1, context.executor.jobs() / context.options.threads)});
  for (const Json& fields : repeats) {
    cell.repeatability.varying_samples += fields[0].get<bool>() ? 1 : 0;
    cell.repeatability.largest = std::max(cell.repeatability.largest, fields[1].get<double>());
  }
  cell.outputs = std::move(outputs);
}

/// The seconds of each cell in each round; none for one that failed on the way.
Json time_in_rounds(std::span<MatrixCell* const> cells, const SharedSamples& samples,
                    Context& context) {
  std::vector<std::vector<double>> seconds(cells.size());
  std::vector<size_t> turns(cells.size());
  std::vector<Tensors> feeds;
  for (const MatrixCell* cell : cells) feeds.push_back(samples.feed(cell->feed, 0));
  double spent = 0;
  const double allowed = kSecondsPerCell * static_cast<double>(cells.size());
  context.executor.begin_stage("timing", kLeastRounds);
  for (size_t round = 0; round < kMostRounds && (round < kLeastRounds || spent < allowed);
       ++round) {
    for (size_t turn = 0; turn < cells.size(); ++turn) {
      context.executor.deadline().throw_if_stopped();
      const size_t i = (round + turn) % cells.size();
      if (round > seconds[i].size()) continue;
      try {
        const Session& session = *cells[i]->session;
        if (round == 0) {
          const double once = std::max(session.repeat(feeds[i], 2).seconds.back(), 1e-6);
          turns[i] = static_cast<size_t>(std::ceil(kTurnSeconds / once));
        }
        seconds[i].push_back(session.time(feeds[i], turns[i]));
        spent += seconds[i].back() * static_cast<double>(turns[i]);
      } catch (const EngineError& error) {
        context.warnings.warn(text("{} could not be timed: {}", cells[i]->name(), error.what()));
        seconds[i].clear();
      }
    }
    context.executor.step();
  }
  return seconds;
}

}  // namespace

Tensors as_numbers(Tensors outputs) {
  for (Tensor& output : outputs) {
    if (is_narrow(output.type())) output = convert(output, DataType::kFloat);
    if (output.type() != DataType::kString) continue;
    std::vector<int16_t> hashes;
    for (const std::string& string : strings_of(output))
      hashes.push_back(static_cast<int16_t>(hash_bytes(string)));
    output = Tensor(output.shape(), std::move(hashes));
  }
  return outputs;
}

std::string MatrixCell::key(const SharedSamples& samples) const {
  const EngineTraits& traits = venue->engine->traits();
  return hash_name(hash_bytes(join({model->hash, samples.hash(feed), venue->spec,
                                    traits.description, traits.cpu, cpu_field("flags")})));
}

MatrixCell run_cell(const Contender& model, size_t feed, const Venue& venue,
                    const SharedSamples& samples, size_t repeat, Context& context) {
  MatrixCell cell{.model = &model, .feed = feed, .venue = &venue, .error = venue.error};
  if (!venue.engine) return cell;
  if (!venue.engine->traits().can_take(model.kind)) {
    cell.skipped = text("it does not take {}", describe(model.kind));
    return cell;
  }
  cell.error = samples.problem(feed);
  if (!cell.error.empty()) return cell;
  cell.session = std::make_unique<DeferredSession>(
      [&, threads = context.options.threads] { return model.load(*venue.engine, threads); });
  try {
    if (!model.signature) {
      cell.session->load();
      throw engine_error("it loads only now and then");
    }
    run_samples(cell, samples, repeat, context);
  } catch (const EngineError& error) {
    cell.error = error.what();
    cell.session.reset();
  }
  return cell;
}

void time_cells(std::span<MatrixCell> cells, const SharedSamples& samples, Context& context) {
  std::vector<MatrixCell*> timed;
  std::string key = "timing";
  for (MatrixCell& cell : cells) {
    if (!cell.ran()) continue;
    timed.push_back(&cell);
    key += "/" + cell.key(samples);
  }
  const Json seconds = context.executor.team().from_leader("timing", [&] {
    return context.executor.journal().remember(
        key, [&] { return time_in_rounds(timed, samples, context); });
  });
  for (size_t i = 0; i < timed.size(); ++i) {
    seconds[i].get_to(timed[i]->seconds);
    timed[i]->session.reset();
  }
}

}  // namespace onnxtune
