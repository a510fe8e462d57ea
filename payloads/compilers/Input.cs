// Input for the C# compiler, never run. Each language feature wakes another part of the binder and the lowering.
#nullable enable
using System;
using System.Collections;
using System.Collections.Generic;
using System.Diagnostics.CodeAnalysis;
using System.Linq;
using System.Linq.Expressions;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Warehouse;

[Flags]
public enum Handling { None = 0, Fragile = 1, Chilled = 2 }

public readonly record struct Money(decimal Amount) : IAdditionOperators<Money, Money, Money>
{
    public static Money operator +(Money left, Money right) => new(left.Amount + right.Amount);
    public static implicit operator Money(decimal amount) => new(amount);
    public override string ToString() => $"{Amount,10:F2}";
}

public interface IKeyed<out TKey>
{
    TKey Key { get; }
    string Describe() => $"#{Key}";
}

public sealed record Product(string Key, Money Price, Handling Handling = Handling.None) : IKeyed<string>
{
    public required string Title { get; init; }
    public string? Supplier { get; init; }
}

public abstract record Movement(string Sku);
public sealed record Received(string Sku, int Count) : Movement(Sku);
public sealed record Shipped(string Sku, int Count, string? Carrier) : Movement(Sku);
public sealed record Counted(string Sku, int[] Shelves) : Movement(Sku);

public class Catalog<TKey, TItem>(IEqualityComparer<TKey>? comparer = null) : IEnumerable<TItem>
    where TKey : notnull
    where TItem : class, IKeyed<TKey>
{
    readonly Dictionary<TKey, TItem> items = new(comparer);

    public event Action<TItem>? Added;

    public TItem this[TKey key] => TryFind(key, out var item) ? item : throw new KeyNotFoundException($"no {nameof(key)} {key}");

    public bool TryFind(TKey key, [NotNullWhen(true)] out TItem? item) => items.TryGetValue(key, out item);

    public void Add(TItem item)
    {
        lock (items)
            items[item.Key] = item;
        Added?.Invoke(item);
    }

    public IEnumerator<TItem> GetEnumerator()
    {
        foreach (var (_, item) in items)
            yield return item;
    }

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();
}

public static class Stock
{
    public static Expression<Func<Product, bool>> CheaperThan(decimal limit) =>
        product => product.Price.Amount < limit && product.Supplier != null;

    public static T Total<T>(this IEnumerable<T> values) where T : struct, IAdditionOperators<T, T, T> =>
        values.Aggregate(default(T), static (sum, value) => sum + value);

    public static int Apply(int level, Movement movement) => movement switch
    {
        Received { Count: > 0 and var count } => checked(level + count),
        Shipped(_, var count, not null) when count <= level => level - count,
        Counted { Shelves: [] } => 0,
        Counted { Shelves: [var first, .. var rest] } => first + rest.Sum(),
        _ => throw new ArgumentException($"cannot apply {movement} to {level}", nameof(movement)),
    };

    public static Movement? Parse(ReadOnlySpan<char> line)
    {
        Span<Range> fields = stackalloc Range[3];
        if (line.Split(fields, ' ') != 3 || !int.TryParse(line[fields[^1]], out int count))
            return null;
        string sku = line[fields[1]].ToString();
        switch (line[fields[0]])
        {
            case "in":
                return new Received(sku, count);
            case "out":
                return new Shipped(sku, count, Carrier: "post");
            default:
                return new Counted(sku, [count]);
        }
    }

    public static async IAsyncEnumerable<Movement> ReadAsync(
        Func<ValueTask<string?>> next, [EnumeratorCancellation] CancellationToken token = default)
    {
        while (await next().ConfigureAwait(false) is { } line)
        {
            token.ThrowIfCancellationRequested();
            if (Parse(line) is { } movement)
                yield return movement with { Sku = movement.Sku.ToUpperInvariant() };
        }
    }

    public static async Task<Dictionary<string, int>> ReplayAsync(IAsyncEnumerable<Movement> log, IAsyncDisposable lease)
    {
        Dictionary<string, int> levels = [];
        await using (lease)
        {
            try
            {
                await foreach (var movement in log)
                    levels[movement.Sku] = Apply(levels.GetValueOrDefault(movement.Sku), movement);
            }
            catch (ArgumentException error) when (error.ParamName is "movement")
            {
                await Console.Error.WriteLineAsync(error.Message);
            }
        }
        return levels;
    }

    public static string Report(Catalog<string, Product> catalog, IReadOnlyDictionary<string, int> levels)
    {
        var rows =
            from product in catalog
            join level in levels on product.Key equals level.Key
            let worth = (Money)(product.Price.Amount * level.Value)
            group new { product.Title, Worth = worth } by product.Supplier ?? "unknown" into supplier
            orderby supplier.Key descending
            select (Name: supplier.Key, Worth: supplier.Select(row => row.Worth).Total());

        string[] lines = ["supplier worth", .. rows.Select(Format)];
        return $"""
            Stock report ({levels.Count} products)
            {string.Join('\n', lines)}
            """;

        static string Format((string Name, Money Worth) row) => $"{row.Name,-20}{row.Worth}";
    }
}
