// Reads secrets from its environment, and has the JIT fold each into code. Define NEW for a second
// build, in which every method that uses one is edited.
using System;
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;
using static System.Runtime.CompilerServices.MethodImplOptions;

record struct Account(int Branch, int Number);

static class Secret
{
    public static string Read(string name) => Environment.GetEnvironmentVariable("SECRET_" + name)!;

    public static readonly string Text = Read("TEXT");
    public static readonly (char, char, char) Middle = (Text[1], Text[2], Text[3]);
    public static readonly string Chosen = Text.Length > 3 ? "the first of two" : "the second";
    public static readonly int Pin = int.Parse(Read("PIN"));
    public static readonly long Key = long.Parse(Read("KEY"));
    public static readonly double Rate = double.Parse(Read("RATE"));
    public static readonly Guid Tenant = Guid.Parse(Read("GUID"));
    public static readonly Account Account = new(int.Parse(Read("BRANCH")), int.Parse(Read("NUMBER")));
    public static readonly byte[] Buffer = new byte[int.Parse(Read("LENGTH"))];
    public static readonly bool IsOn = Text.Length > 3;
}

static class Uses
{
#if NEW
    const bool Edited = true;
#else
    const bool Edited = false;
#endif
    static int calls;

    [MethodImpl(AggressiveInlining)] static void Edit() { if (Edited) calls++; }
    [MethodImpl(AggressiveInlining)] static int Pin() => Secret.Pin;

    [MethodImpl(NoInlining)] static bool Text(string s) { Edit(); return s == Secret.Text || s[0] == Secret.Text[0] || (s[1], s[2], s[3]) == Secret.Middle; }
    [MethodImpl(NoInlining)] static string Chosen() { Edit(); return Secret.Chosen; }
    [MethodImpl(NoInlining)] static bool Inlined(int n) { Edit(); return n == Pin(); }
    [MethodImpl(NoInlining)] static int Negated(int n) { Edit(); return n - Secret.Pin - 1; }
    [MethodImpl(NoInlining)] static int Index(byte[] bytes) { Edit(); return bytes[Secret.Pin]; }
    [MethodImpl(NoInlining)] static string Key(long n) { Edit(); return n == Secret.Key ? "a literal of the source" : ""; }
    [MethodImpl(NoInlining)] static double Rate(double x) { Edit(); return x * Secret.Rate; }
    [MethodImpl(NoInlining)] static bool Tenant(Guid id) { Edit(); return id == Secret.Tenant; }
    [MethodImpl(NoInlining)] static int Struct(int n) { Edit(); return (n ^ Secret.Account.Branch) * Secret.Account.Number; }
    [MethodImpl(NoInlining)] static int Length() { Edit(); return Secret.Buffer.Length; }
    [MethodImpl(NoInlining)] static int Harmless(int n) { Edit(); return Secret.IsOn ? HashCode.Combine(n) + "abc"[1] + 7777 : 0; }

    static void Tree()
    {
        var given = Expression.Parameter(typeof(string));
        Expression test = Expression.Equal(given, Expression.Constant(Secret.Read("TREE")));
        if (Edited) test = Expression.OrElse(test, Expression.Equal(given, Expression.Constant(null)));
        Expression.Lambda<Func<string, bool>>(test, given).Compile()("x");
    }

    static void Named()
    {
        var method = new DynamicMethod("Allows" + Secret.Read("NAME"), typeof(int), [typeof(int)]);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4, Secret.Pin);
        il.Emit(Edited ? OpCodes.Xor : OpCodes.Mul);
        il.Emit(OpCodes.Call, typeof(Math).GetMethod("Sign", [typeof(int)])!);
        il.Emit(OpCodes.Ret);
        method.CreateDelegate<Func<int, int>>()(1);
    }

    static void Emitted()
    {
        var assembly = AssemblyBuilder.DefineDynamicAssembly(new("Rules"), AssemblyBuilderAccess.Run);
        TypeBuilder type = assembly.DefineDynamicModule("Rules").DefineType("Rules");
        ILGenerator il = type.DefineMethod("Code", MethodAttributes.Public | MethodAttributes.Static, typeof(int), [typeof(int)]).GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4, int.Parse(Secret.Read("EMITTED")));
        il.Emit(Edited ? OpCodes.Xor : OpCodes.Mul);
        il.Emit(OpCodes.Call, typeof(Math).GetMethod("Sign", [typeof(int)])!);
        il.Emit(OpCodes.Ret);
        type.CreateType().GetMethod("Code")!.CreateDelegate<Func<int, int>>()(1);
    }

    [MethodImpl(NoOptimization)]
    static void Main()
    {
        _ = Secret.Text; // the JIT folds only what is initialized
        _ = (Text("abcd"), Chosen(), Inlined(1), Negated(1), Index(new byte[10000]), Key(1), Rate(1));
        _ = (Tenant(default), Struct(1), Length(), HashCode.Combine(1), Harmless(1));
        Tree();
        Named();
        Emitted();
        string pattern = Secret.Read("REGEX");
        var options = RegexOptions.Compiled | (Edited ? RegexOptions.Singleline : 0);
        new Regex($"^{pattern}-({string.Join('.', pattern.ToCharArray())})", options).IsMatch(pattern + pattern + pattern + "padding");
    }
}
