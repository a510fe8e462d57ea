// Methods whose source the compiler moves into others.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

class Shelf<T>
{
    public static async Task<int> LoadAsync<U>(int n)
    {
        async Task<int> Parse(int x) { await Task.CompletedTask; return x + n; }
        Func<int, int> twice = x => 2 * x;
        return await Parse(twice(n));
    }
}

static class Bodies
{
    static IEnumerable<int> Load() { try { yield return 1; } finally { Console.WriteLine(); } }

    static void Main() => Console.WriteLine(Shelf<int>.LoadAsync<long>(1).Result + Load().Sum());
}
