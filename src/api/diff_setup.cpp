#include "api/diff_setup.h"

#include <ranges>

#include "api/compiled_model.h"
#include "api/generating_model.h"
#include "api/results/parts.h"
#include "base/hash.h"
#include "base/option_id.h"
#include "engine/secrets.h"
#include "graph/interface.h"
#include "report/json/result_json.h"

namespace onnxtune::api {
namespace {

/// A model's own preset replaces the shared scaling options, but keeps the shared resizing options.
ImageOptions images_for(const ComparedModel& model, ImageOptions shared) {
  const ImageOptions& own = model.images;
  if (own.preprocess) {
    shared = {.preprocess = own.preprocess,
              .resize = shared.resize,
              .crop_share = shared.crop_share,
              .interpolation = shared.interpolation};
  }
  if (!own.mean.empty()) shared.mean = own.mean;
  if (!own.deviation.empty()) shared.deviation = own.deviation;
  if (own.resize) shared.resize = own.resize;
  if (own.crop_share) shared.crop_share = own.crop_share;
  if (own.interpolation) shared.interpolation = own.interpolation;
  if (!own.config.empty()) shared.config = own.config;
  shared.bgr = shared.bgr || own.bgr;
  return shared;
}

InterfaceOptions interface_for(const ComparedModel& model, InterfaceOptions shared) {
  const InterfaceOptions& own = model.interface;
  if (!own.shapes.empty()) shared.shapes = own.shapes;
  if (!own.outputs.empty() || !own.cut_at.empty())
    shared = {shared.shapes, own.outputs, own.cut_at};
  return shared;
}

/// Leaves only those outputs in `signature`, and returns where they were.
std::vector<size_t> keep_outputs(Signature& signature, const std::vector<std::string>& names) {
  const std::vector<ValueInfo> all = std::exchange(signature.outputs, {});
  std::vector<size_t> places;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(all, name, &ValueInfo::name);
    if (found == all.end()) {
      throw input_error("has no output '{}', only {}", name,
                        join_some({std::from_range, std::views::transform(all, &ValueInfo::name)}));
    }
    places.push_back(found - all.begin());
    signature.outputs.push_back(*found);
  }
  return places;
}

/// Some outputs of a model that cannot be edited.
class ChosenOutputs final : public engine::Session {
 public:
  ChosenOutputs(std::unique_ptr<engine::Session> whole, const std::optional<Signature>& known,
                const std::vector<std::string>& names)
      : whole_(std::move(whole)),
        signature_(known ? *known : whole_->signature().value_or(Signature())),
        places_(keep_outputs(signature_, names)) {}

  std::optional<Signature> signature() const override { return signature_; }
  engine::Runs repeat(const Tensors& feed, size_t count) const override {
    engine::Runs runs = whole_->repeat(feed, count);
    const Tensors all = std::exchange(runs.outputs, {});
    for (const size_t place : places_) runs.outputs.push_back(all[place]);
    return runs;
  }

 private:
  std::unique_ptr<engine::Session> whole_;
  Signature signature_;
  std::vector<size_t> places_;
};

/// The file's name; or its path, or its number too, where that is not enough.
std::string title_of(size_t index, std::span<const ComparedModel> models) {
  const fs::path& path = models[index].path;
  const auto name = [](const ComparedModel& model) { return named_path(model.path).filename(); };
  const fs::path own = name(models[index]);
  if (std::ranges::count(models, own, name) == 1) return own;
  if (std::ranges::count(models, path, &ComparedModel::path) == 1) return path;
  return text("{} ({})", own.string(), index + 1);
}

/// A model without a tokenizer or a config takes that of the first model that has one.
void share_model_files(std::span<DataOptions> models) {
  const auto share = [&](const auto& file_of) {
    fs::path first;
    for (DataOptions& model : models) {
      if (first.empty()) first = file_of(model);
    }
    for (DataOptions& model : models) {
      if (file_of(model).empty()) file_of(model) = first;
    }
  };
  share([](DataOptions& model) -> fs::path& { return model.text.tokenizer; });
  share([](DataOptions& model) -> fs::path& { return model.model_config; });
}

}  // namespace

DiffSetup::DiffSetup(const DiffOptions& options, exec::Context& context) {
  if (!options.engines.empty() && !options.common.engine.empty())
    throw input_error("give `engines` or `common.engine`, not both");
  for (const ComparedModel& model : options.models) open(model, options, context);
  share_model_files(data_options_);
  for (size_t i = 0; i < models_.size(); ++i)
    models_[i].text = data::text_request(data_options_[i]);
  std::vector<std::string> specs = options.engines;
  if (specs.empty() && !options.common.engine.empty()) specs = {options.common.engine};
  const bool chosen = !specs.empty();
  for (size_t i = 0; i < models_.size() && !chosen; ++i) {
    if (std::string usual = default_engine(i); !std::ranges::contains(specs, usual))
      specs.push_back(std::move(usual));
  }
  start_engines(std::move(specs), context);
  assign_models(chosen, context.warnings);
  std::string failure;
  for (diffing::DiffModel& model : models_)
    failure = about(model.name, [&] { return read_signature(model); });
  if (std::ranges::none_of(
          models_, [](const diffing::DiffModel& model) { return model.signature.has_value(); }))
    throw engine_error("{}: {}", models_.back().name, failure);
}

std::vector<SourceModel*> DiffSetup::sources() {
  std::vector<SourceModel*> all;
  for (SourceModel& source : sources_) all.push_back(&source);
  if (all.size() != models_.size()) all.clear();
  return all;
}

