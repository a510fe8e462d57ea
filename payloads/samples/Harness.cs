using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime;
using System.Threading;

/// <summary>Repeats a benchmark until the runtime has nothing left to compile for it.</summary>
static class Harness
{
    // A method is promoted after 30 calls, and twice over when PGO instruments it first.
    const int SettleIterations = 64;

    static readonly TimeSpan TimeLimit = TimeSpan.FromSeconds(60);

    // The runtime starts counting calls one to two tiering delays after the last new method.
    static readonly TimeSpan TieringDelay = TimeSpan.FromMilliseconds(Environment.ProcessorCount == 1 ? 1000 : 100);
    static readonly TimeSpan QuietTime = TieringDelay * 2.25;

    public static void Run(string name, Func<long> body)
    {
        long start = Stopwatch.GetTimestamp();
        long checksum = body();
        long compiled = JitInfo.GetCompiledMethodCount();
        long lastCompile = Stopwatch.GetTimestamp();
        int iterations = 1;
        int settled = 0;

        while (settled < SettleIterations && Stopwatch.GetElapsedTime(start) < TimeLimit)
        {
            Equal(checksum, body(), "checksum of a repeated iteration");
            iterations++;

            // On a busy machine the background compiler needs this core to make progress.
            Thread.Sleep(1);

            long count = JitInfo.GetCompiledMethodCount();
            if (count != compiled)
            {
                compiled = count;
                lastCompile = Stopwatch.GetTimestamp();
                settled = 0;
            }
            else if (IsQuiet(Stopwatch.GetElapsedTime(lastCompile), Stopwatch.GetElapsedTime(start)))
            {
                settled++;
            }
        }

        Console.WriteLine(FormattableString.Invariant($"{name}: {iterations} iterations, checksum {checksum}"));
    }

    // spmi calls a run settled if its last fifth was quiet.
    static bool IsQuiet(TimeSpan quiet, TimeSpan run) => quiet > QuietTime && quiet > run / 4;

    public static void Check(bool condition, string what)
    {
        if (!condition)
            Fail(what);
    }

    public static void Equal<T>(T expected, T actual, string what)
    {
        if (!EqualityComparer<T>.Default.Equals(expected, actual))
            Fail($"{what}: expected {expected}, got {actual}");
    }

    public static void Near(double expected, double actual, double tolerance, string what)
    {
        // Negated so that NaN fails too.
        if (!(Math.Abs(expected - actual) <= tolerance))
            Fail($"{what}: expected {expected} within {tolerance}, got {actual}");
    }

    /// <summary>The same numbers on every runtime, which System.Random does not promise.</summary>
    public static int[] Numbers(int count, int limit, uint seed = 2463534242)
    {
        var numbers = new int[count];
        for (int i = 0; i < numbers.Length; i++)
        {
            seed ^= seed << 13;
            seed ^= seed >> 17;
            seed ^= seed << 5;
            numbers[i] = (int)(seed % (uint)limit);
        }
        return numbers;
    }

    // Exits rather than throws, so that no catch clause in a benchmark can hide a mismatch.
    static void Fail(string message)
    {
        Console.Error.WriteLine($"check failed: {message}");
        Environment.Exit(1);
    }
}
