#include "api/quantize_output.h"

#include <algorithm>

namespace onnxtune::api {
namespace {

std::optional<ModelFolder> folder_to_copy(const QuantizeOptions& options, const SourceModel& source,
                                          const target::Target& target) {
  if (lower_case(options.output.extension().string()) != ".onnx")
    return copy_layout(source.folder(), target, options.format, options.external_data);
  if (source.has_graph_files())
    throw input_error("{}: is one of a folder's graphs, so @output must name a folder",
                      source.name());
  return std::nullopt;
}

/// By default NAME_FORMAT.
fs::path output_path(const QuantizeOptions& options, const SourceModel& source,
                     std::string_view extension) {
  if (!options.output.empty()) return options.output;
  return text("{}_{}{}", source.stem().string(),
              options.format ? to_string(*options.format) : "planned", extension);
}

}  // namespace

QuantizeOutput::QuantizeOutput(const QuantizeOptions& options, const SourceModel& source,
                               const target::Target& target, std::span<const fs::path> inputs,
                               exec::Warnings& warnings)
    : source_(folder_to_copy(options, source, target)),
      named_(!options.output.empty()),
      folder_(source_ ? (output_path(options, source, "") / "").parent_path() : fs::path()),
      model_(source_ ? folder_ / source_->model() : output_path(options, source, ".onnx")),
      ledger_(source_ ? folder_ : model_.parent_path(), Ledger::Storage::kInCache,
              options.overwrite) {
  check_writable(model_, inputs);
  check_writable(graph::weights_path(model_), inputs);
  if (!source_) return;
  for (const fs::path& name : names_in_copy(*source_, {})) check_writable(folder_ / name, inputs);
  for (const fs::path& name : earlier_names(*source_)) check_writable(folder_ / name, inputs);
  check_copy(*source_, folder_, {}, ledger_, warnings);
}

/// Of the files that an earlier result left in the folder.
std::vector<fs::path> QuantizeOutput::earlier_names(const ModelFolder& layout) const {
  const std::vector<fs::path> possible = possible_names({}, layout.suffix);
  std::vector<fs::path> names = ledger_.names();
  std::erase_if(names, [&](const fs::path& one) { return !std::ranges::contains(possible, one); });
  // Files for other dtypes of transformers.js stay.
  if (!layout.suffix.empty())
    std::erase_if(names, [&](const fs::path& one) {
      return one.string().contains(".onnx") && !one.string().contains(layout.suffix + ".onnx");
    });
  return names;
}

std::vector<fs::path> QuantizeOutput::stage(std::span<const graph::Model> graphs,
                                            bool external_data) {
  // A result that is refused must leave no empty folder.
  if (source_)
    staging_ = std::make_unique<TempFolder>(
        is_folder(folder_) ? folder_ : fs::absolute(folder_).parent_path());
  std::vector<fs::path> paths;
  for (size_t i = 0; i < graphs.size(); ++i) {
    const graph::PendingModel& file = pending_.emplace_back(
        graphs[i], source_ ? staging_->path() / source_->graphs[i] : model_, external_data);
    paths.push_back(file.path());
    bytes_ += file.bytes();
  }
  return paths;
}

void QuantizeOutput::commit() {
  if (!source_) return pending_.front().commit(ledger_, named_);
  for (graph::PendingModel& file : pending_) file.commit();
  std::vector<fs::path> names = copy_companions(*source_, staging_->path(), {});
  for (const fs::path& model : source_->graphs) {
    for (const fs::path& name : {graph::weights_path(model), model}) {
      if (is_file(staging_->path() / name)) names.push_back(name);
    }
  }
  std::vector<fs::path> stale = earlier_names(*source_);
  for (const fs::path& name : names) std::erase(stale, name);
  ledger_.install(staging_->path(), names, stale);
}

}  // namespace onnxtune::api
