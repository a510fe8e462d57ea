// A shop's bookkeeping, in which edits.toml plants its edits. Most edits have a method or a type
// to themselves, so that they can be planted together.
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using Accounting;
using static System.Runtime.CompilerServices.MethodImplOptions;

[assembly: AssemblyVersion("1.0.0.0")]
[assembly: AssemblyInformationalVersion("1.0.0+5d41402")]

namespace Shop
{
    static class Program
    {
        // Not optimized, so that each step is compiled by itself.
        [MethodImpl(NoOptimization)]
        static void Main(string[] args)
        {
            long sum = Opening.Doors() + Opening.Lights();
            if (Settings.Read("first") == "stock")
                sum += Morning.Stock() + Morning.Cash();
            else
                sum += Morning.Cash() + Morning.Stock();
            if (args.Length > 0)
                sum += Refunds.Refund(args.Length);
            sum += Limits.Daily + Settings.Markup + Rewards.Rate; // initialized, so they can be folded
            Parcel[] parcels = Shipping.Parse(Settings.Read("parcels"));

            // Every round does the same, so a profile does not depend on when it is read.
            bool tiers = Environment.GetEnvironmentVariable("DOTNET_TieredCompilation") != "0";
            for (int round = 0; round < 110; round++)
            {
                sum += Round(32, parcels);
                if (tiers)
                    WaitForJit(round == 0 ? 250 : 5); // calls count only after a quiet 100 ms
            }
            Console.WriteLine(Settings.Read("title"));
            Console.WriteLine(sum);
        }

        [MethodImpl(NoOptimization)]
        static void WaitForJit(int quietMilliseconds)
        {
            long compiled;
            do
            {
                compiled = JitInfo.GetCompiledMethodCount();
                Thread.Sleep(quietMilliseconds);
            }
            while (JitInfo.GetCompiledMethodCount() != compiled);
        }

        [MethodImpl(NoOptimization)]
        static long Round(int n, Parcel[] parcels) =>
            Pricing.Total(n) + Pricing.Sale(n) + Pricing.Till(n) + Money.Compound(n)
            + Fees.Card(n) + Fees.Cheque(n) + Fees.Transfer(n)
            + Reports.Weighted(n) + Reports.LoadAsync(n).Result + Reports.Paged(n)
            + Reports.Nested(n) + Reports.Peaks(n) + Guards.Counted(n) + Guards.Indexed(n)
            + Tokens.Route(n) + Tokens.Floor(n) + Tokens.Wrap(n).GetType().MetadataToken
            + Tokens.Parsed(n) + Tokens.Label().Length + Tokens.Buffer(n) + Tokens.Logged(n)
            + Tokens.Summary(n).GetType().MetadataToken + Tokens.Tally(n).GetType().MetadataToken
            + Tokens.Load(n).GetType().MetadataToken
            + Constants.Packed(n) + Constants.Cents(n) + Constants.Hashed(n) + Constants.Shipped(n)
            + Constants.Capped(n) + Constants.Checked(n) + Constants.Postage(n) + Constants.Scaled(n)
            + Fields.Carted(new Cart(), n) + Fields.Owed(new Account(), n) + Fields.Placed(new Bin[n])
            + Fields.Counted(new Meter(), n) + Fields.Bonus(n) + Fields.Ticked(new Clock(), n)
            + Fields.Visited(n) + Fields.Listed(n)
            + Hints.Tipped(n) + Hints.Scored(n) + Hints.Audit(n) + Hints.Digits(n)
            + Hints.Framed(new Header[n]) + Hints.Legacy(n)
            + Types.Taxed(new FlatTax(), n) + Types.Delivered(n) + Types.Printed(new Printer(), n)
            + Types.Redeemed(new Coupon(), n) + Types.Issued(n).Number + Types.Hit(n) + Types.Spanned(n)
            + Names.Sold(n) + Names.Restock(n) + Names.Shelved(n).Height + Names.Rewarded(n).Points
            + Names.Averaged(n) + Sorting.Rising(n) + Sorting.Falling(n) + Sorting.Paired(n)
            + Shipping.Marked(n) + Shipping.Volume(parcels) + Shipping.Samples(n)
            + Shipping.Insured(n);
    }

