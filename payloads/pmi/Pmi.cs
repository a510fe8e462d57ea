using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Numerics;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Text;

/// <summary>Makes the JIT compile every method of one assembly without running any of them.</summary>
static class Pmi
{
    const int MaxInstantiations = 4;

    // All reference types share one body, so the rest are value types.
    static readonly Type[] Arguments =
    [
        typeof(object), typeof(int), typeof(double), typeof(Vector<float>), typeof(byte),
        typeof(long), typeof(char), typeof(int?), typeof(KeyValuePair<string, int>), typeof(DayOfWeek),
    ];

    static int Main(string[] args)
    {
        if (args.Length < 3 || !int.TryParse(args[2], out int first) || first < 0)
            return Fail("usage: Pmi ASSEMBLY PROGRESS_FILE FIRST [PROBE_DIR...]");

        Assembly assembly;
        MetadataReader metadata;
        try
        {
            assembly = Load(Path.GetFullPath(args[0]), args[3..]);
            metadata = MetadataOf(assembly);
        }
        catch (Exception error)
        {
            return Fail($"cannot load {args[0]}: {Describe(error)}");
        }

        // Unbuffered, so the last line survives a crash. A longer line's tail may follow it.
        using var progress = File.OpenHandle(args[1], FileMode.Create, FileAccess.Write, FileShare.ReadWrite);
        var ownTypes = new OwnTypes(assembly);
        var absent = new SortedSet<string>();
        int number = -1, compiled = 0, skipped = 0;

        void Report(string position, string name)
        {
            string line = $"{position}\t{compiled}\t{skipped}\t{string.Join(' ', absent)}\t{name}\n";
            RandomAccess.Write(progress, Encoding.UTF8.GetBytes(line), 0);
        }

        foreach (MethodDefinitionHandle handle in metadata.MethodDefinitions)
        {
            MethodDefinition method = metadata.GetMethodDefinition(handle);
            bool isIL = (method.ImplAttributes & MethodImplAttributes.CodeTypeMask) == MethodImplAttributes.IL;
            if (!isIL || method.RelativeVirtualAddress == 0 || ++number < first)
                continue;

            string name = OneLine($"{TypeName(metadata, method.GetDeclaringType())}:{metadata.GetString(method.Name)}");
            Report($"{number}", name);
            try
            {
                Compile(assembly.ManifestModule.ResolveMethod(MetadataTokens.GetToken(handle))!, ownTypes);
                compiled++;
            }
            catch (Exception error)
            {
                Console.WriteLine($"skipped {name}: {Describe(error)}");
                skipped++;
                if (error is FileNotFoundException { FileName: string needed })
                    absent.Add(OneLine(needed.Split(',')[0]));
            }
        }

        Report("done", "");
        bool nothing = first == 0 && compiled == 0 && skipped > 0;
        // Returning would wait for foreground threads.
        Environment.Exit(nothing ? Fail($"no method of {args[0]} could be prepared; is -pmi_path needed?") : 0);
        return 0;
    }

    static Assembly Load(string path, string[] probeDirectories)
    {
        Assembly coreLib = typeof(object).Assembly;
        string directory = Path.GetDirectoryName(path)!;
        if (AssemblyName.GetAssemblyName(path).Name == coreLib.GetName().Name)
            return coreLib;
        if (directory == Path.GetDirectoryName(coreLib.Location))
            return AssemblyLoadContext.Default.LoadFromAssemblyPath(path);
        return new InertContext([directory, .. probeDirectories, .. OtherFrameworks(coreLib)]).LoadInert(path);
    }

    /// <summary>The newest release of each, such as ASP.NET, that goes with this runtime.</summary>
    static IEnumerable<string> OtherFrameworks(Assembly coreLib)
    {
        DirectoryInfo? own = new FileInfo(coreLib.Location).Directory?.Parent;
        if (own?.Parent?.Name != "shared")
            yield break;
        foreach (DirectoryInfo framework in own.Parent.GetDirectories().Where(each => each.Name != own.Name))
        {
            DirectoryInfo[] releases = framework.GetDirectories($"{Environment.Version.Major}.*");
            if (releases.Length > 0)
                yield return releases.MaxBy(release => ReleaseOf(release.Name))!.FullName;
        }
    }

    static Version? ReleaseOf(string folder) =>
        Version.TryParse(folder.Split('-')[0], out Version? version) ? version : null;

    static unsafe MetadataReader MetadataOf(Assembly assembly) =>
        assembly.TryGetRawMetadata(out byte* start, out int length)
            ? new MetadataReader(start, length, MetadataReaderOptions.None)
            : throw new BadImageFormatException("it has no metadata");

    static string TypeName(MetadataReader metadata, TypeDefinitionHandle handle)
    {
        TypeDefinition type = metadata.GetTypeDefinition(handle);
        string name = metadata.GetString(type.Name);
        if (type.IsNested)
            return $"{TypeName(metadata, type.GetDeclaringType())}+{name}";
        return type.Namespace.IsNil ? name : $"{metadata.GetString(type.Namespace)}.{name}";
    }

