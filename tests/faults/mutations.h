// Damage for the native fuzzers. It is the same in every run.
#pragma once

#include "types.h"

#include <algorithm>
#include <random>
#include <string>
#include <vector>

namespace spmi {
namespace {

std::mt19937_64 chance(1);
volatile u32 sink;

size_t below(size_t limit) {
    return chance() % limit;
}

std::vector<char> mutated(Bytes original) {
    static const std::string extremes[] = {std::string(4, '\0'), std::string(4, '\xff'),
                                           "\xff\xff\xff\x7f", std::string(12, '\x80')};
    std::string text(original);
    for (size_t changes = 1 + below(3); changes > 0; changes--) {
        size_t at = below(std::min(text.size(), below(2) ? text.size() : 200) + 1);
        const std::string& extreme = extremes[below(std::size(extremes))];
        switch (below(5)) {
        case 0:
            text.replace(at, extreme.size(), extreme);
            break;
        case 1:
            text.erase(at, below(2) ? below(16) : text.size());
            break;
        default:
            text.replace(at, 1, 1, static_cast<char>(below(2) ? chance() : below(16)));
        }
    }
    return {text.begin(), text.end()};
}

Bytes view(const std::vector<char>& block) {
    return {block.data(), block.size()};
}

} // namespace
} // namespace spmi
