using System.Reflection;

[assembly: AssemblyVersion("2.0.0.0")]

namespace Accounting;

public static class Money
{
    public const int CentsPerUnit = 100;

    public static int Rounded(int cents) => (cents + 5) & ~7;

    public static long Compound(int years)
    {
        long amount = 1000;
        for (int year = 0; year < years; year++)
        {
            amount += amount >> 4;
            amount -= amount % 3;
            amount ^= year * 11;
        }
        return amount;
    }
}

public class Account
{
    public int Balance = 12;
    public int Overdraft = 3;
}
