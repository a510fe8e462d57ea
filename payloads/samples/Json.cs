// One document through every layer of System.Text.Json: serializer, reader, document and nodes.
using System;
using System.Collections.Generic;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;

enum Status { Packed, Shipped, Delivered }

sealed record Parcel(Guid Id, string Label, int Grams, double Volume, decimal Price, Status Status, DateTime? Sent);

sealed class Shipment
{
    public List<Parcel> Parcels { get; set; } = [];
    public Dictionary<string, long> Counters { get; set; } = [];
}

static class Json
{
    static readonly int[] Weights = Harness.Numbers(12, 5000);
    static readonly JsonSerializerOptions Options = new(JsonSerializerDefaults.Web)
    {
        WriteIndented = true,
#if !NET8_0
        NewLine = "\n",
#endif
        Converters = { new JsonStringEnumConverter<Status>() },
    };

    static void Main() => Harness.Run("json", Iterate);

    static long Iterate()
    {
        var shipment = new Shipment();
        long total = 0;
        foreach (int grams in Weights)
        {
            shipment.Parcels.Add(MakeParcel(grams));
            total += grams;
        }
        shipment.Counters["total"] = total;

        byte[] utf8 = JsonSerializer.SerializeToUtf8Bytes(shipment, Options);
        Shipment copy = JsonSerializer.Deserialize<Shipment>(utf8, Options)!;
        Harness.Equal(total, copy.Counters["total"], "counter");
        for (int i = 0; i < Weights.Length; i++)
            Harness.Equal(shipment.Parcels[i], copy.Parcels[i], "parcel");

        Harness.Equal(total, WeighWithReader(utf8), "weight from the reader");
        Harness.Equal(total, WeighWithDocument(utf8), "weight from the document");
        Harness.Equal(total, WeighWithNodes(utf8), "weight from the nodes");
        return total + utf8.Length;
    }

    // The label needs escaping, which takes the slow paths of the writer and the reader.
    static Parcel MakeParcel(int grams) => new(
        new Guid(grams, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10), "\"fragile\" caf\u00e9", grams, grams / 3.0, grams / 100m,
        (Status)(grams % 3), grams % 3 == 0 ? null : DateTime.UnixEpoch.AddHours(grams));

    static long WeighWithReader(ReadOnlySpan<byte> utf8)
    {
        var reader = new Utf8JsonReader(utf8);
        long total = 0;
        while (reader.Read())
        {
            if (reader.TokenType == JsonTokenType.PropertyName && reader.ValueTextEquals("grams"u8) && reader.Read())
                total += reader.GetInt32();
        }
        return total;
    }

    static long WeighWithDocument(byte[] utf8)
    {
        using JsonDocument document = JsonDocument.Parse(utf8);
        long total = 0;
        foreach (JsonElement parcel in document.RootElement.GetProperty("parcels").EnumerateArray())
            total += parcel.GetProperty("grams").GetInt64();
        return total;
    }

    static long WeighWithNodes(byte[] utf8)
    {
        long total = 0;
        foreach (JsonNode? parcel in JsonNode.Parse(utf8)!["parcels"]!.AsArray())
            total += (int)parcel!["grams"]!;
        return total;
    }
}
