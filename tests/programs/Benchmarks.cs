using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;

namespace Micro
{
    public static class Lists
    {
        [MethodImpl(MethodImplOptions.NoInlining)] public static int Add() => 1;
        [MethodImpl(MethodImplOptions.NoInlining)] public static int Sort() => 2;
    }

    public static class Texts
    {
        [MethodImpl(MethodImplOptions.NoInlining)] public static int Join() => 3;
        public static int Broken() => throw new InvalidOperationException();
    }
}

namespace BenchmarkDotNet.Running
{
    // Stands in for BenchmarkDotNet: the same arguments, and a child process for each benchmark.
    static class Switcher
    {
        static readonly string[] Known =
        [
            "--list", "--filter", "--envVars", "--artifacts", "--corerun", "--iterationCount",
            "--warmupCount", "--invocationCount", "--unrollFactor", "--strategy",
        ];

        static int Main(string[] args)
        {
            string[] Values(string flag) => args.SkipWhile(a => a != flag).Skip(1).TakeWhile(a => !a.StartsWith("--")).ToArray();

            string role = args[0] == "child" ? "child" : "host";
            string Variable(string name) => Environment.GetEnvironmentVariable(name) ?? "-";
            string seen = $"{role} {Variable("DOTNET_TieredPGO")} {Variable("LD_PRELOAD") != "-"}";
            File.WriteAllText(Path.Combine(Variable("SEEN"), $"{Environment.ProcessId}"), seen);
            if (role == "child")
            {
                int dot = args[1].LastIndexOf('.');
                Type.GetType(args[1][..dot])!.GetMethod(args[1][(dot + 1)..])!.Invoke(null, null);
                return 0;
            }
            if (args.Any(a => a.StartsWith("--") && !Known.Contains(a)))
                return 2;

            string[] all = ["Micro.Lists.Add", "Micro.Lists.Sort", "Micro.Texts.Join", "Micro.Texts.Broken"];
            foreach (string name in all.Where(n => Values("--filter").Any(f => System.IO.Enumeration.FileSystemName.MatchesSimpleExpression(f, n))))
            {
                if (args.Contains("--list"))
                {
                    Console.WriteLine(name);
                    continue;
                }
                var child = new ProcessStartInfo("dotnet", [typeof(Switcher).Assembly.Location, "child", name]);
                foreach (string[] pair in Values("--envVars").Select(text => text.Split(':', 2)))
                    child.Environment[pair[0]] = pair[1];
                using var process = Process.Start(child)!;
                process.WaitForExit();
                if (process.ExitCode != 0)
                    Console.WriteLine($"Benchmarks with issues:\n  {name}");
            }
            return 0;
        }
    }
}
