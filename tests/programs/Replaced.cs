// Under tiering, OSR replaces Work while it runs. Heavy takes three quarters of its time.
using System.Runtime.CompilerServices;

static class Replaced
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Work(long steps)
    {
        long x = 1;
        for (long i = 0; i < steps; i++)
            x = x * 6364136223846793005 + (x >> 7);
        return x;
    }

    static long Heavy() => Work(300_000_000) + 1;

    static long Light() => Work(100_000_000) + 1;

    static void Main() => System.GC.KeepAlive(Heavy() + Light());
}
