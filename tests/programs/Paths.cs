// With DIFF, one method changes in its loop and one on a path that never runs. One gets less work
// with the same code, and another method takes over from a third.
using System;
using System.Runtime.CompilerServices;

static class Paths
{
#if DIFF
    const long Factor = 37, Depth = 20_000_000;
#else
    const long Factor = 35, Depth = 500_000_000;
#endif
    const long Steps = 200_000_000;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long InTheLoop(long steps)
    {
        long x = 1;
        for (long i = 0; i < steps; i++)
            x = x * Factor + (x >> 7);
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long OffThePath(long steps)
    {
        if (steps < 0)
            throw new ArgumentException((steps * Factor).ToString());
        long x = 1;
        for (long i = 0; i < steps; i++)
            x = x * 41 + (x >> 7);
        return x;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Walk(long steps)
    {
        long x = 1;
        for (long i = 0; i < steps; i++)
            x = x * 43 + (x >> 7);
        return x;
    }

#if DIFF
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Quickly(int first, int second) => first + second;

    static long Sum() => Quickly(3, 4);
#else
    [MethodImpl(MethodImplOptions.NoInlining)]
    static long Slowly(long steps)
    {
        long x = 1;
        for (long i = 0; i < steps; i++)
            x = x * 47 + (x >> 7);
        return x;
    }

    static long Sum() => Slowly(Steps);
#endif

    static void Main() => Console.WriteLine(InTheLoop(Steps) + OffThePath(Steps) + Walk(Depth) + Sum());
}
