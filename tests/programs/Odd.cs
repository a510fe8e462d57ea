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

    static bool never = false;

    static int Main(string[] args)
    {
        Console.WriteLine(args[0]);
        AppDomain.CurrentDomain.AssemblyLoad += (_, e) => Console.WriteLine($"load {e.LoadedAssembly.GetName().Name}");
        AppDomain.CurrentDomain.AssemblyResolve += (_, e) => { Console.WriteLine($"resolve {e.Name}"); return null; };
        AppDomain.CurrentDomain.FirstChanceException += (_, e) => Console.WriteLine($"throw {e.Exception.GetType()}");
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
