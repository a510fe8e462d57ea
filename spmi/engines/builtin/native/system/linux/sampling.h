// What the sampler needs to be told by the loader, which sees the program's calls.
#pragma once

#include <csignal>

namespace spmi::os {

// Few programs use it, and one that comes late or unasked is ignored by default. Go takes it for
// itself, and so ends the sampling before a handler runs on one of its small stacks.
constexpr int kSamplingSignal = SIGURG;

bool is_sampling();
void sample_this_thread();

// Ends the sampling, and gives the signal the action that it had before.
void give_up_the_signal();

// The action that the program would find, were it not sampled.
const struct sigaction& earlier_action();

} // namespace spmi::os
