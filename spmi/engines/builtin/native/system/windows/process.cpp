#include "system/process.h"

#include "win32.h"

#include <bcrypt.h>
#include <cerrno>
#include <psapi.h>
#include <stdexcept>

namespace spmi::os {
namespace {

// It starts with a device's name, and so only compares with others of its kind.
std::string mapped_path(void* address) {
    return narrow(filled_by([&](wchar_t* to, DWORD size) {
        return GetMappedFileNameW(GetCurrentProcess(), address, to, size);
    }));
}

bool is_a_view(const MEMORY_BASIC_INFORMATION& region) {
    return region.State == MEM_COMMIT && region.Type != MEM_PRIVATE;
}

std::string last_error() {
    DWORD error = GetLastError();
    wchar_t text[256];
    constexpr DWORD kOneLine =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    DWORD size = FormatMessageW(kOneLine, nullptr, error, 0, text, std::size(text), nullptr);
    return narrow({text, size}) + "(Windows error " + std::to_string(error) + ')';
}

} // namespace

u32 process_id() {
    return GetCurrentProcessId();
}

Bytes random_bytes() {
    static u8 bytes[16];
    BCryptGenRandom(nullptr, bytes, sizeof bytes, BCRYPT_USE_SYSTEM_PREFERRED_RNG);
    return bytes_at(bytes, sizeof bytes);
}

void* load_library(const std::string& path) {
    void* library = LoadLibraryExW(long_path(path).c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
    if (library == nullptr) {
        throw std::runtime_error(last_error());
    }
    return library;
}

void* find_export(void* library, const char* name) {
    return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

std::string export_name(u64 address) {
    MEMORY_BASIC_INFORMATION region{};
    if (!VirtualQuery(pointer_to<void>(address), &region, sizeof region) ||
        region.Type != MEM_IMAGE) {
        return {};
    }
    u64 base = address_of(region.AllocationBase);
    auto* headers =
        pointer_to<IMAGE_NT_HEADERS>(base + pointer_to<IMAGE_DOS_HEADER>(base)->e_lfanew);
    auto directory = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_EXPORT];
    auto* exports = pointer_to<IMAGE_EXPORT_DIRECTORY>(base + directory.VirtualAddress);
    for (DWORD index = 0; directory.Size > 0 && index < exports->NumberOfNames; index++) {
        WORD ordinal = pointer_to<WORD>(base + exports->AddressOfNameOrdinals)[index];
        if (base + pointer_to<DWORD>(base + exports->AddressOfFunctions)[ordinal] == address) {
            return pointer_to<char>(base +
                                    pointer_to<DWORD>(base + exports->AddressOfNames)[index]);
        }
    }
    return {};
}

// A region starts at the page that was asked about, so the search starts where its view does.
Mapping mapping_around(u64 address) {
    MEMORY_BASIC_INFORMATION region{};
    if (!VirtualQuery(pointer_to<void>(address), &region, sizeof region) || !is_a_view(region)) {
        return {};
    }
    u64 start = address_of(region.AllocationBase);
    while (VirtualQuery(pointer_to<void>(start), &region, sizeof region) &&
           start + region.RegionSize <= address) {
        start += region.RegionSize;
    }
    return {start, start + region.RegionSize, true, mapped_path(region.BaseAddress)};
}

bool has_mapped(Bytes file_name) {
    MEMORY_BASIC_INFORMATION region{};
    for (char* at = nullptr; VirtualQuery(at, &region, sizeof region); at += region.RegionSize) {
        if (is_a_view(region) && region.BaseAddress == region.AllocationBase) {
            std::string path = mapped_path(at);
            if (Bytes(path).substr(path.rfind('\\') + 1) == file_name) {
                return true;
            }
        }
    }
    return false;
}

bool try_to_read(u64 address, void* to, size_t size) {
    errno = EFAULT;
    return ReadProcessMemory(GetCurrentProcess(), pointer_to<void>(address), to, size, nullptr);
}

void watch(Work work, Work on_throw, void* argument) {
    __try {
        work(argument);
    } __finally {
        if (AbnormalTermination()) {
            on_throw(argument);
        }
    }
}

bool survives(Work work, void* argument) {
    constexpr DWORD kFatalJitError = 0x02345678;
    __try {
        work(argument);
    } __except (GetExceptionCode() == kFatalJitError) {
        return false;
    }
    return true;
}

} // namespace spmi::os
