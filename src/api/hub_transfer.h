#pragma once

#include "base/files.h"
#include "base/http.h"
#include "exec/context.h"

// The exchanges with the hub for one file. Each reports a failure in its reply.

namespace onnxtune::api {

constexpr std::string_view kPublicHub = "https://huggingface.co";

enum class Patience : std::uint8_t { kAskOnce, kKeepTrying };

/// Asks for the file's checksum and size. The storage that the hub redirects to is not asked: its
/// links may be signed for GET alone.
HttpReply ask_about(const HttpRequest& request, Patience patience, exec::Context& context);

/// Replaces `target` once the whole file is there and has the checksum of `announced`. Throws
/// InputError if it cannot be written.
HttpReply download(HttpRequest request, const fs::path& target, const HttpReply& announced,
                   exec::Context& context);

/// Whether asking again would get the same answer.
bool is_refusal(const HttpReply& reply);

/// The hub tags a large file with its SHA-256, and a small one with its Git hash. Empty for
/// neither.
std::string checksum_in(const HttpReply& reply);
bool has_checksum(const fs::path& path, const std::string& checksum);

/// The seconds that a reply asks us to wait.
std::optional<size_t> requested_wait(const HttpReply& reply);

}  // namespace onnxtune::api
