#pragma once

#include <map>
#include <set>
#include <string>

#include "base/files.h"
#include "formats/prepared.h"

namespace onnxtune::formats {

/// A plan as users store it: by name, and tied to its model. See docs/files.md.
struct PlanFile {
  std::string model_hash;
  std::map<std::string, Format> layers;  ///< A layer that is not listed stays in fp32.
  std::set<std::string> float_nodes;
  std::string target = target::kDefaultTarget;  ///< Its name.
  std::vector<graph::Fusions> fusions;          ///< By graph.
};

std::string write_plan(const Prepared& model, const quant::Plan& plan,
                       const std::string& model_hash);

/// Throws InputError, without the file's name.
PlanFile parse_plan(const std::string& contents);

/// Throws InputError for a layer that the network lacks, or a format that a layer cannot take.
quant::Plan resolve(const PlanFile& file, const quant::Network& network, const SearchSpace& space);

}  // namespace onnxtune::formats
