#include "api/convert/converted_files.h"

#include <list>

#include "api/model_folder.h"
#include "graph/pending_model.h"
#include "pipeline/float_model.h"

namespace onnxtune::api {
namespace {

/// With its weights inside, if they fit.
void copy_onnx(const fs::path& from, const fs::path& to, const Shapes& shapes,
               exec::Warnings& warnings) {
  const graph::ModelFile file = graph::load_model(from);
  const graph::Model model =
      shapes.empty() ? file.model
                     : pipeline::FloatModel(file, {.shapes = shapes}, warnings).tidied();
  graph::PendingModel(model, to, /*external_data=*/false).commit();
}

void add_notes(ConvertedFiles& result, ConverterNotes notes) {
  result.converters.push_back(notes.converter);
  if (result.converters.size() == 1) {
    result.notes = std::move(notes);
  } else if (!notes.inputs.empty() || !notes.outputs.empty()) {
    result.notes.inputs = std::move(notes.inputs);
    result.notes.outputs = std::move(notes.outputs);
  }
}

/// The source's own files go before those that a converter wrote in their place.
std::vector<fs::path> gather_companions(const Source& source, const fs::path& written,
                                        const fs::path& folder) {
  const auto is_own = [&](const fs::path& name) {
    return std::ranges::contains(source.companions, name);
  };
  std::vector<fs::path> names =
      companions_in({}, [&](const fs::path& one) { return is_own(one) || is_file(written / one); });
  for (const fs::path& name : names)
    write_atomically(folder / name, read_file((is_own(name) ? source.path : written) / name).view);
  return names;
}

void add_graphs(ConvertedFiles& result, const fs::path& written, const fs::path& file_name,
                const Shapes& shapes, exec::Warnings& warnings) {
  std::vector<fs::path> graphs = model_files_in(written);
  std::ranges::reverse(graphs);
  if (graphs.size() > 1 && !file_name.empty())
    throw input_error("becomes {} graphs, so @output must name a folder", graphs.size());
  if (graphs.size() > 1 && !shapes.empty())
    throw input_error("becomes {} graphs, and @shape is for a model of one", graphs.size());
  for (const fs::path& graph : graphs) {
    const fs::path& name =
        result.graphs.emplace_back(file_name.empty() ? graph.filename() : file_name);
    copy_onnx(graph, result.folder / name, shapes, warnings);
    if (is_file(result.folder / graph::weights_path(name)))
      result.names.push_back(graph::weights_path(name));
  }
}

}  // namespace

ConvertedFiles run_route(const Route& route, const Source& source, const Shapes& shapes,
                         const fs::path& folder, const fs::path& file_name,
                         exec::Context& context) {
  ConvertedFiles result{route, folder};
  std::list<TempFolder> scratch;
  Source current = source;
  Shapes unapplied = shapes;
  for (const Converter step : route.steps) {
    if (current.kind == SourceKind::kOnnx) {
      const fs::path copy = scratch.emplace_back().path() / "model.onnx";
      copy_onnx(std::exchange(current.path, copy), copy, std::exchange(unapplied, {}),
                context.warnings);
    }
    const fs::path& written = scratch.emplace_back().path();
    const SourceKind kind = result_kind(step);
    const Shapes heeded = kind == SourceKind::kTflite ? std::exchange(unapplied, {}) : Shapes();
    add_notes(result, run_converter(step, current, heeded, written, context));
    // The proof reads samples by these, even if the result is one file.
    const std::vector<fs::path> companions = gather_companions(source, written, folder);
    if (file_name.empty()) result.names = companions;
    current = {kind, written / text("model.{}", to_string(kind))};
  }
  const fs::path written = current.path.parent_path();
  if (current.kind == SourceKind::kTflite) {
    write_atomically(folder / result.graphs.emplace_back(file_name), read_file(current.path).view);
  } else {
    add_graphs(result, written, file_name, unapplied, context.warnings);
  }
  result.names.append_range(result.graphs);
  return result;
}

}  // namespace onnxtune::api
