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

// In their order. It stops at an instruction that is cut short.
std::vector<Operand> find_operands(Bytes il);

// With its tokens blanked, and in generated IL its addresses too.
std::string portable_il(Bytes il, bool is_generated);

} // namespace spmi
