// The opcodes are those of ECMA-335, partition III.
#include "il.h"

namespace spmi {
namespace {

constexpr u16 kLoadByte = 0x1f;
constexpr u16 kLoadLong = 0x21;
constexpr u16 kLoadDouble = 0x23;
constexpr u16 kSwitch = 0x45;
constexpr u16 kLoadString = 0x72;
constexpr u16 kPrefix = 0xfe;

struct Opcodes {
    u16 first;
    u16 last;
    u8 operand_bytes;
    bool takes_token;
};

// Those that have an operand.
constexpr Opcodes kOpcodes[] = {
    {0x0e, 0x13, 1, false},     {0x1f, 0x1f, 1, false},     {0x20, 0x20, 4, false},
    {0x21, 0x21, 8, false},     {0x22, 0x22, 4, false},     {0x23, 0x23, 8, false},
    {0x27, 0x29, 4, true},      {0x2b, 0x37, 1, false},     {0x38, 0x45, 4, false},
    {0x6f, 0x75, 4, true},      {0x79, 0x79, 4, true},      {0x7b, 0x81, 4, true},
    {0x8c, 0x8d, 4, true},      {0x8f, 0x8f, 4, true},      {0xa3, 0xa5, 4, true},
    {0xc2, 0xc2, 4, true},      {0xc6, 0xc6, 4, true},      {0xd0, 0xd0, 4, true},
    {0xdd, 0xdd, 4, false},     {0xde, 0xde, 1, false},     {0xfe06, 0xfe07, 4, true},
    {0xfe09, 0xfe0e, 2, false}, {0xfe12, 0xfe12, 1, false}, {0xfe15, 0xfe16, 4, true},
    {0xfe19, 0xfe19, 1, false}, {0xfe1c, 0xfe1c, 4, true},
};

Opcodes group_of(u16 opcode) {
    for (const Opcodes& group : kOpcodes) {
        if (opcode <= group.last) {
            return opcode >= group.first ? group : Opcodes{};
        }
    }
    return {};
}

// Calls visit(opcode, group, offset of the operand). It stops at an instruction that is cut short.
template <class Visit> void for_each_instruction(Bytes il, Visit visit) {
    for (size_t at = 0; at < il.size();) {
        u16 opcode = static_cast<u8>(il[at++]);
        if (opcode == kPrefix && at < il.size()) {
            opcode = static_cast<u16>(opcode << 8 | static_cast<u8>(il[at++]));
        }
        Opcodes group = group_of(opcode);
        if (group.operand_bytes > il.size() - at) {
            break;
        }
        u32 offset = static_cast<u32>(at);
        at += group.operand_bytes;
        at += opcode == kSwitch ? 4 * size_t{load<u32>(&il[offset])} : 0;
        visit(opcode, group, offset);
    }
}

} // namespace

std::vector<Operand> find_operands(Bytes il) {
    std::vector<Operand> operands;
    for_each_instruction(il, [&](u16 opcode, Opcodes group, u32 offset) {
        if (opcode == kLoadLong) {
            operands.push_back({Operand::long_constant, offset});
        } else if (opcode == kLoadString) {
            operands.push_back({Operand::literal_token, offset});
        } else if (group.takes_token) {
            operands.push_back({Operand::token, offset});
        }
    });
    return operands;
}

std::vector<Bytes> find_constants(Bytes il) {
    std::vector<Bytes> constants;
    for_each_instruction(il, [&](u16 opcode, Opcodes group, u32 offset) {
        if (opcode >= kLoadByte && opcode <= kLoadDouble) {
            constants.push_back(il.substr(offset, group.operand_bytes));
        }
    });
    return constants;
}

std::string portable_il(Bytes il, bool is_generated) {
    std::string shape(il);
    for (Operand operand : find_operands(il)) {
        if (operand.kind != Operand::long_constant) {
            store(&shape[operand.offset], u32{0});
        } else if (is_generated && looks_like_an_address(load<u64>(&il[operand.offset]))) {
            store(&shape[operand.offset], u64{0});
        }
    }
    return shape;
}

} // namespace spmi
