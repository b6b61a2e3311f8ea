#include "api/convert/cache.h"

#include "api/convert/conversion.h"
#include "api/model_folder.h"
#include "base/hash.h"
#include "base/user_folders.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::api {
namespace {

bool is_one_file(const Source& source) { return !source.is_module() && is_file(source.path); }

/// A cleaner of caches may have taken the large files alone.
bool holds_model(const fs::path& path) {
  return is_folder(path) ? holds_onnx(path) : is_file(path);
}

fs::path cache_entry(const Source& source) {
  uint64_t hash = hash_bytes(text("{}\n{}", version(), stem_of(source).string()));
  for (const fs::path& file : source.files) hash = hash_bytes(read_file(file).view, hash);
  return onnxtune_cache() / "converted" / text("{:016x}", hash);
}

}  // namespace

fs::path stem_of(const Source& source) {
  return is_one_file(source) ? source.path.stem() : named_path(source.path).filename();
}

fs::path cached_onnx(const Source& source, const fs::path& given, exec::Context& context) {
  const fs::path entry = cache_entry(source);
  const fs::path file_name = is_one_file(source) ? stem_of(source).concat(".onnx") : fs::path();
  fs::path model = entry / (file_name.empty() ? stem_of(source) : file_name);
  if (holds_model(model)) return model;

  // Each rank converts alone, and the result's engine is not the one that is tuned for.
  ConvertOptions options{.common = context.options};
  options.common.engine.clear();
  options.common.seed.reset();
  options.common.on_warning = [&](std::string_view message) { context.warnings.warn(message); };
  exec::Context own(options.common);
  check_writable(file_name.empty() ? model / "model.onnx" : model, {});
  fs::create_directories(entry.parent_path());
  const Attempt attempt = about(given.string(), [&] {
    return attempt_route(routes_between(source.kind, SourceKind::kOnnx).front(), source, options,
                         entry.parent_path(), file_name, own);
  });
  if (const results::Conversion& found = attempt.conversion;
      found.status != results::Proof::kAgrees) {
    throw engine_error("{}: as {} converts it, {}; see `onnxtune convert`", given.string(),
                       to_string(found.via), found.reason.substr(0, found.reason.find("; give")));
  }
  // A command that got there first keeps its result, which it may be tuning.
  std::error_code ignored;
  if (is_folder(model) && !holds_model(model)) fs::remove_all(model, ignored);
  fs::create_directories(entry, ignored);
  if (file_name.empty()) {
    fs::rename(attempt.files.folder, model, ignored);
  } else {
    fs::rename(attempt.files.folder, entry, ignored);
  }
  if (!holds_model(model)) throw write_error(model, ignored.message());
  return model;
}

}  // namespace onnxtune::api
