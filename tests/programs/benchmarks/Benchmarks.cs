// An ordinary benchmark project. It builds against the real BenchmarkDotNet and against StandIn.cs.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading;
using BenchmarkDotNet.Attributes;
using BenchmarkDotNet.Configs;
using BenchmarkDotNet.Jobs;
using BenchmarkDotNet.Running;

namespace Bench;

static class Program
{
    static int Main(string[] args)
    {
        Witness.Note("host");
        if (Environment.GetEnvironmentVariable("BENCH_IGNORES_ARGUMENTS") != null)
        {
            BenchmarkRunner.Run<Text>();
            return 0;
        }
        string data = Path.Combine(AppContext.BaseDirectory, "downloaded.txt");
        File.WriteAllText(data, "data");
        Environment.SetEnvironmentVariable("BENCH_DATA", data);
        var summaries = BenchmarkSwitcher.FromAssembly(typeof(Program).Assembly).Run(args);
        return summaries.Any() ? 0 : 1; // as dotnet/performance's hosts do
    }
}

static class Witness
{
    public static void Note(string who)
    {
        if (Environment.GetEnvironmentVariable("BENCH_WITNESS") is not string folder)
            return;
        string pgo = Environment.GetEnvironmentVariable("DOTNET_TieredPGO") ?? "-";
        bool hasShim = Environment.GetEnvironmentVariable("LD_PRELOAD") != null;
        File.WriteAllText(Path.Combine(folder, $"{Guid.NewGuid()}"), $"{who} {pgo} {hasShim}");
    }
}

[ShortRunJob]
public class Text
{
    readonly string text = "one two three";

    [GlobalSetup] public void Setup() => Witness.Note("Text");

    [Benchmark]
    public int Words()
    {
        int spaces = 0;
        foreach (char letter in text)
            spaces += letter == ' ' ? 1 : 0;
        return spaces;
    }
}

[ShortRunJob]
public class Sums
{
    [Params(10, 1000)] public int Size;

    [GlobalSetup] public void Setup() => Witness.Note($"Sums{Size}");

    [Benchmark]
    public int Loop()
    {
        int sum = 0;
        for (int index = 0; index < Size; index++)
            sum += index;
        return sum;
    }
}

[GenericTypeArguments(typeof(int), typeof(long))]
[GenericTypeArguments(typeof(int), typeof(Outer.Nested))]
public class Pair<TKey, TValue> where TKey : notnull
{
    readonly Dictionary<TKey, TValue> empty = new();

    [Benchmark] public int Count() => empty.Count > 0 ? empty.Keys.Count : -1;
}

public abstract class Base
{
    [Benchmark] public int Inherited() => GetType().Name.Length;
}

public class Outer
{
    public class Nested : Base { }
}

[Config(typeof(WithVariable))]
public class Variables
{
    class WithVariable : ManualConfig
    {
        public WithVariable() => AddJob(Job.Default.WithEnvironmentVariable("BENCH_MODE", "fast"));
    }

    [Benchmark]
    public string Needed() => Environment.GetEnvironmentVariable("BENCH_MODE") == "fast"
        ? File.ReadAllText(Environment.GetEnvironmentVariable("BENCH_DATA")!)
        : throw new InvalidOperationException("the job's variable is lost");
}

public class Throwing
{
    [Benchmark] public int Good() => 1;
    [Benchmark] public int Bad() => throw new InvalidOperationException("the input file is missing");
}

public class Invalid
{
    [Benchmark(Baseline = true)] public int First() => 1;
    [Benchmark(Baseline = true)] public int Second() => 2;
}

[InProcess]
public class Inside
{
    [Benchmark] public int Run() => 1;
}

public class Hanging
{
    [Benchmark] public void Forever() => Thread.Sleep(Timeout.Infinite);
}

public class Slow
{
    [Benchmark] public void Nap() => Thread.Sleep(150);
}

public class OneCall
{
    int[] numbers = [0, 0];

    [IterationSetup] public void Fill() => numbers = [3, 1, 2];

    [Benchmark] public int Largest() => numbers[0] > numbers[1] ? numbers[0] : numbers[1];
}

public class Lookup
{
    readonly string[] keys = ["one", "two", "three", "four"];
    readonly Dictionary<string, string> words = new() { ["one"] = "eins", ["two"] = "zwei" };

    [GlobalCleanup]
    public void Cleanup()
    {
        Console.WriteLine();
        Witness.Note("cleanup");
    }

    [Benchmark]
    public int Strings()
    {
        int letters = 0;
        foreach (string key in keys)
            letters += words.TryGetValue(key, out string? word) ? word.Length : 0;
        return letters;
    }
}
