// Windows' own header, and text in its form. Only this system's files see it, as its macros collide
// with ordinary names.
#pragma once

#include "system/files.h"

#include <string>

#define NOMINMAX
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

namespace spmi::os {

inline std::wstring wide(Bytes text) {
    std::wstring out(text.size(), 0);
    int size = static_cast<int>(text.size());
    out.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, out.data(), size));
    return out;
}

inline std::string narrow(std::wstring_view text) {
    std::string out(3 * text.size(), 0);
    int size = static_cast<int>(text.size());
    out.resize(
        WideCharToMultiByte(CP_UTF8, 0, text.data(), size, out.data(), 3 * size, nullptr, nullptr));
    return out;
}

// The text of a function that fills a buffer, and returns the length that it has or needs.
template <class Fill> std::wstring filled_by(Fill fill) {
    std::wstring text(MAX_PATH, 0);
    for (DWORD size; (size = fill(text.data(), static_cast<DWORD>(text.size()))) > 0;) {
        if (size + 1 < text.size()) {
            return text.substr(0, size);
        }
        text.resize(2 * size_t{size});
    }
    return {};
}

// With the prefix that lifts the limit of 260 characters, where that is needed.
inline std::wstring long_path(Bytes path) {
    std::wstring given = wide(path);
    std::wstring full = filled_by([&](wchar_t* to, DWORD size) {
        return GetFullPathNameW(given.c_str(), size, to, nullptr);
    });
    if (full.size() < MAX_PATH || full.rfind(L"\\\\?\\", 0) == 0) {
        return full;
    }
    return full.rfind(L"\\\\", 0) == 0 ? L"\\\\?\\UNC" + full.substr(1) : L"\\\\?\\" + full;
}

inline HANDLE native(Handle file) {
    return LongToHandle(file);
}

} // namespace spmi::os
