// A hot loop whose call targets and branches depend on mix.txt. Its counts differ in every run.
using System;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;

abstract class Shape { public abstract int Area(int n); }
class Square : Shape { public override int Area(int n) => n * n; }
class Strip : Shape { public override int Area(int n) => n + 1; }

static class Hot
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Measure(Shape shape, int n) => shape.Area(n) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Apply(Func<int, int> step, int n) => step(n) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Sum(int[] items, bool scales)
    {
        int sum = 0;
        foreach (int item in items) sum += item;
        return scales ? Math.Max(sum, 3) * 7 : sum / 5;
    }

    static void Main()
    {
        Shape[] kinds = [new Square(), new Strip()];
        Shape[] shapes = File.ReadAllText("mix.txt").Select(digit => kinds[digit - '0']).ToArray();
        Func<int, int>[] steps = [n => n * 3, n => n + 5];
        var items = new int[50];
        foreach (Shape shape in kinds) shape.Area(1);
        foreach (var step in steps) step(1);
        for (int round = 0; round < 60; round++)
        {
            for (int n = Random.Shared.Next(1000, 5000); n > 0; n--)
            {
                Measure(shapes[n % shapes.Length], n);
                Apply(steps[shapes.Length > 1 ? 1 : 0], n);
                Sum(items, shapes.Length > 1);
            }
            Thread.Sleep(10);
        }
    }
}
