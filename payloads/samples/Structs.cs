// N-body simulation and ray casting: struct promotion, and objects, arrays and boxes that do not escape.
using System;

readonly record struct Vec(double X, double Y, double Z)
{
    public double Length => Math.Sqrt(Dot(this));
    public double Dot(Vec other) => X * other.X + Y * other.Y + Z * other.Z;
    public static Vec operator +(Vec a, Vec b) => new(a.X + b.X, a.Y + b.Y, a.Z + b.Z);
    public static Vec operator -(Vec a, Vec b) => new(a.X - b.X, a.Y - b.Y, a.Z - b.Z);
    public static Vec operator *(Vec a, double scale) => new(a.X * scale, a.Y * scale, a.Z * scale);
}

record struct Body(Vec Position, Vec Velocity, double Mass);

readonly record struct Hit(Vec Point, Vec Normal);

// A class on purpose: escape analysis should move it to the stack.
sealed class Ray(Vec origin, Vec direction)
{
    public Vec Origin => origin;
    public Vec Direction => direction;
    public Vec At(double distance) => origin + direction * distance;
}

readonly record struct Sphere(Vec Center, double Radius)
{
    public Hit? Intersect(Vec origin, Vec direction)
    {
        var ray = new Ray(origin, direction);
        Vec offset = Center - ray.Origin;
        double along = offset.Dot(ray.Direction);
        double discriminant = along * along - offset.Dot(offset) + Radius * Radius;
        if (discriminant < 0)
            return null;
        Vec point = ray.At(along - Math.Sqrt(discriminant));
        return new Hit(point, (point - Center) * (1 / Radius));
    }
}

static class Structs
{
    static void Main() => Harness.Run("structs", Iterate);

    static long Iterate()
    {
        Body[] bodies =
        [
            new(default, default, 1),
            new(new(1, 0, 0), new(0, 1, 0), 0.001),
            new(new(0, 2, 0), new(-0.7, 0, 0.1), 0.002),
            new(new(-4, 0, 1), new(0, -0.5, 0), 0.0005),
        ];
        double before = Energy(bodies);
        for (int step = 0; step < 200; step++)
            Advance(bodies, 0.001);
        Harness.Near(before, Energy(bodies), 1e-7, "conservation of energy");
        return Render(new Sphere(new(0, 0, 50), 15.5));
    }

    static void Advance(Body[] bodies, double time)
    {
        for (int i = 0; i < bodies.Length; i++)
        {
            ref Body body = ref bodies[i];
            foreach (ref Body other in bodies.AsSpan(i + 1))
            {
                Vec offset = other.Position - body.Position;
                Vec pull = offset * (time / (offset.Dot(offset) * offset.Length));
                body.Velocity += pull * other.Mass;
                other.Velocity -= pull * body.Mass;
            }
            body.Position += body.Velocity * time;
        }
    }

    static double Energy(Body[] bodies)
    {
        double energy = 0;
        for (int i = 0; i < bodies.Length; i++)
        {
            var (position, velocity, mass) = bodies[i];
            energy += mass * velocity.Dot(velocity) / 2;
            for (int j = 0; j < i; j++)
                energy -= mass * bodies[j].Mass / (position - bodies[j].Position).Length;
        }
        return energy;
    }

    static int Render(Sphere sphere)
    {
        int covered = 0;
        for (int y = -20; y <= 20; y++)
        {
            for (int x = -20; x <= 20; x++)
            {
                Hit? hit = sphere.Intersect(new Vec(x, y, 0), new Vec(0, 0, 1));
                Harness.Equal(x * x + y * y < sphere.Radius * sphere.Radius, hit.HasValue, "silhouette");
                if (hit is not { Normal: var normal })
                    continue;
                Harness.Near(1, SquaredLength(normal), 1e-9, "length of a normal");
                Harness.Equal(x == 0 && y == 0, SameBoxed(hit.Value.Point, new Vec(0, 0, 34.5)), "nearest point");
                covered++;
            }
        }
        return covered;
    }

    static double SquaredLength(Vec vector)
    {
        double[] parts = [vector.X, vector.Y, vector.Z];
        return parts[0] * parts[0] + parts[1] * parts[1] + parts[2] * parts[2];
    }

    // Once this is inlined, neither box needs the heap.
    static bool SameBoxed(object left, object right) => left.Equals(right);
}
