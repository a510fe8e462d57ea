#include "win32.h"

#include <cerrno>

namespace spmi::os {
namespace {

int errno_of(DWORD error) {
    switch (error) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
        return ENOENT;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION:
        return EACCES;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
        return ENOSPC;
    default:
        return EIO;
    }
}

bool succeeded(bool outcome) {
    if (!outcome) {
        errno = errno_of(GetLastError());
    }
    return outcome;
}

struct Opening {
    DWORD rights;
    DWORD disposition;
};

// An append is atomic only for a handle that may do nothing else.
Opening opening_of(Access access) {
    switch (access) {
    case Access::read:
        return {GENERIC_READ, OPEN_EXISTING};
    case Access::append:
        return {FILE_APPEND_DATA, OPEN_EXISTING};
    case Access::create_or_append:
        return {FILE_APPEND_DATA, OPEN_ALWAYS};
    case Access::create:
        return {GENERIC_READ | GENERIC_WRITE, CREATE_NEW};
    default:
        return {GENERIC_READ | GENERIC_WRITE, OPEN_EXISTING};
    }
}

} // namespace

Handle open(const char* path, Access access) {
    constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    auto [rights, disposition] = opening_of(access);
    HANDLE file =
        CreateFileW(long_path(path).c_str(), rights, kShared, nullptr, disposition, 0, nullptr);
    return succeeded(file != INVALID_HANDLE_VALUE) ? HandleToLong(file) : kNoHandle;
}

void close(Handle file) {
    CloseHandle(native(file));
}

i64 read_at(Handle file, u64 offset, void* to, size_t size) {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(offset);
    place.OffsetHigh = static_cast<DWORD>(offset >> 32);
    DWORD count = 0;
    bool is_read = ReadFile(native(file), to, static_cast<DWORD>(size), &count, &place);
    return succeeded(is_read || GetLastError() == ERROR_HANDLE_EOF) ? i64{count} : -1;
}

i64 write(Handle file, Bytes bytes) {
    DWORD count = 0;
    DWORD size = static_cast<DWORD>(bytes.size());
    bool is_written = WriteFile(native(file), bytes.data(), size, &count, nullptr);
    return succeeded(is_written) ? i64{count} : -1;
}

bool rename(const char* from, const char* to) {
    return succeeded(MoveFileExW(long_path(from).c_str(), long_path(to).c_str(), 0));
}

bool remove(const char* path) {
    return succeeded(DeleteFileW(long_path(path).c_str()));
}

// No program here closes handles that it did not open.
u64 identity(Handle file) {
    return file != kNoHandle;
}

void* map(Handle file, size_t size) {
    HANDLE section = CreateFileMappingW(native(file), nullptr, PAGE_READWRITE,
                                        static_cast<DWORD>(size >> 32), size & MAXDWORD, nullptr);
    if (!succeeded(section != nullptr)) {
        return nullptr;
    }
    void* start = MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, size);
    CloseHandle(section); // the view keeps it
    return start;
}

void unmap(void* start, size_t) {
    UnmapViewOfFile(start);
}

u64 largest_file() {
    return ~u64{0};
}

bool stderr_ends_in(Bytes suffix) {
    std::string path = narrow(filled_by([](wchar_t* to, DWORD size) {
        return GetFinalPathNameByHandleW(GetStdHandle(STD_ERROR_HANDLE), to, size, 0);
    }));
    return path.size() >= suffix.size() && path.substr(path.size() - suffix.size()) == suffix;
}

// The text is never freed. Only a few are read, when the process starts.
const char* variable(const char* name) {
    std::wstring value = filled_by([&](wchar_t* to, DWORD size) {
        return GetEnvironmentVariableW(wide(name).c_str(), to, size);
    });
    return value.empty() ? nullptr : _strdup(narrow(value).c_str());
}

const char* user() {
    const char* name = variable("USERNAME");
    return name != nullptr ? name : "another user";
}

} // namespace spmi::os
