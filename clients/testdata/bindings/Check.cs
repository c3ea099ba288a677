// Plays the game of bindings_game_test.go through its bindings.
using System;
using System.Collections.Generic;
using System.Threading;
using Worldmesh;
using ZooBindings;

internal static class Check
{
    private static readonly EntityData Sword = new EntityData { Name = "sword", Count = 2 };

    private static readonly EchoInput Sample = new EchoInput
    {
        Items = new[] { Sword },
        Flag = true,
        I8 = sbyte.MinValue, I16 = short.MinValue, I32 = int.MinValue, I64 = long.MinValue,
        U8 = byte.MaxValue, U16 = ushort.MaxValue, U32 = uint.MaxValue, U64 = ulong.MaxValue,
        F32 = 1.25f, F64 = 0.1,
        Who = new EntityId(0xab),
        Label = "label", Words = "wörds",
        Blob = new byte[] { 0, 1 },
        Slots = new short[] { 4, 5 },
        Grid = new[] { null, new[] { "a", "b" } },
        Counts = new Dictionary<string, int> { ["y"] = 2, ["x"] = 1 },
        ByID = new Dictionary<EntityId, EntityData> { [new EntityId(0xab)] = Sword },
        Lists = new Dictionary<sbyte, IReadOnlyList<ushort?>?> { [-1] = new ushort?[] { null, 3 } },
        Maybe = 0, Note = "",
        Some = new[] { new Vec3Data { X = 1, Y = 2, Z = 3 } },
        Awkward = new AwkwardData { @class = 1, Equals_ = 2, Fill_ = 3, Größe = 4, _1 = 5, 名前 = 8, Pair = new PairEntityData { First = Sword } },
    };

    private static bool IsSample(EveryView v)
    {
        string entries = "";
        foreach (var entry in v.Counts) entries += $"{entry.Key}={entry.Value} ";
        foreach (var entry in v.ByID) entries += $"{entry.Key.Bits}={entry.Value.Name} ";
        foreach (var entry in v.Lists) entries += $"{entry.Key}={entry.Value[0].HasValue},{entry.Value[1].Value} ";
        foreach (short slot in v.Slots) entries += slot;
        AwkwardView a = v.Awkward;
        return entries == "x=1 y=2 171=sword -1=False,3 450" && v.Items.Count == 1 && v.Items[0].Name == "sword" && v.Items[0].Count == 2
            && v.Flag && (v.I8, v.I16, v.I32, v.I64) == (Sample.I8, Sample.I16, Sample.I32, Sample.I64)
            && (v.U8, v.U16, v.U32, v.U64) == (Sample.U8, Sample.U16, Sample.U32, Sample.U64)
            && (v.F32, v.F64, v.Who, v.Due, v.Label, v.Words) == (1.25f, 0.1, Sample.Who, 0UL, "label", "wörds") && v.WordsUtf8.Length == 6
            && v.Blob.SequenceEqual(Sample.Blob) && v.Grid[0].Count == 0 && v.Grid[1][1] == "b"
            && v.Maybe.HasValue && v.Maybe.Value == 0 && !v.Never.HasValue && v.Never.Value.Name == "" && v.Note.HasValue && v.Some.Value[0].Z == 3
            && (a.@class, a.Equals_, a.Fill, a.Größe, a._1, a.名前, a.Pair.First.Count) == (1, 2, 3, 4, 5, 8, 2);
    }

    private static string Play(string address)
    {
        var awaited = new HashSet<string> { "enter", "notice", "component", "score", "name", "global", "predict", "steps", "change", "no allocation" };
        void See(string what, bool right)
        {
            if (!right) throw new InvalidOperationException($"the {what} is wrong");
            awaited.Remove(what);
        }

        using var game = new GameClient(new ClientOptions { Address = address, Guest = "ada" });
        game.Replica.Mistake += message => See(message, false);
        game.OnHero.Entered += hero =>
        {
            See("enter", hero.Entity.Mine && !hero.Entity_ && hero.ScoreComponent.Items.Count == 0 && ClassEntity.From(hero.Entity) == null);
            game.Send(new SetNameInput { Value = "ada" });
            game.Send(new NewInput());
            game.Send(Sample);
        };
        game.OnHero.Changed += hero => See("change", hero.Entity == game.Self?.Entity);
        game.OnHero.ScoreChanged += (hero, before) => See("score", before == 0 && hero.Score == 7);
        game.OnHero.NameChanged += (hero, before) => See("name", before == "" && hero.Name == "ada");
        game.OnHero.PackAllChanged += (hero, before) => See("component", !before.Flag && IsSample(hero.Pack.All));
        game.EchoedReceived += (notice, source, _) => See("notice", source == game.Replica.Avatar && notice.U64 == Sample.U64 && notice.Grid[1][0] == "a");
        game.TallyChanged += tally => See("global", tally.Total == 9 && game.Tally.Total == 9 && game.Client_.Total == 0);
        game.PredictStep((body, step) =>
        {
            See("predict", step.To.Y == 2 && step.Keys[1]);
            return body;
        });
        bool[] keys = { false, true };
        game.Client.Tick += () => game.Send(new StepInput { To = new Vec3Data { X = 1, Y = 2, Z = 3 }, Keys = keys });
        int changesWithoutAllocation = 0;
        game.OnHero.StepsChanged += (hero, before) =>
        {
            foreach (EntityView item in hero.Pack.All.Items) See("item", item.NameUtf8.Length == 5);
            foreach (var entry in hero.Pack.All.ByID) See("entry", entry.Value.Count == 2);
            See("steps", hero.Steps > before);
            if (++changesWithoutAllocation == 5 && !awaited.Contains("component")) See("no allocation", true);
        };

        for (bool leaving = false; game.Client.State != ClientState.Closed; Thread.Sleep(5))
        {
            long allocated = GC.GetAllocatedBytesForCurrentThread();
            game.Client.Poll();
            if (GC.GetAllocatedBytesForCurrentThread() > allocated) changesWithoutAllocation = 0;
            if (awaited.Count > 0 || leaving) continue;
            leaving = true;
            game.Client.Logout();
        }
        CloseReason reason = game.Client.Reason!;
        return reason.Code == CloseCode.LoggedOut ? "played" : $"{reason.Code.ToString().ToLowerInvariant()}: {reason.Message}";
    }

    private static void Main(string[] args)
    {
        for (int i = 0; i < args.Length; i += 2) Console.WriteLine(Play(args[i]));
    }
}
