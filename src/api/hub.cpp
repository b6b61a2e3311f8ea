#include "api/hub.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "base/http.h"

namespace onnxtune {
namespace {

constexpr int kAttempts = 4;

fs::path cache_folder() {
  const fs::path home =
      from_environment("XDG_CACHE_HOME", from_environment("HOME", ".") + "/.cache");
  return from_environment("ONNXTUNE_CACHE", home / "onnxtune");
}

HttpRequest request_for(const HubFile& file) {
  std::string endpoint = from_environment("HF_ENDPOINT", "https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return {.url = endpoint +
                 escape_url_path(text("/{}/resolve/main/{}", file.repository, file.path.string())),
          .token = from_environment("HF_TOKEN")};
}

bool is_refusal(const HttpReply& reply) {
  return reply.status >= 400 && reply.status < 500 && reply.status != 429;
}

/// Calls `attempt` until it succeeds or the hub says no.
HttpReply with_retries(int attempts, const std::function<HttpReply()>& attempt) {
  HttpReply reply = attempt();
  for (int i = 1; i < attempts && !reply.failure.empty() && !is_refusal(reply); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200 * i * i));
    reply = attempt();
  }
  return reply;
}

/// The hub tags a large file with its SHA-256, and a small one with its Git hash.
std::string checksum_in(HttpReply reply) {
  std::string tag =
      reply.headers[reply.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag"];
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  const bool hexadecimal = tag.find_first_not_of("0123456789abcdef") == std::string::npos;
  return hexadecimal && (tag.size() == 64 || tag.size() == 40) ? tag : "";
}

bool matches(const fs::path& path, const std::string& checksum) {
  const Bytes file = read_file(path);
  const bool git = checksum.size() == 40;
  const std::string prefix = git ? text("blob {}", file.view.size()) + '\0' : "";
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state(EVP_MD_CTX_new(),
                                                                      &EVP_MD_CTX_free);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestInit_ex(state.get(), git ? EVP_sha1() : EVP_sha256(), nullptr);
  EVP_DigestUpdate(state.get(), prefix.data(), prefix.size());
  EVP_DigestUpdate(state.get(), file.view.data(), file.view.size());
  EVP_DigestFinal_ex(state.get(), digest.data(), &size);
  std::string hexadecimal;
  for (const unsigned char byte : std::span(digest).first(size))
    hexadecimal += text("{:02x}", byte);
  return hexadecimal == checksum;
}

HttpReply download(HttpRequest request, const fs::path& target, HttpReply announced,
                   Context& context) {
  const TempFolder folder(target.parent_path());
  const fs::path partial = folder.path() / "download";
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  constexpr size_t kMegabyte = 1'000'000;
  context.begin_stage(
      "downloading, in MB",
      parse_number<size_t>(announced.headers["content-length"]).value_or(0) / kMegabyte);
  size_t size = 0;
  std::string write_failure;
  request.on_body = [&](std::string_view piece) {
    if (!file.write_at(size, piece)) write_failure = system_error_text();
    if ((size + piece.size()) / kMegabyte > size / kMegabyte) context.step();
    size += piece.size();
    return write_failure.empty() && !context.must_hurry();
  };
  HttpReply reply = http_exchange(request);
  const std::string checksum = checksum_in(std::move(announced));
  if (reply.failure.empty() && !checksum.empty() && !matches(partial, checksum)) {
    reply.failure = "the download does not match its checksum";
  }
  if (reply.failure.empty() &&
      (fsync(file.get()) != 0 || rename(partial.c_str(), target.c_str()) != 0)) {
    write_failure = system_error_text();
  }
  if (!write_failure.empty()) throw write_error(target, write_failure);
  return reply;
}

}  // namespace

std::optional<HubFile> HubFile::parse(const std::string& address) {
  std::string rest;
  if (address.starts_with("zoo:")) {
    rest = text("onnxmodelzoo/{0}/{0}.onnx", address.substr(4));
  } else if (address.starts_with("hf://")) {
    rest = address.substr(5);
  } else {
    return std::nullopt;
  }
  const fs::path whole(rest);
  const auto odd = [](const fs::path& part) {
    return part.empty() || part == "/" || part == "." || part == "..";
  };
  if (std::distance(whole.begin(), whole.end()) < 3 || std::ranges::any_of(whole, odd) ||
      rest.contains("//")) {
    throw input_error("{}: is not of the form hf://OWNER/REPO/PATH or zoo:NAME", address);
  }
  const size_t end = rest.find('/', rest.find('/') + 1);
  return HubFile{rest.substr(0, end), rest.substr(end + 1)};
}

fs::path fetch(const HubFile& file, Context& context) {
  const std::string address = text("hf://{}/{}", file.repository, file.path.string());
  fs::path target = cache_folder() / "hub" / file.repository / file.path;
  const HttpRequest request = request_for(file);
  HttpReply reply =
      with_retries(is_file(target) ? 1 : kAttempts, [&] { return http_exchange(request); });
  if (reply.failure.empty()) {
    const std::string checksum = checksum_in(reply);
    if (checksum.empty())
      context.warn(text("{}: the hub gives no checksum, so it is not verified", address));
    if (is_file(target) && !checksum.empty() && matches(target, checksum)) return target;
    reply = with_retries(kAttempts, [&, announced = reply] {
      return download(request, target, announced, context);
    });
    if (reply.failure.empty()) return target;
  } else if (is_file(target) && !is_refusal(reply)) {
    context.warn(text("{}: using the cached copy, since the hub cannot be reached ({})", address,
                      reply.failure));
    return target;
  }
  std::string advice = "check the network and HF_ENDPOINT, and try again";
  if (is_refusal(reply))
    advice = reply.status == 404 ? "check its name"
                                 : "check its name, and set HF_TOKEN if it is private";
  throw input_error("{}: cannot be downloaded: {}; {}", address, reply.failure, advice);
}

fs::path local_unless_onnx(const fs::path& model, Context& context) {
  const std::optional<HubFile> remote = HubFile::parse(model);
  const bool foreign = model.extension() == ".tflite" || model.extension() == ".pt2";
  return remote && foreign ? fetch(*remote, context) : model;
}

}  // namespace onnxtune
