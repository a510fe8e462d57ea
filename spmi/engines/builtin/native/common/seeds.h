#pragma once

#include "types.h"

namespace spmi {

// The framework draws these at random in each process, and the JIT folds them into code.
inline bool is_a_seed(Bytes field) {
    return field == "System.HashCode:s_seed" ||
           field == "System.Marvin:<DefaultSeed>k__BackingField";
}

} // namespace spmi
