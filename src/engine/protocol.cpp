#include "engine/protocol.h"

#include "base/process.h"
#include "base/value_json.h"

namespace onnxtune::engine {
namespace {

constexpr size_t kLongestHeader = size_t{64} << 20U;
constexpr size_t kReadBytes = size_t{16} << 10U;
constexpr int kDeepestHeader = 16;

PeerFailure rubbish(std::string_view bytes) {
  std::string shown(bytes.substr(0, std::min<size_t>(bytes.find('\n'), 60)));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return PeerFailure{text("wrote '{}' where a message should be", shown)};
}

Tensor tensor_from(const Json& entry, const Bytes& bytes) {
  const std::optional<DataType> type = data_type_named(entry.at("type").get<std::string>());
  const auto shape = entry.at("shape").get<Shape>();
  if (!type || !are_elements(bytes.view, *type, shape)) {
    throw PeerFailure(
        text("sent {} for a tensor that is {}", counted(bytes.view.size(), "byte"), entry.dump()));
  }
  return {*type, shape, bytes};
}

}  // namespace

void write_message(const Message& message, const std::function<void(std::string_view)>& write) {
  Json header = message.header;
  for (const Bytes& blob : message.blobs) header["blobs"].push_back(blob.view.size());
  write(header.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
  for (const Bytes& blob : message.blobs) write(blob.view);
}

std::string MessageReader::line(const Read& read) {
  size_t searched = 0;
  for (;;) {
    if ((!ahead_.empty() && ahead_[0] != '{') || ahead_.size() > kLongestHeader)
      throw rubbish(ahead_);
    if (const size_t end = ahead_.find('\n', searched); end != std::string::npos) {
      std::string found = ahead_.substr(0, end);
      ahead_.erase(0, end + 1);
      return found;
    }
    searched = ahead_.size();
    ahead_.resize(searched + kReadBytes);
    ahead_.resize(searched + read(std::span(ahead_).subspan(searched)));
  }
}

Bytes MessageReader::blob(size_t size, const Read& read) {
  std::string contents = ahead_.substr(0, size);
  ahead_.erase(0, size);
  // It grows as bytes arrive, so that a wrong size costs no memory.
  for (size_t filled = contents.size(); filled < size;) {
    if (filled == contents.size()) contents.resize(std::min(size, 4 * filled + 64 * kReadBytes));
    filled += read(std::span(contents).subspan(filled));
  }
  return Bytes::own(std::move(contents));
}

Message MessageReader::next(const Read& read) {
  const std::string header = line(read);
  const auto shallow = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > kDeepestHeader) throw rubbish(header);
    return true;
  };
  Message message{.header = Json::parse(header, shallow, /*allow_exceptions=*/false)};
  if (!message.header.is_object()) throw rubbish(header);
  for (const Json& size : message.header.value("blobs", Json::array())) {
    if (!size.is_number_unsigned()) throw rubbish(header);
    message.blobs.push_back(blob(size, read));
  }
  return message;
}

void put_tensors(Message& message, const Tensors& tensors, std::span<const ValueInfo> names) {
  Json& entries = message.header["tensors"] = Json::array();
  const auto owner = std::make_shared<const Tensors>(tensors);
  for (size_t i = 0; i < tensors.size(); ++i) {
    Json entry;
    if (tensors[i].defined()) {
      entry = {{"type", to_string(tensors[i].type())}, {"shape", tensors[i].shape()}};
      if (i < names.size()) entry["name"] = names[i].name;
    }
    entries.push_back(std::move(entry));
    message.blobs.push_back({tensors[i].bytes(), owner});
  }
}

Tensors tensors_in(const Message& message) {
  const auto& entries = message.header.at("tensors").get_ref<const Json::array_t&>();
  if (entries.size() > message.blobs.size()) throw PeerFailure("sent fewer blobs than tensors");
  const auto blobs = std::span(message.blobs).last(entries.size());
  Tensors tensors(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!entries[i].is_null()) tensors[i] = tensor_from(entries[i], blobs[i]);
  }
  return tensors;
}

void put_package(Message& message, const Package& package) {
  message.header["kind"] = to_string(package.kind);
  for (const PackedFile& file : package.files) {
    message.header["files"].push_back(file.name);
    message.blobs.push_back(file.contents);
  }
  if (package.signature) message.header.update(signature_json(*package.signature));
}

