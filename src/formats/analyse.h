#pragma once

#include "formats/search_space.h"
#include "quant/device.h"

namespace onnxtune {

struct Analysis {
  Network network;
  SearchSpace space;
};

/// In the target's formats, as if every node fitted it.
Analysis analyse(Model model, std::set<std::string> kept = {}, Target target = open_target({}));

/// The same with a device. The layers that the target cannot run stay in float, and no layer may
/// take a format that would add a node which the target rules out.
Analysis analyse_for(ShapedModel model, std::set<std::string> kept, Target target);

}  // namespace onnxtune
