using System;
using System.Runtime.CompilerServices;

// Read is compiled before or after Counter is initialized, and is the same method either way.
static class Initialized
{
    static class Counter
    {
        public static int Value;

        static Counter() => Value = Environment.ProcessorCount;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Touch() => Counter.Value++;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Read() => Counter.Value;

    static void Main(string[] arguments)
    {
        if (arguments.Length > 0)
            Touch();
        Read();
    }
}