    /// <summary>Throws unless at least one instantiation compiles.</summary>
    static void Compile(MethodBase method, OwnTypes ownTypes)
    {
        if (!method.ContainsGenericParameters)
        {
            Prepare(method, null);
            return;
        }

        Type[] ofType = method.DeclaringType?.GetGenericArguments() ?? [];
        Type[] parameters = method.IsGenericMethod ? [.. ofType, .. method.GetGenericArguments()] : ofType;
        var tried = new HashSet<string>();
        Exception? failure = null;
        int prepared = 0;

        void Try(Func<Type[]> choose)
        {
            try
            {
                if (prepared == MaxInstantiations)
                    return;
                Type[] chosen = choose();
                if (!tried.Add(string.Join<Type>(',', chosen)))
                    return;
                Prepare(Instantiate(method, chosen[..ofType.Length], chosen[ofType.Length..]), chosen);
                prepared++;
            }
            catch (Exception error)
            {
                // An ArgumentException is a violated constraint; any other cause says more.
                failure = failure is null or ArgumentException ? error : failure;
            }
        }

        // So that the end of the list is used too. A token or a name may differ in the next build.
        int rotation = 2 * method.GetParameters().Length;

        // The first pass gives every parameter the same argument; the second fits each to its constraints.
        for (int pass = 0; pass < 2 && prepared == 0; pass++)
        {
            for (int i = 0; i < Arguments.Length; i++)
            {
                Type argument = Arguments[i < 2 ? i : 2 + (i + rotation) % (Arguments.Length - 2)];
                Try(() => Array.ConvertAll(parameters, each => pass == 0 ? argument : Fit(each, argument)));
            }
        }
        if (prepared == 0)
        {
            for (int turn = 0; turn < MaxInstantiations; turn++)
                Try(() => ownTypes.Choose(parameters, turn));
        }
        if (prepared == 0)
            throw failure is ArgumentException ? new ArgumentException("found no type arguments that meet its constraints") : failure!;
    }

    /// <summary>A likely argument for a parameter. The runtime has the last word on constraints.</summary>
    static Type Fit(Type parameter, Type argument)
    {
        GenericParameterAttributes flags = parameter.GenericParameterAttributes;
        if ((flags & GenericParameterAttributes.NotNullableValueTypeConstraint) != 0)
            return argument.IsValueType ? argument : typeof(int);
        foreach (Type constraint in parameter.GetGenericParameterConstraints())
        {
            Type closed = Substitute(constraint, argument);
            if (!closed.IsAssignableFrom(argument))
                return closed;
        }
        return (flags & GenericParameterAttributes.ReferenceTypeConstraint) != 0 ? typeof(object) : argument;
    }

    static Type Substitute(Type type, Type argument)
    {
        if (!type.ContainsGenericParameters)
            return type;
        if (!type.IsGenericType)
            return argument;
        Type[] inner = Array.ConvertAll(type.GetGenericArguments(), each => Substitute(each, argument));
        return type.GetGenericTypeDefinition().MakeGenericType(inner);
    }

    static MethodBase Instantiate(MethodBase method, Type[] ofType, Type[] ofMethod)
    {
        if (ofType.Length > 0)
        {
            Type owner = method.DeclaringType!.MakeGenericType(ofType);
            method = MethodBase.GetMethodFromHandle(method.MethodHandle, owner.TypeHandle)!;
        }
        if (ofMethod.Length == 0)
            return method;
        return ((MethodInfo)method).GetGenericMethodDefinition().MakeGenericMethod(ofMethod);
    }

    static void Prepare(MethodBase method, Type[]? arguments)
    {
        // PrepareMethod silently ignores a virtual method that has no entry point yet.
        method.MethodHandle.GetFunctionPointer();
        RuntimeTypeHandle[]? handles = arguments is null ? null : Array.ConvertAll(arguments, each => each.TypeHandle);
        RuntimeHelpers.PrepareMethod(method.MethodHandle, handles);
    }

    static string OneLine(string text) => text.Replace('\n', ' ').Replace('\r', ' ').Replace('\t', ' ');

    static string Describe(Exception error) => OneLine($"{error.GetType().Name}: {error.Message}").TrimEnd();

    static int Fail(string message)
    {
        Console.Error.WriteLine(message);
        return 2;
    }
}

/// <summary>Type arguments from the assembly itself, for constraints that no common type meets.</summary>
sealed class OwnTypes(Assembly assembly)
{
    // For constraints that nothing in the assembly meets.
    static readonly Type[] Common =
    [
        typeof(string), typeof(List<int>), typeof(List<int>.Enumerator), typeof(Dictionary<int, int>),
        typeof(HashSet<int>), typeof(MemoryStream), typeof(InvalidOperationException),
    ];

    Type[]? candidates;

