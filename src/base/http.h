#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace onnxtune {

struct HttpRequest {
  std::string url;
  std::string
      token;  ///< Sent to the URL's own host, port and scheme, and to no redirect elsewhere.
  /// Takes the body piece by piece, and returns false to stop. Without it, only headers are asked
  /// for.
  std::function<bool(std::string_view piece)> on_body;
};

struct HttpReply {
  long status = 0;
  std::string failure;  ///< Why the exchange broke off; empty if it did not.
  /// With lower-case names, from every reply along the redirects; later ones win.
  std::map<std::string, std::string> headers;
};

HttpReply http_exchange(const HttpRequest& request);

/// Percent-encodes all but letters, digits, "-._~" and "/".
std::string escape_url_path(std::string_view path);

}  // namespace onnxtune
