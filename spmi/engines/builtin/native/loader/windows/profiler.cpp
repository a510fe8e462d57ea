// Enters every .NET process of a workload as a profiler, which the runtime loads before its JIT. It
// redirects the runtime's request for the JIT to a shim, and then declines to profile.
#include "loader/sampler.h"
#include "loader/shim_choice.h"
#include "system/process.h"
#include "system/windows/win32.h"

#include <stdexcept>

namespace {

using namespace spmi;

bool names_a_jit(const wchar_t* path) {
    const wchar_t* slash = path ? std::wcsrchr(path, L'\\') : nullptr;
    return slash != nullptr && _wcsicmp(slash, L"\\clrjit.dll") == 0;
}

// Null where the process is to run with its own JIT.
HMODULE open_shim(const char* directory, const std::string& jit) try {
    const char* path = os::variable("SPMI_SHIM_PATH");
    if (path == nullptr || !suits_the_shim(jit.c_str())) {
        leave_note(directory, "foreign", jit.c_str());
        return nullptr;
    }
    void* shim = os::load_library(path);
    auto attach = reinterpret_cast<Attach>(os::find_export(shim, "spmi_attach"));
    if (!attach(directory, jit.c_str(), compile_times())) {
        return nullptr;
    }
    start_sampler();
    return static_cast<HMODULE>(shim);
} catch (const std::runtime_error& error) {
    leave_note(directory, "error", error.what());
    return nullptr;
}

HMODULE WINAPI load_library(const wchar_t* path, HANDLE file, DWORD flags) {
    HMODULE shim = names_a_jit(path) ? open_shim(recording_directory(), os::narrow(path)) : nullptr;
    return shim != nullptr ? shim : LoadLibraryExW(path, file, flags);
}

// The runtime opens each assembly so. The driver resumes a payload only if those are unchanged.
HANDLE WINAPI create_file(const wchar_t* path, DWORD access, DWORD sharing,
                          SECURITY_ATTRIBUTES* security, DWORD disposition, DWORD flags,
                          HANDLE model) {
    HANDLE file = CreateFileW(path, access, sharing, security, disposition, flags, model);
    const DWORD error = GetLastError();
    const char* directory = recording_directory();
    if (file != INVALID_HANDLE_VALUE && access == GENERIC_READ && directory != nullptr) {
        try_to_leave_note(directory, "read", os::narrow(path).c_str());
    }
    SetLastError(error);
    return file;
}

bool replace(u64& slot, u64 function) {
    DWORD before = 0;
    if (!VirtualProtect(&slot, sizeof slot, PAGE_READWRITE, &before)) {
        return false;
    }
    slot = function;
    return VirtualProtect(&slot, sizeof slot, before, &before);
}

// In the runtime's own table of imports, so no other library is affected.
bool redirect(HMODULE runtime, const char* function, u64 replacement) {
    u64 base = address_of(runtime);
    auto* headers =
        pointer_to<IMAGE_NT_HEADERS>(base + pointer_to<IMAGE_DOS_HEADER>(base)->e_lfanew);
    auto directory = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT];
    auto* library = pointer_to<IMAGE_IMPORT_DESCRIPTOR>(base + directory.VirtualAddress);
    for (; library->Name != 0; library++) {
        u64* names = pointer_to<u64>(base + library->OriginalFirstThunk);
        u64* slots = pointer_to<u64>(base + library->FirstThunk);
        for (size_t index = 0; names[index] != 0; index++) {
            if (IMAGE_SNAP_BY_ORDINAL(names[index])) {
                continue;
            }
            const char* name = pointer_to<IMAGE_IMPORT_BY_NAME>(base + names[index])->Name;
            if (std::strcmp(name, function) == 0) {
                return replace(slots[index], replacement);
            }
        }
    }
    return false;
}

// The runtime unloads a profiler that declines.
void stay_loaded() {
    constexpr DWORD kPin = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN;
    HMODULE self = nullptr;
    GetModuleHandleExW(kPin, pointer_to<wchar_t>(address_of(stay_loaded)), &self);
}

void enter(const char* directory) {
    HMODULE runtime = GetModuleHandleW(L"coreclr.dll");
    if (runtime == nullptr) { // it is linked into the program, and so is the JIT
        std::wstring program = os::filled_by(
            [](wchar_t* to, DWORD size) { return GetModuleFileNameW(nullptr, to, size); });
        return leave_note(directory, "single-file", os::narrow(program).c_str());
    }
    stay_loaded();
    redirect(runtime, "CreateFileW", address_of(create_file));
    if (!redirect(runtime, "LoadLibraryExW", address_of(load_library))) {
        leave_note(directory, "error", "the runtime's request for its JIT cannot be redirected");
    }
}

} // namespace

extern "C" [[gnu::dllexport]] HRESULT WINAPI DllGetClassObject(const GUID&, const GUID&,
                                                               void** factory) {
    constexpr HRESULT kCancelActivation = static_cast<HRESULT>(0x80131375);
    if (const char* directory = recording_directory()) {
        enter(directory);
    } else if (samples_directory() != nullptr) {
        stay_loaded();
        start_sampler();
    }
    *factory = nullptr;
    return kCancelActivation;
}
