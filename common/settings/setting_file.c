// Reads a settings file: lines of NAME = VALUE, and comments after #.
#include "setting_table.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\n"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LINE_ROOM = 1024, MOST_LINES = 10000 };

static char message[TEXT_ROOM + LINE_ROOM];

// Applies one line. Returns NULL, or what is wrong with the line.
static const char *read_line(char *line)
{
    static char variable[LINE_ROOM + NAME_ROOM], problem[2 * NAME_ROOM];
    line[strcspn(line, "#")] = '\0';
    line += strspn(line, BLANKS);
    if (!*line)
        return NULL;
    line += strncasecmp(line, "lucid_", strlen("lucid_")) ? 0 : strlen("lucid_");
    const int length = (int)strcspn(line, BLANKS "=");
    const char *value = line + length + strspn(line + length, BLANKS);
    if (!length || *value != '=')
        return "it must be NAME = VALUE";
    snprintf(variable, sizeof variable, "LUCID_%.*s%s", length, line, value);
    const struct setting *setting = setting_named_by(variable);
    if (setting && setting->unit == UNIT_TEXT)
        return "a setting that holds text must be given in the environment";
    if (setting)
        return setting_read(setting, variable, "the settings file");
    char nearest[NAME_ROOM] = "one that `lucid vars` lists";
    setting_is_mistyped(variable, nearest);
    snprintf(problem, sizeof problem, "that is not a setting; did you mean %s?", nearest);
    return problem;
}

// Returns NULL, or what is wrong with the line whose number it leaves in `number`.
static const char *read_lines(FILE *file, int *number)
{
    for (char line[LINE_ROOM]; fgets(line, sizeof line, file);) {
        if (++*number > MOST_LINES)
            return "a settings file has at most 10000 lines";
        if (!strchr(line, '\n') && !feof(file))
            return "a line must be text of under 1000 bytes";
        const size_t mark = strlen(BYTE_ORDER_MARK);
        char *rest = line + (strncmp(line, BYTE_ORDER_MARK, mark) ? 0 : mark);
        for (const char *problem; rest;)
            if ((problem = read_line(strsep(&rest, "\r"))))
                return problem;
    }
    return NULL;
}

const char *settings_read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    int number = 0;
    const char *problem = file ? read_lines(file, &number) : NULL;
    const bool is_unreadable = !file || ferror(file);
    if (problem)
        snprintf(message, sizeof message, "line %d of %s: %s", number, path, problem);
    else if (is_unreadable)
        snprintf(message, sizeof message,
                 "LUCID_SETTINGS_FILE is %s, which cannot be read (%s); correct it or unset it",
                 path, strerror(errno));
    if (file)
        fclose(file);
    return problem || is_unreadable ? message : NULL;
}
