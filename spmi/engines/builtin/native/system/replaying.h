// What only the replayer needs, as each operating system's folder beside this header provides it.
#pragma once

#include "files.h"

#include <string>
#include <vector>

namespace spmi::os {

// In UTF-8.
std::vector<std::string> arguments(int count, char** given);

// A crash then leaves no core file, and opens no dialog.
void crash_quietly();

// From then on the process gets only the time that no other wants.
void yield_to_all();

// Ends the process after so long, unless it is called again first. Zero means never.
void set_deadline(unsigned seconds);

// Returns standard output. What the JIT prints goes to standard error from then on.
Handle take_stdout();

// What the JIT prints goes to a temporary file from then on, which `take_printed` empties.
Handle capture_stdout();
bool take_printed(Handle captured, std::string& text);

// A clock that runs while this thread does. Windows has none that is fine enough, and gives
// the elapsed time.
u64 thread_nanoseconds();

// Of this thread's instructions, or else of its time. It fails where the kernel has none.
Handle open_counter(bool counts_instructions);
u64 read_counter(Handle counter);

} // namespace spmi::os
