// A producer and consumer pipeline: state machines, ValueTask, channels, async streams and cancellation.
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Channels;
using System.Threading.Tasks;

// On the thread pool, races would decide which paths get hot, and no two runs would compile the same methods.
sealed class EventLoop : SynchronizationContext
{
    readonly ConcurrentQueue<(SendOrPostCallback Callback, object? State)> ready = new();

    public override void Post(SendOrPostCallback callback, object? state) => ready.Enqueue((callback, state));

    public T Finish<T>(Task<T> task)
    {
        while (!task.IsCompleted)
        {
            if (ready.TryDequeue(out var work))
                work.Callback(work.State);
        }
        return task.GetAwaiter().GetResult();
    }
}

static class Async
{
    const int Count = 100;

    static void Main()
    {
        var loop = new EventLoop();
        SynchronizationContext.SetSynchronizationContext(loop);
        Harness.Run("async", () => loop.Finish(IterateAsync()));
    }

    static async Task<long> IterateAsync()
    {
        // A small buffer makes both sides suspend.
        Channel<int> channel = Channel.CreateBounded<int>(4);
        Task producer = ProduceAsync(channel.Writer);
        long[] sums = await Task.WhenAll(ConsumeAsync(channel.Reader), ConsumeAsync(channel.Reader));
        await producer;
        long squares = sums[0] + sums[1];
        Harness.Equal(Count * (Count + 1) * (2 * Count + 1) / 6, squares, "sum of squares");

        long fibonacci = await FibonacciAsync(50, []);
        Harness.Equal(12_586_269_025, fibonacci, "50th Fibonacci number");

        Harness.Check(await IsCancelledAsync(), "cancellation reaches the waiter");
        return squares + fibonacci;
    }

    static async IAsyncEnumerable<int> CountAsync()
    {
        for (int i = 1; i <= Count; i++)
        {
            if (i % 16 == 0)
                await Task.Yield();
            yield return i;
        }
    }

    static async Task ProduceAsync(ChannelWriter<int> writer)
    {
        try
        {
            await foreach (int item in CountAsync())
                await writer.WriteAsync(item);
        }
        finally
        {
            writer.Complete();
        }
    }

    static async Task<long> ConsumeAsync(ChannelReader<int> reader)
    {
        long sum = 0;
        while (await reader.WaitToReadAsync())
        {
            if (reader.TryRead(out int item))
                sum += item * item;
        }
        return sum;
    }

    // Cache hits complete synchronously, the case ValueTask exists for.
    static async ValueTask<long> FibonacciAsync(int n, Dictionary<int, long> cache)
    {
        if (n < 2)
            return n;
        if (cache.TryGetValue(n, out long known))
            return known;
        if (n % 10 == 0)
            await Task.Yield();
        return cache[n] = await FibonacciAsync(n - 1, cache) + await FibonacciAsync(n - 2, cache);
    }

    static async Task<bool> IsCancelledAsync()
    {
        using var source = new CancellationTokenSource();
        Task waiter = new TaskCompletionSource().Task.WaitAsync(source.Token);
        Task<Task> finished = Task.WhenAny(waiter, new TaskCompletionSource().Task);
        source.Cancel();
        await finished;
        return waiter.IsCanceled;
    }
}
