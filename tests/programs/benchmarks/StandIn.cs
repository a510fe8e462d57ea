// Stands in for BenchmarkDotNet 0.15.8, from its source and its captured output.
//
// A host lists, validates, "builds" a program by copying its own folder, and starts that once for
// each case. Where a run fails, it prints what the real one printed, from BENCH_REAL_OUTPUTS.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.IO.Pipes;
using System.Linq;
using System.Reflection;
using System.Text.RegularExpressions;
using BenchmarkDotNet.Attributes;
using BenchmarkDotNet.Configs;

namespace BenchmarkDotNet.Attributes
{
    public class BenchmarkAttribute : Attribute { public bool Baseline { get; set; } }
    public class GlobalSetupAttribute : Attribute { }
    public class GlobalCleanupAttribute : Attribute { }
    public class IterationSetupAttribute : Attribute { }
    public class InProcessAttribute : Attribute { }
    public class ShortRunJobAttribute : Attribute { }
    public class ConfigAttribute(Type type) : Attribute { public Type Type => type; }
    public class ParamsAttribute(params object[] values) : Attribute { public object[] Values => values; }

    [AttributeUsage(AttributeTargets.Class, AllowMultiple = true)]
    public class GenericTypeArgumentsAttribute(params Type[] types) : Attribute { public Type[] Types => types; }
}

namespace BenchmarkDotNet.Jobs
{
    public record Job(string? Variable = null, string? Value = null)
    {
        public static readonly Job Default = new();
        public Job WithEnvironmentVariable(string name, string value) => new(name, value);
    }
}

namespace BenchmarkDotNet.Characteristics
{
    class Characteristic(int id)
    {
        public override int GetHashCode() => id;
        public override bool Equals(object? other) => ReferenceEquals(this, other);
    }

    // The real one keeps a job's 48 settings in such a dictionary, and goes through them to build,
    // freeze, print and validate the job. That code is shared by all dictionaries of classes.
    class CharacteristicObject
    {
        readonly Characteristic[] all = [.. Enumerable.Range(0, 48).Select(id => new Characteristic(id))];
        readonly Dictionary<Characteristic, object> sharedValues = [];

        public void Apply()
        {
            foreach (Characteristic each in all)
                sharedValues[each] = sharedValues.TryGetValue(each, out object? value) ? value : "default";
        }
    }
}

namespace BenchmarkDotNet.Configs
{
    public class ManualConfig
    {
        internal Jobs.Job? Job;
        public void AddJob(Jobs.Job job) => Job = job;
    }
}

namespace BenchmarkDotNet.Running
{
    record Case(int Id, Type Type, MethodInfo Method, FieldInfo? Field, object? Value)
    {
        public string Display => $"{Spell(Type, _ => "")}.{Method.Name}";
        public string Listed => $"{Type.Namespace}.{Outer(Type, '.')}{Spell(Type, t => Outer(t, '.'))}.{Method.Name}";
        public string FullName => $"{Type.Namespace}.{Outer(Type, '+')}{Display}{(Field == null ? "" : $"({Field.Name}: {Value})")}";

        static string Outer(Type type, char separator) => type.IsNested ? type.DeclaringType!.Name + separator : "";

        static string Spell(Type type, Func<Type, string> outer) => !type.IsGenericType ? type.Name
            : $"{type.Name.Split('`')[0]}<{string.Join(", ", type.GenericTypeArguments.Select(t => outer(t) + t.Name))}>";

        public static List<Case> All(Assembly assembly)
        {
            var cases = new List<Case>();
            var types = assembly.GetTypes().Where(type => !type.IsAbstract).SelectMany(type => type.IsGenericType
                ? type.GetCustomAttributes<GenericTypeArgumentsAttribute>().Select(a => type.MakeGenericType(a.Types))
                : [type]);
            foreach (Type type in types)
            {
                FieldInfo? field = type.GetFields().FirstOrDefault(f => f.IsDefined(typeof(ParamsAttribute)));
                foreach (object? value in field?.GetCustomAttribute<ParamsAttribute>()!.Values ?? [null!])
                    foreach (MethodInfo method in type.GetMethods().Where(m => m.IsDefined(typeof(BenchmarkAttribute))))
                        cases.Add(new Case(cases.Count, type, method, field, value));
            }
            return cases;
        }
    }

    public static class BenchmarkRunner
    {
        public static void Run<T>() => Host.Replay("good-run.txt");
    }

