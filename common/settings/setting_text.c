// Parses and formats the values of settings as people type them, independently of the locale.
#include "common/clock.h"
#include "setting_table.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define PREFIX "LUCID_"

// The LUCID_ variables that are not settings. The launcher and the compiler wrappers use them.
#define OTHER_VARIABLES "job, rank, size, abi, libraries, cc, cxx, fc"

// `spellings` is a comma-separated list, and the first of them is used for printing.
struct unit {
    int64_t factor;
    const char *spellings;
};

#define KIB (INT64_C(1) << 10)

static const struct unit *units_of(const struct setting *setting)
{
    static const struct unit numbers[] = {{1, ""}, {KIB, "k"}, {KIB << 10, "m"}, {0, NULL}};
    static const struct unit bytes[] = {{1, ", b, byte, bytes"},   {KIB, "k, kb, kib"},
                                        {KIB << 10, "m, mb, mib"}, {KIB << 20, "g, gb, gib"},
                                        {KIB << 30, "t, tb, tib"}, {0, NULL}};
    static const struct unit times[] = {{1, ", ns"},
                                        {MICROSECOND, "us, \u00b5s, \u03bcs, usec"},
                                        {MILLISECOND, "ms, msec"},
                                        {SECOND, "s, sec"},
                                        {60 * SECOND, "min"},
                                        {3600 * SECOND, "h"},
                                        {0, NULL}};
    return setting->unit == UNIT_BYTES ? bytes : setting->unit == UNIT_TIME ? times : numbers;
}

static char folded(char letter)
{
    return (char)(letter == '-' ? '_' : letter >= 'A' && letter <= 'Z' ? letter + 32 : letter);
}

static bool same_word(const char *name, const char *text, size_t length)
{
    size_t i = 0;
    while (i < length && name[i] == folded(text[i]))
        i++;
    return i == length && !name[i];
}

int names_find(const char *list, const char *text, size_t length)
{
    char name[NAME_ROOM];
    for (int i = 0; i < names_count(list); i++) {
        names_get(list, i, name);
        if (same_word(name, text, length))
            return i;
    }
    return -1;
}

// Parses a decimal number, which may have a fraction, and a unit. Returns -1 for anything else.
static int64_t parse_amount(const struct setting *setting, const char *text, const char *end)
{
    enum { MOST_DIGITS = 24 };
    unsigned __int128 digits = 0, divisor = 1;
    int count = 0;
    bool after_point = false;
    for (text += *text == '+'; count < MOST_DIGITS; text++) {
        if (*text == '.' && !after_point) {
            after_point = true;
            continue;
        }
        if (*text < '0' || *text > '9')
            break;
        digits = 10 * digits + (*text - '0');
        divisor *= after_point ? 10 : 1;
        count++;
    }
    while (text < end && strchr(BLANKS, *text))
        text++;
    const struct unit *unit = units_of(setting);
    while (unit->factor && names_find(unit->spellings, text, end - text) < 0)
        unit++;
    if (!count || !unit->factor || (unit->factor == 1 && digits % divisor))
        return -1;
    const unsigned __int128 amount = digits * unit->factor / divisor;
    return amount > INT64_MAX ? -1 : (int64_t)amount;
}

static int64_t parse_value(const struct setting *setting, const char *text, size_t length)
{
    if (setting->unit == UNIT_SWITCH)
        return names_find("off, on, 0, 1, no, yes, false, true", text, length) % 2;
    if (setting->choices)
        return names_find(setting->choices, text, length);
    return parse_amount(setting, text, text + length);
}

static printf_like(2, 3) void append(struct setting_words *words, const char *format, ...)
{
    const size_t used = strlen(words->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words->text + used, sizeof words->text - used, format, arguments);
    va_end(arguments);
}

// An amount is given in the largest unit that divides it.
struct setting_words setting_format(const struct setting *setting, int64_t value)
{
    struct setting_words words = {""};
    if (setting->choices) {
        names_get(setting->choices, setting->per_communicator ? 0 : (int)value, words.text);
    } else if (setting->unit == UNIT_TEXT) {
        append(&words, "%s", text_at(value));
    } else {
        const struct unit *unit = units_of(setting);
        while (setting->unit != UNIT_NUMBER && value && unit[1].factor &&
               value % unit[1].factor == 0)
            unit++;
        append(&words, "%lld", (long long)(value / unit->factor));
        names_get(unit->spellings, 0, strchr(words.text, '\0'));
    }
    return words;
}

