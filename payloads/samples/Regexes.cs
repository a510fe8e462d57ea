// Log analysis with the regex interpreter and with RegexOptions.Compiled, whose matchers are dynamic methods.
using System;
using System.Globalization;
using System.Text;
using System.Text.RegularExpressions;

sealed class LogAnalyzer(RegexOptions options)
{
    readonly Regex request = new(@"^(?<host>(?:\d{1,3}\.){3}\d{1,3}) (?:GET|POST) (?<path>/\S*) (?<bytes>\d+)", options | RegexOptions.Multiline);
    readonly Regex mail = new(@"\b[\w.]+@\w+(?:\.\w+)+\b", options);
    readonly Regex severity = new(@"\b(?:error|fatal|panic)\b", options | RegexOptions.IgnoreCase);
    readonly Regex repeatedWord = new(@"\b([a-z]+) \1\b", options);
    readonly Regex quoted = new("(?<=note=)\".*?\"", options);

    public long SumBytes(string log)
    {
        long total = 0;
        foreach (Match match in request.Matches(log))
            total += int.Parse(match.Groups["bytes"].ValueSpan, CultureInfo.InvariantCulture);
        return total;
    }

    public int CountFailures(ReadOnlySpan<char> log) => severity.Count(log);

    public int CountRepeatedWords(ReadOnlySpan<char> log)
    {
        int count = 0;
        foreach (ValueMatch _ in repeatedWord.EnumerateMatches(log))
            count++;
        return count;
    }

    public string Redact(string log) => quoted.Replace(mail.Replace(log, "<mail>"), match => new string('*', match.Length));
}

static class Regexes
{
    const RegexOptions Options = RegexOptions.CultureInvariant;
    const string Address = "ada.l@example.org";
    const string Note = "\"retry the the upload\"";

    static readonly int[] Sizes = Harness.Numbers(16, 100_000);
    static readonly string Log = WriteLog(Address, Note);
    static readonly string Redacted = WriteLog("<mail>", new string('*', Note.Length));
    static readonly LogAnalyzer Compiled = new(Options | RegexOptions.Compiled);

    // The interpreted patterns are rebuilt every time, so that the regex parser and optimizer get hot too.
    static void Main() => Harness.Run("regexes", () => Analyze(new LogAnalyzer(Options)) + Analyze(Compiled));

    static long Analyze(LogAnalyzer analyzer)
    {
        long bytes = 0;
        int failures = 0;
        foreach (int size in Sizes)
        {
            bytes += size;
            failures += size % 3 == 0 ? 1 : 0;
        }
        Harness.Equal(bytes, analyzer.SumBytes(Log), "bytes served");
        Harness.Equal(failures, analyzer.CountFailures(Log), "failures");
        Harness.Equal(Sizes.Length, analyzer.CountRepeatedWords(Log), "repeated words");
        Harness.Equal(Redacted, analyzer.Redact(Log), "redacted log");
        return bytes + failures;
    }

    static string WriteLog(string user, string note)
    {
        var log = new StringBuilder();
        foreach (int size in Sizes)
        {
            string verb = size % 2 == 0 ? "GET" : "POST";
            string level = size % 3 == 0 ? "ERROR" : "info";
            log.Append(CultureInfo.InvariantCulture, $"192.0.2.{size % 256} {verb} /items/{size % 97} {size} {level} {user} note={note}\n");
        }
        return log.ToString();
    }
}
