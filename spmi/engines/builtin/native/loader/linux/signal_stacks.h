#pragma once

namespace spmi {

// From now on, in a process that is to be sampled. Call it before the runtime starts.
void enlarge_signal_stacks();

} // namespace spmi
