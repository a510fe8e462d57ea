using System;
using System.IO;
using System.Runtime.InteropServices;

// Loaded through DOTNET_STARTUP_HOOKS. The runtime writes a profile only at an orderly exit, and
// since .NET 10 an unhandled SIGTERM is not one.
class StartupHook
{
    static PosixSignalRegistration? registration;

    public static void Initialize()
    {
        // Every process would write the same profile, so spmi counts them.
        if (Environment.GetEnvironmentVariable("SPMI_PROCESSES") is string folder)
            File.WriteAllBytes(Path.Combine(folder, $"{Environment.ProcessId}.process"), []);

        // The last handler to be registered runs first, so the program's own have had their turn.
        registration = PosixSignalRegistration.Create(PosixSignal.SIGTERM, context =>
        {
            if (!context.Cancel)
                Environment.Exit(143);
        });
    }

    static void Main() { }
}
