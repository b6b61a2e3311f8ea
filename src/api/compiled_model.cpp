#include "api/compiled_model.h"

#include "base/option_id.h"

namespace onnxtune::api {

const std::string& own_engine(const engine::CompiledModel& model) {
  if (model.spec.empty())
    throw input_error("was compiled through a worker or for a device; give that @engine again");
  return model.spec;
}

void check_loader(const engine::CompiledModel& model, const engine::EngineTraits& loader,
                  bool chose_settings, exec::Warnings& warnings) {
  const engine::EngineTraits& compiler = model.engine;
  if (loader.name != compiler.name || loader.version != compiler.version) {
    throw input_error("was compiled by {}, and the engine is {}; compile it again",
                      compiler.description, loader.description);
  }
  if (chose_settings && loader.description != compiler.description)
    warnings.warn(
        text("the model was compiled by {}, and those settings hold", compiler.description));
  if (!loader.cpu.empty() && !compiler.cpu.empty() && loader.cpu != compiler.cpu)
    warnings.warn(
        text("the model was compiled on {}, and may not suit {}", compiler.cpu, loader.cpu));
}

}  // namespace onnxtune::api
