using System.Data.SqlTypes;
using System.Globalization;
using System.Numerics;
using System.Text;
using System.Text.Json;
using System.Text.Json.Serialization;

namespace Kiwify.Kiwi.Fabric.Client;

/// <summary>Lossless JSON serialization. Property names are sent unchanged, since many are user-defined.</summary>
internal static class Json
{
    public static readonly JsonSerializerOptions Options = new()
    {
        PropertyNameCaseInsensitive = true,
        // The server accepts values nested 100 deep, and its responses wrap them in a few more levels.
        MaxDepth = 256,
        Converters =
        {
            new ExactNumberConverter<decimal>(ParseExactDecimal, value => value.ToString(CultureInfo.InvariantCulture)),
            new ExactNumberConverter<SqlDecimal>(SqlDecimal.Parse, value => value.IsNull ? "null" : value.ToString()),
            new ExactNumberConverter<BigInteger>(
                text => BigInteger.Parse(text, NumberStyles.Float, CultureInfo.InvariantCulture),
                value => value.ToString(CultureInfo.InvariantCulture)),
        },
    };

    /// <summary>
    /// A <c>decimal</c> has 28 or 29 digits and a column up to 38, and <c>decimal.Parse</c> rounds silently.
    /// </summary>
    private static decimal ParseExactDecimal(string text)
    {
        var value = decimal.Parse(text, NumberStyles.Float, CultureInfo.InvariantCulture);
        return GetSignificantDigits(value.ToString(CultureInfo.InvariantCulture)) == GetSignificantDigits(text)
            ? value
            : throw new OverflowException($"{text} has more digits than a decimal holds. Read it as a SqlDecimal.");
    }

    private static string GetSignificantDigits(string number) =>
        string.Concat(number.Split('e', 'E')[0].Where(char.IsAsciiDigit)).Trim('0');

    private sealed class ExactNumberConverter<T>(Func<string, T> parse, Func<T, string> format) : JsonConverter<T>
    {
        public override T Read(ref Utf8JsonReader reader, Type typeToConvert, JsonSerializerOptions options) =>
            reader.TokenType switch
            {
                JsonTokenType.Number => parse(Encoding.UTF8.GetString(reader.ValueSpan)),
                JsonTokenType.Null when default(T) is INullable { IsNull: true } => default!,
                _ => throw new JsonException(),
            };

        public override void Write(Utf8JsonWriter writer, T value, JsonSerializerOptions options) =>
            writer.WriteRawValue(format(value));
    }
}
