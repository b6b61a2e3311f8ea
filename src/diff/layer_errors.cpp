#include "diff/layer_errors.h"

#include "base/hash.h"
#include "base/indices.h"
#include "diff/layout.h"
#include "exec/executor.h"

namespace onnxtune::diffing {
namespace {

constexpr size_t kBytesInFlight = size_t{2} << 30U;
constexpr int kRelinkings = 4;

/// The second model cut at every link, so that one run tries each layer alone.
struct IsolatedLayers {
  Part part;
  std::unique_ptr<engine::Session> session;
};

std::vector<LayerError> errors_on(const LinkedModels& models, const IsolatedLayers& isolated,
                                  const Trace& first, const Trace& second) {
  const Tensors alone =
      isolated.session ? isolated.session->run(isolated.part.feed(first, second)) : Tensors();
  std::vector<LayerError> errors;
  for (size_t i = 0; i < models.links.size(); ++i) {
    const Tensor& reference = first.steps[models.links[i].steps.first];
    const Tensor actual = fit_to(second.steps[models.links[i].steps.second], reference.shape());
    LayerError& error = errors.emplace_back(tasks::difference_of(reference, actual));
    if (alone.empty()) continue;
    const Tensor fed = fit_to(alone[i], reference.shape());
    error.own = tasks::difference_of(reference, fed);
    error.inherited = tasks::difference_of(fed, actual);
  }
  return errors;
}

/// If a layer does far worse on the first model's inputs than on its own, the two models represent
/// those inputs differently, as with another scaling. Marks the earlier links where they do.
std::vector<bool> find_other_forms(const LinkedModels& models, std::span<const LayerError> errors) {
  std::vector<bool> marked(errors.size());
  for (size_t i = 0; i < errors.size(); ++i) {
    const double bound = std::max(kGrossNoise, 8 * errors[i].total.ratio());
    if (errors[i].own.ratio() <= bound) continue;
    for (std::vector<size_t> open = models.links[i].sources; !open.empty();) {
      const size_t link = open.back();
      open.pop_back();
      if (marked[link] || errors[link].total.ratio() <= bound) continue;
      marked[link] = true;
      open.append_range(models.links[link].sources);
    }
  }
  return marked;
}

IsolatedLayers isolate_layers(LinkedModels& models, std::string& problem) {
  for (int attempt = 1;; ++attempt) {
    const size_t count = models.links.size();
    IsolatedLayers isolated{
        cut_out(models, {true, count, indices(count),
                         models.first.has_one_shape() && models.second.has_one_shape()})};
    std::vector<bool> unwanted;
    try {
      isolated.session = models.second.engine().load(isolated.part.model, 1);
      unwanted = find_other_forms(
          models, errors_on(models, isolated, models.first_trace, models.second_trace));
      problem.clear();
    } catch (const EngineError& error) {
      isolated.session.reset();
      problem = error.what();
      for (const Link& link : models.links) unwanted.push_back(!models.fits(link.steps));
    }
    const auto dropped = static_cast<size_t>(std::ranges::count(unwanted, true));
    if (attempt == kRelinkings || dropped == 0 || dropped == count) return isolated;
    models.drop_links(unwanted);
  }
}

size_t bytes_in(const Trace& trace) {
  size_t bytes = 1;
  for (const Tensor& tensor : trace.steps) bytes += tensor.bytes().size();
  return bytes;
}

exec::Record to_record(const std::vector<LayerError>& errors) {
  std::vector<double> numbers;
  for (const LayerError& error : errors) {
    for (const tasks::Difference& d : {error.total, error.own, error.inherited})
      numbers.insert(numbers.end(),
                     {d.count, d.sum, d.largest, d.power.signal, d.power.noise, d.breaks});
  }
  return {.tensors = {vector_tensor(std::move(numbers))}};
}

std::vector<LayerError> errors_from(const exec::Record& record) {
  std::vector<LayerError> errors;
  for (auto rest = record.tensors.at(0).values<double>(); !rest.empty();) {
    LayerError& error = errors.emplace_back();
    for (tasks::Difference* d : {&error.total, &error.own, &error.inherited}) {
      *d = {rest[0], rest[1], rest[2], {rest[3], rest[4]}, rest[5]};
      rest = rest.subspan(6);
    }
  }
  return errors;
}

}  // namespace

LayerErrors measure_layers(LinkedModels& models, std::span<const size_t> samples,
                           const std::string& key, exec::Executor& executor) {
  LayerErrors measured;
  const IsolatedLayers isolated = isolate_layers(models, measured.problem);
  uint64_t linking = hash_bytes(text("{} {}", models.sample, measured.problem.empty()));
  for (const Link& link : models.links)
    linking = hash_bytes(text("{} {}", link.steps.first, link.steps.second), linking);

  const std::string prefix = text("layers/{}/", hash_name(hash_bytes(key, linking)));
  std::vector<std::vector<LayerError>> by_sample(samples.size());
  const auto measure = [&](size_t i) -> exec::Record {
    try {
      const std::optional<Trace> first = models.first.watch(samples[i]);
      const std::optional<Trace> second = first ? models.second.watch(samples[i]) : std::nullopt;
      return to_record(first && second
                           ? errors_on(models, isolated, *first, models.without_gains(*second))
                           : std::vector<LayerError>());
    } catch (const EngineDown&) {
      throw;
    } catch (const EngineError&) {
      return {};  // A branch that was not meant for this sample may not run on it at all.
    }
  };
  const auto has_run = [](const exec::Record& record) { return !record.tensors.empty(); };
  const auto take = [&](size_t i, const exec::Record& record) {
    if (has_run(record)) by_sample[i] = errors_from(record);
  };
  executor.begin_stage("comparing layers", samples.size());
  const size_t each = 2 * (bytes_in(models.first_trace) + 2 * bytes_in(models.second_trace));
  executor.map({.name = text("the links {}", linking),
                .items = samples,
                .compute = measure,
                .take = take,
                .key = [&](size_t i) { return prefix + std::to_string(samples[i]); },
                .is_kept = has_run,
                .width = std::max<size_t>(1, kBytesInFlight / each)});

  measured.by_link.resize(models.links.size());
  for (size_t i = 0; i < samples.size(); ++i) {
    if (by_sample[i].empty()) continue;
    measured.samples.push_back(samples[i]);
    for (size_t link = 0; link < by_sample[i].size(); ++link)
      measured.by_link[link].push_back(by_sample[i][link]);
  }
  return measured;
}

}  // namespace onnxtune::diffing
