#pragma once

#include "formats/search_space.h"
#include "quant/device.h"

namespace onnxtune::formats {

struct Analysis {
  quant::Network network;
  SearchSpace space;
};

/// In the target's formats, as if every node fitted it.
Analysis analyse(graph::Model model, std::set<std::string> kept = {},
                 target::Target target = target::open_target({}));

/// The same with a device. The layers that the target cannot run stay in float, and no layer may
/// take a format that would add a node which the target rules out.
Analysis analyse_for(target::ShapedModel model, std::set<std::string> kept, target::Target target);

}  // namespace onnxtune::formats
