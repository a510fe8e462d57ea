// Finds the operands in IL that mean nothing outside one build or one process.
#pragma once

#include "types.h"

#include <string>
#include <vector>

namespace spmi {

struct Operand {
    enum Kind : u8 { token, literal_token, long_constant };

    Kind kind;
    u32 offset;
};

// In their order.
std::vector<Operand> find_operands(Bytes il);

// The numbers that `ldc` instructions with an operand load.
std::vector<Bytes> find_constants(Bytes il);

// With its tokens blanked, and in generated IL its addresses too.
std::string portable_il(Bytes il, bool is_generated);

} // namespace spmi
