#include "graph/pending_model.h"

#include <fcntl.h>
#include <unistd.h>

#include <climits>

#include "graph/proto.h"
#include "graph/save.h"

namespace onnxtune::graph {
namespace {

/// Runtimes can map a tensor that starts on a page.
size_t aligned(size_t offset, size_t size) {
  const size_t alignment = size >= (1U << 20U) ? 4096 : 64;
  return (offset + alignment - 1) / alignment * alignment;
}

/// Writes the large constants to `path`, and returns the model that refers to them.
std::string write_weights(const Model& model, const fs::path& path, const fs::path& shown,
                          size_t& end) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  const auto check = [&](bool success) {
    if (!success) throw write_error(shown);
  };
  check(file.get() >= 0);
  const onnx::ModelProto proto = to_proto(
      model, [&](const std::string&, const Tensor& tensor, bool) -> std::optional<Location> {
        const size_t size = tensor.bytes().size();
        if (size <= kInlineBytes) return std::nullopt;
        end = aligned(end, size) + size;
        check(file.write_at(end - size, tensor.bytes()));
        tensor.release_pages();
        return Location{path.filename(), end - size};
      });
  check(fsync(file.get()) == 0);
  return proto.SerializeAsString();
}

}  // namespace

fs::path weights_path(const fs::path& model) { return model.string() + ".data"; }

PendingModel::PendingModel(const Model& model, const fs::path& path, bool external_data)
    : target_(path), folder_(path.has_parent_path() ? path.parent_path() : ".") {
  const bool external = external_data || serialized_size(model) > INT_MAX;
  const std::string contents =
      external ? write_weights(model, weights_path(this->path()), weights_path(path), bytes_)
               : serialize(model);
  for (const auto& [name, constant] : model.graph.constants) constant.release_pages();
  bytes_ += contents.size();
  write_atomically(this->path(), contents);
}

void PendingModel::commit(Ledger& ledger, bool named) {
  std::vector<fs::path> names;
  if (is_file(weights_path(path()))) names.push_back(weights_path(target_.filename()));
  if (!named) names.push_back(target_.filename());
  const auto lock = delay_quitting();
  if (!names.empty()) ledger.install(folder_.path(), names);
  commit();
}

void PendingModel::commit() {
  const auto lock = delay_quitting();
  // The weights first, so that the model never appears without them.
  for (const fs::path& file : {weights_path(path()), path()}) {
    const fs::path target = target_.parent_path() / file.filename();
    if (is_file(file) && rename(file.c_str(), target.c_str()) != 0) {
      throw write_error(target);
    }
  }
}

}  // namespace onnxtune::graph
