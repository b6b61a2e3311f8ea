#pragma once

#include "report/markup.h"

namespace onnxtune {

/// The colours, for light and dark, and the look of charts.
Markup chart_style();

/// A whole page around `body`, with its style and script inside. It may load nothing.
std::string html_page(const std::string& title, const Markup& body);

}  // namespace onnxtune
