#pragma once

#include "api/hub.h"
#include "data/dataset.h"
#include "exec/context.h"
#include "pipeline/engines.h"
#include "pipeline/float_model.h"

namespace onnxtune::api {

/// The model that a command names: a file, or a hub address, which is downloaded first.
class SourceModel : public pipeline::FloatModel {
 public:
  /// Throws InputError if there is an `engine`, and it takes no ONNX.
  SourceModel(const fs::path& path, const InterfaceOptions& interface, exec::Context& context,
              const std::shared_ptr<const engine::Engine>& engine = nullptr);

  bool is_remote() const { return remote_.has_value(); }
  /// Adds the config that says how the model takes images, if there is one and it is needed.
  DataOptions data_options(DataOptions options) const;
  /// The model's files and, if there is data, the samples'.
  std::vector<fs::path> files_read(const data::Dataset* data) const;

  /// Starts the engine that the options name, to quantize this model on. Throws InputError if the
  /// model is quantized already.
  std::shared_ptr<const engine::Engine> start_engine() const;

 private:
  exec::Context* context_;
  std::optional<HubFile> remote_;
};

}  // namespace onnxtune::api
