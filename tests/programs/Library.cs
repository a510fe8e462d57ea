using System.IO;
using System.Runtime.CompilerServices;

// Compiled by the pmi driver, which must run none of it.
public class Library<T>
{
    static Library() => File.WriteAllText(System.Environment.GetEnvironmentVariable("RAN")!, "");

    public int Before() => 1;

    // No other method has IL of this size, which is how a fault picks it.
    public int Fatal(int a, int b) =>
        a * 1001 + b * 1002 + a * 1003 + b * 1004 + a * 1005 + b * 1006 + a * 1007 + b * 1008 +
        a * 2000 + b * 2001 + a * 2002 + b * 2003 + a * 2004 + b * 2005 + a * 2006 + b * 2007 +
        a * 2100 + b * 2101 + a * 2102 + b * 2103 + a * 2104 + b * 2105 + a * 2106 + b * 2107 +
        a * 2200 + b * 2201 + a * 2202 + b * 2203 + a * 2204 + b * 2205 + a * 2206 + b * 2207 +
        a * 2300 + b * 2301 + a * 2302 + b * 2303 + a * 2304 + b * 2305 + a * 2306 + b * 2307 +
        a * 1009 + b * 1010 + a * 1011 + b * 1012 + a * 1013 + b * 1014 + a * 1015 + b * 1016;

    public virtual T? After() => default;

    public object NeedsThePlugin() => new Plugin();
}

static class Start
{
    [ModuleInitializer]
    internal static void Initialize() => Main();

    static void Main() => File.WriteAllText(System.Environment.GetEnvironmentVariable("RAN")!, "");
}
