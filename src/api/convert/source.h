#pragma once

#include "base/files.h"
#include "exec/context.h"
#include "onnxtune/results.h"

namespace onnxtune::api {

using results::SourceKind;

/// What a converter starts from, on this machine.
struct Source {
  SourceKind kind = SourceKind::kOnnx;
  fs::path path;  ///< For torchvision, NAME[@WEIGHTS].
  std::vector<fs::path> files;
  // Those of a checkpoint, relative to it.
  std::vector<fs::path> weights;
  std::vector<fs::path> companions;  ///< Its configs and tokenizer.

  /// Such a source is Python code, which has no signature and no engine but PyTorch itself.
  bool is_module() const { return kind >= SourceKind::kTransformers; }
};

/// For a repository or a folder that holds both a checkpoint and ONNX.
enum class Preference : std::uint8_t { kCheckpoint, kOnnx };

/// Whether a folder has a config.json and PyTorch weights, in any format.
bool is_checkpoint(const fs::path& folder);

/// Downloads what is on the hub. Nothing for ONNX, which SourceModel opens. Throws InputError for
/// weights that only unpickling could read, and for a kind that no converter takes.
std::optional<Source> open_source(const fs::path& given, Preference preference,
                                  exec::Context& context);

/// Lays a checkpoint out in `folder` with only its weights and companions, and their text in plain
/// UTF-8. transformers acts on whatever else it finds beside them: it runs
/// custom_generate/generate.py even with trust_remote_code off. Other sources stay as they are.
Source screened(Source source, const fs::path& folder);

}  // namespace onnxtune::api
