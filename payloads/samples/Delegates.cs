// Parser combinators and numerical methods: closures, multicast delegates and function pointers.
using System;

internal delegate (T Value, int Next)? Parser<T>(string text, int position);

static class Combinators
{
    public static Parser<char> Symbol(Predicate<char> accepts) =>
        (text, at) => at < text.Length && accepts(text[at]) ? (text[at], at + 1) : null;

    public static Parser<T> Or<T>(this Parser<T> first, Parser<T> second) =>
        (text, at) => first(text, at) ?? second(text, at);

    public static Parser<TResult> Map<T, TResult>(this Parser<T> parser, Func<T, TResult> convert) =>
        (text, at) => parser(text, at) is var (value, next) ? (convert(value), next) : null;

    public static Parser<TResult> Then<T, TResult>(this Parser<T> parser, Func<T, Parser<TResult>> rest) =>
        (text, at) => parser(text, at) is var (value, next) ? rest(value)(text, next) : null;

    public static Parser<T> Fold<T>(this Parser<T> first, Parser<T> more, Func<T, T, T> combine) =>
        first.Then<T, T>(seed => (text, at) =>
        {
            T total = seed;
            while (more(text, at) is var (value, next))
                (total, at) = (combine(total, value), next);
            return (total, at);
        });

    public static Parser<T> Chain<T>(this Parser<T> operand, char separator, Func<T, T, T> combine) =>
        operand.Fold(Symbol(c => c == separator).Then(_ => operand), combine);
}

static unsafe class Delegates
{
    static readonly Parser<long> Calculator = BuildCalculator();

    static void Main() => Harness.Run("delegates", Iterate);

    static long Iterate()
    {
        long total = 0, count = 0;
        Action<long> observers = value => total += value;
        observers += _ => count++;

        for (int i = 0; i < 50; i++)
        {
            long value = Calculator("12*(34+5*(6+7))+890*(1+2*3)", 0)?.Value ?? -1;
            Harness.Equal(12 * (34 + 5 * (6 + 7)) + 890 * (1 + 2 * 3), value, "calculator");
            observers(value);
        }
        Harness.Equal(50, count, "notifications");

        double scale = 4;
        Harness.Near(Math.PI, Simpson(x => scale / (1 + x * x), 0, 1, 1000), 1e-9, "integral of a closure");
        Harness.Near(2, Simpson(Math.Sin, 0, Math.PI, 1000), 1e-9, "integral of a static method");
        Harness.Near(Math.PI / 2, Bisect(&Math.Cos, 0, 3), 1e-9, "root of the cosine");
        return total;
    }

    static Parser<long> BuildCalculator()
    {
        Parser<long>? sum = null;
        Parser<long> digit = Combinators.Symbol(char.IsAsciiDigit).Map(c => (long)(c - '0'));
        Parser<long> number = digit.Fold(digit, (high, low) => high * 10 + low);
        Parser<char> close = Combinators.Symbol(c => c == ')');
        Parser<long> group = Combinators.Symbol(c => c == '(').Then(_ => sum!).Then(value => close.Map(_ => value));
        sum = number.Or(group).Chain('*', (a, b) => a * b).Chain('+', (a, b) => a + b);
        return sum;
    }

    static double Simpson(Func<double, double> f, double from, double to, int intervals)
    {
        double step = (to - from) / intervals;
        double sum = f(from) + f(to);
        for (int i = 1; i < intervals; i++)
            sum += f(from + i * step) * (i % 2 == 0 ? 2 : 4);
        return sum * step / 3;
    }

    static double Bisect(delegate*<double, double> f, double low, double high)
    {
        while (high - low > 1e-12)
        {
            double middle = (low + high) / 2;
            (low, high) = f(low) * f(middle) <= 0 ? (low, middle) : (middle, high);
        }
        return low;
    }
}
