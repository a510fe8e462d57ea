// The names and values of options are UTF-8 or UTF-16, as the table's host says.
#pragma once

#include "interface.h"

#include <filesystem>
#include <string>

namespace spmi {

using HostChar = std::decay_t<decltype(*host::getIntConfigValue::name)>;

template <class Char> std::string from_host(const Char* text) {
    if constexpr (std::is_same_v<Char, char>) {
        return text;
    } else {
        return std::filesystem::path(text).u8string();
    }
}

template <class Char = HostChar> std::basic_string<Char> for_host(const std::string& text) {
    if constexpr (std::is_same_v<Char, char>) {
        return text;
    } else {
        return std::filesystem::u8path(text).u16string();
    }
}

} // namespace spmi
