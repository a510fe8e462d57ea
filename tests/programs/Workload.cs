using System;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Threading;

// The first argument chooses what to do.
static class Workload
{
    static int Main(string[] args)
    {
        switch (args[0])
        {
            case "echo":
                File.WriteAllLines(args[1], args[2..]);
                break;
            case "fail":
                Console.Error.WriteLine("the workload's own complaint");
                return 3;
            case "crash":
                Environment.FailFast("on purpose");
                break;
            case "twins":
                Twins.Run();
                break;
            case "awkward":
                Awkward.Run();
                break;
            case "names":
                Twins.Emit(args[1], il =>
                {
                    il.Emit(OpCodes.Call, typeof(Twins).GetMethod("Left")!);
                });
                break;
            case "threads":
                CompileAtOnce(64, wait: true);
                break;
            case "exit-early":
                CompileAtOnce(8, wait: false);
                break;
        }
        Console.WriteLine(Sum(Environment.ProcessorCount * 0 + 100));
        return 0;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Sum(int count)
    {
        int sum = 0;
        for (int i = 0; i < count; i++)
            sum += Square(i);
        return sum;
    }

    static int Square(int value) => value * value;

    static void CompileAtOnce(int count, bool wait)
    {
        var start = new Barrier(count + 1);
        var threads = Enumerable.Range(0, count).Select(number => new Thread(() =>
        {
            start.SignalAndWait();
            for (int i = 0; i < 20 || !wait; i++)
                Twins.Emit($"thread{number}_{i}", il => il.Emit(OpCodes.Ldstr, "x"));
        }) { IsBackground = true }).ToList();
        threads.ForEach(thread => thread.Start());
        start.SignalAndWait();
        if (wait)
            threads.ForEach(thread => thread.Join());
        else
            Thread.Sleep(100);
    }
}

// Different methods that look alike: the same IL, and often the same printed name.
static class Twins
{
    enum Red { }
    enum Blue { }

    [MethodImpl(MethodImplOptions.NoInlining)] static int First() => 1;
    [MethodImpl(MethodImplOptions.NoInlining)] static int Second() => 1;
    [MethodImpl(MethodImplOptions.NoInlining)] static int Generic<T>() => 1;
    [MethodImpl(MethodImplOptions.NoInlining)] static int ByRef(ref int _) => 1;
    [MethodImpl(MethodImplOptions.NoInlining)] static int ByRef(ref long _) => 1;

    public static string Left() => "left";
    public static string Right() => "right";

    public static void Run()
    {
        int small = First() + Second() + Generic<int>() + Generic<Red>() + Generic<Blue>();
        long large = ByRef(ref small);
        ByRef(ref large);
        foreach (string text in new[] { "one", "two", "two" })
            Emit("literal", il => il.Emit(OpCodes.Ldstr, text));
        foreach (string callee in new[] { "Left", "Right" })
            Emit("caller", il => il.Emit(OpCodes.Call, typeof(Twins).GetMethod(callee)!));
    }

    public static string Emit(string name, Action<ILGenerator> body)
    {
        var method = new DynamicMethod(name, typeof(string), Type.EmptyTypes, typeof(Twins));
        body(method.GetILGenerator());
        method.GetILGenerator().Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<string>>()();
    }
}

// What a recorder could disturb. Every line of output must be the same with and without one.
static class Awkward
{
    public static void Run()
    {
        Console.WriteLine(1234.5.ToString("N1", new CultureInfo("de-DE"))); // needs ICU
        try
        {
            Twins.Emit("invalid", il => il.Emit(OpCodes.Add));
        }
        catch (InvalidProgramException error)
        {
            Console.WriteLine(error.GetType());
        }

        int asked = 0;
        AppDomain.CurrentDomain.AssemblyResolve += (_, _) => { asked++; return null; };
        MentionsThePlugin();
        Console.WriteLine($"asked for the plugin {asked} times");
        try
        {
            UsesThePlugin();
        }
        catch (FileNotFoundException error)
        {
            Console.WriteLine(error.GetType());
        }
    }

    static bool never = false;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void MentionsThePlugin()
    {
        if (never)
            Take(null);
    }

    [MethodImpl(MethodImplOptions.NoInlining)] static void Take(Plugin? _) { }
    [MethodImpl(MethodImplOptions.NoInlining)] static void UsesThePlugin() => Take(new Plugin());
}
