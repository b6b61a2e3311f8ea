#include "api/hub.h"

#include <unistd.h>

#include <array>

#include "api/hub_transfer.h"
#include "base/user_folders.h"
#include "engine/package.h"

// Warnings are stored in reports, and HF_ENDPOINT and the hub's redirects may hold secrets. So
// messages and the cache's paths are made of the file's address alone.

namespace onnxtune::api {
namespace {

bool means_yes(const std::string& value) {
  return std::ranges::contains(std::array{"1", "on", "yes", "true"}, lower_case(value));
}

bool is_offline() {
  return means_yes(from_environment("HF_HUB_OFFLINE", from_environment("TRANSFORMERS_OFFLINE")));
}

/// Looks in the same places as huggingface_hub, in the same order.
std::string hub_token() {
  if (means_yes(from_environment("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) return "";
  std::string token = from_environment("HF_TOKEN", from_environment("HUGGING_FACE_HUB_TOKEN"));
  const fs::path home = path_setting("HF_HOME", user_cache() / "huggingface");
  const fs::path file = path_setting("HF_TOKEN_PATH", home / "token");
  if (token.empty() && is_file(file)) token = trim(read_text(file));
  std::erase_if(token, [](char c) { return c == '\r' || c == '\n'; });
  return token;
}

/// As one part of a path.
std::string escaped_revision(const HubFile& file) {
  std::string escaped = escape_url_path(file.revision);
  for (size_t at = escaped.find('/'); at != std::string::npos; at = escaped.find('/', at))
    escaped.replace(at, 1, "%2F");
  return escaped;
}

/// OWNER/REPO[@REVISION]/PATH.
std::string hub_name(const HubFile& file) {
  return text("{}{}/{}", file.repository,
              file.revision == "main" ? "" : "@" + escaped_revision(file), file.path.string());
}

HttpRequest request_for(const HubFile& file) {
  std::string endpoint = from_environment("HF_ENDPOINT", std::string(kPublicHub));
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return {.url = text("{}/{}/resolve/{}/{}", endpoint, escape_url_path(file.repository),
                      escaped_revision(file), escape_url_path(file.path.string())),
          .token = hub_token()};
}

/// A mirror may give no reason for a 404.
bool says_no_such_file(const HttpReply& reply) {
  const std::string code = reply.header("x-error-code");
  return reply.status == 404 && (code.empty() || code == "EntryNotFound");
}

std::string advice_for(const HttpReply& reply, const HubFile& file) {
  const std::string code = reply.header("x-error-code");
  const std::string log_in = "run `hf auth login` or set HF_TOKEN";
  const bool has_token = !hub_token().empty();
  if (reply.header("x-error-message").starts_with("Invalid credentials"))
    return "the hub does not accept the token; " + log_in;
  if (code == "GatedRepo") {
    return has_token ? "the repository is gated, and the token has no access; ask for it on the "
                       "repository's page"
                     : "the repository is gated; ask for access on its page, then " + log_in;
  }
  if (code == "RevisionNotFound") return text("the repository has no revision '{}'", file.revision);
  if (says_no_such_file(reply)) return "there is no such file; check its name";
  if (is_refusal(reply)) {
    return has_token ? "check its name, and that the token (HF_TOKEN, or that of `hf auth login`) "
                       "may read it"
                     : "check its name; if it is private, " + log_in;
  }
  if (reply.status == 429) {
    const std::optional<size_t> wait = requested_wait(reply);
    return "the hub limits requests; try again " + (wait ? text("in {} s", *wait) : "later");
  }
  return reply.status >= 500 ? "the hub is failing; try again later"
                             : "check the network and HF_ENDPOINT, and try again";
}

enum class IfAbsent : std::uint8_t { kFail, kGiveNothing };

std::optional<fs::path> fetch_file(const HubFile& file, IfAbsent if_absent,
                                   exec::Context& context) {
  const std::string address = "hf://" + hub_name(file);
  fs::path target = cached_path(file);
  // An empty file there says that the hub had none when it was last reached.
  const fs::path absence = onnxtune_cache() / "hub" / ".absent" / hub_name(file);
  const bool optional = if_absent == IfAbsent::kGiveNothing;
  const bool absent = optional && is_file(absence);
  const bool known = absent || is_file(target);
  const auto from_cache = [&] { return known && !absent ? std::optional(target) : std::nullopt; };
  if (is_offline()) {
    const std::string problem = address + ": is not in the cache, and HF_HUB_OFFLINE is set";
    if (!known && !optional) throw input_error("{}", problem);
    if (!known) context.warnings.warn(problem);
    return from_cache();
  }

  const HttpRequest request = request_for(file);
  HttpReply reply = ask_about(request, known ? Patience::kAskOnce : Patience::kKeepTrying, context);
  if (optional && says_no_such_file(reply)) {
    std::error_code ignored;  // A cache that cannot be written still serves.
    fs::create_directories(absence.parent_path(), ignored);
    if (!absent && access(absence.parent_path().c_str(), W_OK) == 0) write_atomically(absence, "");
    return std::nullopt;
  }
  if (reply.failure.empty()) {
    unlink(absence.c_str());
    const std::string checksum = checksum_in(reply);
    if (checksum.empty())
      context.warnings.warn(text("{}: the hub gives no checksum, so it is not verified", address));
    if (is_file(target) && !checksum.empty() && has_checksum(target, checksum)) return target;
    reply = download(request, target, reply, context);
    if (reply.failure.empty()) return target;
  } else if (known && !is_refusal(reply)) {
    if (!absent) {
      context.warnings.warn(text("{}: using the cached copy, since the hub cannot be reached ({})",
                                 address, reply.failure));
    }
    return from_cache();
  }
  throw input_error("{}: cannot be downloaded: {}; {}", address, reply.failure,
                    advice_for(reply, file));
}

/// Takes "@REVISION" out of OWNER/REPO@REVISION/PATH. As in huggingface_hub, a slash in it is
/// written %2F, except in refs/pr/N and refs/convert/NAME.
std::string take_revision(std::string& name) {
  const size_t repository = name.find('/');
  const size_t at = name.find_first_of("@/", repository + 1);
  if (repository == std::string::npos || at == std::string::npos || name[at] != '@') return "main";
  size_t end = at;
  for (const std::string_view special : {"@refs/pr/", "@refs/convert/"}) {
    if (name.substr(at).starts_with(special)) end += special.size();
  }
  end = std::min(name.find('/', end), name.size());
  std::string revision = unescape_url(name.substr(at + 1, end - at - 1));
  name.erase(at, end - at);
  return revision;
}

}  // namespace

std::optional<HubFile> HubFile::parse(const std::string& address) {
  std::string rest;
  if (address.starts_with("zoo:")) {
    const std::string name = address.substr(4);
    rest = text("onnxmodelzoo/{}/{}.onnx", name, name.substr(0, name.find('@')));
  } else if (address.starts_with("hf://")) {
    rest = address.substr(5);
  } else {
    return std::nullopt;
  }
  const std::string revision = take_revision(rest);
  if (rest.ends_with('/') && std::ranges::count(rest, '/') == 2) rest.pop_back();
  const fs::path whole(rest);
  const auto odd = [](const fs::path& part) {
    return part.empty() || part == "/" || part == "." || part == "..";
  };
  if (std::distance(whole.begin(), whole.end()) < 2 || std::ranges::any_of(whole, odd) ||
      odd(revision) || rest.contains("//")) {
    throw input_error("{}: is not of the form hf://OWNER/REPO[@REVISION][/PATH] or zoo:NAME",
                      address);
  }
  const size_t end = rest.find('/', rest.find('/') + 1);
  return HubFile{rest.substr(0, end), end == std::string::npos ? "" : rest.substr(end + 1),
                 revision};
}

fs::path cached_path(const HubFile& file) { return onnxtune_cache() / "hub" / hub_name(file); }

fs::path fetch(const HubFile& file, exec::Context& context) {
  return fetch_file(file, IfAbsent::kFail, context).value_or(fs::path());
}

std::optional<fs::path> fetch_if_present(const HubFile& file, exec::Context& context) {
  return fetch_file(file, IfAbsent::kGiveNothing, context);
}

std::optional<fs::path> fetch_first(const HubFile& repository, std::span<const fs::path> names,
                                    exec::Context& context) {
  for (const fs::path& name : names) {
    const HubFile file = repository.beside(name);
    if (is_offline() && !is_file(cached_path(file))) continue;
    if (fetch_if_present(file, context)) return name;
  }
  return std::nullopt;
}

InputError lacks_model(const HubFile& repository, std::span<const fs::path> names) {
  const std::string address = "hf://" + hub_name(repository);
  if (is_offline())
    return input_error("{}: is not in the cache, and HF_HUB_OFFLINE is set", address);
  return input_error("{0}: has no {1}; name the model's file, as {0}PATH", address,
                     join({names.begin(), names.end()}, " and no "));
}

bool is_on_hub(const HubFile& file, exec::Context& context) {
  return !is_offline() && ask_about(request_for(file), Patience::kAskOnce, context).failure.empty();
}

fs::path local_unless_onnx(const fs::path& model, exec::Context& context) {
  const std::optional<HubFile> remote = HubFile::parse(model);
  if (!remote) return model;
  const auto pickled = [&] {
    return input_error(
        "{}: loading a .pt2 file unpickles it, which can run code; if you trust it, download it "
        "and give its path",
        model.string());
  };
  if (lower_case(remote->path.extension().string()) == ".pt2") throw pickled();
  constexpr std::array kOthers{".tflite", ".keras", ".h5"};
  if (!std::ranges::contains(kOthers, remote->path.extension())) return model;
  fs::path path = fetch(*remote, context);
  // Its contents choose the loader, whatever its name.
  if (engine::kind_at(path) == engine::ModelKind::kTorch) throw pickled();
  return path;
}

}  // namespace onnxtune::api
