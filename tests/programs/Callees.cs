// Built with and without NEW. Each method shows one thing that an explanation says, or must not say.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

interface IShape { int Area(); }
class Square : IShape { [MethodImpl(NoInlining)] public int Area() => 4; }

static class Callees
{
    static void Fail() => throw new IndexOutOfRangeException();
    static int Twice(int x) => 2 * x;
    static int Scale(int x) => 3 * x;
    static int Scale(int x, int y) => x * y;
    [MethodImpl(NoInlining)] static int Write(char c) => c;
    [MethodImpl(NoInlining)] static int Write(ushort c) => c;
#if NEW
    [MethodImpl(NoInlining)]
#endif
    static int Tax(int x) => x / 5;

#if NEW
    [MethodImpl(NoInlining)] static void Put(Square[] a, int i, Square s)
    {
        if ((uint)i >= (uint)a.Length) Fail();
        Unsafe.Add(ref MemoryMarshal.GetArrayDataReference(a), (uint)i) = s;
    }
    [MethodImpl(NoInlining)] static int Checks(int x) => x < 0 ? throw new ArgumentException("x is " + x) : x;
    [MethodImpl(NoInlining)] static int Deleted(int x) => x + 1;
    [MethodImpl(NoInlining)] static int Overload(int x) => Scale(x, x) + Write((ushort)x);
    [MethodImpl(NoInlining)] static int Virtual(int x) => x;
    [MethodImpl(NoInlining)] static int Local(int x) { return Inner(x) + 2; [MethodImpl(NoInlining)] static int Inner(int y) => y; }
#else
    [MethodImpl(NoInlining)] static int Local(int x) { return Inner(x) + 1; [MethodImpl(NoInlining)] static int Inner(int y) => y; }
    [MethodImpl(NoInlining)] static void Put(Square[] a, int i, Square s) => a[i] = s;
    [MethodImpl(NoInlining)] static int Checks(int x) => x;
    [MethodImpl(NoInlining)] static int Deleted(int x) => Twice(x) + 1;
    [MethodImpl(NoInlining)] static int Overload(int x) => Scale(x) + Write((char)x);
    [MethodImpl(NoInlining)] static int Virtual(int x) => ((IShape)new Square()).Area() + x;
#endif
    [MethodImpl(NoInlining)] static int Refused(int x) => Tax(x) + 1;

    static void Main()
    {
        Put(new Square[1], 0, new Square());
        Console.WriteLine(Checks(1) + Deleted(1) + Overload(1) + Virtual(1) + Local(1) + Refused(1));
    }
}
