#include "api/runnable.h"

#include "api/compiled_model.h"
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

std::string saved_name(const CompileOptions& compile) { return compile.model_name + ".compiled"; }

fs::path file_to_load(const CompileOptions& compile) {
  fs::path path = is_file(compile.load) ? compile.load : compile.load / saved_name(compile);
  if (!is_file(path)) {
    throw input_error("{}: has no {}; make one with @save-model", compile.load.string(),
                      saved_name(compile));
  }
  return path;
}

bool keeps_compiled(const CompileOptions& compile) {
  return !compile.save.empty() || !compile.cache.empty();
}

OptionId keeping_option(const CompileOptions& compile) {
  return compile.save.empty() ? OptionId("cache-model") : OptionId("save-model");
}

void refuse_onnx_options(const RunOptions& options, engine::ModelKind kind) {
  const CompileOptions& compile = options.compile;
  const auto refuse = [](const auto& what) {
    throw input_error("{} needs an ONNX file as the MODEL", what);
  };
  if (options.verify.against == Reference::kOnnxRuntime)
    throw input_error("@verify onnxruntime needs an ONNX file as the MODEL");
  if (options.verify.all_ops) refuse(OptionId("verify-all-ops"));
  if (graph::changes_interface(options.interface)) refuse("changing the inputs or outputs");
  if (compile.for_input_shapes) refuse(OptionId("compile-using-input-shape"));
  if (kind == engine::ModelKind::kMlir) return;
  if (keeps_compiled(compile))
    throw input_error("{} needs an ONNX file or an MLIR file as the MODEL",
                      keeping_option(compile));
  if (!compile.load.empty() && !options.model.empty())
    throw input_error("@load-model takes an ONNX file or an MLIR file as the MODEL, or none");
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
  const engine::ModelKind kind = engine::kind_at(path);
  if (path.empty() || kind != engine::ModelKind::kOnnx) refuse_onnx_options(options, kind);
  if (kind == engine::ModelKind::kCompiled) read_saved(path);
  if (!options.compile.load.empty()) read_saved(file_to_load(options.compile));

  spec_ = options.common.engine;
  if (spec_.empty()) spec_ = usual_engine(kind);
  if (options.common.engine.empty() && saved_)
    spec_ = about(name(), [&] { return own_engine(*saved_); });
  engine_ = engine::make_engine({spec_, options.compile.args, std::move(log)},
                                {context.executor.jobs(), context.options.engine_timeout},
                                context.warnings);

  if (kind == engine::ModelKind::kOnnx) {
    if (!path.empty()) open_onnx(path);
  } else if (kind != engine::ModelKind::kCompiled) {
    files_.insert_range(files_.begin(), engine::files_at(path));
    package_ = engine::package_at(path);
  }
  if (saved_) {
    about(files_.back().string(), [&] { check_saved(); });
    signature_ = saved_->signature;
  } else if (package_) {
    open_package();
  }
}

void Runnable::open_onnx(const fs::path& path) {
  const RunOptions& options = *options_;
  SourceModel& source = source_.emplace(path, options.interface, *context_, engine_);
  files_.insert_range(files_.begin(), source.files_read(nullptr));
  if (options.verify.all_ops)
    changed_ = about(name(), [&] { return expose_every_node(source.tidied()); });
  if (source.has_graph_files() && !options.feed.data.source.empty()) {
    refuse_graph_options(options, source);
    source.drive_if_generator(source.data_options(options.feed.data), /*has_own_task=*/false);
  }
  signature_ = source.driver() ? generator_signature(source) : engine::signature_of(model());
}

// Only the engine can read its signature, so it is loaded or compiled before any sample is made.
void Runnable::open_package() {
  if (!package_) return;
  const double start = context_->executor.deadline().seconds();
  about(name(), [&] { require_kind(engine_->traits(), package_->kind); });
  if (keeps_compiled(options_->compile)) {
    find_or_compile(files_);
  } else {
    session_ = about(name(), [&] { return engine_->open(*package_, options_->common.threads); });
  }
  signature_ = saved_ ? saved_->signature : session_->signature().value_or(Signature());
  load_seconds_ = context_->executor.deadline().seconds() - start;
}

const SourceModel& Runnable::onnx() const {
  if (!source_) throw std::logic_error("expected an ONNX model");
  return *source_;
}

void Runnable::read_saved(const fs::path& path) {
  files_ = {path};
  saved_ = engine::read_compiled(path);
  origin_ = results::Compiled::kLoaded;
}

void Runnable::check_saved() const {
  if (!saved_) return;
  check_loader(*saved_, engine_->traits(),
               !options_->common.engine.empty() || !options_->compile.args.empty(),
               context_->warnings);
  if ((source_ || package_) && saved_->model_hash != model_hash()) {
    throw input_error("was compiled from another model than {}, or with other inputs or outputs",
                      name());
  }
}

std::string Runnable::model_hash() const {
  if (package_) return hash_of(*package_);
  return engine::compiled_model_hash(onnx().file().hash, {onnx().inputs(), model().graph.outputs});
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

fs::path Runnable::cache_path() const {
  const engine::EngineTraits& traits = engine_->traits();
  const std::string key =
      join({package_ ? hash_of(*package_) : fingerprint(model()), spec_, options_->compile.args,
            traits.description, traits.cpu, cpu_field("flags"),
            std::to_string(options_->common.threads), std::string(version())},
           "\n");
  return options_->compile.cache / text("{:016x}.compiled", hash_bytes(key));
}

void Runnable::find_or_compile(std::span<const fs::path> inputs) {
  const CompileOptions& compile = options_->compile;
  const fs::path path = compile.save.empty() ? cache_path() : compile.save / saved_name(compile);
  if (compile.save.empty() && is_file(path)) {
    try {
      saved_ = engine::read_compiled(path);
      origin_ = results::Compiled::kCached;
      return;
    } catch (const InputError&) {
      context_->warnings.warn(text("{} is damaged, and is compiled again", path.string()));
    }
  }
  require_kind(engine_->traits(), engine::ModelKind::kCompiled);
  check_writable(path, inputs, keeping_option(compile));
  engine::EngineSpec spec = engine::parse_engine_spec(spec_);
  add_compile_args(spec, compile.args);
  engine::CompiledModel compiled{spec_for_loading(spec), engine_->traits(),
                                 files_.front().filename(), model_hash(), signature_};
  about(name(), [&] {
    const int threads = options_->common.threads;
    compiled.contents =
        engine_->compile(package_ ? *package_ : engine::package_of(model()), threads);
    if (!package_) return;
    engine::Package unread = compiled.package();
    unread.signature.reset();
    compiled.signature = engine_->open(unread, threads)->signature().value_or(Signature());
  });
  saved_ = std::move(compiled);
  unwritten_ = path;
  origin_ = results::Compiled::kCompiled;
}

void Runnable::write_compiled(const engine::CompiledModel& compiled,
                              std::span<const fs::path> inputs) const {
  check_writable(unwritten_, inputs, keeping_option(options_->compile));
  if (options_->compile.save.empty()) {
    write_atomically(unwritten_, compiled_file_contents(compiled));
  } else {
    ledger_beside(unwritten_, options_->overwrite, OptionId("save-model"))
        .write(unwritten_.filename(), compiled_file_contents(compiled));
  }
}

const engine::Session& Runnable::load(std::span<const fs::path> inputs) {
  const double start = context_->executor.deadline().seconds();
  if (!saved_ && keeps_compiled(options_->compile)) find_or_compile(inputs);
  if (saved_ && !unwritten_.empty()) write_compiled(*saved_, inputs);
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
