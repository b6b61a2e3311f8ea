#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include "api/command.h"
#include "base/option_id.h"
#include "base/process.h"
#include "engine/server.h"
#include "engine/spec.h"
#include "onnxtune/onnxtune.h"

namespace onnxtune::api {
namespace {

/// The client closed its end, which is how a conversation ends.
class HungUp : public std::exception {};

size_t read_some(int descriptor, std::span<char> buffer) {
  for (;;) {
    const ssize_t got = ::read(descriptor, buffer.data(), buffer.size());
    if (got > 0) return got;
    if (got == 0 || errno != EINTR) throw HungUp();
  }
}

void write_whole(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw HungUp();
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

}  // namespace
}  // namespace onnxtune::api

namespace onnxtune {

void serve(const ServeOptions& options) {
  api::check_common_options(options.common);
  about(OptionId("engine"), [&] { engine::parse_engine_spec(options.common.engine); });
  engine::Server server(options.common, [](std::string_view words) { std::cerr << words; });
  engine::MessageReader reader;
  try {
    for (;;) {
      const engine::Message request = reader.next(
          [&](std::span<char> buffer) { return api::read_some(options.input, buffer); });
      write_message(server.answer(request),
                    [&](std::string_view bytes) { api::write_whole(options.output, bytes); });
    }
  } catch (const api::HungUp&) {
    return;
  } catch (const PeerFailure& failure) {
    throw input_error("the client {}; a worker is started by @engine 'exec:onnxtune worker'",
                      failure.what());
  }
}

}  // namespace onnxtune