void DiffSetup::open(const ComparedModel& given, const DiffOptions& options,
                     exec::Context& context) {
  diffing::DiffModel& model = models_.emplace_back(title_of(models_.size(), options.models));
  model.options = given;
  model.options.images =
      images_for(given, given.data.empty() ? options.data.images : ImageOptions());
  DataOptions& data = data_options_.emplace_back(options.data);
  InterfaceOptions interface = interface_for(given, options.interface);
  const fs::path path = local_unless_onnx(given.path, context);
  model.kind = engine::kind_at(path);
  if (model.kind == engine::ModelKind::kOnnx) {
    SourceModel& source = sources_.emplace_back(path, interface, context, engine::stock_engine());
    files_.append_range(source.files_read(nullptr));
    const DataOptions own =
        source.data_options({.source = given.data.empty() ? data.source : given.data,
                             .images = model.options.images,
                             .text = data.text,
                             .model_config = data.model_config});
    model.options.images = own.images;
    data.text = own.text;
    data.model_config = own.model_config;
    model.hash = source.file().hash;
    model.signature = engine::signature_of(source.tidied());
    model.model = &source.tidied();
    const bool on_trial =
        tasks::is_gate(options.budget) && (models_.size() > 1 || options.models.size() == 1);
    model.load = [&source, on_trial](const engine::Engine& engine, int threads) {
      return source.load(engine, threads,
                         on_trial ? pipeline::Tidying::kRefused : pipeline::Tidying::kAllowed);
    };
    const bool needs_graph = options.layers.enabled || options.layers.reduce ||
                             !options.task.roles.empty() || graph::changes_interface(interface);
    source.drive_if_generator(own, needs_graph && !source.has_graph_files());
    if (source.driver()) compare_as_generator(model, source, own);
  } else {
    if (!given.interface.shapes.empty() || !given.interface.cut_at.empty())
      throw input_error("{}: shape= and cut-at= need an ONNX model", model.name);
    if (given.interface.outputs.empty() && graph::changes_interface(options.interface))
      context.warnings.warn(
          text("{}: @shape, @outputs and @cut-at only change ONNX models", model.name));
    interface = given.interface;
    files_.append_range(engine::files_at(path));
    const engine::CompiledModel* compiled = nullptr;
    if (model.kind == engine::ModelKind::kCompiled)
      compiled = &(compiled_[models_.size() - 1] = engine::read_compiled(path));
    engine::Package package = compiled ? compiled->package() : engine::package_at(path);
    model.hash = hash_of(package);
    model.signature = package.signature;
    if (model.signature && !interface.outputs.empty())
      about(model.name, [&] { keep_outputs(*model.signature, interface.outputs); });
    model.load = [package = std::move(package), outputs = given.interface.outputs](
                     const engine::Engine& engine,
                     int threads) -> std::unique_ptr<engine::Session> {
      if (outputs.empty()) return engine.open(package, threads);
      return std::make_unique<ChosenOutputs>(engine.open(package, threads), package.signature,
                                             outputs);
    };
  }
  if (graph::changes_interface(interface))
    model.hash =
        hash_name(hash_bytes(model.hash + to_text(reporting::json_of(to_result(interface)))));
}

void DiffSetup::start_engines(std::vector<std::string> specs, exec::Context& context) {
  for (std::string& spec : specs) {
    std::string name = about(OptionId("engine"), [&] { return engine::public_spec(spec); });
    if (std::ranges::contains(engines_, spec, &diffing::DiffEngine::spec))
      throw input_error("@engine {} is given twice; @repeat 2 compares an engine with itself",
                        name);
    if (std::ranges::contains(engines_, name, &diffing::DiffEngine::name))
      name += text(" ({})", engines_.size() + 1);
    diffing::DiffEngine& engine = engines_.emplace_back(std::move(spec), std::move(name));
    engine.threads = context.options.threads;
    try {
      engine.instance = engine::make_engine(
          {engine.spec}, {context.executor.jobs(), context.options.engine_timeout},
          context.warnings);
    } catch (const EngineError& error) {
      engine.error = error.what();
    }
  }
}

std::string DiffSetup::default_engine(size_t model) const {
  const auto compiled = compiled_.find(model);
  if (compiled == compiled_.end()) return std::string(usual_engine(models_[model].kind));
  return about(models_[model].name, [&] { return own_engine(compiled->second); });
}

void DiffSetup::assign_models(bool engines_chosen, exec::Warnings& warnings) {
  for (size_t i = 0; i < models_.size(); ++i) {
    diffing::DiffModel& model = models_[i];
    const auto compiled = compiled_.find(i);
    for (size_t place = 0; place < engines_.size(); ++place) {
      const diffing::DiffEngine& engine = engines_[place];
      const bool is_checked = compiled != compiled_.end() && engine.instance;
      if ((!engines_chosen && engine.spec != default_engine(i)) ||
          (is_checked && engine.instance->traits().name != compiled->second.engine.name))
        model.not_for.push_back(engine.spec);
      if (!engine.may_take(model)) continue;
      first_engine_.emplace(i, place);
      if (!is_checked) continue;
      about(model.name, [&] {
        check_loader(compiled->second, engine.instance->traits(), engines_chosen, warnings);
      });
    }
    if (first_engine_.contains(i)) continue;
    const std::string usual = default_engine(i);
    throw input_error("{}: is {}, which none of these engines loads; add @engine {}", model.name,
                      describe(model.kind), usual);
  }
}

std::string DiffSetup::read_signature(diffing::DiffModel& model) const {
  std::string failure;
  for (const diffing::DiffEngine& engine : engines_) {
    if (model.signature || !engine.may_take(model)) continue;
    failure = engine.error;
    try {
      if (engine.instance)
        model.signature = model.load(*engine.instance, engine.threads)->signature();
    } catch (const EngineError& error) {
      failure = error.what();
    }
  }
  return failure;
}

}  // namespace onnxtune::api
