// A tokenizer and binary codecs: ref structs, slicing, stackalloc, UTF-8 and span formatting.
using System;
using System.Buffers;
using System.Buffers.Binary;
using System.Buffers.Text;
using System.Globalization;
using System.Text;

enum TokenKind { End, Keyword, Name, Number, Symbol }

ref struct Tokenizer(ReadOnlySpan<char> text)
{
    static readonly SearchValues<char> Letters = SearchValues.Create("abcdefghijklmnopqrstuvwxyz_");
    ReadOnlySpan<char> rest = text;

    public TokenKind Next(out ReadOnlySpan<char> token)
    {
        rest = rest.TrimStart();
        var (kind, length) = rest switch
        {
            [] => (TokenKind.End, 0),
            [>= '0' and <= '9', ..] => (TokenKind.Number, rest.IndexOfAnyExceptInRange('0', '9')),
            [>= 'a' and <= 'z', ..] => (TokenKind.Name, rest.IndexOfAnyExcept(Letters)),
            ['<' or '>' or '=', '=', ..] => (TokenKind.Symbol, 2),
            _ => (TokenKind.Symbol, 1),
        };
        token = length < 0 ? rest : rest[..length];
        rest = rest[token.Length..];
        return token is "let" or "if" or "else" or "return" ? TokenKind.Keyword : kind;
    }
}

static class Spans
{
    const string Source = "let limit = 4096; if (used_bytes >= limit) return 17; else return used_bytes * 250;";
    static readonly int[] Values = Harness.Numbers(64, int.MaxValue);

    static void Main() => Harness.Run("spans", Iterate);

    static long Iterate()
    {
        Harness.Equal(0xCBF43926, Crc32("123456789"u8), "CRC-32 check value");
        long total = 0;
        foreach (int value in Values)
        {
            Harness.Equal((5, 4096 + 17 + 250), Scan(Source), "keywords and sum of literals");
            RoundTripText(value);
            total += RoundTripFrame(value);
        }
        return total;
    }

    static (int Keywords, int Sum) Scan(ReadOnlySpan<char> source)
    {
        var tokenizer = new Tokenizer(source);
        int keywords = 0, sum = 0;
        for (TokenKind kind; (kind = tokenizer.Next(out var token)) != TokenKind.End;)
        {
            if (kind == TokenKind.Keyword)
                keywords++;
            else if (kind == TokenKind.Number)
                sum += int.Parse(token, CultureInfo.InvariantCulture);
        }
        return (keywords, sum);
    }

    static void RoundTripText(int value)
    {
        Span<char> text = stackalloc char[64];
        Span<byte> utf8 = stackalloc byte[64];
        Harness.Check(text.TryWrite(CultureInfo.InvariantCulture, $"{value:x8}\u2192{value / 7.0:R}", out int length), "text fits");
        utf8 = utf8[..Encoding.UTF8.GetBytes(text[..length], utf8)];

        Harness.Check(Utf8Parser.TryParse(utf8, out int hex, out _, 'x') && hex == value, "hexadecimal round trip");
        var fraction = utf8[(utf8.IndexOf("\u2192"u8) + 3)..];
        Harness.Equal(value / 7.0, double.Parse(fraction, CultureInfo.InvariantCulture), "floating-point round trip");
    }

    static uint RoundTripFrame(int value)
    {
        Span<byte> frame = stackalloc byte[48];
        for (int offset = 0; offset < 44; offset += 4)
            BinaryPrimitives.WriteInt32BigEndian(frame[offset..], value ^ offset);
        BinaryPrimitives.WriteUInt32LittleEndian(frame[^4..], Crc32(frame[..^4]));

        Span<byte> encoded = stackalloc byte[64];
        Base64.EncodeToUtf8(frame, encoded, out _, out _);
        Base64.DecodeFromUtf8InPlace(encoded, out int length);

        // Any message followed by its own CRC has this CRC.
        Harness.Equal(0x2144DF1Cu, Crc32(encoded[..length]), "CRC-32 residue");
        return BinaryPrimitives.ReadUInt32LittleEndian(frame[^4..]);
    }

    static uint Crc32(ReadOnlySpan<byte> data)
    {
        uint crc = uint.MaxValue;
        foreach (byte octet in data)
        {
            crc ^= octet;
            for (int bit = 0; bit < 8; bit++)
                crc = (crc & 1) != 0 ? (crc >> 1) ^ 0xEDB88320 : crc >> 1;
        }
        return ~crc;
    }
}
