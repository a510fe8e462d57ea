// Array loops: bounds checks, cloning, hoisting, induction variables and on-stack replacement.
using System;

static class Loops
{
    const int Size = 32;
    static readonly int[] Cells = Harness.Numbers(Size * Size, 100);

    static void Main() => Harness.Run("loops", Iterate);

    static long Iterate()
    {
        // Long enough to leave Tier0 through OSR during the first call.
        int primes = CountPrimes(100_000);
        Harness.Equal(9592, primes, "primes below 100,000");

        int steps = LongestCollatzChain(1000);
        Harness.Equal(178, steps, "longest Collatz chain below 1,000");

        int distance = EditDistance(new string('a', 100) + "kitten", new string('a', 100) + "sitting");
        Harness.Equal(3, distance, "edit distance");

        long total = 0;
        foreach (int cell in Square(Cells, Size))
            total += cell;
        Harness.Equal(SumOfSquare(Cells, Size), total, "sum of the matrix product");

        return primes + steps + distance + total;
    }

    static int CountPrimes(int limit)
    {
        var composite = new bool[limit];
        for (int i = 2; i * i < limit; i++)
        {
            if (composite[i])
                continue;
            for (int multiple = i * i; multiple < limit; multiple += i)
                composite[multiple] = true;
        }

        int count = 0;
        for (int i = 2; i < composite.Length; i++)
            count += composite[i] ? 0 : 1;
        return count;
    }

    static int LongestCollatzChain(int limit)
    {
        int longest = 0;
        for (int start = 1; start < limit; start++)
        {
            int steps = 0;
            for (long n = start; n != 1; steps++)
                n = n % 2 == 0 ? n / 2 : 3 * n + 1;
            longest = Math.Max(longest, steps);
        }
        return longest;
    }

    static int EditDistance(string source, string target)
    {
        var previous = new int[target.Length + 1];
        var current = new int[target.Length + 1];
        for (int j = 0; j < previous.Length; j++)
            previous[j] = j;

        for (int i = 0; i < source.Length; i++)
        {
            current[0] = i + 1;
            for (int j = 0; j < target.Length; j++)
            {
                int replace = previous[j] + (source[i] == target[j] ? 0 : 1);
                current[j + 1] = Math.Min(replace, Math.Min(previous[j + 1], current[j]) + 1);
            }
            (previous, current) = (current, previous);
        }
        return previous[target.Length];
    }

    static int[,] Square(int[] matrix, int size)
    {
        var product = new int[size, size];
        for (int row = 0; row < size; row++)
            for (int column = 0; column < size; column++)
                for (int k = 0; k < size; k++)
                    product[row, column] += matrix[row * size + k] * matrix[k * size + column];
        return product;
    }

    // The cells of a product add up to the dot product of the column sums and the row sums.
    static long SumOfSquare(int[] matrix, int size)
    {
        long total = 0;
        for (int k = 0; k < size; k++)
        {
            long column = 0, row = 0;
            for (int i = size - 1; i >= 0; i--)
            {
                column += matrix[i * size + k];
                row += matrix[k * size + i];
            }
            total += column * row;
        }
        return total;
    }
}
