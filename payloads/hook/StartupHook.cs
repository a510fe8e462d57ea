using System;
using System.IO;
using System.Runtime.InteropServices;

// Loaded through DOTNET_STARTUP_HOOKS. The runtime writes a profile only at an orderly exit. An
// unhandled Ctrl-Break is not one, and since .NET 10 neither is an unhandled SIGTERM.
class StartupHook
{
    static PosixSignalRegistration? registration;

    public static void Initialize()
    {
        // Every process would write the same profile, so spmi counts them.
        if (Environment.GetEnvironmentVariable("SPMI_PROCESSES") is string folder)
            File.WriteAllBytes(Path.Combine(folder, $"{Environment.ProcessId}.process"), []);

        if (!OperatingSystem.IsWindows() && Environment.Version.Major < 10)
            return;

        // The last handler to be registered runs first, so the program's own have had their turn.
        var stop = OperatingSystem.IsWindows() ? PosixSignal.SIGQUIT : PosixSignal.SIGTERM;
        registration = PosixSignalRegistration.Create(stop, context =>
        {
            if (!context.Cancel)
                Environment.Exit(143);
        });
    }

    static void Main() { }
}
