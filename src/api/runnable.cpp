#include "api/runnable.h"

#include "api/generating_model.h"
#include "base/cpu.h"
#include "base/hash.h"
#include "base/ledger.h"
#include "base/option_id.h"
#include "engine/spec.h"
#include "graph/interface.h"
#include "graph/save.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::api {
namespace {

constexpr std::string_view kSavedName = "model.compiled";

void refuse_onnx_options(const RunOptions& options) {
  const CompileOptions& compile = options.compile;
  const auto refuse = [](const auto& what) {
    throw input_error("{} needs an ONNX file as the MODEL", what);
  };
  if (options.verify.against == Reference::kOnnxRuntime)
    throw input_error("@verify onnxruntime needs an ONNX file as the MODEL");
  if (options.verify.all_ops) refuse(OptionId("verify-all-ops"));
  if (graph::changes_interface(options.interface)) refuse("changing the inputs or outputs");
  if (compile.for_input_shapes) refuse(OptionId("compile-using-input-shape"));
  if (!compile.save.empty()) refuse(OptionId("save-model"));
  if (!compile.cache.empty()) refuse(OptionId("cache-model"));
}

void refuse_graph_options(const RunOptions& options, const SourceModel& source) {
  const CompileOptions& compile = options.compile;
  if (options.verify.all_ops || compile.for_input_shapes || !compile.save.empty() ||
      !compile.cache.empty() || !compile.load.empty())
    throw input_error(
        "{}: @verify-all-ops and the options for compiling are for one graph; name its file",
        source.name());
}

}  // namespace

Runnable::Runnable(const RunOptions& options, exec::Context& context,
                   std::function<void(std::string_view)> log)
    : options_(&options), context_(&context) {
  const fs::path path = local_unless_onnx(options.model, context);
  const bool on_disk = !path.empty() && !HubFile::parse(path) && !is_folder(path);
  const Bytes file = on_disk ? read_file(path) : Bytes();
  const engine::ModelKind kind = engine::kind_of_model(file.view);
  if (path.empty() || kind != engine::ModelKind::kOnnx) refuse_onnx_options(options);
  if (!options.compile.load.empty()) read_saved();

  std::string spec = options.common.engine;
  if (spec.empty()) spec = saved_ ? saved_->spec : usual_engine(kind);
  engine_ = engine::make_engine({spec, options.compile.args, std::move(log)},
                                {context.executor.jobs(), context.options.engine_timeout},
                                context.warnings);

  if (kind != engine::ModelKind::kOnnx) {
    if (saved_) throw input_error("@load-model takes an ONNX file as the MODEL, or none");
    files_ = {path};
    const double start = context.executor.deadline().seconds();
    session_ = about(name(), [&] {
      require_kind(engine_->traits(), kind);
      return engine_->open(engine::package_of(kind, file), options.common.threads);
    });
    load_seconds_ = context.executor.deadline().seconds() - start;
    signature_ = session_->signature().value_or(Signature());
  } else if (!path.empty()) {
    SourceModel& source = source_.emplace(path, options.interface, context, engine_);
    files_.insert_range(files_.begin(), source.files_read(nullptr));
    if (options.verify.all_ops)
      changed_ = about(name(), [&] { return expose_every_node(source.tidied()); });
    if (source.has_graph_files() && !options.feed.data.source.empty()) {
      refuse_graph_options(options, source);
      source.drive_if_generator(source.data_options(options.feed.data), /*has_own_task=*/false);
    }
    signature_ = source.driver() ? generator_signature(source) : engine::signature_of(model());
  }
  if (saved_) {
    about(files_.back().string(), [&] { check_saved(); });
    signature_ = saved_->signature;
  }
}

const SourceModel& Runnable::onnx() const {
  if (!source_) throw std::logic_error("expected an ONNX model");
  return *source_;
}

void Runnable::read_saved() {
  const fs::path& given = options_->compile.load;
  files_ = {is_file(given) ? given : given / kSavedName};
  if (!is_file(files_[0]))
    throw input_error("{}: has no {}; make one with @save-model", given.string(), kSavedName);
  saved_ = engine::read_compiled(files_[0]);
  if (options_->common.engine.empty() && saved_->spec.empty()) {
    throw input_error("{}: was compiled through a worker or for a device; give that @engine again",
                      name());
  }
}