    public class BenchmarkSwitcher(Assembly assembly)
    {
        public static BenchmarkSwitcher FromAssembly(Assembly assembly) => new(assembly);
        public IEnumerable<string> Run(string[] args) => new Host(assembly, args).Run();
    }

    class Host(Assembly assembly, string[] given)
    {
        const string Known = "--list --filter --artifacts --keepFiles --buildTimeout --platform --strategy "
            + "--launchCount --warmupCount --iterationCount --iterationTime --invocationCount --unrollFactor";

        // A response file is split at spaces, and a quoted word with a space matches nothing.
        readonly string[] args = given.SelectMany(a => a.StartsWith('@') ? File.ReadAllText(a[1..]).Split(' ', '\n') : [a]).ToArray();

        string[] Values(string flag) => args.SkipWhile(a => a != flag).Skip(1).TakeWhile(a => !a.StartsWith("--")).ToArray();

        public static string Real(string name) =>
            File.ReadAllText(Path.Combine(Environment.GetEnvironmentVariable("BENCH_REAL_OUTPUTS")!, name));

        public static string[] Replay(string name)
        {
            Console.Write(Real(name));
            return [name];
        }

        public string[] Run()
        {
            if (args.FirstOrDefault(a => a.StartsWith("--") && !Known.Split(' ').Contains(a)) is string unknown)
            {
                Console.WriteLine($"ERROR(S):\n  Option '{unknown[2..]}' is unknown.");
                return [];
            }
            if (args.Contains("--list") && Environment.GetEnvironmentVariable("BENCH_LISTING") is string listing)
                return Replay(listing)[..0];
            var globs = Values("--filter").Select(glob => $"(?i)^{Regex.Escape(glob).Replace(@"\*", ".*").Replace(@"\?", ".")}$");
            var cases = Case.All(assembly).FindAll(c => globs.Any(g => Regex.IsMatch(c.FullName, g) || Regex.IsMatch(c.Listed, g)));
            if (args.Contains("--list"))
            {
                cases.Select(c => c.Listed).Distinct().ToList().ForEach(Console.WriteLine);
                return [];
            }
            var classes = cases.GroupBy(c => c.Type).ToList();
            if (classes.Any(each => each.Count(c => c.Method.GetCustomAttribute<BenchmarkAttribute>()!.Baseline) > 1))
                return Replay("validation-error.txt");
            if (Environment.GetEnvironmentVariable("BENCH_BREAKS_BUILD") != null)
                return Replay("failed-build.txt");

            Console.WriteLine("// Validating benchmarks:\n// ***** BenchmarkRunner: Start   *****");
            Console.WriteLine($"// ***** Found {cases.Count} benchmark(s) in total *****");
            Console.WriteLine("// ***** Building 1 exe(s) in Parallel: Start   *****");
            string root = Path.Combine(AppContext.BaseDirectory, $"{assembly.GetName().Name}-ShortRun-1");
            string program = Build(root);
            classes.ForEach(each => RunClass(program, each.Key, each.ToList()));
            if (!args.Contains("--keepFiles"))
                Directory.Delete(root, true);
            return ["summary"];
        }

        // The program's name depends only on the job's, so two hosts in one folder would share it.
        string Build(string root)
        {
            string folder = Directory.CreateDirectory(Path.Combine(root, "bin", "Release", "net10.0")).FullName;
            string name = Path.Combine(folder, Path.GetFileName(root));
            foreach (string file in Directory.GetFiles(AppContext.BaseDirectory, "*.dll"))
                File.Copy(file, Path.Combine(folder, Path.GetFileName(file)), true);
            File.Copy(Environment.GetEnvironmentVariable("BENCH_GENERATED")!, $"{name}.dll", true);
            File.Copy(Path.ChangeExtension(assembly.Location, "runtimeconfig.json"), $"{name}.runtimeconfig.json", true);
            string time = Values("--iterationTime").FirstOrDefault("500");
            bool once = Values("--invocationCount") is ["1"];
            File.WriteAllLines(Path.Combine(folder, "job"), [assembly.GetName().Name!, Values("--iterationCount")[0], once ? "0" : time]);
            return $"{name}.dll";
        }

        void RunClass(string program, Type type, List<Case> cases)
        {
            bool inProcess = type.IsDefined(typeof(InProcessAttribute));
            string job = inProcess ? "InProcess(Toolchain=InProcessEmitToolchain)" : "ShortRun(LaunchCount=1)";
            Console.WriteLine($"// Found {cases.Count} benchmarks:");
            cases.ForEach(c => Console.WriteLine($"//   {c.Display}: {job}"));
            foreach (Case each in cases)
            {
                Console.WriteLine($"// Benchmark: {each.Display}: {job}\n// *** Execute ***");
                if (!inProcess)
                    Start(program, each);
            }
        }

