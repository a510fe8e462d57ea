// A hot loop with a virtual call, whose targets come from mix.txt. Its counts differ in every run.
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
    static int Measure(Shape shape, int n) => n % 3 == 0 ? shape.Area(n) : shape.Area(n + 1) + 1;

    static void Main()
    {
        Shape[] kinds = [new Square(), new Strip()];
        Shape[] shapes = File.ReadAllText("mix.txt").Select(digit => kinds[digit - '0']).ToArray();
        foreach (Shape shape in kinds) shape.Area(1);
        for (int round = 0; round < 60; round++)
        {
            for (int n = Random.Shared.Next(1000, 5000); n > 0; n--) Measure(shapes[n % shapes.Length], n);
            Thread.Sleep(10);
        }
    }
}
