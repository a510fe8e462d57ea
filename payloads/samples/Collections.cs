// Shortest paths, frequency tables and big numbers on the mutable, immutable and concurrent collections.
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Collections.Immutable;
using System.Globalization;
using System.Numerics;

readonly record struct Cell(int Row, int Column);

static class Collections
{
    const int Size = 12;
    static readonly int[] Costs = Harness.Numbers(Size * Size, 20);

    static void Main() => Harness.Run("collections", () => ShortestPath() + Frequencies() + BigNumbers());

    static long ShortestPath()
    {
        // Moves only go right or down, so one sweep gives the answer too.
        var best = new int[Size * Size];
        for (int i = 1; i < best.Length; i++)
            best[i] = Costs[i] + int.Min(i >= Size ? best[i - Size] : int.MaxValue, i % Size > 0 ? best[i - 1] : int.MaxValue);
        Harness.Equal(best[^1], Dijkstra(new(0, 0))[new(Size - 1, Size - 1)], "cheapest path");
        return best[^1];
    }

    static Dictionary<Cell, int> Dijkstra(Cell start)
    {
        var distances = new Dictionary<Cell, int>();
        var frontier = new PriorityQueue<Cell, int>();
        frontier.Enqueue(start, 0);
        while (frontier.TryDequeue(out Cell cell, out int distance))
        {
            if (!distances.TryAdd(cell, distance))
                continue;
            foreach (Cell next in new[] { cell with { Row = cell.Row + 1 }, cell with { Column = cell.Column + 1 } })
            {
                if (next is { Row: < Size, Column: < Size })
                    frontier.Enqueue(next, distance + Costs[next.Row * Size + next.Column]);
            }
        }
        return distances;
    }

    static long Frequencies()
    {
        var sorted = new SortedDictionary<int, int>();
        var concurrent = new ConcurrentDictionary<string, int>();
        var immutable = ImmutableDictionary<int, int>.Empty;
        var recent = new LinkedList<int>();
        foreach (int cost in Costs)
        {
            sorted[cost] = sorted.GetValueOrDefault(cost) + 1;
            concurrent.AddOrUpdate(cost.ToString(CultureInfo.InvariantCulture), 1, (_, count) => count + 1);
            immutable = immutable.SetItem(cost, immutable.GetValueOrDefault(cost) + 1);
            recent.Remove(cost);
            recent.AddFirst(cost);
        }
        foreach (var (cost, count) in sorted)
        {
            Harness.Equal(count, concurrent[cost.ToString(CultureInfo.InvariantCulture)], "concurrent count");
            Harness.Equal(count, immutable[cost], "immutable count");
        }
        Harness.Check(new HashSet<int>(recent).SetEquals(sorted.Keys), "distinct costs");
        return sorted.Count;
    }

    static long BigNumbers()
    {
        BigInteger mersenne = BigInteger.Pow(2, 127) - 1;
        Harness.Equal(BigInteger.One, BigInteger.ModPow(3, mersenne - 1, mersenne), "Fermat's little theorem");

        string digits = Pi(50).ToString(CultureInfo.InvariantCulture);
        Harness.Equal("314159265358979323846264338327950288419716939937510", digits, "digits of pi");
        return digits.Length;
    }

    // Machin's formula in fixed point; the guard digits absorb the truncation of each term.
    static BigInteger Pi(int decimals)
    {
        BigInteger guard = BigInteger.Pow(10, 10);
        BigInteger one = BigInteger.Pow(10, decimals) * guard;
        return 4 * (4 * ArcCotangent(5, one) - ArcCotangent(239, one)) / guard;
    }

    static BigInteger ArcCotangent(int x, BigInteger one)
    {
        BigInteger sum = 0;
        BigInteger power = one / x;
        for (int n = 1; !power.IsZero; n += 2)
        {
            sum += power / n;
            power /= -x * x;
        }
        return sum;
    }
}