        static void Start(string program, Case each)
        {
            using var output = new AnonymousPipeServerStream(PipeDirection.In, HandleInheritability.Inheritable);
            using var answers = new AnonymousPipeServerStream(PipeDirection.Out, HandleInheritability.Inheritable);
            var start = new ProcessStartInfo("dotnet",
            [
                Path.GetFileName(program), "--anonymousPipes", output.GetClientHandleAsString(), answers.GetClientHandleAsString(),
                "--benchmarkName", each.FullName, "--job", "ShortRun", "--benchmarkId", $"{each.Id}",
            ]) { WorkingDirectory = Path.GetDirectoryName(program) };
            foreach (string setting in new[] { "TC_CallCountingDelayMs", "TC_OnStackReplacement" }) // as 0.16 does
                start.Environment[$"DOTNET_{setting}"] = start.Environment[$"COMPlus_{setting}"] = "0";
            if (each.Type.GetCustomAttribute<ConfigAttribute>() is { } config
                && ((ManualConfig)Activator.CreateInstance(config.Type)!).Job is { Variable: string name } job)
                start.Environment[name] = job.Value;
            using var process = Process.Start(start)!;
            output.DisposeLocalCopyOfClientHandle();
            using var reader = new StreamReader(output);
            using var writer = new StreamWriter(answers) { AutoFlush = true };
            while (reader.ReadLine() is string line)
            {
                Console.WriteLine(line);
                if (line == "// AfterAll")
                    writer.WriteLine("Acknowledgment");
            }
            process.WaitForExit();
            Console.WriteLine($"// Benchmark Process {process.Id} has exited with code {process.ExitCode}.");
        }
    }

    // What the generated program does when it is started with no host.
    public static class Child
    {
        public static int Run(string[] args)
        {
            TextWriter host = Console.Out;
            host.WriteLine("// BeforeAnythingElse");
            var settings = new Characteristics.CharacteristicObject();
            settings.Apply();
            string[] job = File.ReadAllLines(Path.Combine(AppContext.BaseDirectory, "job"));
            settings.Apply();
            var cases = Case.All(Assembly.Load(job[0]));
            settings.Apply();
            Case each = cases[int.Parse(args[^1])];
            object instance = Activator.CreateInstance(each.Type)!;
            each.Field?.SetValue(instance, each.Value);
            host.WriteLine();
            host.WriteLine("// Benchmark Process Environment Information:");
            settings.Apply();
            if (Environment.GetEnvironmentVariable("BENCH_SKIPS_THE_METHOD") != null)
                job[1] = "0";
            if (Marked<IterationSetupAttribute>(each) != null)
                job[2] = "0"; // one call for each iteration
            try
            {
                Marked<GlobalSetupAttribute>(each)?.Invoke(instance, null);
                try
                {
                    Iterate(host, each, instance, int.Parse(job[1]), int.Parse(job[2]));
                    host.WriteLine("WorkloadResult   1: 1 op, 185625.00 ns, 185.6250 us/op");
                }
                finally
                {
                    Marked<GlobalCleanupAttribute>(each)?.Invoke(instance, null);
                }
                return 0;
            }
            catch (Exception exception)
            {
                host.WriteLine();
                string real = Host.Real("failed-benchmark.txt");
                real = real[real.IndexOf("System.Reflection.TargetInvocationException")..real.IndexOf("No Workload Results")];
                host.Write(real.Replace("the input file is missing", exception.GetBaseException().Message));
                return -1;
            }
            finally
            {
                host.WriteLine("// AfterAll");
            }
        }

        static MethodInfo? Marked<T>(Case each) => each.Type.GetMethods().FirstOrDefault(m => m.IsDefined(typeof(T)));

        static void Iterate(TextWriter host, Case each, object instance, int count, int milliseconds)
        {
            for (int iteration = 1; iteration <= count; iteration++)
            {
                var clock = Stopwatch.StartNew();
                do each.Method.Invoke(instance, null);
                while (clock.ElapsedMilliseconds < milliseconds);
                host.WriteLine($"WorkloadActual {iteration,3}: 1 op, 185625.00 ns, 185.6250 us/op");
            }
            host.WriteLine();
        }
    }
}
