#include "api/source_model.h"

#include <algorithm>

#include "api/find_image_config.h"
#include "data/image/image_processor.h"
#include "graph/flow.h"

namespace onnxtune {
namespace {

ModelFile open_model(const fs::path& path, const std::optional<HubFile>& remote, Context& context) {
  if (!remote) return load_model(path);
  return load_model(fetch(*remote, context),
                    [&](const fs::path& weights) { fetch(remote->beside(weights), context); });
}

}  // namespace

SourceModel::SourceModel(const fs::path& path, const InterfaceOptions& interface, Context& context,
                         const std::shared_ptr<const Engine>& engine)
    : FloatModel(open_model(path, HubFile::parse(path), context), interface, context.warnings),
      context_(&context),
      remote_(HubFile::parse(path)) {
  if (engine) about(name(), [&] { require_kind(engine->traits(), ModelKind::kOnnx); });
}

DataOptions SourceModel::data_options(DataOptions options) const {
  ImageOptions& images = options.images;
  const ValueInfo* input = image_input(inputs());
  const bool takes_image = input && input->dims && input->dims->size() == 4;
  if (takes_image && !images.preprocess && images.config.empty())
    images.config = find_image_config(file().paths.front(), remote_, *context_);
  return options;
}

std::vector<fs::path> SourceModel::files_read(const Dataset* data) const {
  std::vector<fs::path> files = file().paths;
  if (data) files.insert(files.end(), data->files().begin(), data->files().end());
  return files;
}

std::shared_ptr<const Engine> SourceModel::start_engine() const {
  const CommonOptions& options = context_->options;
  auto engine = make_engine({options.engine}, {context_->executor.jobs(), options.engine_timeout},
                            context_->warnings);
  about(name(), [&] { require_kind(engine->traits(), ModelKind::kOnnx); });
  for_each_graph(tidied().graph, [&](const Graph& graph, const std::string&) {
    const auto found = std::ranges::find_if(graph.nodes, is_quantized);
    if (found == graph.nodes.end()) return;
    throw input_error("{}: is already quantized ('{}' is a {}); start from the float model", name(),
                      found->name, found->op);
  });
  return engine;
}

}  // namespace onnxtune
