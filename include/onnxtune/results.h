#pragma once

// What each command returns. A member has the name and the meaning of its field in docs/files.md.
// Text, paths and lists are empty where the JSON has null. Later releases add members and
// enumerators. A command that was stopped with nothing to write sets only the members of Result,
// and `stopped` where it has that; so do MPI ranks other than the first.

#include "onnxtune/results/common.h"
#include "onnxtune/results/convert.h"
#include "onnxtune/results/diff.h"
#include "onnxtune/results/eval.h"
#include "onnxtune/results/model.h"
#include "onnxtune/results/tune.h"