    /// <summary>Each turn gives other ones, where several fit.</summary>
    public Type[] Choose(Type[] parameters, int turn)
    {
        candidates ??= [.. Loadable().Where(type => !type.IsAbstract).Select(Closed).OfType<Type>()];
        var chosen = new Dictionary<Type, Type>();
        // A constraint such as IOperator<T> also decides T, so the most constrained go first.
        foreach (Type parameter in parameters.OrderByDescending(Mentions))
        {
            Type[] constraints = parameter.GetGenericParameterConstraints();
            Type[] fitting = constraints.Length == 0 ? [] : [.. candidates.Where(type => Fits(type, parameter))];
            if (constraints.Length > 0 && fitting.Length == 0)
                fitting = [.. Common.Where(type => Fits(type, parameter))];
            if (Array.Find(constraints, chosen.ContainsKey) is Type other)
                fitting = [chosen[other]];
            if (!chosen.TryAdd(parameter, fitting.Length == 0 ? typeof(int) : fitting[turn % fitting.Length]))
                continue;
            foreach (Type constraint in constraints.Where(each => each.IsGenericType))
            {
                Type[] actual = Counterpart(chosen[parameter], constraint)?.GetGenericArguments() ?? [];
                foreach ((Type formal, Type argument) in constraint.GetGenericArguments().Zip(actual))
                    chosen.TryAdd(formal, argument);
            }
        }
        return Array.ConvertAll(parameters, parameter => chosen[parameter]);
    }

    static Type? Closed(Type type)
    {
        try
        {
            Type[] integers = Array.ConvertAll(type.GetGenericArguments(), _ => typeof(int));
            return type.ContainsGenericParameters ? type.MakeGenericType(integers) : type;
        }
        catch (Exception error) when (error is ArgumentException or TypeLoadException or IOException)
        {
            return null;
        }
    }

    IEnumerable<Type> Loadable()
    {
        try
        {
            return assembly.GetTypes();
        }
        catch (ReflectionTypeLoadException error)
        {
            return error.Types.OfType<Type>();
        }
    }

    static int Mentions(Type parameter) =>
        parameter.GetGenericParameterConstraints().SelectMany(each => each.GetGenericArguments()).Count(each => each != parameter);

    static bool Fits(Type type, Type parameter)
    {
        GenericParameterAttributes flags = parameter.GenericParameterAttributes;
        if (type.IsValueType && flags.HasFlag(GenericParameterAttributes.ReferenceTypeConstraint))
            return false;
        if (!type.IsValueType && flags.HasFlag(GenericParameterAttributes.NotNullableValueTypeConstraint))
            return false;
        bool needsConstructor = flags.HasFlag(GenericParameterAttributes.DefaultConstructorConstraint);
        if (!type.IsValueType && needsConstructor && type.GetConstructor([]) is null)
            return false;
        return parameter.GetGenericParameterConstraints().All(each => each.IsGenericParameter || Counterpart(type, each) is not null);
    }

    /// <summary>The base type or interface of `type` that is `constraint`, with any type arguments.</summary>
    static Type? Counterpart(Type type, Type constraint)
    {
        var ancestors = new List<Type>(type.GetInterfaces());
        for (Type? each = type; each is not null; each = each.BaseType)
            ancestors.Add(each);
        return ancestors.Find(each => Definition(each) == Definition(constraint));
    }

    static Type Definition(Type type) => type.IsGenericType ? type.GetGenericTypeDefinition() : type;
}

/// <summary>Loads an assembly and its dependencies so that their module initializers never run.</summary>
sealed class InertContext(string[] directories) : AssemblyLoadContext("pmi")
{
    const int MethodFlagsOffset = 6; // In a MethodDef row: ECMA-335 II.22.26.

    // Compiling any method runs its module's initializer, so a module that has one is loaded from
    // a copy in memory in which the initializer is marked as an ordinary method.
    public Assembly LoadInert(string path)
    {
        using var image = new PEReader(File.OpenRead(path));
        MetadataReader metadata = image.GetMetadataReader();
        TypeDefinition moduleType = metadata.GetTypeDefinition(MetadataTokens.TypeDefinitionHandle(1));
        foreach (MethodDefinitionHandle handle in moduleType.GetMethods())
        {
            MethodDefinition method = metadata.GetMethodDefinition(handle);
            if (metadata.GetString(method.Name) != ".cctor")
                continue;

            int table = image.PEHeaders.MetadataStartOffset + metadata.GetTableMetadataOffset(TableIndex.MethodDef);
            int rowSize = metadata.GetTableRowSize(TableIndex.MethodDef);
            int row = table + (MetadataTokens.GetRowNumber(handle) - 1) * rowSize;
            byte[] bytes = File.ReadAllBytes(path);
            var flags = (ushort)(method.Attributes & ~MethodAttributes.RTSpecialName);
            BitConverter.TryWriteBytes(bytes.AsSpan(row + MethodFlagsOffset), flags);
            return LoadFromStream(new MemoryStream(bytes));
        }
        return LoadFromAssemblyPath(path);
    }

    protected override Assembly? Load(AssemblyName name)
    {
        foreach (string directory in directories)
        {
            string path = Path.GetFullPath(Path.Combine(directory, name.Name + ".dll"));
            if (File.Exists(path))
                return LoadInert(path);
        }
        return null;
    }
}
