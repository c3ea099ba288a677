using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Reflection;

namespace Worldmesh.Tests
{
    /// <summary>Runs every public static method of the classes named *Tests, or those whose name has the argument in it. Start it in the repository's root.</summary>
    internal static class Runner
    {
        private static int Main(string[] args)
        {
            CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
            if (args.Length == 3 && args[0] == "--decode") return Decoding.Run(args[1], int.Parse(args[2], CultureInfo.InvariantCulture));
            MethodInfo[] tests = typeof(Runner).Assembly.GetTypes().Where(type => type.Name.EndsWith("Tests", StringComparison.Ordinal))
                .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                .Where(test => args.Length == 0 || test.Name.Contains(args[0], StringComparison.Ordinal)).ToArray();
            int failed = 0;
            foreach (MethodInfo test in tests)
            {
                try
                {
                    test.Invoke(null, null);
                }
                catch (TargetInvocationException error)
                {
                    failed++;
                    Console.WriteLine($"FAIL {test.DeclaringType!.Name}.{test.Name}: {error.InnerException}");
                }
            }
            Console.WriteLine($"{tests.Length - failed} of {tests.Length} tests pass on {System.Runtime.InteropServices.RuntimeInformation.FrameworkDescription}");
            return failed == 0 && tests.Length > 0 ? 0 : 1;
        }
    }

    internal static class Assert
    {
        public static void True(bool holds, string what)
        {
            if (!holds) throw new InvalidOperationException(what);
        }

        public static void Equal<T>(T want, T got, string what = "") =>
            True(EqualityComparer<T>.Default.Equals(want, got), $"{what}\n  want {want}\n  got  {got}");

        /// <summary>The exception's message must have the part in it.</summary>
        public static void Throws<T>(Action action, string part = "", string what = "") where T : Exception
        {
            try
            {
                action();
            }
            catch (T error)
            {
                True(error.Message.Contains(part, StringComparison.Ordinal), $"\"{error.Message}\" lacks \"{part}\"");
                return;
            }
            throw new InvalidOperationException($"no {typeof(T).Name} was thrown: {what}{part}");
        }
    }
}
