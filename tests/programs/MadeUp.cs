// Spends the given milliseconds below a dynamic method, whose name it makes up.
using System;
using System.Diagnostics;
using System.Reflection.Emit;

var method = new DynamicMethod("Tenant" + "Qzx", typeof(int), [typeof(Action)]);
ILGenerator il = method.GetILGenerator();
il.Emit(OpCodes.Ldarg_0);
il.Emit(OpCodes.Callvirt, typeof(Action).GetMethod("Invoke")!);
il.Emit(OpCodes.Ldc_I4_0);
il.Emit(OpCodes.Ret);
method.CreateDelegate<Func<Action, int>>()(() =>
{
    for (var clock = Stopwatch.StartNew(); clock.ElapsedMilliseconds < int.Parse(args[0]);) { }
});
