#include "graph/load.h"

#include <onnx/defs/parser.h>

#include <climits>

#include "base/hash.h"
#include "graph/proto.h"
#include "graph/save.h"

namespace onnxtune::graph {
namespace {

/// Maps the side files of one model, each once.
class SideFiles {
 public:
  SideFiles(fs::path model, std::function<void(const fs::path&)> provide)
      : model_(std::move(model)), provide_(std::move(provide)) {}

  Bytes read(const onnx::TensorProto& tensor, std::optional<size_t> size) {
    const Bytes& file = open(tensor);
    const size_t offset = number(tensor, "offset").value_or(0);
    const size_t left = file.view.size() - std::min(offset, file.view.size());
    const size_t length = number(tensor, "length").value_or(size.value_or(left));
    if (offset > file.view.size() || length > left) {
      throw input_error("tensor '{}' lies past the end of {}, which is probably cut short",
                        tensor.name(), external_field(tensor, "location"));
    }
    return file.slice(offset, length);
  }

  const std::map<fs::path, Bytes>& files() const { return files_; }

 private:
  static std::optional<size_t> number(const onnx::TensorProto& tensor, std::string_view key) {
    const std::string field = external_field(tensor, key);
    const auto value = parse_number<size_t>(field);
    if (!value && !field.empty()) {
      throw input_error("tensor '{}' has the {} '{}'", tensor.name(), key, field);
    }
    return value;
  }

  const Bytes& open(const onnx::TensorProto& tensor) {
    const fs::path location = fs::path(external_field(tensor, "location")).lexically_normal();
    if (!stays_in_folder(location)) {
      throw input_error("tensor '{}' is stored at '{}', outside the model's folder; refusing that",
                        tensor.name(), location.string());
    }
    const fs::path path = model_.parent_path() / location;
    if (!files_.contains(path)) {
      if (provide_) provide_(location);
      if (!is_file(path)) {
        throw input_error("its weights file {} is missing; put it beside the model",
                          location.string());
      }
      if (!really_lies_beside_model(path)) {
        throw input_error(
            "its weights file {} is a link that leads outside the model's folder; if that is "
            "meant, copy the file there",
            location.string());
      }
      files_[path] = read_file(path);
    }
    return files_[path];
  }

  /// As in ONNX Runtime, it may also lie beside the file that the model links to. In a Hugging Face
  /// cache, the model and its weights are both links into one other folder.
  bool really_lies_beside_model(const fs::path& path) const {
    std::error_code ignored;
    return lies_in(fs::absolute(model_).parent_path(), path) ||
           lies_in(fs::canonical(model_, ignored).parent_path(), path);
  }

  fs::path model_;
  std::function<void(const fs::path&)> provide_;
  std::map<fs::path, Bytes> files_;
};

/// Files that people mistake for a model.
void refuse_lookalikes(std::string_view bytes) {
  if (bytes.empty()) throw input_error("the file is empty; export or download the model again");
  if (bytes.starts_with("version https://git-lfs")) {
    throw input_error("is a Git LFS pointer, not a model; run `git lfs pull` and try again");
  }
  if (looks_like_tflite(bytes)) {
    throw input_error("is a LiteRT (TFLite) model; convert it to ONNX first");
  }
  if (bytes.starts_with("PK\x03\x04")) {
    throw input_error(
        "is a zip archive, perhaps a PyTorch or Keras model; export it to ONNX first");
  }
  const std::string start = lower_case(trim(bytes.substr(0, 64)));
  if (start.starts_with("<!doctype") || start.starts_with("<html")) {
    throw input_error("is a web page, not a model; download the raw file");
  }
}

/// The text parser recurses at each bracket, without a limit of its own.
void refuse_deep_nesting(std::string_view source) {
  constexpr int kMaxBrackets = 96;
  int depth = 0;
  for (size_t at = 0; at < source.size(); ++at) {
    if (source[at] == '#') {
      at = std::min(source.find('\n', at), source.size());
    } else if (source[at] == '"') {
      for (++at; at < source.size() && source[at] != '"'; ++at) at += source[at] == '\\' ? 1 : 0;
    } else if (std::string_view("({").contains(source[at]) && ++depth > kMaxBrackets) {
      throw input_error("is nested more than {} brackets deep", kMaxBrackets);
    } else if (std::string_view(")}").contains(source[at])) {
      --depth;
    }
  }
}

onnx::ModelProto decode(std::string_view bytes) {
  refuse_lookalikes(bytes);
  if (bytes.size() > INT_MAX) {
    throw input_error("is {}, and one ONNX file holds at most 2 GiB; export it with external data",
                      byte_count(bytes.size()));
  }
  onnx::ModelProto proto;
  // The opsets are stored after the graph, so a file cut between the two still parses.
  if (!proto.ParseFromString(bytes) || proto.graph().output().empty() ||
      proto.opset_import().empty()) {
    throw input_error("is damaged, cut short or not an ONNX model; export or download it again");
  }
  return proto;
}

}  // namespace

bool is_text_model(const fs::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".onnxtxt" || extension == ".onnxtext";
}

bool looks_like_tflite(std::string_view contents) {
  return contents.size() >= 8 && contents.substr(4, 4) == "TFL3";
}

ModelFile load_model(const fs::path& path, const std::function<void(const fs::path&)>& provide) {
  const Bytes file = read_file(path);
  SideFiles side_files(path, provide);
  ModelFile loaded{.paths = {path}, .bytes = file.view.size()};
  const bool is_text = is_text_model(path);
  loaded.model = about(path.string(), [&] {
    if (is_text) return parse_model_text(read_text(path));
    return from_proto(decode(file.view), [&](const auto& tensor, std::optional<size_t> size) {
      return side_files.read(tensor, size);
    });
  });
  if (is_text)
    loaded.bytes = serialized_size(loaded.model);  // So that ratios compare like with like.
  uint64_t hash = hash_bytes(file.view);
  for (const auto& [side_path, bytes] : side_files.files()) {
    loaded.paths.push_back(side_path);
    loaded.bytes += bytes.view.size();
    hash = hash_bytes(bytes.view, hash);
    bytes.release_pages();
  }
  loaded.hash = hash_name(hash);
  return loaded;
}

Model parse_model_text(const std::string& source) {
  refuse_deep_nesting(source);
  onnx::ModelProto proto;
  std::string problem;
  try {
    const auto status = onnx::OnnxParser::Parse(proto, source.c_str());
    if (!status.IsOK()) problem = status.ErrorMessage();
  } catch (const std::exception& error) {
    problem = error.what();
  }
  if (!problem.empty()) throw input_error("is not valid ONNX text: {}", problem.substr(0, 300));
  return from_proto(std::move(proto), [](const auto& tensor, std::optional<size_t>) -> Bytes {
    throw input_error("tensor '{}' is external, which text models cannot be", tensor.name());
  });
}

}  // namespace onnxtune::graph
