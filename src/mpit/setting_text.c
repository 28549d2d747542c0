// Reads settings as people type them, and says what is allowed. No locale plays a part.
#include "common/clock.h"
#include "setting_table.h"

#include <stdio.h>
#include <string.h>

#define BLANKS " \t\r\n"
#define PREFIX "LUCID_"

// They tell a rank its place, or a wrapper its compiler.
#define OTHER_VARIABLES "job, rank, size, abi, libraries, cc, cxx, fc"

// The first spelling of each is the one that we print.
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

// The word's place in the list, or -1.
static int find_word(const char *list, const char *text, size_t length)
{
    char name[NAME_ROOM];
    for (int i = 0; i < names_count(list); i++) {
        names_get(list, i, name);
        if (same_word(name, text, length))
            return i;
    }
    return -1;
}

// A decimal number, which may have a fraction, and a unit. Returns -1 for anything else.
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
    while (unit->factor && find_word(unit->spellings, text, end - text) < 0)
        unit++;
    if (!count || !unit->factor || (unit->factor == 1 && digits % divisor))
        return -1;
    const unsigned __int128 amount = digits * unit->factor / divisor;
    return amount > INT64_MAX ? -1 : (int64_t)amount;
}

static int64_t parse_value(const struct setting *setting, const char *text, size_t length)
{
    if (setting->unit == UNIT_SWITCH)
        return find_word("off, on, 0, 1, no, yes, false, true", text, length) % 2;
    if (setting->choices)
        return find_word(setting->choices, text, length);
    return parse_amount(setting, text, text + length);
}

// In the largest unit that leaves it whole.
static void print_amount(FILE *out, const struct setting *setting, int64_t amount)
{
    const struct unit *unit = units_of(setting);
    while (setting->unit != UNIT_NUMBER && amount && unit[1].factor && amount % unit[1].factor == 0)
        unit++;
    char name[NAME_ROOM];
    names_get(unit->spellings, 0, name);
    fprintf(out, "%lld%s", (long long)(amount / unit->factor), name);
}

void setting_print_value(FILE *out, const struct setting *setting)
{
    const int64_t value = load_relaxed(setting->value);
    char name[NAME_ROOM];
    if (setting->choices) {
        names_get(setting->choices, setting->per_communicator ? 0 : (int)value, name);
        fputs(name, out);
    } else if (setting->unit == UNIT_TEXT) {
        fputs(text_at(value), out);
    } else {
        print_amount(out, setting, value);
    }
}

void setting_print_allowed(FILE *out, const struct setting *setting)
{
    if (setting->unit == UNIT_TEXT) {
        fprintf(out, "text of under %d bytes", TEXT_ROOM);
        return;
    }
    for (int i = 0, count = setting->choices ? names_count(setting->choices) : 0; i < count; i++) {
        char name[NAME_ROOM];
        names_get(setting->choices, i, name);
        fprintf(out, "%s%s", i == 0 ? "" : i == count - 1 ? " or " : ", ", name);
    }
    if (setting->choices)
        return;
    fputs(setting->unit == UNIT_BYTES  ? "a size such as 4096, 64k or 2 MiB, from "
          : setting->unit == UNIT_TIME ? "a time such as 500ns, 50us, 2ms or 1s, from "
                                       : "a whole number from ",
          out);
    print_amount(out, setting, setting->least);
    fputs(setting->most == INT64_MAX ? " up" : " to ", out);
    if (setting->most != INT64_MAX)
        print_amount(out, setting, setting->most);
}

static const char *refusal(const struct setting *setting, const char *variable, const char *value,
                           size_t length)
{
    enum { MOST_SHOWN = 60 };
    static char sentence[512];
    FILE *out = fmemopen(sentence, sizeof sentence - 1, "w");
    if (!out)
        return "a LUCID_ setting has a bad value";
    fprintf(out, "%.*s is '", (int)strcspn(variable, "="), variable);
    for (size_t i = 0; i < length && i < MOST_SHOWN; i++)
        fputc((unsigned char)value[i] < ' ' ? '?' : value[i], out);
    fputs(length > MOST_SHOWN ? "...'; it must be " : "'; it must be ", out);
    setting_print_allowed(out, setting);
    fclose(out);
    return sentence;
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

static bool store(const struct setting *setting, const char *text, size_t length)
{
    if (setting->unit == UNIT_TEXT)
        return setting_store_text(setting, text, length);
    const int64_t value = parse_value(setting, text, length);
    if (setting_allows(setting, value))
        store_relaxed(setting->value, value);
    return setting_allows(setting, value);
}

const char *setting_read(const struct setting *setting, const char *variable)
{
    const char *text = strchr(variable, '=');
    if (!text)
        return NULL;
    text += 1 + strspn(text + 1, BLANKS);
    size_t length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    // `LUCID_CHANNELS= ./program` means to unset it.
    return !length || store(setting, text, length) ? NULL
                                                   : refusal(setting, variable, text, length);
}

static const char *read_environment(char *const *environment)
{
    const char *problem = NULL;
    for (; !problem && environment && *environment; environment++) {
        const struct setting *setting = setting_named_by(*environment);
        problem = setting ? setting_read(setting, *environment) : NULL;
    }
    return problem;
}

// The environment names the file, and then overrides it.
const char *settings_read(char *const *environment)
{
    const char *problem = read_environment(environment);
    if (problem || !*setting_text(settings_file))
        return problem;
    problem = settings_read_file(setting_text(settings_file));
    return problem ? problem : read_environment(environment);
}

// Levenshtein's.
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
        find_word(OTHER_VARIABLES, variable + skip, length - skip) >= 0)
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
