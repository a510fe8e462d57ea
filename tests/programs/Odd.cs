// Things that programs do, and that a recorder could disturb. The first argument chooses one.
// Each prints its own output and the events that it sees, and exits with 7.
using System;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;

public static class Odd
{
    [DllImport("libc")] static extern int fork();
    [DllImport("libc")] static extern int waitpid(int child, out int status, int options);
    [DllImport("libc")] static extern void _exit(int code);
    [DllImport("libc")] static extern int kill(int process, int signal);
    [DllImport("libc")] static extern int close(int descriptor);
    [DllImport("libc")] static extern nint write(int descriptor, byte[] bytes, nint count);
    [DllImport("libc")] static extern int setitimer(int which, long[] every, long[]? before);
    [DllImport("libc")] static extern int poll(nint descriptors, nuint count, int milliseconds);
    [DllImport("libc")] static extern int nanosleep(long[] time, long[]? rest);
    [DllImport("libc")] static extern int execv(string program, string?[] arguments);

    static bool never = false;

    static int Main(string[] args)
    {
        Console.WriteLine(args[0]);
        AppDomain.CurrentDomain.AssemblyLoad += (_, e) => Console.WriteLine($"load {e.LoadedAssembly.GetName().Name}");
        AppDomain.CurrentDomain.AssemblyResolve += (_, e) => { Console.WriteLine($"resolve {e.Name}"); return null; };
        AppDomain.CurrentDomain.FirstChanceException += ShowThrow;
        typeof(Odd).GetMethod(args[0])!.Invoke(null, null);
        return 7;
    }

    [MethodImpl(MethodImplOptions.NoInlining)] static void Take(System.Net.Cookie? _) { }
    [MethodImpl(MethodImplOptions.NoInlining)] public static int Later(int n) { if (never) Take(null); return n * 7; }

    public static void Reflection()
    {
        Expression<Func<int, int>> twice = n => Later(n) * 2;
        Console.WriteLine(twice.Compile()(3));
        Console.WriteLine(Enumerable.Range(0, 9).Sum(n => (int)typeof(Odd).GetMethod("Later")!.Invoke(null, [n])!));
    }

    public static void LoadContexts()
    {
        for (int round = 0; round < 5; round++)
        {
            var context = new AssemblyLoadContext("plugin", isCollectible: true);
            CallLater(context.LoadFromAssemblyPath(typeof(Odd).Assembly.Location));
            context.Unload();
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    public static void InMemory() => CallLater(Assembly.Load(File.ReadAllBytes(typeof(Odd).Assembly.Location)));

    static void CallLater(Assembly copy) => Console.WriteLine(copy.GetType("Odd")!.GetMethod("Later")!.Invoke(null, [6]));

    public static void Fork()
    {
        Work(20);
        int child = fork();
        if (child == 0)
            _exit(Later(2));
        waitpid(child, out int status, 0);
        Console.WriteLine($"{status >> 8} {Later(3)}");
    }

    public static void ClosedOutput()
    {
        for (int descriptor = 3; descriptor < 64; descriptor++)
            if (new FileInfo($"/proc/self/fd/{descriptor}").LinkTarget?.EndsWith(".mc") == true)
                close(descriptor);
        close(2);
        Console.WriteLine(Later(1));
        Console.WriteLine(write(2, [1], 1));
    }

    public static void Signals()
    {
        using var seen = new SemaphoreSlim(0);
        using var registration = PosixSignalRegistration.Create(PosixSignal.SIGTERM, e => { e.Cancel = true; seen.Release(); });
        kill(Environment.ProcessId, 15);
        if (!seen.Wait(60_000))
            throw new TimeoutException("The signal never came.");
        try { Console.WriteLine(((string)null!).Length); } catch (NullReferenceException) { }
        try { Console.WriteLine(1 / Later(0)); } catch (DivideByZeroException) { }
    }

    static void Work(int milliseconds)
    {
        for (long end = Environment.TickCount64 + milliseconds; Environment.TickCount64 < end;)
            Later(1);
    }

    public static void OwnProfiler()
    {
        const int ByCpuTime = 2, Sigprof = 27;
        int ticks = 0;
        using var registration = PosixSignalRegistration.Create((PosixSignal)Sigprof, e => { e.Cancel = true; Interlocked.Increment(ref ticks); });
        setitimer(ByCpuTime, [0, 10_000, 0, 10_000], null);
        while (Volatile.Read(ref ticks) < 10)
            Work(1);
        var before = new long[4];
        setitimer(ByCpuTime, new long[4], before);
        Console.WriteLine(before[1]);
        Thread.Sleep(100); // for a tick that is still on its way
    }

    public static void TheSamplersSignal()
    {
        const int Sigurg = 23;
        Work(20);
        using var seen = new SemaphoreSlim(0);
        using var registration = PosixSignalRegistration.Create((PosixSignal)Sigurg, _ => seen.Release());
        Work(100);
        kill(Environment.ProcessId, Sigurg);
        Console.WriteLine($"{seen.Wait(60_000)} {seen.Wait(100)}");
    }

    // The system never restarts these two after a signal.
    public static void Blocking()
    {
        int interrupted = 0;
        var busy = new Thread(() => Work(400));
        busy.Start();
        for (int round = 0; round < 100; round++)
        {
            Work(1);
            interrupted -= poll(0, 0, 1) + nanosleep([0, 500_000], null);
        }
        busy.Join();
        Console.WriteLine(interrupted);
    }

    public static void Exec()
    {
        Work(50);
        const string Script = "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; while read -r l; do case $l in SigPnd*|SigBlk*|SigIgn*) echo $l; esac; done </proc/$$/status; exit 7";
        execv("/bin/sh", ["sh", "-c", Script, null]);
    }

    public static void ShortThreads()
    {
        int sum = 0;
        for (int round = 0; round < 3000; round++)
        {
            var thread = new Thread(() => Interlocked.Add(ref sum, Later(1)));
            thread.Start();
            thread.Join();
        }
        Console.WriteLine($"{sum} {File.ReadAllLines("/proc/self/timers").Length < 400}");
    }

    // The runtime handles each on a small stack of its own.
    public static void SmallStack() => CallBusyThreads();

    public static void BlockedSignals() => CallBusyThreads();

    static unsafe void CallBusyThreads([CallerMemberName] string name = "")
    {
        nint library = NativeLibrary.Load(Environment.GetEnvironmentVariable("ODD_LIBRARY")!);
        ((delegate* unmanaged<void>)NativeLibrary.GetExport(library, name))();
    }

    public static void NullReferences()
    {
        AppDomain.CurrentDomain.FirstChanceException -= ShowThrow;
        int caught = 0;
        for (int round = 0; round < 30_000; round++)
            try { caught -= (never ? "" : null)!.Length; } catch (NullReferenceException) { caught++; }
        Console.WriteLine(caught);
    }

    static void ShowThrow(object? _, System.Runtime.ExceptionServices.FirstChanceExceptionEventArgs e) => Console.WriteLine($"throw {e.Exception.GetType()}");

    struct Box<T> { }
    public static int Touch<T>() => 1;

    public static void DeepGenerics()
    {
        Type type = typeof(int);
        for (int level = 0; level < 500; level++)
            type = typeof(Box<>).MakeGenericType(type);
        var touch = typeof(Odd).GetMethod("Touch")!.MakeGenericMethod(type).CreateDelegate<Func<int>>();
        var thread = new Thread(() => Console.WriteLine(touch()), 262144);
        thread.Start();
        thread.Join();
    }
}
