#pragma once

#include <optional>

#include "base/json.h"
#include "base/tensor.h"

// A piece of finished work, as it is kept in a journal and sent between ranks. docs/files.md
// describes the encoding.

namespace onnxtune::exec {

struct Record {
  Json fields;
  Tensors tensors;
};
using Records = std::vector<Record>;

std::string encode_record(const std::string& key, const Record& record);
/// The tensors that come back point into `bytes`.
Record decode_record(const Bytes& bytes);

struct RecordExtent {
  std::string_view key;
  size_t size = 0;
};

/// Nothing if the record that `bytes` begin with is cut short or fails its checksum.
std::optional<RecordExtent> whole_record_at(std::string_view bytes);

/// Records without keys, one after another, and back.
std::string pack(std::span<const Record> records);
Records unpack(const Bytes& bytes);

/// Several records as one, and back.
Record as_one(const Records& parts);
Records parts_of(const Record& whole);

/// A tensor that only points at `values`, for a record that is written at once.
template <typename T>
Tensor borrowed(const std::vector<T>& values) {
  return {kTypeOf<T>,
          {std::ssize(values)},
          {{reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}, nullptr}};
}

template <typename T>
std::vector<T> copied(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

}  // namespace onnxtune::exec
