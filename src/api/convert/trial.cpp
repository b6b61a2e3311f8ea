#include "api/convert/trial.h"

#include <array>
#include <cmath>
#include <set>

#include "base/hash.h"
#include "diff/agreement.h"
#include "engine/python.h"
#include "engine/secrets.h"
#include "engine/worker_pool.h"
#include "report/number_text.h"
#include "stats/power.h"

namespace onnxtune::api {
namespace {

constexpr double kModuleStartPatience = 120;

class SharedSession final : public engine::Session {
 public:
  explicit SharedSession(std::shared_ptr<const engine::Session> session)
      : session_(std::move(session)) {}
  engine::Runs repeat(const Tensors& feed, size_t count) const override {
    return session_->repeat(feed, count);
  }

 private:
  std::shared_ptr<const engine::Session> session_;
};

Side loaded_once(Side side) {
  side.session =
      std::make_shared<engine::DeferredSession>([load = side.model.load, engine = side.engine] {
        return load(*engine.instance, engine.threads);
      });
  side.model.load = [session = side.session](const engine::Engine&, int) {
    return std::make_unique<SharedSession>(session);
  };
  return side;
}

void require_engine(const std::string& spec, exec::Context& context) {
  try {
    engine::make_engine({spec}, {1, context.options.engine_timeout}, context.warnings);
  } catch (const EngineError& error) {
    throw EngineDown(error.what());
  }
}

bool is_all_nan(const Tensor& output) {
  if (!is_floating(output.type()) || output.size() == 0) return false;
  const Tensor floats = convert(output, DataType::kFloat);
  return std::ranges::all_of(floats.values<float>(), [](float x) { return std::isnan(x); });
}

TrialOutcome source_outcome(const diffing::MatrixCell& cell, const diffing::BridgedDataset& data) {
  TrialOutcome outcome{.samples = data.size(), .source_feed = data.feed(0, 0)};
  std::set<uint64_t> seen;
  for (size_t sample = 0; sample < data.size(); ++sample) {
    uint64_t hash = 0;
    for (const Tensor& output : cell.outputs->get(sample)) {
      hash = hash_bytes(output.bytes(), hash);
      outcome.gives_nan |= is_all_nan(output);
    }
    seen.insert(hash);
  }
  outcome.varies = seen.size() > 1;
  return outcome;
}

std::string shape_problem(const diffing::Agreement& pair, const Signature& signature,
                          bool may_change_layout) {
  const Tensors expected = pair.first->outputs->get(0);
  const Tensors given = pair.second->outputs->get(0);
  const Tensors bridged = pair.outputs_for(0).second;
  for (const auto& [place, output] : std::views::enumerate(pair.bridge.pairs())) {
    const Shape& shape = expected[output.first].shape();
    if ((may_change_layout ? bridged[place] : given[output.second]).shape() == shape) continue;
    return text("gives '{}' as {}, and the source as {}", signature.outputs[output.first].name,
                to_string(given[output.second].shape()), to_string(shape));
  }
  return {};
}

std::string value_problem(const diffing::Agreement& pair, const Signature& signature,
                          const Budget& budget) {
  // The advice that follows a mismatch is about the options of `diff`.
  if (const auto& mismatches = pair.bridge.mismatches(); !mismatches.empty())
    return mismatches.front().substr(0, mismatches.front().find("; if that is meant"));
  const double worst = stats::to_db(pair.worst_noise());
  if (budget.min_sqnr && worst < *budget.min_sqnr) {
    const auto output = std::ranges::max_element(pair.outputs, {}, &tasks::Difference::ratio);
    const size_t index = pair.bridge.pairs()[output - pair.outputs.begin()].first;
    return text("differs in '{}': the SQNR is {}, and the limit {:g} dB",
                signature.outputs[index].name, reporting::decibel_text(worst), *budget.min_sqnr);
  }
  return pair.breach(pair.with_defaults(budget));
}

}  // namespace

Side open_side(const ComparedModel& model, const std::string& spec, const DataOptions& data,
               exec::Context& context) {
  // As in any gate, an engine gets the file as it is.
  const DiffOptions options{
      .models = {model}, .engines = {spec}, .data = data, .budget = {.min_sqnr = 0}};
  std::shared_ptr<const DiffSetup> setup;
  try {
    setup = std::make_shared<const DiffSetup>(options, context);
  } catch (const EngineError&) {
    require_engine(spec, context);
    throw;
  }
  diffing::DiffEngine engine = setup->engines().front();
  if (!engine.instance) throw EngineDown(engine.error);
  engine.name = spec.substr(0, spec.find(':'));  // The progress shows it.
  return loaded_once({setup->models().front(), engine, setup->data_options(), setup});
}

diffing::DiffEngine module_engine(const Source& source, const fs::path& python,
                                  exec::Context& context) {
  const auto command = [=](const fs::path& scratch) -> std::vector<std::string> {
    return {python, engine::write_adapters(scratch) / "worker.py", "eager",
            text("kind={}", to_string(source.kind)), "source=" + source.path.string()};
  };
  engine::WorkerLaunch launch{.name = "the PyTorch worker",
                              .command = command,
                              .secrets = engine::Secrets(""),
                              .start_patience = kModuleStartPatience,
                              .limits = {1, context.options.engine_timeout}};
  return {.name = "PyTorch",
          .instance = worker_engine(std::move(launch), context.warnings),
          .threads = static_cast<int>(context.executor.jobs())};
}

Side module_side(const diffing::DiffEngine& engine, const ModuleCheck& check) {
  const engine::Package package{.files = {{check.graph, Bytes()}}, .signature = check.signature};
  const auto load = [package](const engine::Engine& on, int threads) {
    return on.open(package, threads);
  };
  return loaded_once({{.hash = "module", .signature = check.signature, .load = load}, engine});
}

TrialOutcome run_trial(const Side& source, const Side& result, const TrialRules& rules,
                       exec::Context& context, exec::Warnings& warnings) {
  std::array models{source.model, result.model};
  models[0].name = "the source";
  models[1].name = "the result";
  // The samples are prepared once, for the source.
  if (rules.data.source.path.empty()) models[0].options.images = {};
  models[1].options.images = models[0].options.images;
  models[1].text = models[0].text;

  exec::Executor& executor = context.executor;
  const diffing::BridgedDataset own(rules.data, std::span(models).first(1), context.seed(),
                                    executor, warnings);
  const diffing::MatrixCell first = run_cell(models[0], 0, source.engine, own, 1, executor);
  if (!first.ran()) return {.refusal = first.error};
  TrialOutcome outcome = source_outcome(first, own);
  try {
    const std::array taken{source.inputs(), result.inputs()};
    // A sample that only the result cannot take is a fault, and must not be skipped.
    const diffing::InputBridge bridge(taken[0], outcome.source_feed, taken[1],
                                      models[1].options.inputs);
    for (size_t sample = own.size(); sample-- > 0;) outcome.feed = bridge(own.feed(0, sample));
  } catch (const InputError& error) {
    outcome.problem = text("does not take what the source takes: {}", error);
    return outcome;
  }

  const diffing::BridgedDataset samples(rules.data, models, context.seed(), executor, warnings);
  const diffing::MatrixCell second = run_cell(models[1], 1, result.engine, samples, 1, executor);
  if (!second.ran()) {
    outcome.problem = "does not run: " + second.error;
    return outcome;
  }
  const diffing::Agreement pair = compare_cells(
      first, second, samples, {tasks::task_hints(rules.task, rules.data, rules.budget)}, executor);
  const Signature signature = source.model.signature.value_or(Signature());
  outcome.problem = shape_problem(pair, signature, rules.may_change_layout);
  outcome.ran = outcome.problem.empty();
  if (!outcome.ran) return outcome;
  outcome.problem = value_problem(pair, signature, rules.budget);
  outcome.sqnr_db = stats::to_db(pair.worst_noise());
  for (const std::string& note : samples.notes(1)) outcome.bridges.push_back(note);
  for (const std::string& note : pair.bridge.notes()) {
    if (!note.contains("is not compared")) outcome.bridges.push_back(note);
  }
  return outcome;
}

}  // namespace onnxtune::api
