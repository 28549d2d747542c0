// Checks that a saved process can run on this machine. Its libraries have already chosen their
// instruction sets, and libc holds pointers into the kernel's vDSO.
#include "machine.h"

#include "image/files.h"
#include "image/process/mappings.h"
#include "image/report.h"

#include <fnmatch.h>
#include <unistd.h>

// Flags that match this stand for instructions that a program may have chosen to use.
static const char instruction_sets[] = "@(sse|ssse|avx|amx|fma|f16c|bmi|abm|adx|aes|vaes|pclmul|"
                                       "vpclm|gfni|sha_|rtm|movbe|popcnt|xsave|rdrand)*";

// Returns the allocated flags of /proc/cpuinfo, with a space before and after each.
static char *processor_features(void)
{
    scoped char *text = read_text("/proc/cpuinfo");
    const char *line = find_line(text, "flags");
    line = line ? line + strspn(line, "\t:") : "";
    return format("%.*s ", (int)strcspn(line, "\n"), line);
}

static struct digest vdso_digest(void)
{
    const struct mapping vdso = mapping_of_vdso(getpid());
    return vdso.start ? digest_of((void *)vdso.start, vdso.end - vdso.start) : (struct digest){0};
}

int64_t machine_cycles(void)
{
    return (int64_t)__builtin_ia32_rdtsc();
}

void machine_describe(struct manifest *manifest)
{
    scoped char *features = processor_features();
    manifest->job.processor_features = manifest_store_text(manifest, features);
    manifest->job.vdso = vdso_digest();
}

void machine_check(const struct manifest *manifest)
{
    scoped char *present = processor_features();
    scoped char *needed = format("%s", manifest_text(manifest, manifest->job.processor_features));
    for (char *rest = needed, *flag; (flag = strsep(&rest, " "));) {
        scoped char *word = format(" %s ", flag);
        if (fnmatch(instruction_sets, flag, FNM_EXTMATCH) == 0 && !strstr(present, word))
            give_up("the job was saved on a processor with %s, which this one lacks", flag);
    }
    if (!digests_match(manifest->job.vdso, vdso_digest()))
        give_up("the job was saved under a kernel with another vDSO, into which its libc points; "
                "restart it under that kernel, on the same kind of processor");
}
