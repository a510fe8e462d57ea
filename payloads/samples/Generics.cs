// Heaps and segment trees over value and reference types: shared code, generic virtuals, static abstracts.
using System;
using System.Collections.Generic;
using System.Globalization;
using System.Numerics;

interface IMonoid<T>
{
    static abstract T Identity { get; }
    static abstract T Combine(T left, T right);
}

readonly struct Sum<T> : IMonoid<T> where T : INumber<T>
{
    public static T Identity => T.Zero;
    public static T Combine(T left, T right) => left + right;
}

sealed class Concatenation : IMonoid<string>
{
    public static string Identity => "";
    public static string Combine(string left, string right) => left + right;
}

sealed class SegmentTree<T, TMonoid> where TMonoid : IMonoid<T>
{
    readonly T[] nodes;

    public SegmentTree(T[] leaves)
    {
        nodes = new T[2 * leaves.Length];
        leaves.CopyTo(nodes, leaves.Length);
        for (int i = leaves.Length - 1; i > 0; i--)
            nodes[i] = TMonoid.Combine(nodes[2 * i], nodes[2 * i + 1]);
    }

    public T Fold(int from, int to)
    {
        T left = TMonoid.Identity, right = TMonoid.Identity;
        for (from += nodes.Length / 2, to += nodes.Length / 2; from < to; from /= 2, to /= 2)
        {
            if (from % 2 == 1)
                left = TMonoid.Combine(left, nodes[from++]);
            if (to % 2 == 1)
                right = TMonoid.Combine(nodes[--to], right);
        }
        return TMonoid.Combine(left, right);
    }
}

abstract class Sorter
{
    public abstract void Sort<T>(T[] items) where T : IComparable<T>;
}

sealed class LibrarySorter : Sorter
{
    public override void Sort<T>(T[] items) => Array.Sort(items);
}

sealed class HeapSorter : Sorter
{
    public override void Sort<T>(T[] items)
    {
        for (int root = items.Length / 2 - 1; root >= 0; root--)
            SiftDown(items, root, items.Length);
        for (int end = items.Length - 1; end > 0; end--)
        {
            (items[0], items[end]) = (items[end], items[0]);
            SiftDown(items, 0, end);
        }
    }

    static void SiftDown<T>(T[] heap, int root, int count) where T : IComparable<T>
    {
        for (int child; (child = 2 * root + 1) < count; root = child)
        {
            if (child + 1 < count && heap[child].CompareTo(heap[child + 1]) < 0)
                child++;
            if (heap[root].CompareTo(heap[child]) >= 0)
                return;
            (heap[root], heap[child]) = (heap[child], heap[root]);
        }
    }
}

static class Generics
{
    static readonly int[] Values = Harness.Numbers(128, 1000);
    static readonly Sorter[] Sorters = [new HeapSorter(), new LibrarySorter()];

    static void Main() => Harness.Run("generics", Iterate);

    static long Iterate()
    {
        CheckSorters(Array.ConvertAll(Values, n => new Version(n / 10, n % 10)));
        CheckSorters(Array.ConvertAll(Values, n => (n % 7, new Version(n, 0))));

        string[] words = Array.ConvertAll(Values, n => n.ToString(CultureInfo.InvariantCulture));
        string text = new SegmentTree<string, Concatenation>(words).Fold(5, 99);
        Harness.Equal(string.Concat(words[5..99]), text, "concatenated range");

        return text.Length + RangeSum<int>() + RangeSum<ulong>() + RangeSum<double>() + RangeSum<decimal>() + RangeSum<Int128>();
    }

    static long RangeSum<T>() where T : INumber<T>
    {
        T[] items = Array.ConvertAll(Values, T.CreateChecked);
        CheckSorters(items);

        T expected = T.Zero;
        for (int i = 5; i < 99; i++)
            expected += items[i];
        Harness.Equal(expected, new SegmentTree<T, Sum<T>>(items).Fold(5, 99), "range sum");
        return long.CreateChecked(expected);
    }

    static void CheckSorters<T>(T[] items) where T : IComparable<T>
    {
        T[] actual = [.. items], expected = [.. items];
        Sorters[0].Sort(actual);
        Sorters[1].Sort(expected);
        Harness.Check(actual.AsSpan().SequenceEqual(expected, EqualityComparer<T>.Default), "both sorters agree");
    }
}
