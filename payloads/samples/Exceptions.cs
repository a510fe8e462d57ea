// A ledger with rollback: filters, nested finally clauses, rethrows, locks and checked arithmetic.
using System;
using System.Collections.Generic;
using System.Threading;

sealed class OverdraftException(int shortfall) : Exception("insufficient funds")
{
    public int Shortfall => shortfall;
}

readonly record struct Transfer(int From, int To, int Amount);

enum Outcome { Done, SmallOverdraft, LargeOverdraft, Overflow, UnknownAccount }

sealed class Ledger(int[] balances)
{
#if NET8_0
    readonly object gate = new();
#else
    readonly Lock gate = new();
#endif

    public int Attempts { get; private set; }

    public Outcome TryApply(Transfer transfer)
    {
        try
        {
            Apply(transfer);
            return Outcome.Done;
        }
        catch (OverdraftException error) when (error.Shortfall < 100)
        {
            return Outcome.SmallOverdraft;
        }
        catch (OverdraftException)
        {
            return Outcome.LargeOverdraft;
        }
        catch (SystemException error) when (error is OverflowException or IndexOutOfRangeException)
        {
            return error is OverflowException ? Outcome.Overflow : Outcome.UnknownAccount;
        }
        finally
        {
            Attempts++;
        }
    }

    void Apply(Transfer transfer)
    {
        lock (gate)
        {
            Withdraw(transfer.From, transfer.Amount);
            try
            {
                balances[transfer.To] = checked(balances[transfer.To] + transfer.Amount);
            }
            catch
            {
                balances[transfer.From] += transfer.Amount;
                throw;
            }
        }
    }

    void Withdraw(int account, int amount)
    {
        if (balances[account] < amount)
            throw new OverdraftException(amount - balances[account]);
        balances[account] -= amount;
    }
}

static class Exceptions
{
    static void Main() => Harness.Run("exceptions", Iterate);

    static long Iterate()
    {
        int[] balances = [500, 500, int.MaxValue];
        var ledger = new Ledger(balances);
        bool closed = false;
        foreach (var (transfer, expected) in Script(() => closed = true))
            Harness.Equal(expected, ledger.TryApply(transfer), "outcome of a transfer");

        Harness.Check(closed, "the iterator ran its finally clause");
        Harness.Check(balances is [500, 500, int.MaxValue], "failed transfers were rolled back");
        Harness.Equal(204, ledger.Attempts, "attempts");
        return ledger.Attempts;
    }

    // Mostly successes, so that the profile marks the handlers as cold.
    static IEnumerable<(Transfer, Outcome)> Script(Action close)
    {
        try
        {
            for (int amount = 1; amount <= 100; amount++)
            {
                yield return (new(0, 1, amount), Outcome.Done);
                yield return (new(1, 0, amount), Outcome.Done);
            }
            yield return (new(0, 1, 550), Outcome.SmallOverdraft);
            yield return (new(0, 1, 5000), Outcome.LargeOverdraft);
            yield return (new(1, 2, 1), Outcome.Overflow);
            yield return (new(1, 9, 1), Outcome.UnknownAccount);
        }
        finally
        {
            close();
        }
    }
}
