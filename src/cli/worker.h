#pragma once

#include "onnxtune/onnxtune.h"

namespace onnxtune::cli {

/// Acts as a worker over stdin and stdout, until the client is gone. The result is empty.
Result serve_standard_streams(ServeOptions& options);

}  // namespace onnxtune::cli
