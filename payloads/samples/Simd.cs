// Vector kernels checked against scalar code. Only portable APIs, which fall back to software on any CPU.
// The kernels are not inlined, so that each gets a Tier1 body, and a diff, of its own.
using System;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics;

static class Simd
{
    // Not a multiple of any vector width, so the remainder loops run too.
    static readonly int[] Values = Harness.Numbers(1003, 128);
    static readonly byte[] Bytes = Array.ConvertAll(Values, n => (byte)n);

    static void Main() => Harness.Run("simd", Iterate);

    static long Iterate()
    {
        int squares = 0, capitals = 0;
        foreach (int value in Values)
        {
            squares += value * value;
            capitals += char.IsAsciiLetterUpper((char)value) ? 1 : 0;
        }
        Harness.Equal(squares, Dot<int>(Values, Values), "integer dot product");
        double[] doubles = Array.ConvertAll(Values, n => (double)n);
        Harness.Equal(squares, Dot<double>(doubles, doubles), "floating-point dot product");
        Harness.Equal(capitals, CountCapitals(Bytes), "capital letters");

        int running = 0;
        int[] sums = PrefixSums(Values.AsSpan(0, 1000));
        for (int i = 0; i < sums.Length; i++)
            Harness.Equal(running += Values[i], sums[i], "prefix sum");

        for (float y = -1; y <= 1; y += 0.25f)
        {
            Vector256<double> xs = Vector256.Create(-1.5, -0.75, 0.25, 0.5);
            Vector256<long> counts = Mandelbrot(xs, Vector256.Create((double)y));
            for (int lane = 0; lane < Vector256<long>.Count; lane++)
                Harness.Equal(Mandelbrot(new Complex(xs[lane], y)), counts[lane], "escape time");
        }

        Harness.Near(0, Vector3.Distance(Vector3.UnitX, FullTurn(Vector3.UnitX, 36)), 1e-4, "full turn");
        return squares + capitals + running;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static T Dot<T>(ReadOnlySpan<T> left, ReadOnlySpan<T> right) where T : struct, INumber<T>
    {
        Vector<T> sums = Vector<T>.Zero;
        int i = 0;
        for (; i <= left.Length - Vector<T>.Count; i += Vector<T>.Count)
            sums += new Vector<T>(left[i..]) * new Vector<T>(right[i..]);
        T sum = Vector.Sum(sums);
        for (; i < left.Length; i++)
            sum += left[i] * right[i];
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int CountCapitals(ReadOnlySpan<byte> text)
    {
        int count = 0;
        for (; text.Length >= Vector128<byte>.Count; text = text[Vector128<byte>.Count..])
        {
            Vector128<byte> offsets = Vector128.Create(text) - Vector128.Create((byte)'A');
            count += BitOperations.PopCount(Vector128.LessThan(offsets, Vector128.Create((byte)26)).ExtractMostSignificantBits());
        }
        foreach (byte symbol in text)
            count += (uint)(symbol - 'A') < 26 ? 1 : 0;
        return count;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int[] PrefixSums(ReadOnlySpan<int> values)
    {
        var sums = new int[values.Length];
        Vector128<int> carry = Vector128<int>.Zero;
        for (int i = 0; i < values.Length; i += 4)
        {
            // An index out of range selects zero, which turns a shuffle into a shift.
            Vector128<int> block = Vector128.Create(values[i..]);
            block += Vector128.Shuffle(block, Vector128.Create(4, 0, 1, 2));
            block += Vector128.Shuffle(block, Vector128.Create(4, 4, 0, 1)) + carry;
            block.CopyTo(sums, i);
            carry = Vector128.Shuffle(block, Vector128.Create(3));
        }
        return sums;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Vector256<long> Mandelbrot(Vector256<double> cx, Vector256<double> cy)
    {
        Vector256<double> x = default, y = default;
        Vector256<long> counts = default, active = Vector256<long>.AllBitsSet;
        for (int step = 0; step < 32 && active != Vector256<long>.Zero; step++)
        {
            active &= Vector256.LessThanOrEqual(x * x + y * y, Vector256.Create(4.0)).AsInt64();
            counts -= active;
            (x, y) = (x * x - y * y + cx, x * y * 2 + cy);
        }
        return counts;
    }

    static long Mandelbrot(Complex c)
    {
        int steps = 0;
        for (Complex z = 0; steps < 32 && z.Real * z.Real + z.Imaginary * z.Imaginary <= 4; steps++)
            z = z * z + c;
        return steps;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static Vector3 FullTurn(Vector3 point, int steps)
    {
        Quaternion turn = Quaternion.CreateFromAxisAngle(Vector3.Normalize(Vector3.One), MathF.Tau / steps);
        Matrix4x4 total = Matrix4x4.Identity;
        for (int i = 0; i < steps; i++)
            total *= Matrix4x4.CreateFromQuaternion(turn);
        return Vector3.Transform(point, total);
    }
}