    static class Settings
    {
        public static readonly int Markup = int.Parse(Read("markup"));

        public static string Read(string key)
        {
            foreach (string line in File.ReadAllLines("settings.txt"))
                if (line.StartsWith(key + "=", StringComparison.Ordinal))
                    return line.Substring(key.Length + 1);
            throw new KeyNotFoundException(key);
        }
    }

    static class Pricing
    {
        // The price of n items.
        public static long Total(int n)
        {
            long total = 0;
            for (int i = 0; i < n; i++) total += i * 13 + 2;
            return total;
        }

        static int Discount(int price) => price - (price >> 3);

        public static long Sale(int n)
        {
            long total = 0;
            for (int i = 0; i < n; i++) total += Discount(i);
            return total;
        }

        public static long Till(int n)
        {
            long total = 0;
            for (int i = 0; i < n; i++) total += Money.Rounded(i);
            return total;
        }
    }

    static class Fees
    {
        static int Fee(int amount) { return amount / 50 + 1; }
        public static long Card(int n) => Fee(n) + Fee(n + 3);
        public static long Cheque(int n) => Fee(n * 2) - 1;
        public static long Transfer(int n) => Fee(n + 100) * 3;
    }

    static class Reports
    {
        public static long Weighted(int n)
        {
            Func<int, int> weight = item => item * 5 + n;
            long total = 0;
            for (int i = 0; i < n; i++) total += weight(i);
            return total;
        }

        public static async ValueTask<long> LoadAsync(int n)
        {
            long loaded = await new ValueTask<int>(n);
            return loaded * 17;
        }

        static IEnumerable<int> Pages(int n)
        {
            for (int page = 0; page < n; page++) yield return page * 20;
        }

        public static long Paged(int n)
        {
            long total = 0;
            foreach (int page in Pages(n)) total += page;
            return total;
        }

        public static long Nested(int n)
        {
            return Depth(n >> 3);
            static int Depth(int level) => level == 0 ? 1 : Depth(level - 1) + 21;
        }

        [MethodImpl(NoInlining)]
        static int Room<T>(T[] items) => items.Length * 6;

        public static long Peaks(int n) => Room(new int[n]) + Room(new string[n]) + Room(new double[n]);
    }

    static class Guards
    {
        static void ThrowNegative() => throw new ArgumentException("negative count");
        static void ThrowTooLarge(int n) { throw new InvalidOperationException(); }

        public static long Counted(int n)
        {
            if (n < 0) ThrowNegative();
            return n + 1;
        }

        public static long Indexed(int n)
        {
            if (n > 1000) ThrowTooLarge(n);
            return n * 9;
        }
    }

    class Paper { }
    class Foil { }

    static class Tokens
    {
        static int s_north = 4, s_south = 4;

        [MethodImpl(NoInlining)] static int ByRoad(int n) => n + 40;
        [MethodImpl(NoInlining)] static int ByRail(int n) => n + 60;
        [MethodImpl(NoInlining)] static int Log(int n) => n + 1;
        [MethodImpl(NoInlining)] static int Log(uint n) => (int)n + 2;
        [MethodImpl(NoInlining)] static int Rent<T>(int n) => new T[n].Length;

        public static long Route(int n) => ByRoad(n) + ByRail(n) + ByRoad(n + 1);
        public static long Floor(int n) => s_north * n;
        public static object Wrap(int n) => n > 0 ? new Paper() : new Foil();
        public static string Label() => "fragile";
        public static long Buffer(int n) => Rent<Paper>(n);
        public static long Logged(int n) => Log(n) + Log((uint)n) + Log(7);
        public static object Tally(int n) => new { Count = n };
        public static object Load(int n) => new { Weight = n };
        public static object Summary(int n) => new { Count = n };

        public static long Parsed(int n)
        {
            try { return ByRail(n); }
            catch (FormatException) { return -1; }
        }
    }

