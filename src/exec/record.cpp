#include "exec/record.h"

#include <cstring>
#include <utility>

#include "base/hash.h"

namespace onnxtune::exec {
namespace {

/// Before each record's key, CBOR description and tensor bytes.
struct Frame {
  uint32_t key_size = 0;
  uint32_t description_size = 0;
  uint64_t data_size = 0;
  uint64_t checksum = 0;

  size_t size() const { return sizeof(Frame) + key_size + description_size + data_size; }
  std::string_view bytes() const { return {reinterpret_cast<const char*>(this), sizeof(Frame)}; }
};
static_assert(sizeof(Frame) == 24 && std::endian::native == std::endian::little);

uint64_t checksum_of(Frame frame, std::string_view body) {
  frame.checksum = 0;
  return hash_bytes(body, hash_bytes(frame.bytes()));
}

std::string_view stored_bytes(const Tensor& tensor) {
  return tensor.is_storable() ? tensor.bytes() : "";
}

Frame frame_of(std::string_view bytes) {
  Frame frame;
  std::memcpy(&frame, bytes.data(), sizeof(Frame));
  return frame;
}

}  // namespace

std::string encode_record(const std::string& key, const Record& record) {
  Json tensors = Json::array();
  Frame frame{.key_size = static_cast<uint32_t>(key.size())};
  for (const Tensor& tensor : record.tensors) {
    const DataType type = tensor.is_storable() ? tensor.type() : DataType::kUndefined;
    tensors.push_back(
        Json::array({std::to_underlying(type), tensor.shape(), stored_bytes(tensor).size()}));
    frame.data_size += stored_bytes(tensor).size();
  }
  std::string description;
  Json::to_cbor(Json::array({record.fields, tensors}), description);
  frame.description_size = static_cast<uint32_t>(description.size());

  std::string bytes(sizeof(Frame), '\0');
  bytes.reserve(frame.size());
  bytes.append(key).append(description);
  for (const Tensor& tensor : record.tensors) bytes += stored_bytes(tensor);
  frame.checksum = checksum_of(frame, std::string_view(bytes).substr(sizeof(Frame)));
  std::memcpy(bytes.data(), &frame, sizeof(Frame));
  return bytes;
}

Record decode_record(const Bytes& bytes) {
  const Frame frame = frame_of(bytes.view);
  size_t at = sizeof(Frame) + frame.key_size;
  const Json description = Json::from_cbor(bytes.view.substr(at, frame.description_size));
  at += frame.description_size;
  Record record{description.at(0)};
  for (const Json& tensor : description.at(1)) {
    const auto type = static_cast<DataType>(tensor.at(0).get<int>());
    const auto shape = tensor.at(1).get<Shape>();
    const size_t size = tensor.at(2);
    record.tensors.push_back(
        type == DataType::kUndefined ? Tensor() : Tensor(type, shape, bytes.slice(at, size)));
    at += size;
  }
  return record;
}

std::optional<RecordExtent> whole_record_at(std::string_view bytes) {
  if (bytes.size() < sizeof(Frame)) return std::nullopt;
  const Frame frame = frame_of(bytes);
  if (frame.data_size > bytes.size() || frame.size() > bytes.size()) return std::nullopt;
  const std::string_view body = bytes.substr(sizeof(Frame), frame.size() - sizeof(Frame));
  if (frame.checksum != checksum_of(frame, body)) return std::nullopt;
  return RecordExtent{body.substr(0, frame.key_size), frame.size()};
}

std::string pack(std::span<const Record> records) {
  std::string bytes;
  for (const Record& record : records) bytes += encode_record("", record);
  return bytes;
}

Records unpack(const Bytes& bytes) {
  Records records;
  for (size_t at = 0; at < bytes.view.size();) {
    const size_t size = frame_of(bytes.view.substr(at)).size();
    records.push_back(decode_record(bytes.slice(at, size)));
    at += size;
  }
  return records;
}

Record as_one(const Records& parts) {
  Bytes bytes = Bytes::own(pack(parts));
  const Shape shape{std::ssize(bytes.view)};
  return {.tensors = {Tensor(DataType::kUint8, shape, std::move(bytes))}};
}

Records parts_of(const Record& whole) {
  return unpack(Bytes::own(std::string(whole.tensors.at(0).bytes())));
}

}  // namespace onnxtune::exec
