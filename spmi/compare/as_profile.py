"""The samples of a comparison's recordings, for tools that read pprof."""

from collections import Counter
from collections.abc import Mapping

from spmi.compare.heat import CollectionHeat
from spmi.compare.pairs import Identity
from spmi.listing.heat import samples_in
from spmi.mch.collection import CollectionFile
from spmi.profiles.pprof import CPU_TIME, SAMPLE_COUNTS, Label, Profile, Stack

_NANOSECONDS = 1000  # in a microsecond


def profile_of(collections: Mapping[str, CollectionFile]) -> Profile:
    """A stack is one method, with the label `recording`."""
    profile = Profile(types=(SAMPLE_COUNTS, CPU_TIME), period_type=CPU_TIME)
    for recording, collection in collections.items():
        if (heat := CollectionHeat.of(collection)) is None:
            continue
        period = heat.heat.period
        times = Counter({f"[{place}]": time for place, time in heat.heat.outside.items()})
        for info in collection.describe(sorted(heat.offsets)):
            times[Identity.of(info).name] += sum(heat.offsets[info.number].values())
        for name, time in times.items():
            stack = Stack.of([name], Label("recording", recording))
            profile.add(stack, [samples_in(time, period), time * _NANOSECONDS])
        profile.period = max(profile.period, period * _NANOSECONDS)
    return profile
