// The one thread that makes progress while the program computes. It lives only while a desk
// needs it.
#pragma once

// Each success must be matched by a dismissal.
int attendant_hire(void);
void attendant_dismiss(void);
