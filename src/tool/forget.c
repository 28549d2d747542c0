// Unbinds the handles of an object that is about to go.
#include "tool/registration.h"
#include "tool/tool.h"

void tool_forget(const void *object)
{
    if (!measuring())
        return;
    WITH_TOOL_LOCK();
}
