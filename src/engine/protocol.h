#pragma once

#include <functional>

#include "base/json.h"
#include "engine/engine.h"

// The messages between onnxtune and a worker. docs/files.md describes them. What reads a message
// throws PeerFailure or Json::exception if it is not as described there.

namespace onnxtune::engine {

constexpr int kProtocolVersion = 1;

struct Message {
  Json header = Json::object();
  std::vector<Bytes> blobs;
};

void write_message(const Message& message, const std::function<void(std::string_view)>& write);

class MessageReader {
 public:
  /// Fills part of a buffer, at least one byte, or throws.
  using Read = std::function<size_t(std::span<char>)>;

  Message next(const Read& read);

 private:
  std::string line(const Read& read);
  Bytes blob(size_t size, const Read& read);

  std::string ahead_;
};

/// Adds `tensors` to the header, and their elements to the blobs.
void put_tensors(Message& message, const Tensors& tensors, std::span<const ValueInfo> names = {});
/// Theirs are the last blobs.
Tensors tensors_in(const Message& message);

/// Adds `kind`, `files`, `inputs` and `outputs`, and the files as the first blobs.
void put_package(Message& message, const Package& package);
Package package_in(const Message& message);

Json signature_json(const Signature& signature);
std::optional<Signature> signature_in(const Json& fields);

Json assignment_json(const results::Assignment& assignment);
std::optional<results::Assignment> assignment_in(const Json& fields);

Json kernels_json(const Kernels& kernels);
Kernels kernels_in(const Json& fields);

Json traits_json(const EngineTraits& traits);
EngineTraits traits_in(const Json& fields);

}  // namespace onnxtune::engine
