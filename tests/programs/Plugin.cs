// Workload.cs is compiled against this, and then runs without it.
public class Plugin
{
    static void Main() => System.Console.WriteLine("plugin");
}
