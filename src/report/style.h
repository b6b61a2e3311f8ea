#pragma once

#include <string>

#include "report/markup.h"

namespace onnxtune::reporting {

/// The colours, for light and dark, and the look of charts.
Markup chart_style();

/// The class that colours a format. One that assets/chart.css does not know is drawn in ink.
std::string format_style(const std::string& format);

/// Classes for a series that needs only a colour.
constexpr const char* kRedStyle = "red";
constexpr const char* kTealStyle = "teal";

/// A whole page around `body`, with its style and script inside. It may load nothing.
std::string html_page(const std::string& title, const Markup& body);

}  // namespace onnxtune::reporting
