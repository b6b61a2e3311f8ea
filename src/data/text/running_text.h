#pragma once

#include <optional>

#include "data/readers.h"
#include "data/text/text_encoder.h"

namespace onnxtune::data {

/// The samples of a model that predicts tokens: windows of a text or of documents, or chats.
/// Nothing if the file holds scored pairs or lists of words. Throws InputError.
std::optional<Listing> list_running_text(const SourceRequest& request, const TextEncoder& encoder);

}  // namespace onnxtune::data
