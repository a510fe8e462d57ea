using System.IO;
using System.Reflection;

// Runs a compiler once for each response file. In one process, only the first run is slow.
MethodInfo compiler = Assembly.LoadFrom(Path.GetFullPath(args[0])).EntryPoint!;
foreach (string file in args[1..])
{
    if ((int)compiler.Invoke(null, [new[] { "-noconfig", "@" + file }])! != 0)
        return 1;
}
return 0;
