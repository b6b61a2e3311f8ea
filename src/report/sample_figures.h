#pragma once

#include "report/page_parts.h"

// Shows where a model differs from its reference, in its task's own terms.

namespace onnxtune::reporting {

/// What the two sides are called.
struct SideNames {
  std::string reference;
  std::string model;
};

Markup samples_html(const std::vector<results::ChangedSample>& samples,
                    const std::vector<std::string>& thumbnails, const SideNames& sides);

/// The classes that lost most; nothing if none did. All classes are kept as the table `file`.
Markup classes_html(const std::optional<results::ClassFigures>& classes, const SideNames& sides,
                    const std::string& file, Figures& figures);

}  // namespace onnxtune::reporting
