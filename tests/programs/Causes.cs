// Two builds of one program. Define NEW for the second. Each class differs through one cause.
using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Keys { public static readonly string Key = new string('k', Environment.ProcessorCount > 0 ? 3 : 4); }

// Whichever is compiled first finds Keys uninitialized.
static class Order
{
    [MethodImpl(NoInlining)] public static int First() => Keys.Key.Length + 1;
    [MethodImpl(NoInlining)] public static int Second() => Keys.Key.Length + 2;
}

class Box
{
#if NEW
    public string Added;
#endif
    public int A, B;
    [MethodImpl(NoInlining)] public int GetA() => A;
    [MethodImpl(NoInlining)] public int GetB() => B;
}

static class Tokens
{
    [MethodImpl(NoInlining)] public static object[] Both() => [new { Allow = true }, new { Deny = true }];
    [MethodImpl(NoInlining)] public static bool Regex1_Check() => true;
    [MethodImpl(NoInlining)] public static bool Regex2_Check() => false;
#if NEW
    [MethodImpl(NoInlining)] public static int Catch() { try { Both(); return 0; } catch (FormatException) { return 1; } }
    [MethodImpl(NoInlining)] public static Type Of<T, U>() => typeof(U);
    [MethodImpl(NoInlining)] public static object Make<T, U>() => new List<U>();
    [MethodImpl(NoInlining)] public static object Anonymous() => new { Deny = true };
    [MethodImpl(NoInlining)] public static bool Check() => Regex2_Check();
#else
    [MethodImpl(NoInlining)] public static int Catch() { try { Both(); return 0; } catch (ArgumentException) { return 1; } }
    [MethodImpl(NoInlining)] public static Type Of<T, U>() => typeof(T);
    [MethodImpl(NoInlining)] public static object Make<T, U>() => new List<T>();
    [MethodImpl(NoInlining)] public static object Anonymous() => new { Allow = true };
    [MethodImpl(NoInlining)] public static bool Check() => Regex1_Check();
#endif
}

// The first caller marks Fee as one never to inline, so the second never reads it.
static class Marked
{
#if NEW
    static int Fee(int n) { try { return checked(n * 3); } catch (OverflowException) { return 0; } }
#else
    static int Fee(int n) => n * 3;
#endif
    [MethodImpl(NoInlining)] public static int First(int n) => Fee(n) + 1;
    [MethodImpl(NoInlining)] public static int Second(int n) => Fee(n) + 2;
}

// Its initializer never runs.
static class Lazy
{
#if NEW
    public static int Count = Environment.ProcessorCount;
#else
    public static int Count;
#endif
}

static class Statics
{
#if NEW
    [ThreadStatic]
#endif
    static int calls;
    [MethodImpl(NoInlining)] public static int PerThread() => ++calls;
    [MethodImpl(NoInlining)] public static int Rarely(bool ever) => ever ? Lazy.Count : 0;
}

static class Native
{
#if NEW
    [System.Runtime.InteropServices.DllImport("libm.so.6", EntryPoint = "cos")]
#else
    [System.Runtime.InteropServices.DllImport("libm.so.6", EntryPoint = "sin")]
#endif
    static extern double Trig(double x);
    [MethodImpl(NoInlining)] public static double Wave(double x) => Trig(x) + 1;
}

static class Generic
{
#if NEW
    [MethodImpl(NoInlining)] public static int Scaled<T>(T[] items) => items.Length * 7 + 1;
#else
    [MethodImpl(NoInlining)] public static int Scaled<T>(T[] items) => items.Length * 6;
#endif
}

static class Lambdas
{
    static long Apply(Func<int[], long> f) => f(new int[4]);

    public static void Run()
    {
#if NEW
        const int K = 1001;
        Apply(a => a.Length);
#else
        const int K = 7;
#endif
        Apply(sums => { long s = 0; foreach (int x in sums) s += x * K; return s; });
        Apply(mixes => { long s = 1; for (int i = 0; i < mixes.Length; i += 2) s ^= mixes[i] + K * i; return s; });
    }
}

// 120 and 150 days, in ticks, look like addresses.
static class Values
{
    static readonly TimeSpan Keep = TimeSpan.FromDays(File.Exists("days.txt") ? int.Parse(File.ReadAllText("days.txt")) : 1);
    static readonly long Start = Environment.GetEnvironmentVariable("CLOCK") == null ? 0 : DateTime.UtcNow.Ticks;
    static readonly bool IsFancy = Environment.GetEnvironmentVariable("MODE") == "fancy";
    static readonly (long Start, int Days) Clock = (Start, Keep.Days);
    static Values() { }
    public static void Initialize() { }

    [MethodImpl(NoInlining)] public static bool IsOld(TimeSpan age) => age > Keep;
    [MethodImpl(NoInlining)] public static long Elapsed(long now) => now - Start;
    [MethodImpl(NoInlining)] public static long Days(long now) => (now - Clock.Start) / Clock.Days;
    [MethodImpl(NoInlining)] public static int Variant(int[] a) => IsFancy ? Fancy(a) : 0;
#if NEW
    [MethodImpl(AggressiveInlining)] static int Fancy(int[] a) => a[0] * a[1];
#else
    [MethodImpl(AggressiveInlining)] static int Fancy(int[] a) => 1;
#endif
}

static class Program
{
    static void Main(string[] args)
    {
        if (args is ["parent"])
        {
            var child = new System.Diagnostics.ProcessStartInfo(Environment.ProcessPath, [typeof(Program).Assembly.Location]);
            child.Environment.Remove("LD_PRELOAD");
            System.Diagnostics.Process.Start(child).WaitForExit();
            return;
        }
#if NEW
        Order.Second(); Order.First();
#else
        Order.First(); Order.Second();
#endif
        new Box().GetA(); new Box().GetB();
        Tokens.Regex1_Check(); Tokens.Regex2_Check(); Tokens.Check(); Tokens.Catch(); Tokens.Anonymous();
        Tokens.Of<string, object>(); Tokens.Make<string, object>();
        Marked.First(1); Marked.Second(2);
        Statics.PerThread(); Statics.Rarely(false);
        Native.Wave(1); Generic.Scaled(new int[1]); Generic.Scaled(new long[1]);
        Lambdas.Run();
        Values.Initialize(); Values.IsOld(TimeSpan.Zero); Values.Elapsed(1); Values.Days(1); Values.Variant([1, 2]);
    }
}
