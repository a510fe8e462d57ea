// Uses a precompiled assembly of the SDK.
System.Console.WriteLine(NuGet.Versioning.VersionRange.Parse("[1.0,2.0)").PrettyPrint());
