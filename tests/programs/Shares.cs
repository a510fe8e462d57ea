// Pieces of work whose shares of the CPU time the program measures itself. The arguments are a
// scenario and its seconds. Each line that it prints has a pattern for a context, and its percent.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;

public static class Shares
{
    const ulong K = 0x9E3779B97F4A7C15;
    const int Steps = 100_000; // about a tenth of a millisecond
    const int OfTheProcess = 2, OfTheThread = 3;
    const MethodImplOptions Apart = MethodImplOptions.NoInlining;

    [DllImport("libc")] static extern int clock_gettime(int clock, out Int128 time);
    [DllImport("libc"), SuppressGCTransition] static extern int abs(int number); // a poll follows it

    static readonly Dictionary<string, double> spent = [];
    static double seconds;
    static ulong sink;

    static void Main(string[] args)
    {
        seconds = double.Parse(args[1]);
        double start = Clock(OfTheProcess);
        typeof(Shares).GetMethod(args[0])!.Invoke(null, null);
        double whole = Clock(OfTheProcess) - start;
        foreach (var (pattern, time) in spent)
            Console.WriteLine($"{pattern}\t{100 * time / whole:F2}");
    }

    static double Clock(int kind)
    {
        clock_gettime(kind, out Int128 time);
        return (ulong)time + (ulong)(time >> 64) / 1e9;
    }

    static void Timed(string pattern, Action work, int clock = OfTheProcess)
    {
        double start = Clock(clock);
        work();
        double time = Clock(clock) - start;
        lock (spent)
            spent[pattern] = spent.GetValueOrDefault(pattern) + time;
    }

    // Repeats the work for that part of the scenario's time.
    static void Piece(string pattern, double part, Func<ulong> work, int clock = OfTheProcess) =>
        Timed(pattern, () =>
        {
            double end = Clock(clock) + part * seconds;
            do sink += work(); while (Clock(clock) < end);
        }, clock);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static ulong Spin(int steps)
    {
        ulong x = sink;
        for (int i = 0; i < steps; i++)
            x = x * K + (x >> 7);
        return x;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static ulong Slow(ulong x) => (((x * K + 1) / (x | 3) + K) / (x | 5) + K) / (x | 7) + x * K;

    [MethodImpl(Apart)] static ulong LeafA(ulong x) => Slow(Slow(Slow(Slow(Slow(Slow(x))))));
    [MethodImpl(Apart)] static ulong LeafB(ulong x) => Slow(Slow(Slow(Slow(Slow(Slow(x + 1))))));

    public static void Precompiled()
    {
        var number = System.Numerics.BigInteger.Pow(3, 2000);
        Piece(@"Precompiled", 1, () => (ulong)(number * number % (number + 2)).GetBitLength());
    }

    public static void Leaves()
    {
        Piece(@"LeafA", 0.7, () => { ulong x = 1; for (int i = 0; i < 999; i++) x = LeafA(x); return x; });
        Piece(@"LeafB", 0.3, () => { ulong x = 1; for (int i = 0; i < 999; i++) x = LeafB(x); return x; });
    }

    [MethodImpl(Apart)] static ulong Mix(int steps) => Spin(steps);
    [MethodImpl(Apart)] static ulong Mix(long steps) => Spin((int)steps);
    [MethodImpl(Apart)] static ulong Mix(string text) => Spin(text.Length);

    public static void Overloads()
    {
        Piece(@"Mix\(int\)", 0.25, () => Mix(Steps));
        Piece(@"Mix\(long\)", 0.75, () => Mix((long)Steps));
        Piece(@"Mix\(System.String\)", 0, () => Mix("once"));
    }

    [MethodImpl(Apart)] static ulong Fold<T>(int steps) => Spin(steps) + (ulong)Unsafe.SizeOf<T>();

    public static void Instantiations()
    {
        Piece(@"Fold\[long\]", 0.6, () => Fold<long>(Steps));
        Piece(@"Fold\[System.__Canon\]", 0.35, () => Fold<string>(Steps));
        Piece(@"Fold\[double\]", 0.05, () => Fold<double>(Steps));
        Piece(@"Fold\[u?byte\]", 0, () => Fold<byte>(1));
    }

    public static void Lambdas()
    {
        Piece(@"<Lambdas>b__\d+_0", 0.1, () => Spin(Steps));
        Piece(@"<Lambdas>b__\d+_1", 0, () => Spin(2));
        Piece(@"<Lambdas>b__\d+_2", 0.9, () => Spin(Steps + 1));
    }

    static async Task<ulong> First() { await Task.Yield(); return Spin(200 * Steps); }
    static async Task<ulong> Second() { await Task.Yield(); return Spin(200 * Steps + 1); }

    public static void Async()
    {
        Piece(@"<First>d__\d+:MoveNext", 0.35, () => First().Result);
        Piece(@"<Second>d__\d+:MoveNext", 0.65, () => Second().Result);
    }

    static Func<int, ulong> Generate(string name)
    {
        var method = new DynamicMethod(name, typeof(ulong), [typeof(int)], typeof(Shares));
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Call, typeof(Shares).GetMethod("Spin", BindingFlags.NonPublic | BindingFlags.Static)!);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int, ulong>>();
    }

