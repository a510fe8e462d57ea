// Numbers on both sides of the limits at which a diffable listing hides them, a jump table and a huge frame.
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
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
    static int Displacements(ref byte middle, bool reads) => !reads ? 0 :
        Unsafe.Add(ref middle, 0xFFFFF) + Unsafe.Add(ref middle, 0x100000) +
        Unsafe.Add(ref middle, -0x100000) + Unsafe.Add(ref middle, -0x100001);

    [MethodImpl(NoInlining)]
    static int Absolute(bool reads) =>
        reads ? At(0x1234) + At(0x12345678) + At(0x01234567) + At(-0x7000000) + At(-0x200000) + At(-8) : 0;

    [MethodImpl(AggressiveInlining)]
    static unsafe int At(nint address) => *(int*)address;

    [StructLayout(LayoutKind.Sequential, Size = 0x180000)]
    struct Huge
    {
        public byte First;
    }

    [MethodImpl(NoInlining)]
    static int Frame(int n)
    {
        Huge huge = default;
        return Displacements(ref Unsafe.Add(ref huge.First, n), false) + Unsafe.Add(ref huge.First, 0x140000) + Twice(n);
    }

    [MethodImpl(NoInlining)]
    static string Literal() => Same("[rax+0x1234567] (reloc 0x1234), 0x7654321  ; z");

    static string Same(string text) => text;

    static int Twice(int n) => 2 * n;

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
        Cases(Frame(Absolute(false)), Literal().Length);
    }
}
