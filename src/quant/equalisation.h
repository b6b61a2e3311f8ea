#pragma once

#include <map>

#include "quant/network.h"

// Cross-layer equalisation. An int8 activation has one scale, so its quiet channels get few codes.
// Between two Convs they can be turned up for free: the first one's scales take the gains, and the
// second one's weights take them off. Only the int8 form of a tensor has them.

namespace onnxtune::quant {

/// By tensor: a gain for each channel, in a shape that broadcasts to it.
using ChannelGains = std::map<std::string, Tensor>;

/// The gains of a tensor; undefined if it has none.
Tensor gains_of(const ChannelGains& gains, const std::string& tensor);
Tensor inverse_gains(const Tensor& gains);
/// An activation times its gains, if those are defined.
Tensor with_gains(const Tensor& values, const Tensor& gains);

/// The results of some Convs, and what MaxPool and Concat make of them; in the order of their
/// nodes. Nothing else reads them but Convs.
using EqualisedGroup = std::vector<std::string>;

/// Those whose tensors are all among `quantizable`. None for a target that limits the operators,
/// since the border of an int8 region then has a Mul.
std::vector<EqualisedGroup> groups_to_equalise(const Network& network,
                                               const std::set<std::string>& quantizable);

/// The peak magnitude and the variance of each channel, as two rows.
Tensor channel_levels(const Tensor& values);

/// `levels` has the channel_levels() of each of the group's tensors on some samples. Empty unless
/// gains promise clearly less error from the activations and the weights together.
ChannelGains choose_gains(const Network& network, const EqualisedGroup& group,
                          const std::map<std::string, Tensors>& levels);

}  // namespace onnxtune::quant
