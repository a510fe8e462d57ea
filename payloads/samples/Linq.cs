// Sales reports as queries, checked against plain loops: iterators, lambdas, grouping, joins and sorting.
using System;
using System.Collections.Generic;
using System.Linq;

sealed record Customer(int Id, string Region);

readonly record struct Order(int Id, int CustomerId, int Quantity, decimal Price)
{
    public decimal Total => Quantity * Price;
}

static class Linq
{
    static readonly string[] Regions = ["east", "north", "south", "west"];
    static readonly List<Customer> Customers = [.. Enumerable.Range(0, 20).Select(id => new Customer(id, Regions[id % 4]))];
    static readonly Order[] Orders = [.. Harness.Numbers(200, 10_000).Select((n, id) => new Order(id, n % 20, 1 + n % 7, n / 100m))];

    static void Main() => Harness.Run("linq", () => RevenueByRegion() + Rankings() + Sets() + Triples());

    static long RevenueByRegion()
    {
        var report =
            from order in Orders
            join customer in Customers on order.CustomerId equals customer.Id
            where order.Quantity > 1
            group order.Total by customer.Region into region
            select new { Name = region.Key, Revenue = region.Sum() };

        var expected = new decimal[Regions.Length];
        foreach (Order order in Orders)
        {
            if (order.Quantity > 1)
                expected[order.CustomerId % 4] += order.Total;
        }
        var revenues = report.OrderBy(row => row.Name, StringComparer.Ordinal).Select(row => row.Revenue);
        Harness.Check(revenues.SequenceEqual(expected), "revenue by region");
        return (long)expected.Max();
    }

    static long Rankings()
    {
        List<Order> top = Orders.OrderByDescending(order => order.Total).ThenBy(order => order.Id).Take(10).ToList();
        Harness.Check(top.Zip(top.Skip(1)).All(pair => pair.First.Total >= pair.Second.Total), "descending totals");
        Harness.Equal(Orders.MaxBy(order => order.Total), top.First(), "largest order");

        ILookup<int, Order> byCustomer = Orders.ToLookup(order => order.CustomerId);
#if NET8_0
        foreach (var (customer, count) in Orders.GroupBy(order => order.CustomerId, (key, all) => (key, all.Count())))
#else
        foreach (var (customer, count) in Orders.CountBy(order => order.CustomerId))
#endif
            Harness.Equal(byCustomer[customer].Count(), count, "orders of a customer");
        return top.Aggregate(0L, (hash, order) => hash * 31 + order.Id);
    }

    static long Sets()
    {
        var even = Enumerable.Range(0, 60).Select(n => n * 2);
        var triple = Enumerable.Range(0, 120).Where(n => n % 3 == 0);
        Harness.Equal(20, even.Intersect(triple).Count(), "multiples of six");
        Harness.Equal(40, even.Except(triple).Count(), "even but no multiple of three");
        Harness.Check(even.Union(triple).SequenceEqual(even.Concat(triple).Distinct()), "union");
        Harness.Equal(59.0, even.Chunk(7).SelectMany(chunk => chunk).Average(), "average");
        return even.Reverse().TakeWhile(n => n > 100).Sum();
    }

    static long Triples()
    {
        var perimeters =
            from c in Enumerable.Range(1, 20)
            from b in Enumerable.Range(1, c)
            from a in Enumerable.Range(1, b)
            where a * a + b * b == c * c
            select a + b + c;
        int[] found = perimeters.ToArray();
        Harness.Check(found is [12, 24, 30, 36, 40, 48], "perimeters of Pythagorean triples");
        return found.Sum();
    }
}
