// What the other parts of the loader tell reads.cpp.
#pragma once

namespace spmi {

// A program that is about to be started, or a library that is about to be opened.
void note_native(const char* path);

// The dynamic linker opens a library's dependencies unseen, so they are noted afterwards.
void note_loaded_libraries();

} // namespace spmi
