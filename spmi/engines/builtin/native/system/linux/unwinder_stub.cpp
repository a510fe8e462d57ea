// The functions of libgcc_s, by name alone. This is linked against in its place, and never loaded.
#pragma GCC visibility push(default)

extern "C" {
void _Unwind_Backtrace() {}
void _Unwind_DeleteException() {}
void _Unwind_ForcedUnwind() {}
void _Unwind_GetCFA() {}
void _Unwind_GetDataRelBase() {}
void _Unwind_GetGR() {}
void _Unwind_GetIP() {}
void _Unwind_GetIPInfo() {}
void _Unwind_GetLanguageSpecificData() {}
void _Unwind_GetRegionStart() {}
void _Unwind_GetTextRelBase() {}
void _Unwind_RaiseException() {}
void _Unwind_Resume() {}
void _Unwind_Resume_or_Rethrow() {}
void _Unwind_SetGR() {}
void _Unwind_SetIP() {}
}

#pragma GCC visibility pop
