// An expression interpreter: virtual and interface calls with skewed receivers, casts and type tests.
using System;

interface IScope
{
    long Lookup(char name);
}

sealed class EmptyScope : IScope
{
    public long Lookup(char name) => throw new InvalidOperationException($"'{name}' is not bound");
}

sealed class Binding(char bound, long value, IScope outer) : IScope
{
    public long Lookup(char name) => name == bound ? value : outer.Lookup(name);
}

abstract record Node
{
    public abstract long Evaluate(IScope scope);
    public abstract Node Derive(char by);
    public virtual Node Simplify() => this;
}

sealed record Constant(long Value) : Node
{
    public override long Evaluate(IScope scope) => Value;
    public override Node Derive(char by) => new Constant(0);
}

sealed record Variable(char Name) : Node
{
    public override long Evaluate(IScope scope) => scope.Lookup(Name);
    public override Node Derive(char by) => new Constant(Name == by ? 1 : 0);
}

sealed record Add(Node Left, Node Right) : Node
{
    public override long Evaluate(IScope scope) => Left.Evaluate(scope) + Right.Evaluate(scope);
    public override Node Derive(char by) => new Add(Left.Derive(by), Right.Derive(by));

    public override Node Simplify() => (Left.Simplify(), Right.Simplify()) switch
    {
        (Constant a, Constant b) => new Constant(a.Value + b.Value),
        (Constant { Value: 0 }, var right) => right,
        (var left, Constant { Value: 0 }) => left,
        var (left, right) when left == right => new Multiply(new Constant(2), left),
        var (left, right) => new Add(left, right),
    };
}

sealed record Multiply(Node Left, Node Right) : Node
{
    public override long Evaluate(IScope scope) => Left.Evaluate(scope) * Right.Evaluate(scope);
    public override Node Derive(char by) => new Add(this with { Left = Left.Derive(by) }, this with { Right = Right.Derive(by) });

    public override Node Simplify() => (Left.Simplify(), Right.Simplify()) switch
    {
        (Constant { Value: 0 }, _) or (_, Constant { Value: 0 }) => new Constant(0),
        (Constant { Value: 1 }, var right) => right,
        (var left, Constant { Value: 1 }) => left,
        var (left, right) => new Multiply(left, right),
    };
}

sealed class Parser(string text)
{
    int position;

    public Node Sum()
    {
        Node node = Product();
        while (Accept('+'))
            node = new Add(node, Product());
        return node;
    }

    Node Product()
    {
        Node node = Atom();
        while (Accept('*'))
            node = new Multiply(node, Atom());
        return node;
    }

    Node Atom()
    {
        if (Accept('('))
        {
            Node inner = Sum();
            return Accept(')') ? inner : throw new FormatException($"expected ')' at {position}");
        }
        char symbol = text[position++];
        return char.IsAsciiDigit(symbol) ? new Constant(symbol - '0') : new Variable(symbol);
    }

    bool Accept(char symbol)
    {
        if (position == text.Length || text[position] != symbol)
            return false;
        position++;
        return true;
    }
}

static class Virtuals
{
    static void Main() => Harness.Run("virtuals", Iterate);

    static long Iterate()
    {
        Node polynomial = new Parser("3*x*x*x+(x+y)*(x+y)+7*y+5").Sum();
        Node slope = polynomial.Derive('x').Simplify();
        long total = 0;
        for (long y = -10; y <= 10; y++)
        {
            IScope outer = new Binding('y', y, new EmptyScope());
            for (long x = -20; x <= 20; x++)
            {
                IScope scope = new Binding('x', x, outer);
                long value = polynomial.Evaluate(scope);
                Harness.Equal(3 * x * x * x + (x + y) * (x + y) + 7 * y + 5, value, "polynomial");
                Harness.Equal(9 * x * x + 2 * (x + y), slope.Evaluate(scope), "derivative");
                total += value;
            }
        }
        return total;
    }
}
