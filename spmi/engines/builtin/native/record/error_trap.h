#pragma once

#include "interface.h"

namespace spmi {

// Runs `work` inside the runtime's own handler, as any question can load a type and throw.
// False if it threw.
template <class Work> bool trapped(void* runtime, Work work) {
    void (*run)(void*) = [](void* erased) { (*static_cast<Work*>(erased))(); };
    return ask(runtime, jit_info::runWithErrorTrap{address_of(run), address_of(&work)});
}

} // namespace spmi
