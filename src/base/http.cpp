#include "base/http.h"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <memory>

#include "base/error.h"

namespace onnxtune::inline base {
namespace {

size_t take_header(char* data, size_t size, size_t count, void* reply) {
  const std::string_view line(data, size * count);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    static_cast<HttpReply*>(reply)->headers[lower_case(line.substr(0, colon))] =
        trim(line.substr(colon + 1));
  }
  return line.size();
}

struct BodyInTransit {
  CURL* curl;
  const HttpRequest* request;
  size_t received = 0;
};

size_t take_body(char* data, size_t size, size_t count, void* state) {
  constexpr long kPartialContent = 206;
  BodyInTransit& body = *static_cast<BodyInTransit*>(state);
  long status = 0;
  curl_easy_getinfo(body.curl, CURLINFO_RESPONSE_CODE, &status);
  const size_t offset = (status == kPartialContent ? body.request->first_byte : 0) + body.received;
  body.received += size * count;
  return body.request->on_body(offset, {data, size * count}) ? size * count : 0;
}

/// Empty if the URL has no such part, or is malformed.
std::string url_part(const std::string& url, CURLUPart part) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), &curl_url_cleanup);
  char* found = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), CURLU_GUESS_SCHEME) != CURLUE_OK ||
      curl_url_get(parsed.get(), part, &found, CURLU_DEFAULT_PORT) != CURLUE_OK)
    return "";
  const std::unique_ptr<char, decltype(&curl_free)> owner(found, &curl_free);
  return found;
}

/// libcurl looks for certificates where it was installed, which a package has moved away from.
void find_certificates(CURL* curl) {
  for (const char* name : {"CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const char* bundle = std::getenv(name); bundle && *bundle != 0) {
      curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
      return;
    }
  }
  // Debian's, Red Hat's, SUSE's and Alpine's.
  for (const char* bundle :
       {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(bundle, R_OK) != 0) continue;
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
    return;
  }
}

}  // namespace

std::string HttpReply::header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

HttpReply http_exchange(const HttpRequest& request) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   &curl_easy_cleanup);
  CURL* curl = handle.get();
  ensure(curl != nullptr, "libcurl to start");
  HttpReply reply;
  BodyInTransit body{curl, &request};
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR,
                   request.url.starts_with("https") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, request.on_body ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "onnxtune");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 300L);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, take_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &reply);
  curl_easy_setopt(curl, CURLOPT_NOBODY, request.on_body ? 0L : 1L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_body);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &body);
  if (request.first_byte > 0)
    curl_easy_setopt(curl, CURLOPT_RANGE, text("{}-", request.first_byte).c_str());
  if (!request.token.empty() && url_part(request.url, CURLUPART_USER).empty()) {
    // libcurl keeps credentials to the first origin unless told otherwise.
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  find_certificates(curl);
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  if (code != CURLE_OK) {
    reply.failure =
        reply.status >= 400 ? text("HTTP status {}", reply.status) : curl_easy_strerror(code);
  }
  const char* redirect = nullptr;
  curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &redirect);
  if (redirect != nullptr) reply.redirect = redirect;
  return reply;
}

bool same_origin(const std::string& first, const std::string& second) {
  return std::ranges::all_of(
      std::array{CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT}, [&](CURLUPart part) {
        return lower_case(url_part(first, part)) == lower_case(url_part(second, part));
      });
}

std::string unescape_url(const std::string& escaped) {
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> plain(
      curl_easy_unescape(nullptr, escaped.c_str(), 0, &size), &curl_free);
  return {plain.get(), static_cast<size_t>(size)};
}

std::string escape_url_path(std::string_view path) {
  std::string escaped;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    const bool plain =
        byte < 128 && (std::isalnum(byte) != 0 || std::string_view("-._~/").contains(c));
    escaped += plain ? std::string(1, c) : text("%{:02X}", byte);
  }
  return escaped;
}

}  // namespace onnxtune::inline base