Package package_in(const Message& message) {
  const auto kind = model_kind_named(message.header.at("kind").get<std::string>());
  const auto names = message.header.at("files").get<std::vector<std::string>>();
  if (!kind || names.empty() || names.size() > message.blobs.size())
    throw PeerFailure("sent a model without a known kind and its files");
  Package package{.kind = *kind, .signature = signature_in(message.header)};
  for (size_t i = 0; i < names.size(); ++i) package.files.push_back({names[i], message.blobs[i]});
  return package;
}

Json signature_json(const Signature& signature) {
  return {{"inputs", values_json(signature.inputs)}, {"outputs", values_json(signature.outputs)}};
}

std::optional<Signature> signature_in(const Json& fields) {
  if (!fields.contains("inputs")) return std::nullopt;
  return Signature{values_from(fields.at("inputs")), values_from(fields.at("outputs"))};
}

Json assignment_json(const results::Assignment& assignment) {
  Json left = Json::array();
  for (const auto& [name, op] : assignment.left) left.push_back({{"name", name}, {"op", op}});
  return {{"provider", assignment.provider},
          {"segments", assignment.segments ? Json(*assignment.segments) : Json()},
          {"taken", assignment.taken},
          {"left", left}};
}

std::optional<results::Assignment> assignment_in(const Json& fields) {
  if (!fields.contains("assignment")) return std::nullopt;
  const Json& own = fields.at("assignment");
  results::Assignment assignment{.provider = one_line(own.at("provider").get<std::string>()),
                                 .taken = own.at("taken").get<std::vector<std::string>>()};
  if (const Json segments = own.value("segments", Json()); !segments.is_null())
    assignment.segments = segments.get<size_t>();
  for (const Json& node : own.at("left"))
    assignment.left.push_back({node.at("name"), node.at("op")});
  return assignment;
}

Json kernels_json(const Kernels& kernels) {
  Json sites = Json::array();
  for (const auto& [kernel, kind, layers, changes] : kernels.sites)
    sites.push_back(
        {{"kernel", kernel}, {"kind", to_string(kind)}, {"layers", layers}, {"changes", changes}});
  return {{"kernels", kernels.layers}, {"sites", sites}};
}

Kernels kernels_in(const Json& fields) {
  Kernels kernels;
  fields.at("kernels").get_to(kernels.layers);
  for (const Json& entry : fields.at("sites")) {
    const std::string kind = entry.at("kind");
    FaultSite& site = kernels.sites.emplace_back(entry.at("kernel").get<std::string>());
    if (!kernels.layers.contains(site.kernel) || !std::ranges::contains(names_of<Mutation>(), kind))
      throw PeerFailure("named a kernel or a kind of fault that does not exist");
    site.kind = from_string<Mutation>(kind);
    entry.at("layers").get_to(site.layers);
    entry.at("changes").get_to(site.changes);
  }
  return kernels;
}

Json traits_json(const EngineTraits& traits) {
  Json takes = Json::array();
  for (const ModelKind kind : traits.takes) takes.push_back(to_string(kind));
  return {{"name", traits.name},
          {"version", traits.version},
          {"description", traits.description},
          {"cpu", traits.cpu},
          {"takes", takes},
          {"true_halves", traits.true_halves},
          {"mutates_kernels", traits.mutates_kernels},
          {"emulated", traits.emulated},
          {"assigns_nodes", traits.assigns_nodes}};
}

EngineTraits traits_in(const Json& fields) {
  EngineTraits traits{.name = one_line(fields.at("name").get<std::string>()),
                      .version = one_line(fields.value("version", "")),
                      .cpu = one_line(fields.value("cpu", "")),
                      .parallel = fields.value("parallel", 1U),
                      .true_halves = fields.value("true_halves", false),
                      .mutates_kernels = fields.value("mutates_kernels", false),
                      .emulated = fields.value("emulated", false),
                      .assigns_nodes = fields.value("assigns_nodes", false)};
  traits.description =
      one_line(fields.value("description", text("{} {}", traits.name, traits.version)));
  for (const std::string& name : fields.value("takes", std::vector<std::string>{"onnx"})) {
    if (const auto kind = model_kind_named(name)) traits.takes.push_back(*kind);
  }
  return traits;
}

}  // namespace onnxtune::engine
