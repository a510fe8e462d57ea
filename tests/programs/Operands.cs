// Numbers on both sides of the limits at which a diffable listing hides them, and a jump table.
using System.Runtime.CompilerServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Operands
{
    [MethodImpl(NoInlining)]
    static void Immediates(ref long a, ref long b, ref long c, ref long d, ref long e, ref int f)
    {
        a += 0x3FFFF;
        b += 0x40000;
        c &= -0x40000;
        d &= -0x40001;
        e ^= 0x7F12_3456_7898;
        f = f * -0x20000 + f * -0x3FFF1 + f * -0x40011;
    }

    [MethodImpl(NoInlining)]
    static int Displacements(ref byte middle) =>
        Unsafe.Add(ref middle, 0xFFFFF) + Unsafe.Add(ref middle, 0x100000) +
        Unsafe.Add(ref middle, -0x100000) + Unsafe.Add(ref middle, -0x100001);

    [MethodImpl(NoInlining)]
    static int Cases(int kind, int n) => kind switch
    {
        0 => n * 3,
        1 => n / 7,
        2 => n << 9,
        3 => n ^ 77,
        4 => n % 11,
        _ => -n,
    };

    static void Main()
    {
        long a = 0;
        int f = 0;
        Immediates(ref a, ref a, ref a, ref a, ref a, ref f);
        Cases(Displacements(ref (new byte[0x400000])[0x200000]), f);
    }
}
