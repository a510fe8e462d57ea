using System;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Text;
using System.Threading;

// Loaded through DOTNET_STARTUP_HOOKS into a benchmark's process under tiering. It makes the
// iterations last until the runtime has nothing left to compile, and no longer.
class StartupHook
{
    public static void Initialize()
    {
        // This is compiled for netstandard, which has no JitInfo.
        var method = Type.GetType("System.Runtime.JitInfo")?.GetMethod("GetCompiledMethodCount");
        if (method == null || Array.IndexOf(Environment.GetCommandLineArgs(), "--benchmarkName") < 0)
            return;
        var compiledMethods = (Func<bool, long>)method.CreateDelegate(typeof(Func<bool, long>));
        Console.SetOut(new SpmiPaceWriter(Console.Out, new Tiering(compiledMethods)));
    }

    static void Main() { }
}

class Tiering(Func<bool, long> compiledMethods)
{
    const int SpareCalls = 10; // those before counting starts, and while it is compiled

    readonly long callsToPromote = Setting("TC_CallCountThreshold", 30);
    readonly long delay = Setting("TC_CallCountingDelayMs", 100) * (Environment.ProcessorCount == 1 ? 10 : 1);
    readonly Stopwatch clock = Stopwatch.StartNew();
    long compiled;
    long lastCompile;
    long quietIterations;
    long lastIteration;
    long slowIterations;

    // Asked after each iteration. Settled means that calls were counted, there were enough of them
    // to promote a method, and none was promoted.
    public bool HasSettled()
    {
        long now = clock.ElapsedMilliseconds;
        slowIterations += now - lastIteration > delay ? 1 : 0;
        lastIteration = now;
        long count = compiledMethods(false);
        if (count != compiled)
        {
            compiled = count;
            lastCompile = now;
            quietIterations = 0;
        }
        else if (now - lastCompile > 2 * delay) // counting starts up to two delays after a new method
        {
            quietIterations++;
        }
        // All that a slow benchmark always calls has been promoted twice by then. The harness's
        // own printing would keep it going for as long again.
        if (slowIterations > 2 * callsToPromote + SpareCalls && quietIterations > 0)
            return true;
        // A compilation counts only once it has ended, which takes longer where all else does.
        return quietIterations > callsToPromote && now - lastCompile > now / 5;
    }

    static long Setting(string name, long fallback)
    {
        string? text = Environment.GetEnvironmentVariable("DOTNET_" + name);
        return long.TryParse(text, NumberStyles.HexNumber, CultureInfo.InvariantCulture, out long value) ? value : fallback;
    }
}

// The harness prints a line after each iteration, which is the one place where it can be steered.
class SpmiPaceWriter(TextWriter console, Tiering tiering) : TextWriter
{
    const int ShortestIterationMilliseconds = 5;

    readonly Stopwatch iteration = Stopwatch.StartNew();
    bool isUnwinding;

    public override Encoding Encoding => console.Encoding;

    public override void Write(char letter) => console.Write(letter);

    public override void Write(string? text) => console.Write(text);

    public override void WriteLine(string? line)
    {
        console.WriteLine(line);
        if (line == "// BeforeAnythingElse")
            Console.SetOut(console); // the harness keeps this writer, and the benchmark never meets it
        else if (line != null && line.StartsWith("WorkloadActual", StringComparison.Ordinal))
            AfterIteration();
    }

    // An empty line comes before the report of an exception, and after GlobalCleanup.
    public override void WriteLine()
    {
        if (isUnwinding)
        {
            console.WriteLine("// spmi: tiering has settled");
            Environment.Exit(0);
        }
        console.WriteLine();
    }

    void AfterIteration()
    {
        // Unlike an exit, an exception lets the harness run GlobalCleanup.
        isUnwinding = tiering.HasSettled();
        if (isUnwinding)
            throw new Exception("spmi ends the iterations");

        // With one quick call in each, as [IterationSetup] gives, they would run out too soon.
        Thread.Sleep((int)Math.Max(0, ShortestIterationMilliseconds - iteration.ElapsedMilliseconds));
        iteration.Restart();
    }
}
