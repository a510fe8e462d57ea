// Calls into the C library and back: inlined P/Invokes, marshalling stubs and reverse P/Invokes.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

static unsafe class LibC
{
    const string Name = "c";

    // The runtime maps the name "libc" to the right file on glibc and musl alike.
    public static readonly nint Handle = NativeLibrary.Load(
        OperatingSystem.IsWindows() ? "ucrtbase.dll" : OperatingSystem.IsMacOS() ? "/usr/lib/libSystem.B.dylib" : "libc");

    public static void Register() =>
        NativeLibrary.SetDllImportResolver(typeof(LibC).Assembly, (name, _, _) => name == Name ? Handle : 0);

    [UnmanagedFunctionPointer(CallingConvention.Cdecl)]
    public delegate int Comparer(int* left, int* right);

    public record struct Division(int Quotient, int Remainder);

    [DllImport(Name, CallingConvention = CallingConvention.Cdecl)]
    public static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged[Cdecl]<int*, int*, int> compare);

    [DllImport(Name, CallingConvention = CallingConvention.Cdecl)]
    public static extern int* bsearch(in int key, int* items, nuint count, nuint size, Comparer compare);

    [DllImport(Name, CallingConvention = CallingConvention.Cdecl)]
    public static extern nuint strlen([MarshalAs(UnmanagedType.LPUTF8Str)] string text);

    [DllImport(Name, CallingConvention = CallingConvention.Cdecl, SetLastError = true)]
    public static extern int memcmp(int[] left, int* right, nuint size);

    [DllImport(Name, CallingConvention = CallingConvention.Cdecl)]
    public static extern Division div(int numerator, int denominator);

    [DllImport(Name, CallingConvention = CallingConvention.Cdecl), SuppressGCTransition]
    public static extern int abs(int value);
}

static unsafe class PInvokes
{
    static readonly int[] Values = Harness.Numbers(200, 100_000);
    static readonly LibC.Comparer MarshalledCompare = (left, right) => left->CompareTo(*right);

    static void Main()
    {
        LibC.Register();
        Harness.Run("pinvokes", () => SortAndSearch() + Arithmetic() + Strings());
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    static int Compare(int* left, int* right) => left->CompareTo(*right);

    static long SortAndSearch()
    {
        int[] expected = [.. Values];
        Array.Sort(expected);

        nuint count = (nuint)Values.Length;
        int* items = (int*)NativeMemory.Alloc(count, sizeof(int));
        try
        {
            Values.CopyTo(new Span<int>(items, Values.Length));
            LibC.qsort(items, count, sizeof(int), &Compare);
            Harness.Equal(0, LibC.memcmp(expected, items, count * sizeof(int)), "qsort against Array.Sort");
            foreach (int key in Values)
            {
                int* found = LibC.bsearch(key, items, count, sizeof(int), MarshalledCompare);
                Harness.Check(found != null && *found == key, "bsearch finds every key");
            }
            return items[count / 2];
        }
        finally
        {
            NativeMemory.Free(items);
        }
    }

    static long Arithmetic()
    {
        long total = 0;
        foreach (int value in Values)
        {
            Harness.Equal(new(value / 37, value % 37), LibC.div(value, 37), "div");
            Harness.Equal(value, LibC.abs(-value), "abs");
            total += value;
        }
        return total;
    }

    static long Strings()
    {
        var toUpper = (delegate* unmanaged[Cdecl]<int, int>)NativeLibrary.GetExport(LibC.Handle, "toupper");
        foreach (char letter in "abcdefxyz")
            Harness.Equal(char.ToUpperInvariant(letter), toUpper(letter), "toupper");

        long length = (long)LibC.strlen("na\u00efve");
        Harness.Equal(6, length, "length in UTF-8");
        return length;
    }
}
