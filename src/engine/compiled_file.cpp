#include "engine/compiled_file.h"

#include "base/hash.h"
#include "engine/protocol.h"
#include "engine/spec.h"

namespace onnxtune::engine {
namespace {

constexpr std::string_view kCompiledFormat = "onnxtune-compiled";
constexpr int kCompiledVersion = 1;

InputError damaged_compiled_file() {
  return input_error("is damaged, cut short or not a compiled model; compile it again");
}

CompiledModel parse_compiled(const Bytes& file) {
  const size_t end = file.view.find('\n');
  if (!file.view.starts_with('{') || end == std::string_view::npos) throw damaged_compiled_file();
  const Json header =
      parse_document(std::string(file.view.substr(0, end)), kCompiledFormat, kCompiledVersion);
  try {
    CompiledModel model{.engine = traits_in(header.at("engine")),
                        .model_name = header.at("model").at("name"),
                        .model_hash = header.at("model").at("hash"),
                        .contents = file.slice(end + 1, file.view.size())};
    const std::optional<Signature> signature = signature_in(header);
    if (!signature || header.at("checksum") != hash_name(hash_bytes(model.contents.view)))
      throw damaged_compiled_file();
    model.signature = *signature;
    if (const std::string spec = header.at("spec"); !spec.empty())
      model.spec = spec_for_loading(parse_engine_spec(spec));
    return model;
  } catch (const Json::exception&) {
    throw damaged_compiled_file();
  }
}

}  // namespace

std::string compiled_model_hash(const std::string& file_hash, const Signature& signature) {
  std::vector<std::string> parts{file_hash};
  for (const ValueInfo& input : signature.inputs) parts.push_back(describe(input));
  for (const ValueInfo& output : signature.outputs) parts.push_back(output.name);
  return hash_name(hash_bytes(join(parts, "\n")));
}

std::string compiled_file_contents(const CompiledModel& model) {
  Json header = new_document(kCompiledFormat, kCompiledVersion);
  header.update({{"spec", model.spec},
                 {"engine", traits_json(model.engine)},
                 {"model", {{"name", model.model_name}, {"hash", model.model_hash}}},
                 {"checksum", hash_name(hash_bytes(model.contents.view))}});
  header.update(signature_json(model.signature));
  std::string contents;
  write_message({.header = header}, [&](std::string_view line) { contents = line; });
  contents.append(model.contents.view);
  return contents;
}

CompiledModel read_compiled(const fs::path& path) {
  const Bytes file = read_file(path);
  return about(path.string(), [&] { return parse_compiled(file); });
}

}  // namespace onnxtune::engine