    static void FreeUnusedCode()
    {
        for (int round = 0; round < 3; round++)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    [MethodImpl(Apart)]
    static void Briefly(string name, double part, Func<int, ulong> work) => Piece(name, part, () => work(Steps));

    [MethodImpl(Apart)] static void RunGenerated(string name, double part) => Briefly(name, part, Generate(name));

    // Each is freed, and the next takes its place in memory.
    public static void DynamicMethods()
    {
        for (int round = 0; round < 5; round++)
            foreach (var (name, part) in new[] { ("Small", 0.04), ("Large", 0.16) })
            {
                RunGenerated(name, part);
                FreeUnusedCode();
            }
    }

    [MethodImpl(Apart)] public static ulong PluginA(int steps) => Spin(steps);
    [MethodImpl(Apart)] public static ulong PluginB(int steps) => Spin(steps + 1);

    [MethodImpl(Apart)]
    static void RunPlugin(string name, double part)
    {
        var context = new AssemblyLoadContext(name, isCollectible: true);
        Type copy = context.LoadFromAssemblyPath(typeof(Shares).Assembly.Location).GetType("Shares")!;
        Briefly(name, part, copy.GetMethod(name)!.CreateDelegate<Func<int, ulong>>());
        context.Unload();
    }

    public static void Unloading()
    {
        for (int round = 0; round < 4; round++)
            foreach (var (name, part) in new[] { ("PluginA", 0.175), ("PluginB", 0.075) })
            {
                RunPlugin(name, part);
                FreeUnusedCode();
            }
    }

    [MethodImpl(Apart)]
    static ulong Stepwise(int rounds)
    {
        ulong x = sink;
        for (long i = 0; i < 1000L * rounds; i++)
            x = x * K + (x >> 7);
        return x;
    }

    // One method, with a few long calls and later with many short ones. It needs tiering.
    public static void Tiers()
    {
        for (int call = 0; call < 10; call++)
            Timed(@"Stepwise.* OSR", () => sink += Stepwise((int)(25_000 * seconds)));
        for (int round = 0; round < 6; round++, Thread.Sleep(110))
            for (int call = 0; call < 40; call++)
                sink += Stepwise(0);
        Piece(@"Stepwise.* Tier1", 0.7, () => Stepwise(100));
    }

    [MethodImpl(Apart)] static ulong Polls(int number) => (ulong)abs(number);
    [MethodImpl(Apart)] static ulong NeverPolls(ulong x) => Slow(Slow(Slow(Slow(Slow(Slow(Slow(Slow(x))))))));

    // A sampler that must pause a thread finds it in the poll.
    public static void GcPolls() =>
        Piece("NeverPolls", 1, () =>
        {
            ulong x = 1;
            for (int i = 0; i < 999; i++)
                x = NeverPolls(NeverPolls(NeverPolls(NeverPolls(x)))) + Polls(i);
            return x;
        });

    public static void Threads()
    {
        Thread[] threads =
        [
            new(() => Piece(@"Mix\(int\)", 0.5, () => Mix(Steps), OfTheThread)),
            new(() => Piece(@"Mix\(long\)", 0.3, () => Mix((long)Steps), OfTheThread)),
            new(() => Piece(@"PluginA", 0.15, () => PluginA(Steps), OfTheThread)),
            new(() => Piece(@"PluginB", 0.05, () => PluginB(Steps), OfTheThread)),
        ];
        Array.ForEach(threads, thread => thread.Start());
        Array.ForEach(threads, thread => thread.Join());
    }

    // Each lives for less than a tick of the kernel's clock.
    public static void ShortThreads()
    {
        for (double end = Clock(OfTheProcess) + 0.6 * seconds; Clock(OfTheProcess) < end;)
        {
            var thread = new Thread(() => Timed("PluginA", () => sink += PluginA(7 * Steps), OfTheThread));
            thread.Start();
            thread.Join();
        }
        Piece("PluginB", 0.4, () => PluginB(Steps));
    }
}