    enum Status { Open = 1, Sent = 2 }

    static class Limits
    {
        public static readonly int Daily = 500;
    }

    static class Constants
    {
        const int PerCrate = 12;
        static ReadOnlySpan<byte> Weights => [7, 3, 1, 9, 7, 3, 1, 9];

        public static long Packed(int n) => n * PerCrate;
        public static long Cents(int n) => n * Money.CentsPerUnit;
        public static long Hashed(int n) => n * 0x2545F4914F6CDD1D >> 40;
        public static long Scaled(int n) => (long)(n * 1.19);
        public static long Shipped(int n) => n | (int)Status.Sent;
        public static long Capped(int n) => Limits.Daily - n;
        public static long Checked(int n) => Weights[n & 7] + Weights[2];

        public static long Postage(int n)
        {
            long total = 0;
            for (int i = 0; i < n; i++)
                switch (i < 26 ? 0 : i & 3)
                {
                    case 0: total += 3; break;
                    case 1: total ^= 85; break;
                    case 2: total *= 3; break;
                    case 3: total -= i; break;
                }
            return total;
        }
    }

    class Cart { public int Items = 2; public int Value = 30; }
    struct Bin { public int Aisle; public int Level; }
    class Meter { public int Reading = 1; }
    class Clock { public int Ticks; }
    struct Line { public long Price; }
    static class Rewards { public static int Rate = 3; }
    static class Visits { public static int Count; }

    static class Fields
    {
        public static long Carted(Cart cart, int n) => cart.Items * n + cart.Value;
        public static long Owed(Account account, int n) => account.Balance * n - account.Overdraft;
        public static long Counted(Meter meter, int n) => meter.Reading + n;
        public static long Bonus(int n) => Rewards.Rate * n;
        public static long Ticked(Clock clock, int n) => clock.Ticks += n;
        public static long Visited(int n) => Visits.Count += n;

        public static long Placed(Bin[] bins)
        {
            long total = 0;
            for (int i = 0; i < bins.Length; i++)
            {
                bins[i].Aisle = i;
                total += bins[i].Level + 1;
            }
            return total;
        }

        public static long Listed(int n)
        {
            var lines = new List<Line>(n);
            for (int i = 0; i < n; i++) lines.Add(new Line { Price = i });
            return lines[n - 1].Price;
        }
    }

    [StructLayout(LayoutKind.Sequential)] struct Header { public byte Kind; public long Length; }

    static class Hints
    {
        static int Tip(int bill) => bill / 10;
        public static long Tipped(int n) => Tip(n) + 1;

        static int Score(int x)
        {
            x = (x ^ (x >> 3)) * 31 + (x ^ (x >> 5)) * 37 + (x ^ (x >> 7)) * 41 + (x ^ (x >> 9)) * 43;
            x = (x ^ (x >> 4)) * 47 + (x ^ (x >> 6)) * 53 + (x ^ (x >> 8)) * 59 + (x ^ (x >> 2)) * 61;
            x = (x ^ (x >> 3)) * 67 + (x ^ (x >> 5)) * 71 + (x ^ (x >> 7)) * 73 + (x ^ (x >> 9)) * 79;
            x = (x ^ (x >> 4)) * 83 + (x ^ (x >> 6)) * 89 + (x ^ (x >> 8)) * 97 + (x ^ (x >> 2)) * 19;
            return x;
        }

        public static long Scored(int n) => Score(n) & 255;
        public static long Audit(int n) => n * 23 + 5;
        public static long Legacy(int n) => n * 29 + 7;

        public static long Digits(int n)
        {
            Span<byte> digits = stackalloc byte[64];
            for (int i = 0; i < n; i++) digits[i] = (byte)i;
            return digits[n - 1];
        }

        public static long Framed(Header[] headers)
        {
            headers[3].Kind = 1;
            return headers[3].Length = 8;
        }
    }

