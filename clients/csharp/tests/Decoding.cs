using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;

namespace Worldmesh.Tests
{
    /// <summary>Times the client on recorded snapshots, for BenchmarkDecoding in clients/, which describes the file.</summary>
    internal static class Decoding
    {
        public static int Run(string path, int rounds)
        {
            var packets = new List<(bool Datagram, int Ms, byte[] Data)>();
            using (var file = new BinaryReader(File.OpenRead(path)))
            {
                while (file.BaseStream.Position < file.BaseStream.Length) packets.Add((file.ReadBoolean(), file.ReadInt32(), file.ReadBytes(file.ReadInt32())));
            }
            double fastest = double.PositiveInfinity;
            string view = "";
            for (; rounds > 0; rounds--)
            {
                using var rig = new Rig(welcome: new Reader(packets[0].Data).Bytes().ToArray());
                FakeTransport link = rig.Link;
                link.Recording = false;
                var watch = Stopwatch.StartNew();
                for (int i = 1; i < packets.Count; i++)
                {
                    if (packets[i].Datagram) link.Datagram(packets[i].Data);
                    else link.Stream(packets[i].Data);
                    rig.Poll(packets[i].Ms - packets[i - 1].Ms);
                }
                fastest = Math.Min(fastest, watch.Elapsed.TotalMilliseconds);
                int others = 0;
                foreach (Entity _ in rig.Replica.Others) others++;
                view = $"{rig.Replica.Stats.Snapshots} {others} {rig.Replica.Stats.ViewErrors}";
            }
            Console.WriteLine($"{fastest} {view}");
            return 0;
        }
    }
}