struct setting_words setting_format_allowed(const struct setting *setting)
{
    struct setting_words words = {""};
    if (setting->unit == UNIT_TEXT) {
        append(&words, "text of under %d bytes", TEXT_ROOM);
    } else if (setting->choices) {
        for (int i = 0, count = names_count(setting->choices); i < count; i++) {
            append(&words, "%s", i == 0 ? "" : i == count - 1 ? " or " : ", ");
            names_get(setting->choices, i, strchr(words.text, '\0'));
        }
    } else {
        const char *kind = setting->unit == UNIT_BYTES  ? "a size such as 4096, 64k or 2 MiB,"
                           : setting->unit == UNIT_TIME ? "a time such as 500ns, 50us, 2ms or 1s,"
                                                        : "a whole number";
        append(&words, "%s from %s", kind, setting_format(setting, setting->least).text);
        if (setting->most == INT64_MAX)
            append(&words, " up");
        else
            append(&words, " to %s", setting_format(setting, setting->most).text);
    }
    return words;
}

static const char *describe_bad_value(const struct setting *setting, const char *variable,
                                      const char *value, size_t length)
{
    enum { MOST_SHOWN = 60 };
    static struct setting_words message;
    *message.text = '\0';
    append(&message, "%.*s is '", (int)strcspn(variable, "="), variable);
    for (size_t i = 0; i < length && i < MOST_SHOWN; i++)
        append(&message, "%c", (unsigned char)value[i] < ' ' ? '?' : value[i]);
    append(&message, "%s'; it must be %s", length > MOST_SHOWN ? "..." : "",
           setting_format_allowed(setting).text);
    return message.text;
}

const struct setting *setting_named_by(const char *variable)
{
    for (const struct setting *setting = setting_table; setting < setting_table + setting_count;
         setting++)
        if (!setting->per_communicator &&
            same_word(setting->name, variable, strcspn(variable, "=")))
            return setting;
    return NULL;
}

static bool store(const struct setting *setting, const char *text, size_t length,
                  const char *origin)
{
    if (setting->unit == UNIT_TEXT)
        return setting_store_text(setting, text, length, origin);
    const int64_t value = parse_value(setting, text, length);
    if (setting_allows(setting, value))
        setting_store(setting, value, origin);
    return setting_allows(setting, value);
}

const char *setting_read(const struct setting *setting, const char *variable, const char *origin)
{
    const char *text = strchr(variable, '=');
    if (!text)
        return NULL;
    text += 1 + strspn(text + 1, BLANKS);
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    // An empty value, as in `LUCID_CHANNELS= ./program`, counts as unset.
    if (!length || store(setting, text, length, origin))
        return NULL;
    return describe_bad_value(setting, variable, text, length);
}

static const char *read_environment(char *const *environment)
{
    const char *problem = NULL;
    for (; !problem && environment && *environment; environment++) {
        const struct setting *setting = setting_named_by(*environment);
        problem = setting ? setting_read(setting, *environment, "the environment") : NULL;
    }
    return problem;
}

// The environment is read twice: first since it names the file, and again to override the file.
const char *settings_read(char *const *environment)
{
    const char *problem = read_environment(environment);
    if (problem || !*setting_text(settings_file))
        return problem;
    problem = settings_read_file(setting_text(settings_file));
    return problem ? problem : read_environment(environment);
}

// The Levenshtein edit distance.
static int64_t distance(const char *name, const char *text, size_t length)
{
    const int columns = (int)strlen(name);
    int64_t row[NAME_ROOM] = {0};
    for (int j = 0; j <= columns; j++)
        row[j] = j;
    for (size_t i = 0; i < length; i++) {
        int64_t diagonal = row[0]++;
        for (int j = 1; j <= columns; j++) {
            const int64_t replaced = diagonal + (name[j - 1] != folded(text[i]));
            diagonal = row[j];
            row[j] = min64(replaced, 1 + min64(row[j], row[j - 1]));
        }
    }
    return row[columns];
}

bool setting_is_mistyped(const char *variable, char nearest[NAME_ROOM])
{
    const size_t length = strcspn(variable, "="), skip = strlen(PREFIX);
    if (strncmp(variable, PREFIX, skip) != 0 || setting_named_by(variable) ||
        names_find(OTHER_VARIABLES, variable + skip, length - skip) >= 0)
        return false;
    int64_t least = INT64_MAX;
    for (int i = 0; i < setting_count; i++) {
        const char *name = setting_table[i].name;
        const int64_t edits = distance(name, variable, length);
        if (edits >= least || setting_table[i].per_communicator)
            continue;
        least = edits;
        for (size_t j = 0; j <= strlen(name); j++)
            nearest[j] = (char)(name[j] >= 'a' ? name[j] - 32 : name[j]);
    }
    return true;
}
