#include "base/http.h"

#include <curl/curl.h>
#include <unistd.h>

#include <cctype>
#include <cstdlib>
#include <memory>

#include "base/error.h"

namespace onnxtune {
namespace {

size_t take_header(char* data, size_t size, size_t count, void* reply) {
  const std::string_view line(data, size * count);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    static_cast<HttpReply*>(reply)->headers[lower_case(line.substr(0, colon))] =
        trim(line.substr(colon + 1));
  }
  return line.size();
}

size_t take_body(char* data, size_t size, size_t count, void* request) {
  return static_cast<const HttpRequest*>(request)->on_body({data, size * count}) ? size * count : 0;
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

HttpReply http_exchange(const HttpRequest& request) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(),
                                                                   &curl_easy_cleanup);
  CURL* curl = handle.get();
  ensure(curl != nullptr, "libcurl to start");
  HttpReply reply;
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR,
                   request.url.starts_with("https") ? "https" : "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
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
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &request);
  if (!request.token.empty()) {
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
  return reply;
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

}  // namespace onnxtune
