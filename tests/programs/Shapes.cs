using System;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

interface IShape { int Area(); }
class Square : IShape { public int Area() => 1111; }
class Circle : IShape { public int Area() => 2222; }

static class Shapes
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Measure(IShape shape) => shape.Area();

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Branchy(int i) => i % 100 == 0 ? Environment.ProcessorCount : i;

    // EventPipe stops a thread only at safe points, so each loop is in a method of its own.
    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static ulong Heavy(ulong x) { for (int i = 0; i < 3_000_000; i++) x = x * 31 + (x >> 7); return x; }

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static ulong Light(ulong x) { for (int i = 0; i < 1_000_000; i++) x = x * 31 + (x >> 7); return x; }

    static void Main(string[] args)
    {
        if (args[0] == "spin")
        {
            ulong x = 1;
            for (int round = int.Parse(Environment.GetEnvironmentVariable("ROUNDS") ?? args[1]); round > 0; round--)
                x = Light(Heavy(x));
            return;
        }
        IShape shape = args[0] == "circle" ? new Circle() : new Square();
        for (int i = int.Parse(args[1]); i > 0; i--)
            Branchy(i + Measure(shape) * 0);
        if (args.Length < 3)
            return;

        var stop = new System.Threading.ManualResetEventSlim();
        using var graceful = args[2] != "graceful" ? null
            : PosixSignalRegistration.Create(PosixSignal.SIGTERM, context => { context.Cancel = true; stop.Set(); });
        File.WriteAllText("serving", "");
        stop.Wait();
        System.Threading.Thread.Sleep(300);
        File.WriteAllText("drained", "");
    }
}
