using System;
using System.IO;
using System.Reflection;

// Runs a compiler several times in one process, as a build server does. The runtime counts calls
// only once no new method has run for a while, and in a first compilation that never happens.
static class Repeat
{
    const int TieredRounds = 8;

    static int Main(string[] arguments)
    {
        MethodInfo compiler = Assembly.LoadFrom(Path.GetFullPath(arguments[0])).EntryPoint!;
        bool isTiered = Environment.GetEnvironmentVariable("DOTNET_TieredCompilation") != "0";
        int exitCode = 0;
        for (int round = 0; round < (isTiered ? TieredRounds : 1) && exitCode == 0; round++)
            exitCode = (int)compiler.Invoke(null, [arguments[1..]])!;
        return exitCode;
    }
}
