// With MOVED, members are in another order and the version is another. With RENAMED, only names
// change. With EDITED, much changes that resembles a rename.
using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Threading.Tasks;
#if RENAMED
using Till = Store.Register;
#else
using Till = Shop.Till;
#endif

#if MOVED
[assembly: AssemblyVersion("10.20.0.0"), AssemblyInformationalVersion("10.20+abc")]
#else
[assembly: AssemblyVersion("1.0.0.0")]
#endif

static class Program
{
    static void Main(string[] args)
    {
        Console.WriteLine(Order.Total(new Till()) + Edits.Outer.Run());
        foreach (string word in args)
        {
            string path = word[1..];
            switch (word[0])
            {
                case 'r': File.ReadAllText(path); break;
                case 'w': File.WriteAllText(path, Guid.NewGuid().ToString()); break;
                case 'u': File.Open(path, FileMode.OpenOrCreate).Dispose(); break;
                case 'l': Directory.GetFiles(path); break;
                case 'e': File.Exists(path); break;
                case 'n': NativeLibrary.Load(Path.GetFullPath(path)); break;
            }
        }
    }
}

#if RENAMED
namespace Store
{
    public class Register { public class Drawer<T> { public T? Open(T? key) => key; } }
}
#else
namespace Shop
{
    public class Till { public class Drawer<T> { public T? Open(T? key) => key; } }
}
#endif

class Order
{
#if MOVED
    static async Task<int> Wait(int n) { await Task.Yield(); return new[] { n }.Sum(x => x + n); }
    static int Pick(string s) => s.Count(c => c == 'a');
#endif
#if RENAMED
    int width, height;
    int Amount { get; set; }
    int Rest { get; set; }
    static int Choose(int n) => Enumerable.Range(0, n).Where(x => x > 1).Sum(x => x * n);
    static async Task<int> Pause(int n) { await Task.Yield(); return new[] { n }.Sum(x => x + n); }
    int Area() => width++ * height++ + Amount - Rest + Choose(3) + Pause(1).Result;
#else
    int w, h;
    int Count { get; set; }
    int Left { get; set; }
    static int Pick(int n) => Enumerable.Range(0, n).Where(x => x > 1).Sum(x => x * n);
    int Area() => w++ * h++ + Count - Left + Pick(3) + Wait(1).Result;
#endif
#if !MOVED
    static int Pick(string s) => s.Count(c => c == 'a');
#endif
#if !MOVED && !RENAMED
    static async Task<int> Wait(int n) { await Task.Yield(); return new[] { n }.Sum(x => x + n); }
#endif
    public static int Total(Till _) => new Order().Area() + Pick("a") + new Till.Drawer<int>().Open(1);
}

namespace Edits
{
    class Animal
    {
        public virtual int Legs() => 4;
        public virtual int Eyes() => 2;
    }

    class Outer : Animal
    {
        static int First() => 1;
        static int Second() => 1;
        public static int Run() => Inner<string>.Twice(DayOfWeek.Monday, new List<string>(), "");
#if EDITED
        static int Inserted(int[] all) => all.Sum(x => x - 1);
        static ReadOnlySpan<byte> Table() => [1, 2, 3, 5];
        static int Switch() => Second();
        static int Newer() => 8;
        static async Task<int> Later() { await Task.Yield(); return 2; }
        public override int Eyes() => 0;
        static int Twin3() => 9;
        class Fast { int Speed() => 2; }
        static void Take(Fast _) { }
        static string Literal() => "b";
        static void Catch() { try { Run(); } catch (IOException) { } }
        static int Lambda(int[] all) => all.Where(x => x > 0).Sum(x => x * 3);
#else
        static ReadOnlySpan<byte> Table() => [1, 2, 3, 4];
        static int Switch() => First();
        static int Older() => 7;
        static async Task<int> Sooner() { await Task.Yield(); return 1; }
        public override int Legs() => 0;
        static int Twin1() => 9;
        static int Twin2() => 9;
        class Slow { int Speed() => 1; }
        static void Take(Slow _) { }
        static string Literal() => "a";
        static void Catch() { try { Run(); } catch (FormatException) { } }
        static int Lambda(int[] all) => all.Where(x => x > 0).Sum(x => x * 2);
#endif

        class Inner<T>
        {
#if EDITED
            const int Factor = 3;
#else
            const int Factor = 2;
#endif
            public static int Twice(DayOfWeek day, List<T> items, T item) => (int)day * Factor;
            public static int Twice(int day, List<T> items, ref T item) => day * Factor;
        }
    }
}
