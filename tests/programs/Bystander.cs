// Aborts by itself while another thread is in the JIT, if that hangs on a method of 63 bytes.
using System;
using System.Threading;

static class Bystander
{
    static long Odd(long n) =>
        n * 0x100000001 + n * 0x200000001 + n * 0x300000001 + n * 0x400000001 + n * 0x500000001 + 1L;

    static void Main(string[] args)
    {
        new Thread(() => GC.KeepAlive(Odd(1))) { IsBackground = true }.Start();
        Thread.Sleep(1000);
        if (args[0] == "throw")
            throw new InvalidOperationException("on purpose");
        Environment.FailFast("on purpose");
    }
}
