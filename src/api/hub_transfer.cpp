#include "api/hub_transfer.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace onnxtune::api {
namespace {

constexpr int kAttempts = 4;
constexpr int kRateLimitedAttempts = 6;
/// In seconds. The hub counts requests in windows of five minutes.
constexpr size_t kLongestWait = 600;
constexpr int kMaxRedirects = 10;
constexpr size_t kMegabyte = 1'000'000;

/// Sleeps before the next attempt. False if there is to be none.
bool wait_to_retry(const HttpReply& reply, int failures, exec::Context& context) {
  using std::chrono::milliseconds;
  const bool limited = reply.status == 429;
  const std::optional<size_t> asked = requested_wait(reply);
  if (is_refusal(reply) || failures >= (limited ? kRateLimitedAttempts : kAttempts) ||
      asked > kLongestWait)
    return false;
  milliseconds wait((limited && !asked ? 1000 : 200) * failures * failures);
  wait += std::chrono::seconds(asked.value_or(0));
  if (limited || asked)
    context.executor.begin_stage(text("waiting {} s for the hub", wait.count() / 1000), 0);
  constexpr milliseconds kNap(50);
  for (; wait.count() > 0 && !context.executor.deadline().must_hurry(); wait -= kNap)
    std::this_thread::sleep_for(kNap);
  return !context.executor.deadline().must_hurry();
}

/// Follows the hub's own redirects, as for a renamed repository or from a mirror.
HttpReply head_within_hub(HttpRequest request) {
  for (int redirects = 0; redirects < kMaxRedirects; ++redirects) {
    HttpReply reply = http_exchange(request);
    if (reply.redirect.empty() || reply.headers.contains("x-linked-etag")) return reply;
    if (!same_origin(reply.redirect, request.url)) {
      if (!same_origin(reply.redirect, std::string(kPublicHub))) return reply;
      request.token.clear();
    }
    request.url = reply.redirect;
  }
  return {.failure = "too many redirects"};
}

size_t announced_size(const HttpReply& reply) {
  const char* name = reply.redirect.empty() ? "content-length" : "x-linked-size";
  return parse_number<size_t>(reply.header(name)).value_or(0);
}

}  // namespace

bool is_refusal(const HttpReply& reply) {
  return reply.status >= 400 && reply.status < 500 && reply.status != 408 && reply.status != 429;
}

/// The hub's own header reads `"resolvers";r=0;t=55`: no requests remain, for 55 seconds.
std::optional<size_t> requested_wait(const HttpReply& reply) {
  std::string limit = reply.header("ratelimit") + ";";
  std::erase(limit, ' ');
  constexpr std::string_view kSpent = ";r=0;t=";
  const size_t at = limit.find(kSpent);
  if (reply.status != 429 || at == std::string::npos)
    return parse_number<size_t>(reply.header("retry-after"));
  limit.erase(0, at + kSpent.size());
  return parse_number<size_t>(limit.substr(0, limit.find_first_of(";,")));
}

std::string checksum_in(const HttpReply& reply) {
  std::string tag =
      reply.header(reply.headers.contains("x-linked-etag") ? "x-linked-etag" : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  const bool hexadecimal = tag.find_first_not_of("0123456789abcdef") == std::string::npos;
  return hexadecimal && (tag.size() == 64 || tag.size() == 40) ? tag : "";
}

bool has_checksum(const fs::path& path, const std::string& checksum) {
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

HttpReply ask_about(const HttpRequest& request, Patience patience, exec::Context& context) {
  for (int failures = 1;; ++failures) {
    HttpReply reply = head_within_hub(request);
    if (reply.failure.empty() || patience == Patience::kAskOnce ||
        !wait_to_retry(reply, failures, context))
      return reply;
  }
}

HttpReply download(HttpRequest request, const fs::path& target, const HttpReply& announced,
                   exec::Context& context) {
  const TempFolder folder(target.parent_path());
  const fs::path partial = folder.path() / "download";
  const Descriptor file(open(partial.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  const std::string checksum = checksum_in(announced);
  size_t size = 0;
  std::string write_failure;
  request.on_body = [&](size_t offset, std::string_view piece) {
    if (!file.write_at(offset, piece)) write_failure = system_error_text();
    size = offset + piece.size();
    if (size / kMegabyte > offset / kMegabyte) context.executor.step();
    return write_failure.empty() && !context.executor.deadline().must_hurry();
  };
  size_t furthest = 0;
  for (int failures = 1;; ++failures) {
    const size_t total = std::max(size, announced_size(announced));
    context.executor.begin_stage("downloading, in MB", (total - size) / kMegabyte);
    request.first_byte = size;
    HttpReply reply = http_exchange(request);
    if (ftruncate(file.get(), static_cast<off_t>(size)) != 0) write_failure = system_error_text();
    if (!write_failure.empty()) throw write_error(target, write_failure);
    // 416 says that nothing follows the part that we have.
    if (reply.failure.empty() || (reply.status == 416 && size > 0)) {
      if (checksum.empty() || has_checksum(partial, checksum)) break;
      reply = {.failure = "the download does not match its checksum"};
      size = 0;
    }
    // Only a checksum would show that the parts are of different versions.
    if (checksum.empty()) size = 0;
    if (size > furthest) failures = 1;
    furthest = std::max(furthest, size);
    if (!wait_to_retry(reply, failures, context)) return reply;
  }
  if (fsync(file.get()) != 0 || rename(partial.c_str(), target.c_str()) != 0)
    throw write_error(target);
  return {};
}

}  // namespace onnxtune::api