void Runnable::check_saved() const {
  if (!saved_) return;
  const engine::EngineTraits& now = engine_->traits();
  const engine::EngineTraits& then = saved_->engine;
  if (now.name != then.name || now.version != then.version) {
    throw input_error("was compiled by {}, and the engine is {}; compile it again",
                      then.description, now.description);
  }
  if (source_ && saved_->model_hash != model_hash()) {
    throw input_error("was compiled from another model than {}, or with other inputs or outputs",
                      name());
  }
  const bool chosen = !options_->common.engine.empty() || !options_->compile.args.empty();
  if (chosen && now.description != then.description)
    context_->warnings.warn(
        text("the model was compiled by {}, and those settings hold", then.description));
  if (!now.cpu.empty() && !then.cpu.empty() && now.cpu != then.cpu)
    context_->warnings.warn(
        text("the model was compiled on {}, and may not suit {}", then.cpu, now.cpu));
}

std::string Runnable::model_hash() const {
  std::vector<std::string> parts{onnx().file().hash};
  for (const ValueInfo& input : onnx().inputs()) parts.push_back(describe(input));
  for (const ValueInfo& output : model().graph.outputs) parts.push_back(output.name);
  return hash_name(hash_bytes(join(parts, "\n")));
}

void Runnable::fix_shapes(const Tensors& feed) {
  InterfaceOptions fixed;
  for (size_t i = 0; i < feed.size(); ++i)
    fixed.shapes.emplace_back(signature_.inputs[i].name, feed[i].shape());
  changed_ = about(name(), [&] { return edit_interface(model(), fixed); });
  signature_ = engine::signature_of(*changed_);
}

std::unique_ptr<engine::Session> Runnable::load_on(const engine::Engine& engine) const {
  const int threads = options_->common.threads;
  if (onnx().driver()) return load_generator(onnx(), engine, threads);
  if (!changed_) return onnx().load(engine, threads, pipeline::Tidying::kRefused);
  const OptionId option = options_->compile.for_input_shapes ? OptionId("compile-using-input-shape")
                                                             : OptionId("verify-all-ops");
  return about(text("{}, as {} changed it", name(), option),
               [&] { return engine.load(*changed_, threads); });
}

std::unique_ptr<engine::Session> Runnable::load_reference() const {
  return changed_ || onnx().driver() ? load_on(*engine::stock_engine())
                                     : onnx().load(*engine::stock_engine(), 1);
}

engine::CompiledModel Runnable::compile_to(const fs::path& path, std::span<const fs::path> inputs) {
  require_kind(engine_->traits(), engine::ModelKind::kCompiled);
  check_writable(path, inputs,
                 options_->compile.save.empty() ? OptionId("cache-model") : OptionId("save-model"));
  engine::EngineSpec spec = engine::parse_engine_spec(options_->common.engine);
  add_compile_args(spec, options_->compile.args);
  const Bytes contents = about(name(), [&] {
    return engine_->compile(engine::package_of(model()), options_->common.threads);
  });
  engine::CompiledModel compiled{
      spec_for_loading(spec), engine_->traits(), files_.front().filename(),
      model_hash(),           signature_,        contents};
  if (options_->compile.save.empty()) {
    write_atomically(path, compiled_file_contents(compiled));
  } else {
    ledger_beside(path, options_->overwrite, OptionId("save-model"))
        .write(path.filename(), compiled_file_contents(compiled));
  }
  origin_ = results::Compiled::kCompiled;
  return compiled;
}

engine::CompiledModel Runnable::from_cache(std::span<const fs::path> inputs) {
  const engine::EngineTraits& traits = engine_->traits();
  const std::string key =
      join({fingerprint(model()), options_->common.engine.empty() ? "ort" : options_->common.engine,
            options_->compile.args, traits.description, traits.cpu, cpu_field("flags"),
            std::to_string(options_->common.threads), std::string(version())},
           "\n");
  const fs::path path = options_->compile.cache / text("{:016x}.compiled", hash_bytes(key));
  if (is_file(path)) {
    try {
      origin_ = results::Compiled::kCached;
      return engine::read_compiled(path);
    } catch (const InputError&) {
      context_->warnings.warn(text("{} is damaged, and is compiled again", path.string()));
    }
  }
  return compile_to(path, inputs);
}

const engine::Session& Runnable::load(std::span<const fs::path> inputs) {
  const CompileOptions& compile = options_->compile;
  const double start = context_->executor.deadline().seconds();
  if (saved_) origin_ = results::Compiled::kLoaded;
  if (!compile.save.empty()) saved_ = compile_to(compile.save / kSavedName, inputs);
  if (!compile.cache.empty()) saved_ = from_cache(inputs);
  // Loaded only when it is run, since with --compile-only it may be for another device.
  if (saved_) {
    session_ = std::make_unique<engine::DeferredSession>([this, package = saved_->package()] {
      return engine_->open(package, options_->common.threads);
    });
  }
  if (!session_) session_ = load_on(*engine_);
  load_seconds_ += context_->executor.deadline().seconds() - start;
  return *session_;
}

}  // namespace onnxtune::api
