// Looks at the file system in each way that reads no file, and counts its runs in a folder that it makes.
using System.IO;

string name = args[0];
Directory.GetFiles(name, "*", SearchOption.AllDirectories);
if (name != "opened")
    File.Exists($"{name}.json");
else
    try { File.OpenRead($"{name}.json"); } catch (FileNotFoundException) { }
Directory.CreateDirectory($"{name}/out");
File.AppendAllText($"{name}/out/runs", "x");
