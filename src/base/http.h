#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace onnxtune::inline base {

struct HttpRequest {
  std::string url;
  /// Sent to the URL's own host, port and scheme, and to no redirect elsewhere. A user name and
  /// password in the URL take its place.
  std::string token;
  /// Takes the body piece by piece, each with its offset in the file, and returns false to stop.
  /// Without it, only headers are asked for, and no redirect is followed.
  std::function<bool(size_t offset, std::string_view piece)> on_body;
  size_t first_byte = 0;  ///< A server may ignore it, and start from 0.
};

/// A URL may hold a password or a signature, so only `status` and `failure` are fit for messages.
struct HttpReply {
  long status = 0;
  std::string failure;  ///< Why the exchange broke off; empty if it did not.
  /// With lower-case names, from every reply along the redirects; later ones win.
  std::map<std::string, std::string> headers;
  std::string redirect;  ///< The URL of one that was not followed.

  /// Empty if there is none.
  std::string header(const std::string& name) const;
};

HttpReply http_exchange(const HttpRequest& request);

/// Whether two URLs have the same scheme, host and port.
bool same_origin(const std::string& first, const std::string& second);

/// Percent-encodes all but letters, digits, "-._~" and "/".
std::string escape_url_path(std::string_view path);
std::string unescape_url(const std::string& escaped);

}  // namespace onnxtune::inline base
