// Helpers that read and build JSON documents, and that format numbers and text for people.
#include "document.h"

#include "image/table.h"

#include <err.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

const char *string_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

long long integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

bool text_is(const json_t *object, const char *key, const char *text)
{
    return strcmp(string_at(object, key), text) == 0;
}

bool agree_on(const json_t *a, const json_t *b, ...)
{
    va_list keys;
    va_start(keys, b);
    bool agree = true;
    for (const char *key; agree && (key = va_arg(keys, const char *));) {
        const json_t *left = json_object_get(a, key), *right = json_object_get(b, key);
        agree = left == right || json_equal(left, right);
    }
    va_end(keys);
    return agree;
}

static json_t *member_at(json_t *object, const char *key, json_t *(*make)(void))
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, make());
    return json_object_get(object, key);
}

json_t *object_at(json_t *object, const char *key)
{
    return member_at(object, key, json_object);
}

json_t *list_at(json_t *object, const char *key)
{
    return member_at(object, key, json_array);
}

void set_integer(json_t *object, const char *key, long long value)
{
    json_object_set_new(object, key, json_integer(value));
}

void set_number(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, json_real(isfinite(value) ? value : 0));
}

void set_text(json_t *object, const char *key, const char *bytes)
{
    scoped char *text = printable(bytes);
    json_object_set_new(object, key, json_string(text));
}

void add_integer(json_t *object, const char *key, long long amount)
{
    set_integer(object, key, integer_at(object, key) + amount);
}

void add_number(json_t *object, const char *key, double amount)
{
    set_number(object, key, number_at(object, key) + amount);
}

struct ranked {
    double value;
    size_t place;
    json_t *item;
};

static int by_value(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : COMPARE(a->place, b->place);
}

void sort_descending(json_t *list, const char *key)
{
    const size_t count = json_array_size(list);
    scoped struct ranked *items = allocate(count + 1, sizeof *items);
    for_each_item (item, list)
        items[item_index] = (struct ranked){number_at(item, key), item_index, json_incref(item)};
    qsort(items, count, sizeof *items, by_value);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(list, i, items[i].item);
}

// Bidirectional controls count as printable, but would garble the line.
static bool is_harmless(wchar_t letter)
{
    return iswprint(letter) && (letter < 0x202a || letter > 0x202e) &&
           (letter < 0x2066 || letter > 0x2069);
}

char *printable(const char *bytes)
{
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    const locale_t before = uselocale(utf8);
    size_t left = strlen(bytes);
    char *text = allocate(left + 1, sizeof "xNN"), *end = text;
    while (left) {
        wchar_t letter;
        size_t length = mbrtowc(&letter, bytes, left, &(mbstate_t){0});
        if (length <= left && is_harmless(letter)) {
            end = mempcpy(end, bytes, length);
        } else {
            length = 1;
            end += sprintf(end, "\\x%02x", (unsigned char)*bytes);
        }
        bytes += length;
        left -= length;
    }
    uselocale(before);
    return text;
}

static long long number_in(const json_t *numbers, size_t index)
{
    return json_integer_value(json_array_get(numbers, index));
}

char *ranges_of(const json_t *numbers)
{
    char *text = NULL;
    size_t length;
    FILE *out = checked(open_memstream(&text, &length));
    for (size_t first = 0, last = 0; first < json_array_size(numbers); first = ++last) {
        while (last + 1 < json_array_size(numbers) &&
               number_in(numbers, last + 1) == number_in(numbers, last) + 1)
            last++;
        fprintf(out, "%s%lld", first ? ", " : "", number_in(numbers, first));
        if (last > first)
            fprintf(out, "-%lld", number_in(numbers, last));
    }
    fclose(out);
    return text;
}

char *name_ranks(const json_t *numbers)
{
    enum { LONGEST = 48 };
    const size_t count = json_array_size(numbers);
    scoped char *ranges = ranges_of(numbers);
    if (strlen(ranges) <= LONGEST)
        return format("%s %s", count == 1 ? "rank" : "ranks", ranges);
    const char *cut = memrchr(ranges, ',', LONGEST / 2);
    return format("ranks %.*s, ... %lld (%zu in all)", cut ? (int)(cut - ranges) : 0, ranges,
                  number_in(numbers, count - 1), count);
}

static struct amount in_units(double value, double step, const char *const *units)
{
    for (; fabs(value) >= 999.5 && units[1]; units++)
        value /= step;
    struct amount amount;
    snprintf(amount.text, sizeof amount.text, fabs(value) < 999.5 ? "%.3g %s" : "%.6g %s", value,
             *units);
    return amount;
}

struct amount as_time(double seconds)
{
    if (seconds == 0)
        return (struct amount){"0"};
    return in_units(seconds * 1e9, 1000, (const char *[]){"ns", "us", "ms", "s", NULL});
}

struct amount as_bytes(double bytes)
{
    return in_units(bytes, 1024, (const char *[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

struct amount as_count(long long count)
{
    char digits[24];
    struct amount amount = {""};
    char *end = amount.text;
    for (int i = 0, length = sprintf(digits, "%lld", count); i < length; i++) {
        *end++ = digits[i];
        if (digits[i] != '-' && i < length - 1 && (length - 1 - i) % 3 == 0)
            *end++ = ',';
    }
    return amount;
}

static void write_value(FILE *out, const json_t *value)
{
    json_dumpf(value, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
}

void write_document(FILE *out, const json_t *document)
{
    const char *key, *separator = "{\n";
    json_t *value;
    json_object_foreach ((json_t *)document, key, value) {
        json_auto_t *name = json_string(key);
        fprintf(out, "%s ", separator);
        write_value(out, name);
        fputs(": ", out);
        separator = ",\n";
        if (!json_is_object(json_array_get(value, 0))) {
            write_value(out, value);
            continue;
        }
        for_each_item (item, value) {
            fputs(item_index ? ",\n  " : "[\n  ", out);
            write_value(out, item);
        }
        fputs("\n ]", out);
    }
    fputs("\n}\n", out);
}

bool close_written(FILE *out, const char *name)
{
    const bool had_no_error = out && !ferror(out);
    if (out && fclose(out) == 0 && had_no_error)
        return true;
    warn("cannot write %s", name);
    return false;
}