    class Tax { public virtual int Due(int price) => price / 5; }
    class FlatTax : Tax { public override int Due(int price) => price + 4; }
    class Courier { public virtual int Cost(int miles) => miles * 2; }
    class Bike : Courier { }
    class Printer { public virtual int Footer(int line) => line + 2; }
    interface IAudited { }
    sealed class Coupon { }
    class Receipt { public int Number; }
    static class Counters { public static int Hits; }
    class Interval { public int Low, High; public int Width() => High - Low; }

    static class Types
    {
        public static long Taxed(FlatTax tax, int n) => tax.Due(n) + 1;
        public static long Printed(Printer printer, int n) => printer.Footer(n) + 1;
        public static long Redeemed(Coupon coupon, int n) => (object)coupon is IAudited ? n : 1;
        public static Receipt Issued(int n) => new Receipt { Number = n };
        public static long Hit(int n) => Counters.Hits += n;
        public static long Spanned(int n) => new Interval { Low = 2, High = n }.Width();

        public static long Delivered(int n)
        {
            Courier courier = new Bike();
            return courier.Cost(n);
        }
    }

    class Shelf { public int Height; }

    static class Names
    {
        static int s_sales;

        [MethodImpl(NoInlining)] static int Reorder(int n) => n * 15 + 4;

        public static long Sold(int n) => s_sales += n;
        public static long Restock(int n) => Reorder(n) + 1;
        public static Shelf Shelved(int n) => new Shelf { Height = n };
        public static Loyalty.Member Rewarded(int n) => new Loyalty.Member { Points = n };

        public static long Averaged(int customers)
        {
            long takings = 0;
            for (int i = 0; i < customers; i++) takings += i * i;
            return takings / customers;
        }
    }

    class Left { public int Edge = 1; }
    class Right { public int Edge = 2; }

    static class Sorting
    {
        [MethodImpl(NoInlining)] static int Apply(Func<int, int> key) => key(3);
        [MethodImpl(NoInlining)] static int Invert(Func<int, int> key) => -key(5);

        public static long Rising(int n) => Apply(x => x + n);
        public static long Falling(int n) => Invert(x => n - x);
        public static long Paired(int n) => new Left().Edge + new Right().Edge * n;
    }

    // Of two methods that read such a class, the one that is compiled first must initialize it.
    static class Building { public static int Rooms; static Building() { Rooms = 3; } }
    static class Safe { public static int Notes; static Safe() { Notes = 90; } }

    static class Opening
    {
        public static long Doors() => Building.Rooms + 1;
        public static long Lights() => Building.Rooms * 4;
    }

    static class Morning
    {
        public static long Stock() => Safe.Notes - 8;
        public static long Cash() => Safe.Notes * 10;
    }

    static class Refunds
    {
        public static long Refund(int n) => n * -25;
    }

    abstract class Parcel { public abstract int Size(int scale); }
    class Box : Parcel { public override int Size(int scale) => scale * 8; }
    class Tube : Parcel { public override int Size(int scale) => scale * 3 + 1; }

    static class Shipping
    {
        [MethodImpl(NoInlining)] static Parcel Make(bool isBox) => isBox ? new Box() : new Tube();

        public static Parcel[] Parse(string text)
        {
            string[] words = text.Split(' ');
            var parcels = new Parcel[words.Length];
            for (int i = 0; i < words.Length; i++) parcels[i] = words[i] == "box" ? new Box() : new Tube();
            return parcels;
        }

        public static long Marked(int n) => n * Settings.Markup;

        public static long Volume(Parcel[] parcels)
        {
            long total = 0;
            foreach (Parcel parcel in parcels) total += parcel.Size(2);
            return total;
        }

        // Both kinds of parcel are always hot, so that another mix changes only a profile.
        public static long Samples(int n) => Make(true).Size(n) + Make(false).Size(n);

        [MethodImpl(NoInlining)] static int Premium(Parcel parcel) => parcel.Size(9) + 1;

        public static long Insured(int n)
        {
            Parcel usual = new Box(), other = new Box();
            return Premium(usual) + Premium(other) + Premium(other) + Premium(other) + Premium(other);
        }
    }
}

namespace Shop.Loyalty
{
    class Member { public int Points; }
}
